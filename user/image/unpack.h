/* SPDX-License-Identifier: GPL-2.0-only */
/* The compression formats of debug sections and kernel modules. */
#pragma once

#include "base/buffer.h"

enum packing {
	PACKING_NONE,
	PACKING_ZLIB, /* or gzip */
	PACKING_ZSTD,
	PACKING_XZ,
};

/* That of a whole file, by its first bytes. */
enum packing packing_of_file(const uint8_t *bytes, size_t size);

/*
 * Fills the empty `to`, which grows with the output, so that a false size in a header costs
 * nothing. False if the bytes are damaged or give more than `limit`, or if `to` failed.
 */
MUST_CHECK bool unpack(enum packing packing, const uint8_t *bytes, size_t size, size_t limit,
		       struct buffer *to);
