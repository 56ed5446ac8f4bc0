/* SPDX-License-Identifier: GPL-2.0-only */
/* Asking perf for counters. These sleep. */
#ifndef HPROF_SHARED_H
#define HPROF_SHARED_H

#include "pmu/backend.h"

struct hprof_loan {
	const struct hprof_event *event;
	int cpu;
	u64 period; /* 0 to count without sampling */
	bool takes_turns;
	perf_overflow_handler_t handler;
	void *context;
};

/* The event is disabled. -ENODEV is for a CPU that is offline, or of another kind than it names. */
struct perf_event *hprof_borrow(const struct hprof_loan *loan);

/* Explains an error of hprof_borrow(). */
int hprof_refuse_loan(struct hprof_config *config, u32 index, long error);

/* See struct hprof_counter_ops. Sets `multiplexed` if the events do not fit together. */
int hprof_check_loans(struct hprof_session *session, struct hprof_config *config,
		      unsigned long events);

#endif /* HPROF_SHARED_H */
