/* SPDX-License-Identifier: GPL-2.0-only */
/* The signals that a command which runs another takes in hand. */
#pragma once

#include <signal.h>

#include "base/macros.h"

/* One that the caller has ignored, as nohup does, stays so. */
static inline void watch_unless_ignored(sigset_t *signals, int signal)
{
	struct sigaction action;

	if (sigaction(signal, NULL, &action) || action.sa_handler != SIG_IGN)
		sigaddset(signals, signal);
}

/* SIGINT counts even if ignored, as it is for whatever a script starts in the background. */
static inline sigset_t watched_signals(void)
{
	static const int unless_ignored[] = { SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(unless_ignored); i++)
		watch_unless_ignored(&signals, unless_ignored[i]);
	return signals;
}

/* Those to block: with these two, a write that fails says so. */
static inline sigset_t with_write_signals(sigset_t signals)
{
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	return signals;
}
