// SPDX-License-Identifier: GPL-2.0-only
/* hprof top: a thread reads the recorder's stream into the history, and the main one shows it. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/subject.h"
#include "cmd/top_options.h"
#include "cmd/top_recorder.h"
#include "profile/runs.h"
#include "recorder/watched_signals.h"
#include "report/screen.h"

#define TEXT_ENTRIES 20
#define EXIT_TERMINATED (128 + SIGTERM)

struct top {
	struct top_options options;
	struct top_recorder recorder;
	struct buffer subject;
	int signal_fd, wake_fd;
	bool uses_screen, on_screen;
	bool recorder_signalled, ctrl_c;
	uint64_t pages;

	/* The reading thread shares these. Nothing is written to the user while it is locked out.
	 */
	pthread_mutex_t lock;
	struct top_state state;
	struct strings names;
	bool begun, page_due, ended;
	struct error *read_error;
};

static struct error *note_run(struct top *top, const struct recording_run *run)
{
	struct top_state *state = &top->state;
	SCOPED(buffer_free) struct buffer source = { 0 };

	buffer_printf(&source, "%s", run->source);
	if (strcmp(run->source, run->backend) != 0)
		buffer_printf(&source, " (%s)", run->backend);
	TRY_ALLOC(state->source = strings_intern(&top->names, buffer_text(&source)));
	for (size_t i = 0; i < run->event_count; i++) {
		SCOPED(buffer_free) struct buffer name = { 0 };

		TRY_ALLOC(state->events[i].name =
				  strings_intern(&top->names, run_put_event_name(&name, run, i)));
		state->events[i].is_time = !strcmp(run->events[i].unit, "ns");
	}
	state->event_count = run->event_count;
	state->stacks = run->stacks;
	top->begun = true;
	return NULL;
}

static struct error *take_run(void *context, const struct recording_run *run)
{
	struct top *top = context;

	pthread_mutex_lock(&top->lock);

	struct error *error = note_run(top, run);

	pthread_mutex_unlock(&top->lock);
	eventfd_write(top->wake_fd, 1);
	return error;
}

static struct error *take_excerpt(void *context, const struct live_excerpt *excerpt)
{
	SCOPED(drop_live_slice) struct live_slice *slice = NULL;
	struct top *top = context;
	struct error *error = NULL;

	TRY(live_slice_make(excerpt, &slice));
	pthread_mutex_lock(&top->lock);
	if (!top->state.paused)
		error = live_history_add(&top->state.history, take(slice));
	top->state.ledger = excerpt->ledger;
	top->state.has_ledger = true;
	for (unsigned int i = 0; i < top->state.event_count; i++)
		top->state.events[i].turns = excerpt->turns[i];
	top->page_due |= excerpt->is_due;
	if (excerpt->note)
		top->state.note = strings_intern(&top->names, excerpt->note);
	pthread_mutex_unlock(&top->lock);
	eventfd_write(top->wake_fd, 1);
	return error;
}

static void *read_stream(void *context)
{
	static const struct live_listener listener = { take_run, take_excerpt };
	struct top *top = context;
	struct error *error =
		live_feed_read(top->recorder.stream, top->options.delay_ns, &listener, top);

	drop_fd(&top->recorder.stream);
	pthread_mutex_lock(&top->lock);
	top->read_error = error;
	top->ended = true;
	pthread_mutex_unlock(&top->lock);
	eventfd_write(top->wake_fd, 1);
	return NULL;
}

/* The caller frees the text. */
static struct error *compose(struct top *top, char **text)
{
	struct output output = { .name = "a page" };
	struct screen_size size = screen_size();
	size_t length, entries = top->options.entries;

	TRY_ALLOC(output.stream = open_memstream(text, &length));
	pthread_mutex_lock(&top->lock);
	if (top->on_screen) {
		output.columns = size.columns;
		output.colour = !*(getenv("NO_COLOR") ?: "");
		top_recorder_last_line(&top->recorder, &top->state.news);
	}

	struct error *error =
		top->on_screen ? top_print_screen(&top->state, entries, size.rows, &output)
			       : top_print_text(&top->state, entries ?: TEXT_ENTRIES, &output);

	pthread_mutex_unlock(&top->lock);
	return output_close(&output, error);
}

static struct error *show(struct top *top)
{
	SCOPED(drop_memory) char *text = NULL;

	TRY(compose(top, &text));
	if (top->on_screen)
		return screen_show(text);
	return file_write_fd(STDOUT_FILENO, "standard output", text, strlen(text));
}

static sigset_t signals_of_view(void)
{
	sigset_t signals = watched_signals();

	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGCONT);
	watch_unless_ignored(&signals, SIGTSTP);
	return signals;
}

static void suspend(void)
{
	sigset_t stop;

	screen_leave();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

/* The recorder passes it on to the command. */
static void signal_recorder(struct top *top, int signal)
{
	if (top->recorder.launch.pid)
		kill(top->recorder.launch.pid, signal);
}

static struct error *take_signal(struct top *top, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	bool reached_group = signal->ssi_code == SI_KERNEL && number != SIGALRM && number != SIGHUP;

	if (number == SIGTSTP)
		suspend();
	if (number == SIGTSTP || number == SIGCONT)
		return top->on_screen ? screen_enter() : NULL;
	if (number == SIGCHLD || number == SIGWINCH)
		return NULL;
	if (number == SIGUSR1 || number == SIGUSR2) {
		if (top->options.record.session.labels.command)
			signal_recorder(top, number);
		return NULL;
	}
	if (!reached_group)
		signal_recorder(top, number);
	top->ctrl_c |= reached_group && number == SIGINT;
	top->recorder_signalled = top->state.quitting = true;
	return NULL;
}

static void take_keys(struct top *top)
{
	char bytes[256];
	ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));

	top->state.quitting |= !got || (got < 0 && errno != EINTR && errno != EAGAIN);
	pthread_mutex_lock(&top->lock);
	for (const char *at = bytes, *end = bytes + MAX(got, 0); at < end;)
		top_press(&top->state, screen_next_key(&at, end));
	pthread_mutex_unlock(&top->lock);
}

