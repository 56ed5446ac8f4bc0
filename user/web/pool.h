/* SPDX-License-Identifier: GPL-2.0-only */
/* A bounded number of costly things, such as processes, that threads borrow one at a time. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pool_slot {
	void *item; /* zeroed at first, and after each release */

	char *key; /* of what the item holds; NULL for nothing that is worth keeping */
	bool is_lent;
	uint64_t returned_ns;
};

/* Zeroed, it is empty and may be freed. */
struct pool {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct pool_slot *slots;
	size_t count, item_size;
	void (*release)(void *item); /* accepts a zeroed one */
	bool is_closed;
};

MUST_CHECK struct error *pool_init(struct pool *pool, size_t count, size_t item_size,
				   void (*release)(void *item));

/*
 * Lends the one item that has this key; if there is none, the item that was used longest ago,
 * released. With NULL for a key, it lends the one that was used last, as it is. EAGAIN after
 * waiting for `patience_ns`.
 */
MUST_CHECK struct error *pool_borrow(struct pool *pool, const char *key, uint64_t patience_ns,
				     struct pool_slot **slot);

/* Unless it is to be kept, the item is released. */
void pool_return(struct pool *pool, struct pool_slot *slot, bool keep);

/* Releases the items that have not been used for this long. */
void pool_expire(struct pool *pool, uint64_t age_ns);

/* Refuses every borrower from now on, and those that wait. */
void pool_close(struct pool *pool);

/* Nothing is lent. */
void pool_free(struct pool *pool);
