/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Uploads for a recorder, in a process of its own: neither a server nor the spool's file system can
 * hold the recorder up for longer than the options' time-out, and that only at its end.
 */
#pragma once

#include "base/child.h"
#include "upload/options.h"

/* Zeroed but for the options, it has not started. */
struct courier {
	const struct upload_options *options;
	bool takes_many;
	struct child child;
	int channel;
	size_t handed, spooled;
};

/* For a recorder with many files, while it has no threads and few descriptors. */
void courier_start(struct courier *courier);

/* A finished file, or a job's directory. It does not wait. `status` is the command's, or 0. */
void courier_hand(struct courier *courier, const char *path, int status);

/* Waits up to the time-out, or a moment more after a signal. SIGINT and SIGTERM are blocked. */
void courier_finish(struct courier *courier);
