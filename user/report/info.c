// SPDX-License-Identifier: GPL-2.0-only
/* The description of a recording, as text. */
#include "report/info.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/ledger.h"
#include "report/figures.h"
#include "report/quality.h"

#define LABEL_WIDTH 11
#define INDENT 2
#define MAX_TITLE_COMMAND 60

static void print_label(struct output *output, const char *label)
{
	output_text(output, STYLE_HEADING, label);
	output_spaces(output, LABEL_WIDTH - strlen(label));
}

#define print_field(output, label, ...)                          \
	do {                                                     \
		print_label(output, label);                      \
		output_printf(output, STYLE_PLAIN, __VA_ARGS__); \
		output_end_line(output);                         \
	} while (0)

static const char *put_subject(struct buffer *to, const struct recording_run *about)
{
	if (about->system_wide)
		buffer_printf(to, "the whole machine%s", about->command_count ? ", during " : "");
	else if (!about->command_count)
		buffer_printf(to, "running processes");
	for (size_t i = 0; i < about->command_count; i++) {
		if (i)
			buffer_put_u8(to, ' ');
		text_put_shell_word(to, about->command[i]);
	}
	return buffer_text(to);
}

static void print_run(struct output *output, const struct profile_run *run)
{
	const struct recording_run *about = &run->about;
	SCOPED(buffer_free) struct buffer subject = { 0 };
	time_t start = about->start_wall_ns / NS_PER_S;
	char date[64] = "";
	struct tm parts;

	if (localtime_r(&start, &parts))
		strftime(date, sizeof(date), "%F %T %Z", &parts);
	print_field(output, "File", "%s (%s%s%s)", run->path, as_size(run->file_size).text,
		    run->finished ? "" : ", unfinished", run->skipped_bytes ? ", damaged" : "");
	print_field(output, "Of", "%s", put_subject(&subject, about));
	print_field(output, "Recorded", "%s for %s, by %s", date,
		    as_duration(run->duration_ns).text, about->recorder);
	print_field(output, "Source", "%s, backend %s, %s stacks", about->source, about->backend,
		    about->stacks ? "with" : "without");
	print_field(output, "Machine", "%s, Linux %s, %s", about->host, about->kernel,
		    about->architecture);
	print_field(output, "CPUs", "%u%s%s", about->cpu_count, *about->cpu_model ? " x " : "",
		    about->cpu_model);
	for (size_t i = 0; i < about->tag_count; i++)
		print_field(output, i ? "" : "Tags", "%s=%s", about->tags[i].key,
			    about->tags[i].value);
	output_end_line(output);
}

static void print_contents(struct output *output, const struct profile *profile)
{
	size_t embedded = 0;

	interned_for_each(image, &profile->images)
		embedded += image->embedded[RECORDING_BLOB_IMAGE];
	print_field(output, "Processes", "%s, with %s",
		    as_count(interned_count(&profile->processes)).text,
		    as_count_of(interned_count(&profile->threads), "thread").text);
	print_field(output, "Images", "%s, %s embedded",
		    as_count(interned_count(&profile->images)).text, as_count(embedded).text);
	interned_for_each(image, &profile->images)
		if (image->problem)
			output_paragraph(output, STYLE_WARNING, LABEL_WIDTH, "%s: %s", image->name,
					 image->problem);
}

static void print_ledger(struct output *output, const struct profile *profile, uint32_t number)
{
	const struct profile_event *event = &profile->events.items[number];
	struct hprof_ledger ledger = profile_ledger(profile, number);
	uint64_t lost = ledger_known_losses(&ledger);
	bool partly = ledger_has_unknown_losses(&ledger);

	if (event->frequency_hz)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Rate: %s Hz",
				 as_count(event->frequency_hz).text);
	else if (event->period)
		output_paragraph(output, STYLE_PLAIN, INDENT, "Period: %s",
				 as_weight(event->period, event->unit).text);
	output_paragraph(
		output, STYLE_PLAIN, INDENT,
		"Ledger: interrupts %s, overflows %s = stored %s + coalesced %s + lost %s%s",
		as_count(ledger.interrupts).text, as_count(ledger.overflows).text,
		as_count(ledger.stored).text, as_count(ledger.coalesced).text,
		partly && lost ? "at least " : "",
		as_count(partly && !lost ? HPROF_UNKNOWN : lost).text);
}

struct error *info_print(struct output *output, const struct profile *profile,
			 const struct selection *selection)
{
	struct selection one;

	vector_for_each(run, &profile->runs)
		print_run(output, run);
	print_contents(output, profile);
	quality_print_notes(output, profile);
	selection_for_each_event(&one, selection, profile) {
		output_end_line(output);
		TRY(quality_print_event(output, profile, &one));
		print_ledger(output, profile, one.event);
	}
	return NULL;
}

void info_print_title(struct output *output, const struct profile *profile)
{
	const struct profile_run *run = &profile->runs.items[0];
	SCOPED(buffer_free) struct buffer subject = { 0 };
	const char *text = put_subject(&subject, &run->about);
	const char *end =
		subject.size > MAX_TITLE_COMMAND ? memrchr(text, ' ', MAX_TITLE_COMMAND) : NULL;

	if (profile->runs.count > 1)
		output_paragraph(output, STYLE_PLAIN, 0, "%s: %s together", profile->path,
				 as_count_of(profile->runs.count, "recording").text);
	else
		output_paragraph(output, STYLE_PLAIN, 0, "%s: %s of %.*s%s, on %s (%s)", run->path,
				 as_duration(run->duration_ns).text,
				 (int)(end ? (size_t)(end - text) : subject.size), text,
				 end ? " ..." : "", run->about.host, run->about.architecture);
	quality_print_notes(output, profile);
}
