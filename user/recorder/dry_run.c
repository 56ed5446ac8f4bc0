// SPDX-License-Identifier: GPL-2.0-only
/* One line for each thing that was settled. */
#include "recorder/dry_run.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"

static PRINTF_LIKE(3, 4) void put_line(struct buffer *to, const char *label, const char *format,
				       ...)
{
	SCOPED(drop_memory) char *text = FORMATTED(format);

	to->failed |= !text;
	buffer_printf(to, "%-13s", label);
	text_put_printable(to, text ?: "");
	buffer_put_u8(to, '\n');
}

static void put_target(struct buffer *to, const struct session_options *options,
		       const char *program, const struct environment *environment)
{
	SCOPED(buffer_free) struct buffer words = { 0 };
	const struct source_request *request = &options->request;

	if (request->system_wide)
		put_line(to, "Target", "%s", request->cgroup ?: "the whole machine");
	else if (request->pid)
		put_line(to, "Target", "process %d", request->pid);
	if (!program)
		return;
	text_put_shell_word(&words, program);
	for (char **word = options->labels.command + 1; *word; word++) {
		buffer_put_u8(&words, ' ');
		text_put_shell_word(&words, *word);
	}
	put_line(to, "Command", "%s", buffer_text(&words));
	vector_for_each(setting, &environment->settings)
		put_line(to, setting == environment->settings.items ? "Environment" : "", "%s",
			 *setting);
}

static void put_sampling(struct buffer *to, const struct source_request *request,
			 const struct source *source)
{
	put_line(to, "Source", "%s, %s call stacks", source->name,
		 request->stacks ? "with" : "without");
	if (source->note)
		put_line(to, "", "%s", source->note);
	for (unsigned int i = 0; i < request->event_count; i++) {
		const struct event *event = &request->events[i];
		const char *label = i ? "" : "Events";

		if (event->frequency_hz)
			put_line(to, label, "%s at %" PRIu64 " Hz", event->name,
				 event->frequency_hz);
		else if (event->period)
			put_line(to, label, "%s every %" PRIu64, event->name, event->period);
		else
			put_line(to, label, "%s", event->name);
	}
}

static void put_regions(struct buffer *to, const struct trace_request *trace)
{
	put_line(to, "Regions", "%s", trace->keeps_events ? "every event, and sums" : "sums");
	for (unsigned int i = 0; i < trace->counter_count; i++)
		put_line(to, "", "counting %s, at %" PRIu64 " ns a read", trace->counters[i].name,
			 trace->read_ns[i]);
}

static struct error *put_output(struct buffer *to, const struct session_options *options)
{
	SCOPED(drop_memory) char *directory = NULL;
	const struct job *job = &options->request.job;

	if (job->size > 1)
		put_line(to, "Job", "%u ranks, by %s", job->size, job->launcher);
	if (options->experiment.filter)
		put_line(to, "Filter", "%s", options->experiment.filter);
	if (options->experiment.wanted)
		TRY(experiment_locate(options->output, &directory));
	if (directory)
		put_line(to, "Output", "the experiment directory %s", directory);
	else
		put_line(to, "Output", "%s%s", options->output,
			 options->rotation.enabled ? ".STAMP" : "");
	if (options->delivery.destination)
		put_line(to, "Upload", "%s", options->delivery.destination);
	for (size_t i = 0; i < options->labels.tag_count; i++)
		put_line(to, i ? "" : "Tags", "%s=%s", options->labels.tags[i].key,
			 options->labels.tags[i].value);
	return NULL;
}

struct error *dry_run_print(const struct session_options *options, const struct source *source,
			    const char *program, const struct environment *environment)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	if (options->request.job.rank)
		return NULL;
	put_target(&text, options, program, environment);
	put_sampling(&text, &options->request, source);
	put_regions(&text, &options->trace);
	TRY(put_output(&text, options));
	TRY_ALLOC(!text.failed);
	return file_write_fd(STDOUT_FILENO, "standard output", text.bytes, text.size);
}
