/* SPDX-License-Identifier: GPL-2.0-only */
/* Blocks live in sealed memfds, so that what has been validated cannot change or vanish. */
#pragma once

#include "recorder/resolver.h"

#define BLOCK_MAX_SIZE (2 * GIB)

/* Each gives a sealed memfd. */
MUST_CHECK struct error *block_from_bytes(const void *bytes, size_t size, int *memfd);
MUST_CHECK struct error *block_from_file(int fd, const char *name, int *memfd);

/* Adds a file to a bundle of companions, which starts as -1. Past BLOCK_MAX_SIZE it refuses. */
MUST_CHECK struct error *block_add_to_bundle(int *bundle, const char *name, int fd);
MUST_CHECK struct error *block_from_bundle(int *bundle, int *memfd);

/* Replaces `block`. It refuses a descriptor that is not a sealed memfd. */
MUST_CHECK struct error *block_map(int memfd, struct resolver_block *block);

/* Replaces `block` with memory of our own, which the caller fills through `bytes`. */
MUST_CHECK struct error *block_allocate(size_t size, struct resolver_block *block, void **bytes);
