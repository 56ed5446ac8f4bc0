/* SPDX-License-Identifier: GPL-2.0-only */
/* One reading of the process's maps in /proc. */
#pragma once

#include <stddef.h>

#include "runtime/maps.h"

#define MAX_RANGES 16384

/* In order of address. */
struct range_table {
	size_t count;
	struct range ranges[MAX_RANGES];
};

/* The number of ranges below an address. These two stay within a table that is being rewritten. */
size_t range_table_rank(const struct range_table *table, uint64_t address);
const struct range *range_table_find(const struct range_table *table, uint64_t address);

enum scan_depth {
	SCAN_RANGES,	 /* the same place and inode mean the same code */
	SCAN_FILES,	 /* the file may have been rewritten, or its inode reused */
	SCAN_EVERYTHING, /* the recorder is to hear of every range */
};

enum scan_result {
	SCAN_FAILED,
	SCAN_SAME,
	SCAN_CHANGED
};

/* Fills `new`, and sends the recorder what `old` lacks. One thread at a time may call it. */
enum scan_result maps_scan(const struct range_table *old, struct range_table *new,
			   enum scan_depth depth);
