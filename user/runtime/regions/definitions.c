// SPDX-License-Identifier: GPL-2.0-only
/* An open hash table that only grows, so that readers need no lock and a fork inherits it whole. */
#include "runtime/regions/definitions.h"

#include <string.h>

#include "runtime/regions/filter.h"
#include "runtime/regions/lane.h"

#define BUCKET_BITS 19
#define BUCKETS (1 << BUCKET_BITS)
_Static_assert(BUCKETS >= 2 * BOARD_MAX_REGIONS, "the table is never more than half full");

static uint32_t buckets[BUCKETS]; /* 0, or one more than a definition's offset */
static uint8_t kinds[BOARD_MAX_REGIONS + 1];
static uint32_t count, size;

struct key {
	enum hprof_region_kind kind;
	const char *name, *file;
	size_t name_size, file_size;
};

static uint64_t hash_text(uint64_t hash, const char *text, size_t length)
{
	const uint64_t multiplier = 0x9e3779b97f4a7c15;
	uint64_t word = 0;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = ((hash ^ hash >> 32) ^ word) * multiplier;
	}
	for (word = 0; length; length--)
		word = word << 8 | (uint8_t)*text++;
	return ((hash ^ hash >> 32) ^ word) * multiplier;
}

static bool matches(const struct board_definition *known, const struct key *key)
{
	if (known->kind != key->kind || known->name_size != key->name_size ||
	    memcmp(known->text, key->name, key->name_size) != 0)
		return false;
	return key->kind != HPROF_REGION_FUNCTION ||
	       (known->file_size == key->file_size &&
		!memcmp(known->text + known->name_size + 1, key->file, key->file_size));
}

/* From `*at` on. If there is no such region, `*at` is the empty bucket where it would go. */
static uint32_t probe(const struct key *key, size_t *at)
{
	for (uint32_t found; (found = load_acquire(&buckets[*at])); *at = (*at + 1) % BUCKETS) {
		const struct board_definition *known = (const void *)&board->definitions[found - 1];

		if (matches(known, key))
			return known->number;
	}
	return 0;
}

/* With the lock. A fork by another thread may see any first part of these stores. */
static uint32_t append(const struct key *key, uint32_t line, size_t bucket)
{
	const size_t more = board_definition_size(key->name_size, key->file_size), offset = size;

	if (count == BOARD_MAX_REGIONS || more > BOARD_DEFINITION_BYTES - offset) {
		store_relaxed(&board->refused_regions, true);
		return 0;
	}

	struct board_definition *fresh = (void *)&board->definitions[offset];

	fresh->number = ++count;
	fresh->line = line;
	fresh->name_size = key->name_size;
	fresh->file_size = key->file_size;
	fresh->kind = kinds[count] = key->kind;
	memcpy(fresh->text, key->name, key->name_size);
	memcpy(fresh->text + key->name_size + 1, key->file, key->file_size);
	store_release(&size, offset + more);
	store_release(&board->definition_bytes, size);
	store_release(&buckets[bucket], offset + 1);
	return count;
}

__attribute__((noinline)) static uint32_t add(const struct key *key, uint32_t line, size_t bucket)
{
	uint32_t number = 0;

	if (!thread_begin())
		return 0;
	if (process_attach()) {
		pthread_mutex_lock(&process->lock);
		number = probe(key, &bucket) ?: append(key, line, bucket);
		pthread_mutex_unlock(&process->lock);
	}
	thread_end();
	return number;
}

uint32_t definitions_find(enum hprof_region_kind kind, const char *name, size_t name_size,
			  const char *file, uint32_t line)
{
	const struct key key = { kind, name, file ?: "", MIN(name_size, BOARD_MAX_NAME),
				 file ? strnlen(file, BOARD_MAX_NAME) : 0 };
	uint64_t hash = hash_text(kind, name, key.name_size);

	if (kind == HPROF_REGION_FUNCTION)
		hash = hash_text(hash, key.file, key.file_size);

	size_t bucket = hash >> (64 - BUCKET_BITS);
	const uint32_t number = probe(&key, &bucket) ?: add(&key, line, bucket);

	return kind == HPROF_REGION_USER ? filter_user_region(number, name, name_size, file)
					 : number;
}

enum hprof_region_kind definitions_kind(uint32_t number)
{
	return number && number <= load_relaxed(&count) ? kinds[number] : HPROF_REGION_KINDS;
}

uint32_t definitions_size(void)
{
	return size;
}
