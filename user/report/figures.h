/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers as people read them, for use within one expression: as_count(samples).text. */
#pragma once

#include <stdint.h>

struct profile_event;

struct figure {
	char text[48];
};

/* Each of these makes HPROF_UNKNOWN "unknown". */
struct figure as_count(uint64_t count);
struct figure as_duration(uint64_t ns);
struct figure as_size(uint64_t bytes);

/* "4 KiB", in the largest unit that leaves no fraction. */
struct figure as_exact_size(uint64_t bytes);

/* "1 sample", "2 samples". The noun is one of ours, and short. */
struct figure as_count_of(uint64_t count, const char *noun);

/* A duration if the unit is "ns", a size if it is "bytes", and otherwise a count. */
struct figure as_weight(uint64_t weight, const char *unit);

/* The same for an event, which may have decimals. */
struct figure as_amount(uint64_t weight, const struct profile_event *event);

/* What follows an amount in a sentence: its unit, or "" if the amount has one. */
const char *unit_after_amount(const struct profile_event *event);

/* Only nothing is 0.00%, and only everything 100.00%. */
struct figure as_percent(uint64_t part, uint64_t whole);
