// SPDX-License-Identifier: GPL-2.0-only
/* The end of a child's pipe tells of its own end, so no signal handler is needed. */
#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

#define STREAMS 3
#define FIRST_PAUSE_NS (20 * NS_PER_US)
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
#define DYING_NS (100 * NS_PER_MS) /* one that takes longer is stuck in the kernel */

void child_close_from(int first)
{
	if (!syscall(SYS_close_range, first, ~0U, 0))
		return;
	for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < MIN(end, 1 << 20); fd++)
		close((int)fd);
}

static bool take_streams(struct child_streams streams, int pipe)
{
	int fds[STREAMS] = { streams.input, streams.output, streams.errors };
	const int nothing = open("/dev/null", O_RDWR);

	/* By way of copies, as any of them may have a standard stream's number now. */
	for (int i = 0; i < STREAMS; i++) {
		fds[i] = fcntl(fds[i] == CHILD_PIPE ? pipe : fds[i], F_DUPFD, STREAMS);
		if (fds[i] < 0)
			fds[i] = fcntl(nothing, F_DUPFD, STREAMS);
	}
	for (int i = 0; i < STREAMS; i++)
		if (dup2(fds[i], i) < 0)
			return false;
	child_close_from(STREAMS);
	return true;
}

static bool detach(pid_t parent)
{
	static const int ignored[] = { SIGHUP,	SIGINT,	 SIGQUIT, SIGTERM, SIGUSR1,
				       SIGUSR2, SIGPIPE, SIGXFSZ, SIGTTOU };
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return getppid() == parent;
}

struct error *child_start(struct child *child, struct child_streams streams,
			  int (*work)(void *context), void *context)
{
	const pid_t parent = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_os(errno, "cannot make a pipe");

	/* Were a standard stream closed, messages would go into the pipe. */
	SCOPED(drop_fd) int reading = fcntl(ends[0], F_DUPFD_CLOEXEC, STREAMS);
	SCOPED(drop_fd) int writing = fcntl(ends[1], F_DUPFD_CLOEXEC, STREAMS);

	close(ends[0]);
	close(ends[1]);

	const pid_t pid = reading < 0 || writing < 0 ? -1 : fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (!pid)
		_exit(detach(parent) && take_streams(streams, writing) ? work(context)
								       : EXIT_FAILURE);
	*child = (struct child){ .pid = pid, .pipe = take_fd(&reading), .status = -1 };
	return NULL;
}

static bool reap(struct child *child, uint64_t deadline_ns)
{
	uint64_t pause_ns = FIRST_PAUSE_NS;
	int status = 0;
	pid_t reaped;

	while (!(reaped = waitpid(child->pid, &status, WNOHANG))) {
		if (monotonic_ns() >= deadline_ns)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = (long)pause_ns }, NULL);
		pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS);
	}
	child->status = reaped > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	child->pid = 0;
	drop_fd(&child->pipe);
	return true;
}

static int ms_until(uint64_t deadline_ns)
{
	const uint64_t now_ns = monotonic_ns();

	return deadline_ns > now_ns ? (int)MIN((deadline_ns - now_ns) / NS_PER_MS + 1, INT_MAX) : 0;
}

bool child_listen(struct child *child, uint64_t deadline_ns, int interrupt_fd)
{
	while (child->pid) {
		struct pollfd fds[] = { { child->pipe, POLLIN, 0 }, { interrupt_fd, POLLIN, 0 } };
		const int timeout_ms = ms_until(deadline_ns);
		uint8_t piece[16 * KIB];

		if (poll(fds, ARRAY_SIZE(fds), timeout_ms) > 0 && fds[0].revents) {
			const ssize_t size =
				TEMP_FAILURE_RETRY(read(child->pipe, piece, sizeof(piece)));

			if (size <= 0)
				return reap(child, deadline_ns);
			buffer_put(&child->said, piece,
				   MIN((size_t)size, CHILD_MAX_SAID - child->said.size));
		}
		if (fds[1].revents || !timeout_ms)
			return false;
	}
	return true;
}

void child_free(struct child *child)
{
	if (child->pid) {
		killpg(child->pid, SIGKILL);
		kill(child->pid, SIGKILL);
		reap(child, monotonic_ns() + DYING_NS);
		drop_fd(&child->pipe);
	}
	buffer_free(&child->said);
	*child = (struct child){ 0 };
}
