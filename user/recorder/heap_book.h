/* SPDX-License-Identifier: GPL-2.0-only */
/* The live blocks of one process, and what each of its call stacks has allocated. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

/* When blocks are sampled, `count` is of those that were. */
struct heap_amount {
	uint64_t bytes, count;
};

/* An account is whatever the caller makes of `key` and `subkey`. */
struct heap_account {
	uint64_t key, subkey;
	struct heap_amount
		allocated; /* the caller zeroes this and `blocks` when it has used them */
	double blocks;	   /* how many the sampled ones stand for */
	struct heap_amount live;

	/* Copying `live` at each new peak would be quadratic, so that waits for its next change. */
	struct heap_amount at_peak;
	uint64_t peaks_seen;
};

struct heap_block {
	uint64_t weight;
	uint32_t account; /* or in a spare one, 0 or 1 + the index of the next */
};

/* Zeroed, it is empty. */
struct heap_book {
	VECTOR(struct heap_account) accounts;
	VECTOR(uint32_t) active; /* the accounts in which `allocated` is not 0 */
	VECTOR(struct heap_block) blocks;
	struct map account_numbers, block_numbers; /* each 1 + an index */
	uint32_t spare_block;
	uint64_t live_bytes, peak_bytes, peaks;
};

/* A block that was at that address has been freed unseen. */
MUST_CHECK struct error *heap_book_add(struct heap_book *book, uint64_t key, uint64_t subkey,
				       uint64_t address, uint64_t size, uint64_t weight);

/* An unknown address is ignored. */
void heap_book_remove(struct heap_book *book, uint64_t address);

/* What was live when the sum of all accounts first reached its highest. */
static inline struct heap_amount heap_book_at_peak(const struct heap_book *book,
						   const struct heap_account *account)
{
	return account->peaks_seen == book->peaks ? account->at_peak : account->live;
}

void heap_book_free(struct heap_book *book);
