/* SPDX-License-Identifier: GPL-2.0-only */
/* What to sample, as users name it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define EVENT_NAME_SIZE 256
#define EVENT_DEFAULT_HZ 4000

enum event_kind {
	EVENT_COUNTER, /* `type` and `config` are those of perf_event_attr; cpu-clock is one */
	EVENT_WALL,    /* elapsed time of every thread, running or not */
	EVENT_OFF_CPU, /* every wait of a thread, timed exactly: it has no period */
};

struct event {
	char name[EVENT_NAME_SIZE];
	enum event_kind kind;
	uint32_t type;
	uint64_t config;
	bool exclude_user, exclude_kernel;

	/* One of these is 0. */
	uint64_t frequency_hz, period;

	/* Nobody named it, so a source that has no cycle counter calls event_become_clock(). */
	bool is_default;
};

/*
 * perf's generic names, PAPI's presets, vendors' names, rNNN and `wall`, each with :u or :k. Leaves
 * the rate unset. The code is ENOENT for an unknown name, and EOPNOTSUPP for an event that exists
 * but cannot be sampled as it is.
 */
MUST_CHECK struct error *event_parse(const char *text, struct event *event);

/* Cycles. */
struct event event_default(void);
struct event event_off_cpu(void);

/* Turns it into cpu-clock, at the same rate and with the same exclusions. */
void event_become_clock(struct event *event);

/* Whether it is cpu-clock or task-clock. */
bool event_is_cpu_clock(const struct event *event);

/* What its weights count: "ns" or "events". */
const char *event_unit(const struct event *event);
