// SPDX-License-Identifier: GPL-2.0-only
/* hprof stat: counts events over one or more runs, or over intervals of one. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/stat_options.h"
#include "cmd/stat_watch.h"
#include "cmd/subject.h"
#include "report/counts_view.h"

struct stat_job {
	struct stat_options options;
	struct stat_watch watch;
	char *program;
	struct output output;
	struct buffer subject;

	struct counting counting;
	struct counts counts;
	uint64_t began_ns, read_ns;
	VECTOR(struct count_reading) earlier; /* at `read_ns`: the totals, then each place's */

	int status; /* of the first run that failed */
	unsigned int failed_runs;
};

static struct error *open_output_fd(const struct stat_options *options, int *fd)
{
	SCOPED(drop_memory) char *moved_to = NULL;

	if (!options->output || !strcmp(options->output, "-"))
		*fd = fcntl(options->output ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (options->append)
		*fd = open(options->output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	else
		TRY(file_create(options->output, 0666, fd, &moved_to));
	if (moved_to)
		message("the earlier %s is now %s", options->output, moved_to);
	return NULL;
}

/* Not by output_open(), which would leave the command with signals ignored. */
static struct error *open_output(struct stat_job *job)
{
	struct output *output = &job->output;
	SCOPED(drop_fd) int fd = -1;
	struct winsize size;

	output->name = job->options.output ?: "standard error";
	TRY(open_output_fd(&job->options, &fd));
	if (fd < 0 || !(output->stream = fdopen(fd, "w")))
		return error_coded(errno, "cannot write %s: %m; choose another output with -o",
				   output->name);
	if (!ioctl(take_fd(&fd), TIOCGWINSZ, &size)) {
		output->columns = size.ws_col;
		output->colour = !*(getenv("NO_COLOR") ?: "") &&
				 strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
	}
	return NULL;
}

static struct error *add_notes(struct stat_job *job)
{
	SCOPED(buffer_free) struct buffer note = { 0 };
	const struct count_request *request = &job->counting.request;

	for (size_t i = 0; i < request->event_count; i++)
		if (event_is_uncore(&request->events[i]) &&
		    (request->pid || request->cgroup || request->cpus))
			TRY(counts_note(&job->counts, "uncore events count for the whole machine"));
	if (!job->failed_runs || job->options.runs == 1)
		return NULL;
	buffer_printf(&note, "%u of the runs failed, the first with status %d", job->failed_runs,
		      job->status);
	return counts_note(&job->counts, buffer_text(&note));
}

static struct error *print(struct stat_job *job, uint64_t interval_end_ns, bool follows_another)
{
	const struct stat_options *options = &job->options;
	const struct counts_view view = {
		.counts = &job->counts,
		.subject = buffer_text(&job->subject),
		.command = options->command,
		.status = options->command && !job->watch.launch.pid ? job->status : -1,
		.separator = options->separator,
		.interval_end_ns = interval_end_ns,
		.follows_another = follows_another,
	};

	TRY(add_notes(job));
	TRY(options->json	 ? counts_print_json(&view, &job->output)
	    : options->separator ? counts_print_fields(&view, &job->output)
				 : counts_print_text(&view, &job->output));
	fflush(job->output.stream);

	/* The fields have no place for a note, which may say that something was not counted. */
	if (options->separator && !follows_another)
		vector_for_each(note, &job->counts.notes)
			message("%s", *note);
	return NULL;
}

/* Leaves what each reading has gained since the last time. */
static struct error *subtract_earlier(struct stat_job *job, struct count_reading *readings,
				      size_t at)
{
	for (size_t i = 0; i < job->options.plan.events.count; i++, at++) {
		struct count_reading now = readings[i];

		TRY_ALLOC(at < job->earlier.count ||
			  vector_push(&job->earlier, (struct count_reading){ 0 }));

		struct count_reading *before = &job->earlier.items[at];

		readings[i].count -= MIN(before->count, now.count);
		readings[i].enabled_ns -= MIN(before->enabled_ns, now.enabled_ns);
		readings[i].running_ns -= MIN(before->running_ns, now.running_ns);
		*before = now;
	}
	return NULL;
}

static struct error *print_interval(struct stat_job *job, uint64_t now_ns)
{
	struct counting *counting = &job->counting;
	bool follows_another = job->earlier.count;
	size_t at = 0;

	TRY(counting_read(counting));
	TRY(subtract_earlier(job, counting->totals, at));
	vector_for_each(place, &counting->places)
		TRY(subtract_earlier(job, place->readings, at += job->options.plan.events.count));
	counts_free(&job->counts);
	TRY(counts_add(&job->counts, counting, now_ns - job->read_ns));
	job->read_ns = now_ns;
	return print(job, now_ns - job->began_ns, follows_another);
}

static struct error *begin_run(struct stat_job *job)
{
	struct count_request request = job->options.request;
	struct launch *launch = &job->watch.launch;

	launch_free(launch);
	launch->released = job->watch.run_over = false;
	if (job->program)
		TRY(launch_fork(launch, job->program, job->options.command, NULL));
	if (job->options.counts_command) {
		request.pid = launch->pid;
		request.from_exec = true;
	}
	counting_close(&job->counting);
	TRY(counting_open(&job->counting, &request));
	if (!job->output.stream)
		TRY(open_output(job));
	if (!job->program && !job->options.duration_ns && isatty(STDERR_FILENO))
		message("counting; press Ctrl-C to stop");
	TRY(counting_start(&job->counting));
	job->began_ns = job->read_ns = monotonic_ns();
	if (job->program)
		launch_release(launch);
	return NULL;
}

static struct error *await_end(struct stat_job *job)
{
	const struct stat_options *options = &job->options;
	uint64_t step_ns = options->interval_ns;
	uint64_t end_ns = options->duration_ns ? job->began_ns + options->duration_ns : UINT64_MAX;

	for (;;) {
		uint64_t next_ns = UINT64_MAX;

		if (step_ns)
			next_ns = job->read_ns + step_ns - (job->read_ns - job->began_ns) % step_ns;
		TRY(stat_watch_wait(&job->watch, job->counting.fd, MIN(end_ns, next_ns)));

		uint64_t now_ns = monotonic_ns();

		if (job->watch.run_over || now_ns >= end_ns || output_failed(&job->output))
			return NULL;
		TRY(counting_drain(&job->counting));
		if (now_ns >= next_ns)
			TRY(print_interval(job, now_ns));
	}
}

static uint64_t ns_between(struct timeval from, struct timeval to)
{
	return (to.tv_sec - from.tv_sec) * NS_PER_S + (to.tv_usec - from.tv_usec) * NS_PER_US;
}

static void add_usage(struct stat_job *job, const struct rusage *before)
{
	struct rusage after;

	if (!job->options.counts_command || job->watch.launch.pid ||
	    getrusage(RUSAGE_CHILDREN, &after))
		return;
	series_add(&job->counts.user_ns, ns_between(before->ru_utime, after.ru_utime));
	series_add(&job->counts.system_ns, ns_between(before->ru_stime, after.ru_stime));
}

/* Once for each run, when its command has ended. */
static void note_status(struct stat_job *job)
{
	struct launch *launch = &job->watch.launch;

	if (launch->pid || !launch->released)
		return;
	launch->released = false;
	job->status = job->status ?: launch->status;
	job->failed_runs += launch->status && !job->watch.told_to_end;
}

static struct error *count_run(struct stat_job *job)
{
	struct rusage before;

	getrusage(RUSAGE_CHILDREN, &before);
	TRY(begin_run(job));
	TRY(await_end(job));

	uint64_t end_ns = monotonic_ns();

	TRY(counting_stop(&job->counting));
	note_status(job);
	if (job->program && !job->watch.launch.pid)
		TRY(launch_failure(&job->watch.launch, job->program));
	if (job->options.interval_ns)
		return print_interval(job, end_ns);
	if (job->counts.elapsed_ns.runs && (job->watch.told_to_end || job->watch.process_gone))
		return counts_note(&job->counts, "a run that was cut short is left out");
	TRY(counting_read(&job->counting));
	add_usage(job, &before);
	return counts_add(&job->counts, &job->counting, end_ns - job->began_ns);
}

static struct error *count(struct stat_job *job)
{
	struct stat_watch *watch = &job->watch;

	TRY(stat_watch_open(watch, job->options.counts_command, job->options.request.pid));
	TRY(count_run(job));
	for (uint64_t run = 1; run < job->options.runs; run++) {
		stat_watch_await_command(watch);
		note_status(job);
		if (watch->told_to_end || watch->process_gone)
			break;
		TRY(count_run(job));
	}
	return job->options.interval_ns ? NULL : print(job, 0, false);
}

static int run(struct stat_job *job)
{
	const struct stat_options *options = &job->options;
	const struct count_request *request = &options->request;
	struct error *error =
		options->command ? launch_find(*options->command, &job->program) : NULL;

	if (error) {
		int status = error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

		message_outcome(error);
		return status;
	}
	subject_put(&job->subject,
		    &(struct subject){ options->counts_command ? options->command : NULL,
				       request->pid, request->cgroup, request->cpus,
				       request->cpus_size });
	error = count(job);
	counting_close(&job->counting);
	if (job->output.stream)
		error = output_close(&job->output, error);

	int status = message_outcome(error);

	stat_watch_await_command(&job->watch);
	note_status(job);
	stat_watch_close(&job->watch);
	return job->status ?: status;
}

int command_stat(int argc, char **argv)
{
	struct stat_job job = { .counts.plan = &job.options.plan };
	int status = stat_options_parse(argc, argv, &job.options);

	if (status == STAT_GO_ON)
		status = run(&job);
	counts_free(&job.counts);
	vector_free(&job.earlier);
	buffer_free(&job.subject);
	free(job.program);
	stat_options_free(&job.options);
	return status;
}
