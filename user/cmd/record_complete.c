// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/record_complete.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/record_key.h"
#include "cmd/record_rotation.h"
#include "cmd/region_options.h"
#include "recording/job.h"
#include "source/heap_request.h"
#include "source/request.h"

/* Time on the CPU is sampled as well, so that each thread's wall time adds up. */
static struct error *add_off_cpu(struct source_request *request, struct event_choices chosen)
{
	struct event clock = { .kind = EVENT_COUNTER }, off_cpu = event_off_cpu();
	bool has_clock = false;

	for (unsigned int i = 0; i < request->event_count; i++)
		has_clock |= event_is_cpu_clock(&request->events[i]);
	event_become_clock(&clock);

	/* A period that is meant for other events would be no sensible time. */
	if (chosen.period && request->event_count)
		clock.frequency_hz = EVENT_DEFAULT_HZ;
	if (!has_clock)
		TRY(request_add_event(request, &clock));
	request->stacks = true;
	return request_add_event(request, &off_cpu);
}

static struct error *complete_events(struct record_options *options, struct event_choices chosen)
{
	struct source_request *request = &options->session.request;

	if (chosen.heap && (chosen.period || chosen.frequency_hz || chosen.off_cpu))
		return error_new(
			"--heap records only the heap; leave out -F, -c and --off-cpu, and set its rate as in --heap=512K");
	if (chosen.heap && !options->reads_variables)
		return error_new("--heap works inside a command; use hprof record");
	if (chosen.heap)
		return heap_request(request, chosen.heap_period);
	if (chosen.period && chosen.frequency_hz)
		return error_new("-F and -c both set the rate; give one of them");
	if (!chosen.period && !chosen.frequency_hz)
		chosen.frequency_hz = EVENT_DEFAULT_HZ;
	if (chosen.off_cpu)
		TRY(add_off_cpu(request, chosen));
	if (!request->event_count)
		request->events[request->event_count++] = event_default();
	for (unsigned int i = 0; i < request->event_count; i++) {
		if (request->events[i].kind == EVENT_OFF_CPU || request->events[i].frequency_hz)
			continue;
		request->events[i].frequency_hz = chosen.frequency_hz;
		request->events[i].period = chosen.period;
	}
	return NULL;
}

static struct error *complete_target(const struct record_options *options,
				     struct source_request *request)
{
	request->cpus = options->cpus;
	request->cgroup = options->cgroup;
	if (request->pid && (request->system_wide || request->cgroup))
		return error_new("%s and -p both say what to profile; give one of them",
				 request->cgroup ? "-G" : "-a");
	request->system_wide |= request->cgroup || (request->cpus && !request->pid);
	return NULL;
}

/* Several files are best kept in a folder of their own, which readers take as a whole. */
static struct error *complete_files(struct record_options *options)
{
	struct session_options *session = &options->session;
	const bool has_slash = text_ends_with(session->output, "/");
	struct stat status;

	/* A program that is recorded alone may call hprof_resume(). */
	if (session->request.paused && !session->control && session->request.system_wide)
		return error_new("nothing could end --paused; give --control PATH too");
	TRY(rotation_complete(&session->rotation));
	if (!(session->rotation.enabled || session->control) ||
	    !(has_slash || (!stat(session->output, &status) && S_ISDIR(status.st_mode))))
		return NULL;
	if (access(session->output, F_OK) && errno == ENOENT)
		return error_new("there is no directory %s; make it with mkdir -p",
				 session->output);
	buffer_printf(&options->output, "%s%s" DEFAULT_RECORDING, session->output,
		      has_slash ? "" : "/");
	session->output = buffer_text(&options->output);
	TRY_ALLOC(!options->output.failed);
	return NULL;
}

/* A recorder that rotates or is controlled names its own files, also under a launcher. */
static struct error *complete_job(struct record_options *options)
{
	struct session_options *session = &options->session;
	struct job *job = &session->request.job;
	struct stat status;

	TRY(launcher_find_job(job));
	session->experiment.wanted = (job->size > 1 || text_ends_with(session->output, "/")) &&
				     !session->rotation.enabled && !session->control &&
				     !file_names_descriptor(session->output) &&
				     (stat(session->output, &status) || S_ISDIR(status.st_mode) ||
				      S_ISREG(status.st_mode));
	if (session->experiment.wanted && !job->size)
		*job = (struct job){ .size = 1, .ranks_here = 1, .is_anonymous = true };
	if (job->size < 2)
		return NULL;
	TRY(record_key_add_tag(options, true, RANK_TAG "=%u", job->rank));
	TRY(record_key_add_tag(options, true, RANKS_TAG "=%u", job->size));
	return record_key_add_tag(options, true, JOB_TAG "=" JOB_FORMAT, job->identity);
}

static struct error *complete_upload(struct record_options *options)
{
	const struct session_options *session = &options->session;
	struct upload_options *upload = &options->upload;
	struct stat status;

	upload->quiet = session->quiet;
	upload->distrusts_paths =
		!geteuid() && (session->request.system_wide || session->request.pid);
	if (upload->url && (file_names_descriptor(session->output) ||
			    (!stat(session->output, &status) && !S_ISREG(status.st_mode) &&
			     !S_ISDIR(status.st_mode))))
		return error_new(
			"%s is no file, so it cannot be uploaded; name one with -o, or give --upload no",
			session->output);
	return NULL;
}

static struct error *describe_configuration(struct record_options *options, char **command)
{
	SCOPED(buffer_free) struct buffer words = { 0 };
	struct buffer *text = &options->configuration;

	for (; *command; command++) {
		buffer_put_u8(&words, ' ');
		text_put_shell_word(&words, *command);
	}
	buffer_printf(text, "# hprof " HPROF_VERSION " recorded:");
	text_put_printable(text, buffer_text(&words));
	buffer_printf(text, "\n# To record alike, read this into a shell with the . command.\n");
	settings_put_script(&options->settings, text);
	options->session.experiment.configuration = buffer_text(text);
	TRY_ALLOC(!text->failed && !words.failed);
	return NULL;
}

struct error *record_complete(struct record_options *options, struct event_choices chosen,
			      char **command)
{
	struct session_options *session = &options->session;
	struct source_request *request = &session->request;

	TRY(describe_configuration(options, command));
	TRY(complete_target(options, request));
	if (session->experiment.filter && !*command && (request->pid || request->system_wide))
		return error_new(
			"a filter applies from a program's start; give a command after --");
	if (!strcmp(session->output, "-")) {
		if (*command)
			return error_new("standard output is the command's; name a file with -o");
		session->output = "/dev/stdout";
	}
	TRY(complete_files(options));
	TRY(complete_job(options));
	TRY(complete_upload(options));
	session->labels.command = *command ? command : NULL;
	return complete_events(options, chosen);
}

/* One rank says it for all. */
void record_advise(const struct record_options *options)
{
	const struct session_options *session = &options->session;
	SCOPED(buffer_free) struct buffer explanation = { 0 };

	if (session->request.job.rank)
		return;
	if (options->reads_variables)
		settings_warn_of_strangers(&options->settings);
	if (!session->quiet)
		region_options_warn_of_costs(&session->trace);
	request_explain(&session->request, &explanation);
	if (explanation.size && !session->quiet)
		message("%s", buffer_text(&explanation));
}
