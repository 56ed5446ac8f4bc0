/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs the user's command as if no recorder stood between it and its caller: with the caller's
 * descriptors, limits, signal mask and dispositions.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "base/error.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct launch {
	/* What the recorder inherited and changes for itself. */
	sigset_t signal_mask;
	struct sigaction on_child;
	struct rlimit open_files;

	pid_t pid; /* 0 unless the command has been forked and not reaped */
	int gate;
	bool released;
	int status; /* once reaped: as a shell reports it */
	int signal; /* that ended it, or 0 */
};

/* Call it first. It blocks `signals`, and readies this process for holding many files. */
void launch_init(struct launch *launch, const sigset_t *signals);

/* The executable that a shell would run, which the caller frees. The code is ENOENT for none. */
MUST_CHECK struct error *launch_find(const char *name, char **path);

/* Forks the command, which waits. `settings` are NULL, or NAME=VALUE with NULL after the last. */
MUST_CHECK struct error *launch_fork(struct launch *launch, const char *path, char **arguments,
				     char **settings);
void launch_release(struct launch *launch);

/*
 * Whether the command has ended by now. One that was never released ends without running. If it
 * has stopped while it holds the terminal, this process stops too, until the shell resumes it.
 */
bool launch_reap(struct launch *launch);

/* After the end: why the command could not be executed, or NULL. */
MUST_CHECK struct error *launch_failure(const struct launch *launch, const char *path);

/* Dies of SIGINT if the command did: only then does a shell end its script or loop at Ctrl-C. */
void launch_share_interruption(const struct launch *launch);

void launch_free(struct launch *launch);
