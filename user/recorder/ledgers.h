/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies a source's ledger into the recording as it changes. */
#pragma once

#include "recording/writer.h"
#include "source/source.h"

struct ledgers {
	struct source *source;
	unsigned int event_count;
	struct hprof_ledger *written; /* for each part and event */
};

/* Of all parts and events. */
struct ledger_sum {
	uint64_t coalesced, backoffs;
	uint64_t lost, lost_to_full_rings;
	bool more_may_be_lost; /* the source cannot count some cause */
};

MUST_CHECK struct error *ledgers_init(struct ledgers *ledgers, struct source *source,
				      unsigned int event_count);
void ledgers_free(struct ledgers *ledgers);

/* Writes what has changed, or with `all` everything, as a new segment needs. */
MUST_CHECK struct error *ledgers_write(struct ledgers *ledgers, struct writer *writer, bool all);

/* As last written. */
struct ledger_sum ledgers_sum(const struct ledgers *ledgers);
