/* SPDX-License-Identifier: GPL-2.0-only */
/* What to sample or count, as users name it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "events/pmu.h"

#define EVENT_NAME_SIZE 256
#define EVENT_MAX_TYPED 200 /* leaves room for a PMU's name and the modifiers */
#define EVENT_DEFAULT_HZ 4000
#define EVENT_MAX_PRECISE 3

enum event_kind {
	EVENT_COUNTER, /* `type` and the configs are those of perf_event_attr; cpu-clock is one */
	EVENT_WALL,    /* elapsed time of every thread, running or not */
	EVENT_OFF_CPU, /* every wait of a thread, timed exactly: it has no period */
	EVENT_HEAP, /* a metric of --heap, in `scale_unit`; its period is in bytes, or 0 if exact */
};

struct event {
	char name[EVENT_NAME_SIZE];
	enum event_kind kind;
	uint32_t type;
	uint64_t config, config1, config2;
	bool exclude_user, exclude_kernel;
	unsigned int precise; /* perf's `precise_ip` */
	bool or_less_precise; /* :P, for which a source lowers `precise` until it is accepted */

	/* NULL if it is the same on every CPU. Else an uncore PMU, or that of one kind of core. */
	const struct pmu *pmu;

	/* A count times `scale` is in `scale_unit`, which may be NULL. Weights are never scaled. */
	double scale;
	const char *scale_unit;

	/* "" or a name that stands for several events: the sum of each one times its `factor`. */
	char part_of[EVENT_NAME_SIZE];
	int factor;

	/* One of these is 0. */
	uint64_t frequency_hz, period;

	/* Nobody named it, so a source that has no cycle counter calls event_become_clock(). */
	bool is_default;
};

typedef VECTOR(struct event) event_vector;

enum event_use {
	EVENT_TO_SAMPLE,
	EVENT_TO_COUNT,
};

/*
 * Appends what a name stands for: one event, or the terms of a preset, or one for each kind of core
 * or each box of an uncore PMU. Leaves the rate unset. The code is ENOENT for an unknown name, and
 * EOPNOTSUPP for an event that exists but does not serve that use.
 *
 * For sampling, generic events and raw codes stay whole, since only a source knows whether it
 * needs event_spread().
 */
MUST_CHECK struct error *event_expand(const char *text, enum event_use use, event_vector *parts);

/* The same for sampling, but it refuses a name that stands for several events. */
MUST_CHECK struct error *event_parse(const char *text, struct event *event);

/* Appends the event, or on a hybrid CPU a copy for each kind of core, if it is not one's yet. */
MUST_CHECK struct error *event_spread(const struct event *event, event_vector *parts);

/* Like strsep() for a list of names, in which PMU/a,b/ is one. NULL after the last. */
char *event_list_next(char **rest);

/* Cycles. */
struct event event_default(void);
struct event event_off_cpu(void);

/* Turns it into cpu-clock, at the same rate and with the same exclusions. */
void event_become_clock(struct event *event);

/* Whether it is cpu-clock or task-clock. */
bool event_is_cpu_clock(const struct event *event);

/* What its weights count: "ns", "events", or a unit of the heap. */
const char *event_unit(const struct event *event);

/* Whether `text` is rNNN. */
bool event_raw_code(const char *text, uint64_t *config);

/* The name that it was asked for by. */
static inline const char *event_whole_name(const struct event *event)
{
	return *event->part_of ? event->part_of : event->name;
}

static inline bool event_is_uncore(const struct event *event)
{
	return event->pmu && event->pmu->kind == PMU_UNCORE;
}

static inline bool event_is_of_core_type(const struct event *event)
{
	return event->pmu && event->pmu->kind == PMU_CORE;
}

/* Whether it is to be opened on that CPU. */
static inline bool event_runs_on(const struct event *event, int cpu)
{
	return !event->pmu || !event->pmu->cpus || pmu_list_has(event->pmu->cpus, cpu);
}
