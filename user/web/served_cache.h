/* SPDX-License-Identifier: GPL-2.0-only */
/* What requests have worked out, by key. Nothing is released before what points into it. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

/* Each may point into those of the kinds before it that its request has used. */
enum cached_kind {
	CACHED_EXCERPT,
	CACHED_CHOICE,
	CACHED_RESULT,
	CACHED_KINDS
};

/* Zeroed, it is empty. */
struct served_cache {
	VECTOR(struct cached *) entries;
	uint64_t request;
};

void *served_cache_find(struct served_cache *cache, enum cached_kind kind, const char *key);

/* Takes `value`, even if it fails. */
MUST_CHECK struct error *served_cache_keep(struct served_cache *cache, enum cached_kind kind,
					   const char *key, void *value,
					   void (*release)(void *value));

/* Ends a request, and releases the oldest entries while there are too many of a kind. */
void served_cache_trim(struct served_cache *cache);
void served_cache_free(struct served_cache *cache);
