// SPDX-License-Identifier: GPL-2.0-only
/* Starts the recorder, and holds back what it and the command say while the view is up. */
#include "cmd/top_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/message.h"
#include "report/figures.h"

#define MAX_HELD MIB
#define READ_BYTES (64 * KIB)
#define MAX_LINE 1024
#define EXIT_BY_SIGNAL 128

static void leave_terminal(int chatter)
{
	SCOPED(drop_fd) int nothing = open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC);

	dup2(nothing, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(chatter, fd);
	close(chatter);
}

__attribute__((noreturn)) static void become_recorder(struct top_recorder *recorder,
						      struct record_options *options, int stream,
						      int chatter)
{
	const struct launch *launch = &recorder->launch;
	char path[32];

	drop_fd(&recorder->stream);
	drop_fd(&recorder->chatter);
	if (chatter >= 0)
		leave_terminal(chatter);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", stream);
	options->session.output = path;

	/* The recorder gives the command what it finds. */
	setrlimit(RLIMIT_NOFILE, &launch->open_files);
	sigaction(SIGCHLD, &launch->on_child, NULL);
	sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL);
	_exit(record_run(options));
}

static struct error *open_pipe(int *from, int *to)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_os(errno, "cannot start the recorder");
	*from = ends[0];
	*to = ends[1];
	return NULL;
}

struct error *top_recorder_start(struct top_recorder *recorder, struct record_options *options,
				 bool takes_terminal)
{
	SCOPED(drop_fd) int stream = -1, chatter = -1;

	recorder->stream = recorder->chatter = -1;
	TRY(open_pipe(&recorder->stream, &stream));
	if (takes_terminal) {
		TRY(open_pipe(&recorder->chatter, &chatter));
		fcntl(recorder->chatter, F_SETFL, O_NONBLOCK);
	}

	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start the recorder");
	if (!pid)
		become_recorder(recorder, options, stream, chatter);
	recorder->launch.pid = pid;
	return NULL;
}

/* Keeps the later half, from the beginning of a line if it has one. */
static void drop_oldest(struct top_recorder *recorder)
{
	struct buffer *held = &recorder->held;
	const uint8_t *half = held->bytes + held->size / 2;
	const uint8_t *newline = memchr(half, '\n', held->size / 2);
	size_t size = (newline ? newline + 1 : half) - held->bytes;

	held->size -= size;
	memmove(held->bytes, held->bytes + size, held->size);
	recorder->dropped_bytes += size;
}

bool top_recorder_listen(struct top_recorder *recorder)
{
	char bytes[READ_BYTES];
	ssize_t got = recorder->chatter < 0 ? 0 : read(recorder->chatter, bytes, sizeof(bytes));

	if (!got)
		drop_fd(&recorder->chatter);
	if (got <= 0)
		return false;
	buffer_put(&recorder->held, bytes, got);
	if (recorder->held.size > 2 * MAX_HELD)
		drop_oldest(recorder);
	return true;
}

static bool ends_line(char character)
{
	return character == '\n' || character == '\r';
}

void top_recorder_last_line(const struct top_recorder *recorder, struct buffer *line)
{
	const char *text = (const char *)recorder->held.bytes;
	size_t end = recorder->held.size, begin;

	while (end && ends_line(text[end - 1]))
		end--;
	for (begin = end; begin && !ends_line(text[begin - 1]);)
		begin--;
	if (begin == end)
		return;
	line->size = 0;
	buffer_put(line, text + begin, MIN(end - begin, MAX_LINE));
}

void top_recorder_pass_on(struct top_recorder *recorder)
{
	if (recorder->dropped_bytes)
		message("the first %s of the command's output were not kept; redirect it to a file",
			as_size(recorder->dropped_bytes).text);
	error_free(file_write_fd(STDOUT_FILENO, "the terminal", recorder->held.bytes,
				 recorder->held.size));
	recorder->held.size = recorder->dropped_bytes = 0;
}

bool top_recorder_reap(struct top_recorder *recorder)
{
	struct launch *launch = &recorder->launch;
	int status;

	if (launch->pid && waitpid(launch->pid, &status, WNOHANG) > 0) {
		launch->pid = 0;
		launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		launch->status = WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status)
						     : WEXITSTATUS(status);
	}
	return !launch->pid;
}

void top_recorder_free(struct top_recorder *recorder)
{
	drop_fd(&recorder->stream);
	drop_fd(&recorder->chatter);
	buffer_free(&recorder->held);
}
