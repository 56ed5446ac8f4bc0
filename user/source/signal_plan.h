/* SPDX-License-Identifier: GPL-2.0-only */
/* What the signal source will do for a request, and afterwards what it did, in the user's terms. */
#pragma once

#include "source/signal_job.h"

struct signal_plan {
	struct signal_settings settings;
	struct event event;

	/* An open event spares each of the job's the wait for the kernel's hooks. Or -1. */
	int event_fd;
};

static inline bool signal_plan_has_counter(const struct signal_plan *plan)
{
	return plan->event.kind != EVENT_HEAP && plan->event.type != PERF_TYPE_SOFTWARE;
}

MUST_CHECK struct error *signal_plan(const struct source_request *request,
				     struct signal_plan *plan);

/*
 * `used_ns` is the CPU time, of the kind that is sampled, of the processes that were reaped.
 * True if nothing fell short.
 */
bool signal_describe(const struct signal_plan *plan, const struct signal_job *job, uint64_t used_ns,
		     struct buffer *note);