/* Waits for something to happen. `changed` says whether a page would show it. */
static struct error *await_news(struct top *top, bool *changed)
{
	struct pollfd keys = { top->on_screen ? STDIN_FILENO : -1, .events = POLLIN };
	struct pollfd fds[] = { keys,
				{ top->signal_fd, .events = POLLIN },
				{ top->wake_fd, .events = POLLIN },
				{ top->recorder.chatter, .events = POLLIN } };
	struct signalfd_siginfo signal;
	eventfd_t wakes;

	if (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for the recorder");
	*changed = fds[0].revents || fds[1].revents || fds[2].revents;
	eventfd_read(top->wake_fd, &wakes);
	top_recorder_listen(&top->recorder);
	if (fds[0].revents)
		take_keys(top);
	while (read(top->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
		TRY(take_signal(top, &signal));
	return NULL;
}

static void give_terminal_back(struct top *top)
{
	screen_leave();
	top->on_screen = false;
	top_recorder_listen(&top->recorder);
	top_recorder_pass_on(&top->recorder);
}

static struct error *view(struct top *top)
{
	for (;;) {
		bool changed = false;

		TRY(await_news(top, &changed));
		if (top->state.quitting)
			return NULL;
		pthread_mutex_lock(&top->lock);

		bool begun = top->begun, due = top->page_due, ended = top->ended;
		bool has_page = top->state.has_ledger;

		top->page_due = false;
		pthread_mutex_unlock(&top->lock);
		top->pages += due;
		ended |= top->options.iterations && top->pages == top->options.iterations;

		/* What ends by itself leaves its last page behind, as text. */
		if (ended) {
			give_terminal_back(top);
			return due || (top->uses_screen && has_page) ? show(top) : NULL;
		}
		if (begun && top->uses_screen && !top->on_screen) {
			top->on_screen = true;
			TRY(screen_enter());
		}
		if (top->on_screen ? changed : due)
			TRY(show(top));
	}
}

/* Returns the exit status of the recorder, which is the command's. */
static int end_recorder(struct top *top)
{
	struct top_recorder *recorder = &top->recorder;
	bool changed, terminated = !top->recorder_signalled;

	give_terminal_back(top);
	pthread_mutex_lock(&top->lock);
	/* One that never began has something to say, and is about to end. */
	terminated &= top->begun || !top->ended;
	pthread_mutex_unlock(&top->lock);
	if (terminated)
		signal_recorder(top, SIGTERM);
	while (!top_recorder_reap(recorder)) {
		error_free(await_news(top, &changed));
		top_recorder_pass_on(recorder);
	}
	give_terminal_back(top);
	return terminated && recorder->launch.status == EXIT_TERMINATED ? 0
									: recorder->launch.status;
}

static const char *describe_subject(struct buffer *to, const struct session_options *session)
{
	const struct source_request *request = &session->request;
	bool is_command = !request->system_wide && !request->pid;

	return subject_put(to, &(struct subject){ is_command ? session->labels.command : NULL,
						  request->pid, request->cgroup, request->cpus,
						  request->cpus_size });
}

static struct error *begin(struct top *top, pthread_t *reader)
{
	struct top_options *options = &top->options;
	sigset_t watched = signals_of_view(), blocked = with_write_signals(watched);

	top->state.subject = describe_subject(&top->subject, &options->record.session);
	top->state.history.half_life_ns = options->half_life_ns;
	top->state.history.window_ns = options->window_ns;
	top->state.query = options->query;
	snprintf(top->state.filter, sizeof(top->state.filter), "%s", options->query.filter ?: "");
	top->uses_screen = !options->plain && screen_is_possible();

	launch_init(&top->recorder.launch, &blocked);
	TRY(top_recorder_start(&top->recorder, &options->record, top->uses_screen));
	top->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
	top->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int code = top->signal_fd < 0 || top->wake_fd < 0
			   ? errno
			   : pthread_create(reader, NULL, read_stream, top);

	if (!code)
		return NULL;
	signal_recorder(top, SIGTERM);
	return error_os(code, "cannot start the view");
}

static int run(struct top *top)
{
	pthread_t reader = 0;

	if (message_outcome(begin(top, &reader)))
		return EXIT_FAILURE;

	SCOPED(drop_error) struct error *error = view(top);
	int status = end_recorder(top);

	pthread_join(reader, NULL);
	if (status == EXIT_FAILURE && !top->begun && top->options.has_default_target)
		message("without the right to the whole machine, use hprof top -p PID or hprof top -- COMMAND");

	/* A reader such as head has seen enough. */
	bool failed = error && error->code != EPIPE && message_outcome(take(error));

	failed |= message_outcome(top->read_error);
	if (top->ctrl_c)
		launch_share_interruption(&top->recorder.launch);
	return status ?: failed;
}

int command_top(int argc, char **argv)
{
	struct top top = {
		.recorder = { .stream = -1, .chatter = -1 },
		.signal_fd = -1,
		.wake_fd = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int status = top_options_parse(argc, argv, &top.options);

	if (status == RECORD_GO_ON)
		status = run(&top);
	drop_fd(&top.signal_fd);
	drop_fd(&top.wake_fd);
	live_history_clear(&top.state.history);
	buffer_free(&top.state.news);
	buffer_free(&top.subject);
	strings_free(&top.names);
	top_recorder_free(&top.recorder);
	top_options_free(&top.options);
	return status;
}
