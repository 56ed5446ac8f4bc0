/* SPDX-License-Identifier: GPL-2.0-only */
/* Stretches of a run's time, as users type them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_TIME_SPANS 64

struct time_point {
	double value; /* seconds since the start of the run, or percent of its duration */
	bool is_percent;
};

/* Zeroed, it has none. */
struct time_spans {
	struct {
		struct time_point begin, end;
	} items[MAX_TIME_SPANS];
	size_t count;
};

/* The same on the recording's clock: in order, apart, and each without its end. */
struct time_windows {
	struct time_window {
		uint64_t begin_ns, end_ns;
	} items[MAX_TIME_SPANS];
	size_t count;
};

/* Appends START,END with either left out, or perf's 10%-20% and 10%/2, or a list of those. */
MUST_CHECK struct error *time_spans_parse(const char *text, struct time_spans *spans);

bool time_spans_need_duration(const struct time_spans *spans);

void time_spans_place(const struct time_spans *spans, uint64_t start_ns, uint64_t duration_ns,
		      struct time_windows *windows);

/* Makes them so much earlier. An end that was left out stays so. */
void time_windows_advance(struct time_windows *windows, uint64_t ns);

/* How much of the time from `begin_ns` to `end_ns` is in the windows. */
uint64_t time_windows_overlap(const struct time_windows *windows, uint64_t begin_ns,
			      uint64_t end_ns);
