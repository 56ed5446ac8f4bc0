/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that have one name on every machine: perf's, and `wall`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum generic_nature {
	GENERIC_ORDINARY,
	GENERIC_IN_KERNEL,
	GENERIC_NEVER_COUNTS,
	GENERIC_WALL,
};

struct generic_event {
	char name[32], alias[32]; /* the alias may be empty */
	char description[64];
	uint32_t type;
	uint64_t config;
	enum generic_nature nature;
};

/* Counts from 0, and is false past the last. */
bool generic_event_at(size_t index, struct generic_event *event);

/* By name or alias, in any letter case. */
bool generic_event_find(const char *name, struct generic_event *event);
