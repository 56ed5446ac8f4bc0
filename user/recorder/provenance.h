/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what is being recorded: its workload, and the project and commit that it comes from. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct provenance_request {
	char **command; /* or NULL */
	pid_t pid;	/* a process that runs already, or 0 */
	bool system_wide;
	const char *commit; /* as the user gave it, or NULL */
	bool may_run_filters;
	uint64_t timeout_ns;
};

/* The key of an entry that is no tag, but says why there is no commit. */
#define PROVENANCE_DOUBT "doubt"

/*
 * Appends strings KEY=VALUE, each with its terminator, with the keys of recording/run_key.h. Of two
 * with one key, the first holds. It returns within the time, whatever the file systems do.
 */
MUST_CHECK struct error *provenance_find(const struct provenance_request *request,
					 struct buffer *tags);
