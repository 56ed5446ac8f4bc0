/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Each file's ledger: the source's totals, less what earlier files have booked.
 *
 * A running source's figures are not those of one moment, and are ahead of the samples that have
 * been written. So a file that is cut books the samples that it was given, and the losses so far.
 * The last file books all the rest, and any difference between source and recorder shows there.
 */
#pragma once

#include "recording/writer.h"
#include "source/source.h"

/* Of all files, parts and events. */
struct ledger_sum {
	uint64_t coalesced, backoffs;
	uint64_t lost, lost_to_full_rings, lost_to_full_disk;
	uint64_t samples_dropped; /* those of lost_to_full_disk that were not coalesced */
	bool more_may_be_lost;	  /* the source cannot count some cause */
};

struct ledger_account {
	struct hprof_ledger source, booked, written;
	struct sample_tally dropped; /* given to this file's writer, but there was no room */
	uint64_t pieces;	     /* given to it, but no samples of the source's */
};

struct ledgers {
	struct source *source;
	unsigned int event_count;
	size_t count; /* of each of these: parts times events */
	struct ledger_account *accounts;
	struct sample_tally *given; /* to this file's writer, which counts them */

	bool settled; /* this file has been given all its samples, and another will follow */
	struct ledger_sum earlier;
};

MUST_CHECK struct error *ledgers_init(struct ledgers *ledgers, struct source *source,
				      unsigned int event_count);
void ledgers_free(struct ledgers *ledgers);

/* Has the source deliver its threads' ledgers, and reads its totals. */
MUST_CHECK struct error *ledgers_read(struct ledgers *ledgers);

/* Writes what has changed, or with `all` everything, as a new segment needs. */
void ledgers_write(struct ledgers *ledgers, struct writer *writer, bool all);

/* A wait was split. The source counts only the piece that ends it. */
void ledgers_count_piece(struct ledgers *ledgers, unsigned int cpu, unsigned int event);

/* Fills `count` tallies with the samples that are in the file, or on their way there. */
void ledgers_tally_kept(const struct ledgers *ledgers, struct sample_tally *kept);

/* All samples but these are lost to a full disk. */
void ledgers_keep_only(struct ledgers *ledgers, const struct sample_tally *kept);

/* Books this file as last written. Without that, the next file takes over its ledger. */
void ledgers_book(struct ledgers *ledgers);

/* As last written. */
struct ledger_sum ledgers_sum(const struct ledgers *ledgers);
