/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The process's executable mappings, from /proc and so without the loader's lock. The recorder
 * hears of each one before maps_find() does. Scans need all signals blocked.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct range {
	uint64_t start, end, offset;
	uint64_t inode;
	uint64_t key; /* of its unwind table; 0 for generated code */
};

bool maps_find(uint64_t address, struct range *range);

/* Changes whenever the ranges do. */
uint64_t maps_generation(void);

/* Whether maps_refresh() would do nothing. */
bool maps_are_fresh(uint64_t now_ns);

/* Scans if code may have been replaced. False if that failed, and all ranges were forgotten. */
bool maps_refresh(uint64_t now_ns);

/*
 * Scans for an address that is in no range, and is true if it did. Unless the address is `certain`
 * to be code, scans that find nothing are rationed.
 */
bool maps_search(bool certain);

/* Before the recorder walks frames that the runtime has not seen, and whose code may be new. */
void maps_complete(void);

/* Around whatever may unmap a file's code. */
void maps_begin_unloading(void);
void maps_end_unloading(void);

/* Before the loader maps code, perhaps where other code was unmapped unseen. */
void maps_loading(void);

/* After the job has mapped code itself. */
void maps_mapped(uint64_t start, uint64_t end, bool from_file);

/* The CPU time that the calling thread has spent on scans since the last call. */
uint64_t maps_take_cost(void);

void maps_after_fork(void);
