/* SPDX-License-Identifier: GPL-2.0-only */
/* What ends a count: the command, a watched process, and signals. */
#pragma once

#include <stdint.h>

#include "recorder/launch.h"

struct stat_watch {
	struct launch launch;
	bool counts_command;
	pid_t process;
	int signal_fd, process_fd;

	bool run_over; /* the caller clears it for the next run */
	bool told_to_end, process_gone, ctrl_c;
};

/* Calls launch_init(). `process` is 0, or one whose end ends the count. */
MUST_CHECK struct error *stat_watch_open(struct stat_watch *watch, bool counts_command,
					 pid_t process);

/* Returns once something has happened, `fd` is readable or the deadline has come. */
MUST_CHECK struct error *stat_watch_wait(struct stat_watch *watch, int fd, uint64_t deadline_ns);

/* A command outlives a count that ends early or fails: it may be days of someone's work. */
void stat_watch_await_command(struct stat_watch *watch);

void stat_watch_close(struct stat_watch *watch);
