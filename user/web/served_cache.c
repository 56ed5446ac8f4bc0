// SPDX-License-Identifier: GPL-2.0-only
/* Using an entry uses those that it needs, so they are never older than it is. */
#include "web/served_cache.h"

/* An excerpt may be as large as the profile, and a result as its tree. */
static const size_t most_kept[CACHED_KINDS] = {
	[CACHED_EXCERPT] = 4,
	[CACHED_CHOICE] = 16,
	[CACHED_RESULT] = 12,
};

struct cached {
	enum cached_kind kind;
	char *key;
	void *value;
	void (*release)(void *value);
	uint64_t last_request;
	VECTOR(struct cached *) needs;
};

static void cached_free(struct cached *entry)
{
	entry->release(entry->value);
	vector_free(&entry->needs);
	free(entry->key);
	free(entry);
}

DEFINE_DROP(cached, struct cached, cached_free)

void *served_cache_find(struct served_cache *cache, enum cached_kind kind, const char *key)
{
	vector_for_each(slot, &cache->entries) {
		struct cached *entry = *slot;

		if (entry->kind != kind || strcmp(entry->key, key) != 0)
			continue;
		entry->last_request = cache->request;
		vector_for_each(needed, &entry->needs)
			(*needed)->last_request = cache->request;
		return entry->value;
	}
	return NULL;
}

struct error *served_cache_keep(struct served_cache *cache, enum cached_kind kind, const char *key,
				void *value, void (*release)(void *value))
{
	SCOPED(drop_cached) struct cached *entry = malloc(sizeof(*entry));

	if (!entry) {
		release(value);
		return error_no_memory();
	}
	*entry = (struct cached){ kind, strdup(key), value, release, cache->request, { 0 } };
	TRY_ALLOC(entry->key);
	vector_for_each(other, &cache->entries)
		if ((*other)->kind < kind && (*other)->last_request == cache->request)
			TRY_ALLOC(vector_push(&entry->needs, *other));
	TRY_ALLOC(vector_push(&cache->entries, entry));
	entry = NULL;
	return NULL;
}

static int by_claim_to_stay(const void *left, const void *right)
{
	const struct cached *a = *(struct cached *const *)left, *b = *(struct cached *const *)right;

	return COMPARE(b->last_request, a->last_request) ?: COMPARE(a->kind, b->kind);
}

static void keep_only(struct served_cache *cache, size_t count)
{
	while (cache->entries.count > count)
		cached_free(cache->entries.items[--cache->entries.count]);
}

void served_cache_trim(struct served_cache *cache)
{
	size_t counts[CACHED_KINDS] = { 0 }, kept = 0;

	cache->request++;
	vector_sort(&cache->entries, by_claim_to_stay);
	vector_for_each(entry, &cache->entries) {
		if (++counts[(*entry)->kind] > most_kept[(*entry)->kind])
			break;
		kept++;
	}
	keep_only(cache, kept);
}

void served_cache_free(struct served_cache *cache)
{
	vector_sort(&cache->entries, by_claim_to_stay);
	keep_only(cache, 0);
	vector_free(&cache->entries);
}
