/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool that keeps one copy of each string, so that equal strings are equal pointers. */
#pragma once

#include "base/map.h"

/* Zeroed, it is empty. */
struct strings {
	struct map by_hash;
};

/* The pool's copy, valid until strings_free(); NULL if memory ran out. */
const char *strings_intern(struct strings *pool, const char *text);
const char *strings_intern_bytes(struct strings *pool, const char *text, size_t length);

void strings_free(struct strings *pool);
