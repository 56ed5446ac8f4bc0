// SPDX-License-Identifier: GPL-2.0-only
/* Signals mean what they mean to a recorder. */
#include "cmd/stat_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "recorder/watched_signals.h"
#include "source/procfs.h"

/* How often to look for the process, in a kernel or container that has no pidfd. */
#define LOOK_NS (100 * NS_PER_MS)

static struct error *open_process(struct stat_watch *watch, pid_t pid)
{
	long leader = procfs_status(pid, "Tgid");

	if (kill(pid, 0) && errno == ESRCH)
		return error_new("there is no process %d; check the ID with ps", pid);
	if (leader > 0 && leader != pid)
		return error_new("%d is a thread; use -p %ld --per-thread", pid, leader);
	watch->process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return NULL;
}

struct error *stat_watch_open(struct stat_watch *watch, bool counts_command, pid_t process)
{
	sigset_t watched = watched_signals(), blocked = with_write_signals(watched);

	*watch = (struct stat_watch){ .counts_command = counts_command,
				      .process = process,
				      .process_fd = -1 };

	launch_init(&watch->launch, &blocked);
	watch->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
	if (watch->signal_fd < 0)
		return error_os(errno, "cannot wait for signals");
	return process ? open_process(watch, process) : NULL;
}

static void take_signal(struct stat_watch *watch, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	pid_t command = watch->launch.pid;

	if (number == SIGCHLD) {
		watch->run_over |= command && watch->launch.released && launch_reap(&watch->launch);
		return;
	}
	/* What a terminal or the command itself sends goes to the whole process group anyway. */
	if (command && signal->ssi_code != SI_KERNEL && (pid_t)signal->ssi_pid != command)
		kill(command, number);
	if (number == SIGUSR1 || number == SIGUSR2)
		return;
	watch->ctrl_c |= number == SIGINT && signal->ssi_code == SI_KERNEL;
	watch->told_to_end = true;

	/* A command that is being counted decides for itself whether a signal ends it. */
	watch->run_over |= !command || !watch->counts_command;
}

struct error *stat_watch_wait(struct stat_watch *watch, int fd, uint64_t deadline_ns)
{
	bool watches = watch->process && !watch->process_gone;
	bool looks = watches && watch->process_fd < 0;
	struct pollfd fds[] = { { watches ? watch->process_fd : -1, .events = POLLIN },
				{ watch->signal_fd, .events = POLLIN },
				{ fd, .events = POLLIN } };
	uint64_t wait_ns = deadline_ns - MIN(monotonic_ns(), deadline_ns);
	struct signalfd_siginfo signal;

	wait_ns = looks ? MIN(wait_ns, LOOK_NS) : wait_ns;

	struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };

	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for the end of the count");
	while (read(watch->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
		take_signal(watch, &signal);
	watch->process_gone |=
		fds[0].revents || (looks && kill(watch->process, 0) && errno == ESRCH);
	watch->run_over |= watch->process_gone;
	return NULL;
}

void stat_watch_await_command(struct stat_watch *watch)
{
	while (!launch_reap(&watch->launch))
		error_free(stat_watch_wait(watch, -1, monotonic_ns() + NS_PER_S));
}

void stat_watch_close(struct stat_watch *watch)
{
	launch_free(&watch->launch);
	drop_fd(&watch->signal_fd);
	drop_fd(&watch->process_fd);
	if (watch->ctrl_c)
		launch_share_interruption(&watch->launch);
}
