/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A backend is a way to the hardware's counters. On every backend the clocks run on timers, and the
 * kernel's other software events come from perf.
 */
#ifndef HPROF_BACKEND_H
#define HPROF_BACKEND_H

#include "compat/perf.h"
#include "counter.h"

/* What a backend's probe has to say. */
struct hprof_verdict {
	char why_not[HPROF_TEXT_SIZE];
	char holder[HPROF_TEXT_SIZE]; /* of the PMU, if the probe finds out */
};

struct hprof_backend {
	const char *name;
	const char *merit;	  /* completes "it ..." */
	const char *only_by_name; /* why `auto` passes it over, or NULL */
	/* Takes what the backend needs, and proves that overflows arrive. Sleeps. */
	int (*probe)(struct hprof_verdict *verdict);
	void (*remove)(void);
	const struct hprof_counter_ops *hardware;
	bool loads_without_counters; /* when it is asked for by name */
};

extern const struct hprof_backend hprof_native_backend, hprof_shared_backend;
extern const struct hprof_counter_ops hprof_shared_ops, hprof_timer_ops;

static inline bool hprof_is_clock(const struct hprof_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						     event->config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool hprof_needs_pmu(const struct hprof_event *event)
{
	return event->type != PERF_TYPE_SOFTWARE && event->type != HPROF_TYPE_OFF_CPU;
}

/* Explains a failed probe, and returns @error. */
__printf(3, 4) int hprof_unfit(struct hprof_verdict *verdict, int error, const char *format, ...);

/* For a probe: keeps this CPU busy until @flag is set, for a bounded time. */
bool hprof_await_overflow(const bool *flag);

int hprof_backend_choose(const char *name);
void hprof_backend_release(void);
void hprof_backend_describe(struct hprof_info *info);

/* NULL for the off-CPU event, and for hardware events on a backend without counters. */
const struct hprof_counter_ops *hprof_backend_ops(const struct hprof_event *event);
/* Says why there are no counters for that event. */
int hprof_backend_refuse(struct hprof_config *config, u32 event);

#endif /* HPROF_BACKEND_H */
