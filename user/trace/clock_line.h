/* SPDX-License-Identifier: GPL-2.0-only */
/* A clock that is ahead or behind, and runs fast or slow. */
#pragma once

#include "trace/trace.h"

/* Far beyond any crystal. A line that is steeper comes from noise or from a damaged file. */
#define CLOCK_MAX_RATE 0.1

/* At `at_ns` on one clock, another reads `offset_ns` more. */
struct clock_line {
	int64_t at_ns, offset_ns;
	double rate; /* at which the offset grows */
};

static inline int64_t clock_clamp(int64_t ns)
{
	return MAX(MIN(ns, TRACE_MAX_NS), -TRACE_MAX_NS);
}

static inline int64_t clock_line_offset(const struct clock_line *line, int64_t ns)
{
	return clock_clamp(line->offset_ns + (int64_t)(line->rate * (double)(ns - line->at_ns)));
}

static inline double clock_rate(int64_t growth_ns, int64_t during_ns)
{
	double rate = during_ns ? (double)growth_ns / (double)during_ns : 0;

	return MAX(MIN(rate, CLOCK_MAX_RATE), -CLOCK_MAX_RATE);
}

/*
 * After trace_share_times(): judges the ranks' clocks by what they exchanged. lines[i] leads from
 * that of this process's ith rank to the common one.
 */
MUST_CHECK struct error *clock_lines_estimate(const struct trace *trace, struct post *post,
					      struct clock_line *lines);
