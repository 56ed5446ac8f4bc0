// SPDX-License-Identifier: GPL-2.0-only
/* What starts and ends a recording: the command, a watched process, a duration and signals. */
#include "recorder/session.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/message.h"
#include "recorder/control.h"
#include "recorder/dry_run.h"
#include "recorder/environment.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "recorder/region_inbox.h"
#include "recorder/summary.h"
#include "recorder/watched_signals.h"

#define SPARE_REQUESTS 16 /* of the loop, beside one for each stream */

/* A signal sent to a process and to its group arrives twice, which is no sign of impatience. */
#define ECHO_NS NS_PER_S

struct session {
	struct session_options *options;
	struct launch launch;
	char *program;
	struct environment environment;
	char region_socket[BOARD_SOCKET_SIZE];
	int signal_fd, process_fd;
	struct loop_request signalled, process_ended;

	struct resolver *resolver;
	struct source *source;
	struct loop *loop;
	struct recorder *recorder;
	struct series series;
	struct experiment experiment;
	struct control *control;
	bool disk_full;	    /* as the user was last told */
	bool ctrl_c;	    /* the terminal has sent SIGINT */
	uint64_t ending_ns; /* when the recording was told to end, or 0 */
};

static bool profiles_command(const struct session *session)
{
	const struct source_request *request = &session->options->request;

	return !request->system_wide && !request->pid;
}

static void end_recording(struct session *session)
{
	if (!session->ending_ns)
		session->ending_ns = monotonic_ns();
}

static sigset_t signals_of(const struct session *session)
{
	sigset_t signals = watched_signals();

	if (session->options->rotation.on_signal)
		sigaddset(&signals, SIGUSR2);
	return signals;
}

/* What a terminal or the command itself sends goes to the whole process group anyway. */
static void forward(const struct session *session, const struct signalfd_siginfo *signal)
{
	pid_t command = session->launch.pid;

	if (command && signal->ssi_code != SI_KERNEL && (pid_t)signal->ssi_pid != command)
		kill(command, (int)signal->ssi_signo);
}

static void take_signal(struct session *session, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;

	if (number == SIGCHLD) {
		if (session->launch.pid && session->launch.released &&
		    launch_reap(&session->launch))
			end_recording(session);
		return;
	}
	if (number == SIGUSR2 && session->options->rotation.on_signal) {
		if (session->recorder && !session->ending_ns)
			message_outcome(recorder_cut(session->recorder, &(uint32_t){ 0 }));
		return;
	}
	forward(session, signal);
	session->ctrl_c |= number == SIGINT && signal->ssi_code == SI_KERNEL;

	/* A command that is being profiled decides for itself whether a signal ends it. */
	if (number == SIGUSR1 || number == SIGUSR2 ||
	    (session->launch.pid && profiles_command(session) && !session->ending_ns))
		return;
	end_recording(session);
	if (session->recorder && number == SIGINT && monotonic_ns() > session->ending_ns + ECHO_NS)
		recorder_hurry(session->recorder);
}

static struct error *take_signals(struct loop_request *request, long events UNUSED)
{
	struct session *session = container_of(request, struct session, signalled);
	struct signalfd_siginfo signal;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
		take_signal(session, &signal);
	return loop_await(session->loop, request, session->signal_fd);
}

static struct error *process_ended(struct loop_request *request, long events UNUSED)
{
	end_recording(container_of(request, struct session, process_ended));
	return NULL;
}

static struct error *open_process(struct session *session, pid_t pid)
{
	if (kill(pid, 0) && errno == ESRCH)
		return error_new("there is no process %d; check the ID with ps", pid);
	session->process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (session->process_fd < 0 && (errno == EINVAL || errno == ENOENT))
		return error_new(
			"%d is a thread; give the ID of its process, the Tgid in /proc/%d/status",
			pid, pid);
	return NULL;
}

/* For kernels and containers that have no pidfd. */
static bool process_is_gone(const struct session *session)
{
	pid_t pid = session->options->request.pid;

	return pid && session->process_fd < 0 && kill(pid, 0) && errno == ESRCH;
}

static struct error *watch(struct session *session, const sigset_t *signals)
{
	session->signal_fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signal_fd < 0)
		return error_os(errno, "cannot wait for signals");
	session->signalled.done = take_signals;
	session->process_ended.done = process_ended;
	TRY(loop_await(session->loop, &session->signalled, session->signal_fd));
	if (session->process_fd >= 0)
		TRY(loop_await(session->loop, &session->process_ended, session->process_fd));
	return NULL;
}

static struct error *join_experiment(struct session *session)
{
	const struct session_options *options = session->options;
	struct experiment *experiment = &session->experiment;

	TRY(experiment_join(experiment, options->output, &options->experiment,
			    &options->request.job));
	return series_adopt(&session->series, experiment->rank_path, &experiment->rank_fd);
}

static struct error *create_output(struct session *session)
{
	const char *path = session->options->output;
	struct stat status;
	sigset_t blocked;

	if (session->options->experiment.wanted)
		return join_experiment(session);

