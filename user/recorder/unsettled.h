/* SPDX-License-Identifier: GPL-2.0-only */
/* Which processes have a change of mappings that has arrived and still waits for its turn. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hprof/records.h>

#define UNSETTLED_SLOTS 1024

/* Zeroed, it is ready. Processes that share a slot only seem unsettled more often. */
struct unsettled {
	uint64_t until_ns[UNSETTLED_SLOTS];
	uint64_t all_until_ns;
};

/* A checked record has arrived, at a time when all up to `replayed_ns` had been replayed. */
void unsettled_note(struct unsettled *unsettled, const struct hprof_record *record,
		    uint64_t replayed_ns);

/* A record of exactly `replayed_ns` may have come since that replay. */
static inline bool unsettled_has(const struct unsettled *unsettled, uint32_t pid,
				 uint64_t replayed_ns)
{
	return unsettled->until_ns[pid % UNSETTLED_SLOTS] >= replayed_ns ||
	       unsettled->all_until_ns >= replayed_ns;
}
