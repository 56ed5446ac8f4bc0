// SPDX-License-Identifier: GPL-2.0-only
/* Items are released outside the lock, as lent ones, since that may take a while. */
#include "web/pool.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

struct error *pool_init(struct pool *pool, size_t count, size_t item_size,
			void (*release)(void *item))
{
	pthread_condattr_t attributes;

	*pool = (struct pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
			       .item_size = item_size,
			       .release = release };
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	TRY_ALLOC(pool->slots = calloc(count, sizeof(*pool->slots)));
	for (; pool->count < count; pool->count++)
		TRY_ALLOC(pool->slots[pool->count].item = calloc(1, item_size));
	return NULL;
}

static void release_item(struct pool *pool, struct pool_slot *slot)
{
	pool->release(slot->item);
	memset(slot->item, 0, pool->item_size);
}

static bool has_key(const struct pool_slot *slot, const char *key)
{
	return key && slot->key && !strcmp(slot->key, key);
}

/* NULL means to wait. */
static struct pool_slot *choose(struct pool *pool, const char *key)
{
	struct pool_slot *best = NULL;

	for (struct pool_slot *slot = pool->slots; slot < pool->slots + pool->count; slot++) {
		if (has_key(slot, key))
			return slot->is_lent ? NULL : slot;
		if (!slot->is_lent && (!best || (key ? slot->returned_ns < best->returned_ns
						     : slot->returned_ns > best->returned_ns)))
			best = slot;
	}
	return best;
}

struct error *pool_borrow(struct pool *pool, const char *key, uint64_t patience_ns,
			  struct pool_slot **lent)
{
	const uint64_t deadline_ns = monotonic_ns() + patience_ns;
	const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
					   (long)(deadline_ns % NS_PER_S) };
	SCOPED(drop_memory) char *copy = key ? strdup(key) : NULL;
	struct pool_slot *slot = NULL;

	TRY_ALLOC(copy || !key);
	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closed && !(slot = choose(pool, key)) &&
	       !pthread_cond_timedwait(&pool->changed, &pool->lock, &deadline))
		continue;

	bool is_stale = slot && key && !has_key(slot, key);

	if (is_stale) {
		free(slot->key);
		slot->key = take(copy);
	}
	if (slot)
		slot->is_lent = true;
	pthread_mutex_unlock(&pool->lock);
	if (is_stale)
		release_item(pool, slot);
	*lent = slot;
	return slot ? NULL : error_coded(EAGAIN, "the server is busy; try again later");
}

void pool_return(struct pool *pool, struct pool_slot *slot, bool keep)
{
	if (!keep)
		release_item(pool, slot);
	pthread_mutex_lock(&pool->lock);
	if (!keep)
		free(take(slot->key));
	slot->returned_ns = keep ? monotonic_ns() : 0;
	slot->is_lent = false;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}

void pool_expire(struct pool *pool, uint64_t age_ns)
{
	for (struct pool_slot *slot = pool->slots; slot < pool->slots + pool->count; slot++) {
		pthread_mutex_lock(&pool->lock);

		bool is_old = !slot->is_lent && slot->returned_ns &&
			      monotonic_ns() - slot->returned_ns > age_ns;

		slot->is_lent |= is_old;
		pthread_mutex_unlock(&pool->lock);
		if (is_old)
			pool_return(pool, slot, false);
	}
}

void pool_close(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->is_closed = true;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
}

void pool_free(struct pool *pool)
{
	for (size_t i = 0; i < pool->count; i++) {
		pool->release(pool->slots[i].item);
		free(pool->slots[i].item);
		free(pool->slots[i].key);
	}
	free(pool->slots);
	*pool = (struct pool){ 0 };
}