	/* A named pipe waits for its reader, who may never come. There is nothing to undo yet. */
	sigprocmask(SIG_SETMASK,
		    !stat(path, &status) && S_ISFIFO(status.st_mode) ? &session->launch.signal_mask
								     : NULL,
		    &blocked);

	struct error *error = series_open(&session->series, path, &session->options->rotation);

	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return error;
}

static void warn(const char *text)
{
	message("warning: %s", text);
}

static void hand_over(const struct session *session, const char *path, int status)
{
	const struct delivery *delivery = &session->options->delivery;

	if (delivery->hand_over)
		delivery->hand_over(delivery->context, path, status);
}

static void file_done(void *context, uint32_t number, const char *path)
{
	struct session *session = context;

	if (session->control)
		control_file_done(session->control, number, path);
	if (path && session_has_many_files(session->options))
		hand_over(session, path, 0);
}

static struct error *make_environment(struct session *session)
{
	const struct session_options *options = session->options;
	struct environment *environment = &session->environment;
	char socket[sizeof(BOARD_VARIABLE) + BOARD_SOCKET_SIZE];

	snprintf(socket, sizeof(socket), BOARD_VARIABLE "=%s", session->region_socket);
	if (!options->live_ns)
		TRY(environment_set(environment, (char *[]){ socket, NULL }));
	TRY(environment_set(environment, session->source->environment));
	TRY(environment_set(environment, options->settings));
	TRY(environment_preload(environment, options->preloads));
	if (!options->live_ns)
		TRY(mpi_preload(environment, options->mpi, *options->labels.command,
				&options->request.job, session->experiment.path));
	return NULL;
}

static struct error *fork_command(struct session *session)
{
	TRY(make_environment(session));
	return launch_fork(&session->launch, session->program, session->options->labels.command,
			   session->environment.settings.items);
}

static struct error *begin(struct session *session, const sigset_t *signals)
{
	struct session_options *options = session->options;
	struct source_request *request = &options->request;

	TRY(resolver_open(
		&(struct resolver_options){ .stacks = request->stacks, .embed = options->embed },
		&session->resolver));
	if (options->control)
		TRY(control_open(options->control, &session->control));
	if (request->pid)
		TRY(open_process(session, request->pid));
	TRY(options->open_source(request, &session->source));
	if (request->paused && !session->source->ops->set_paused)
		return error_new("the %s source cannot pause; record with another --source",
				 session->source->name);
	TRY(create_output(session));
	options->labels.part = session_has_many_files(options);
	TRY(region_inbox_name(session->region_socket));
	if (session->program)
		TRY(fork_command(session));
	TRY(loop_open(session->source->stream_count + SPARE_REQUESTS, &session->loop));
	TRY(watch(session, signals));

	const struct recorder_setup setup = {
		.loop = session->loop,
		.source = session->source,
		.request = request,
		.resolver = session->resolver,
		.labels = &options->labels,
		.embed = options->embed,
		.live_ns = options->live_ns,
		.series = &session->series,
		.max_backlog = RECORDER_MAX_BACKLOG,
		.trace = options->live_ns ? NULL : &options->trace,
		.region_socket = session->region_socket,
		.warn = warn,
		.file_done = file_done,
		.context = session,
	};

	TRY(recorder_open(&setup, &session->recorder));
	return recorder_start(session->recorder,
			      profiles_command(session) ? session->launch.pid : 0);
}

static void tell_of_disk(struct session *session)
{
	const struct series *series = &session->series;
	const int full = recorder_disk_full(session->recorder);

	/* The next file has room, and the closing line counts what was lost. */
	if (!!full == session->disk_full || (full == EFBIG && series->rotation.enabled))
		return;
	session->disk_full = full;
	if (full)
		message("cannot write %s: %s; %s", series->path, strerror(full),
			budget_is_limited(&series->budget)
				? "deleting this recording's oldest files, and then waiting for room"
				: "make room, and the recording will go on");
	else
		message("%s can be written again", series->path);
}

static bool goes_on(const struct session *session, uint64_t end_ns)
{
	return !session->ending_ns && monotonic_ns() < end_ns && !process_is_gone(session) &&
	       !(session->control && control_wants_stop(session->control));
}

/* When one rank fails, a launcher ends the others with a signal that is not worth a line each. */
static void note_death_of_rank(struct session *session)
{
	SCOPED(buffer_free) struct buffer note = { 0 };
	const struct job *job = &session->options->request.job;
	const int signal = session->launch.signal;

	if (job->size < 2 || !signal)
		return;
	if (signal == SIGTERM || signal == SIGINT) {
		recorder_note(
			session->recorder,
			"a rank was told to end early, as at a time limit or after another has failed; see the job's log");
		return;
	}
	buffer_printf(
		&note,
		"rank %u died of signal %d (%s), and is recorded until then; see the job's log",
		job->rank, signal, strsignal(signal));
	recorder_note(session->recorder, buffer_text(&note));
	warn(buffer_text(&note));
}

