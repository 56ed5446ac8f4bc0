// SPDX-License-Identifier: GPL-2.0-only
/* String interning. */
#include "base/strings.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

const char *strings_intern_bytes(struct strings *pool, const char *text, size_t length)
{
	length = strnlen(text, length);

	uint64_t hash = XXH3_64bits(text, length);
	uint64_t collisions = 0;
	char *copy;

	for (; (copy = map_get_pointer(&pool->by_hash, hash, collisions)); collisions++)
		if (!strncmp(copy, text, length) && !copy[length])
			return copy;

	copy = strndup(text, length);
	if (copy && !map_put_pointer(&pool->by_hash, hash, collisions, copy)) {
		free(copy);
		return NULL;
	}
	return copy;
}

const char *strings_intern(struct strings *pool, const char *text)
{
	return strings_intern_bytes(pool, text, strlen(text));
}

void strings_free(struct strings *pool)
{
	map_for_each(entry, &pool->by_hash)
		free(map_entry_pointer(entry));
	map_free(&pool->by_hash);
}