static struct error *record(struct session *session)
{
	const struct session_options *options = session->options;
	uint64_t end_ns = options->duration_ns ? monotonic_ns() + options->duration_ns : UINT64_MAX;
	struct recorder_summary summary;

	if (options->live_ns && session->source->note)
		message("%s", session->source->note);
	summary_announce_delivery(options, &session->experiment);
	if (session->program)
		launch_release(&session->launch);
	else if (!options->duration_ns && !options->quiet && !options->live_ns &&
		 isatty(STDERR_FILENO))
		message("%s; press Ctrl-C to stop",
			options->request.paused ? "paused until hprof control says start"
						: "recording");
	while (goes_on(session, end_ns)) {
		if (session->control)
			TRY(control_serve(session->control, session->loop, session->recorder));
		TRY(recorder_step(session->recorder, end_ns));
		tell_of_disk(session);
	}
	end_recording(session);
	note_death_of_rank(session);
	TRY(recorder_finish(session->recorder, &summary));
	if (session->program && !session->launch.pid)
		TRY(launch_failure(&session->launch, session->program));
	if (options->experiment.wanted) {
		if (summary_say_for_job(options, session->source, &summary, &session->experiment))
			hand_over(session, session->experiment.path, session->launch.status);
	} else if (!options->live_ns) {
		summary_say(options, session->source, &summary, session->series.moved_to);
		if (!session_has_many_files(options) && !summary.last_file_void)
			hand_over(session, summary.path, session->launch.status);
	}
	if (!summary.disk_full)
		return NULL;
	return error_coded(summary.disk_full, "%s %s: %s; make room, or record elsewhere with -o",
			   summary.last_file_void ? "could not write" : "could not write all of",
			   summary.path, strerror(summary.disk_full));
}

static void stop_recording(struct session *session)
{
	if (session->control)
		control_stop_serving(session->control);
	if (session->recorder)
		recorder_close(take(session->recorder));
	end_recording(session);

	/* A thread that hangs on a file system still uses the source, which then ends with us. */
	bool source_is_free = !session->resolver || resolver_close(session->resolver);

	if (session->source && source_is_free)
		session->source->ops->close(session->source);
	series_close(&session->series);
	experiment_close(&session->experiment);
}

/* A command outlives a recording that ends early or fails: it may be days of someone's work. */
static void await_command(struct session *session)
{
	struct signalfd_siginfo signal;
	sigset_t signals = signals_of(session);
	SCOPED(drop_fd) int fd = signalfd(-1, &signals, SFD_CLOEXEC);

	while (!launch_reap(&session->launch)) {
		if (read(fd, &signal, sizeof(signal)) == sizeof(signal))
			take_signal(session, &signal);
		else
			sleep(1);
	}
}

static void stop_watching(struct session *session)
{
	if (session->loop) {
		loop_cancel(session->loop, &session->signalled);
		loop_cancel(session->loop, &session->process_ended);
		loop_close(session->loop);
	}
	drop_fd(&session->signal_fd);
	drop_fd(&session->process_fd);
}

static void undo_output(struct session *session)
{
	series_undo(&session->series);
	if (session->options->request.job.size == 1)
		experiment_undo(&session->experiment);
}

static int run(struct session *session)
{
	sigset_t watched = signals_of(session), blocked = with_write_signals(watched);

	launch_init(&session->launch, &blocked);

	struct error *error = begin(session, &watched);

	if (error)
		undo_output(session);
	else
		error = record(session);
	stop_recording(session);

	/* Whoever asked for the end may now start another recorder. */
	if (session->control)
		control_close(take(session->control), error ? error->message : NULL);

	int status = message_outcome(error);

	stop_watching(session);
	await_command(session);
	if (session->options->delivery.finish)
		session->options->delivery.finish(session->options->delivery.context);
	launch_free(&session->launch);
	environment_free(&session->environment);
	if (session->ctrl_c)
		launch_share_interruption(&session->launch);
	return session->launch.released && session->launch.status ? session->launch.status : status;
}

/* It opens the source, as only that tells what can be sampled. */
static struct error *rehearse(struct session *session)
{
	struct session_options *options = session->options;

	if (options->request.pid)
		TRY(open_process(session, options->request.pid));
	TRY(options->open_source(&options->request, &session->source));
	TRY(region_inbox_name(session->region_socket));
	if (session->program)
		TRY(make_environment(session));
	return dry_run_print(options, session->source, session->program, &session->environment);
}

static int run_dry(struct session *session)
{
	int status = message_outcome(rehearse(session));

	stop_recording(session);
	stop_watching(session);
	environment_free(&session->environment);
	return status;
}

int session_run(struct session_options *options)
{
	struct session session = {
		.options = options,
		.signal_fd = -1,
		.process_fd = -1,
	};
	char **command = options->labels.command;
	struct error *error = command ? launch_find(command[0], &session.program) : NULL;

	if (error) {
		int status = error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

		message_outcome(error);
		return status;
	}
	options->request.program = session.program;

	int status = options->dry_run ? run_dry(&session) : run(&session);

	free(session.program);
	return status;
}
