/* SPDX-License-Identifier: GPL-2.0-only */
/* The whole of a file as bytes, whether it is regular, a pipe or compressed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define INPUT_MAX_PIPED_GIB 256

/* Compressed data may grow this much, or to the small size; and never past the large one. */
#define INPUT_MAX_EXPANSION 1000
#define INPUT_ANY_UNPACKED_SIZE (64 * MIB)
#define INPUT_MAX_UNPACKED_SIZE (4 * GIB)

/* Zeroed, it is empty. One that a test fills with `bytes` and `size` needs no freeing. */
struct input_file {
	const uint8_t *bytes;
	size_t size;
	bool was_packed;

	bool is_mapped;
	struct buffer unpacked;
};

/* `head` has what was read from `fd` already. A pipe is first copied to $TMPDIR. */
MUST_CHECK struct error *input_file_map(struct input_file *file, int fd, const char *name,
					const struct buffer *head);

/* Replaces gzip, zstd or xz data by its contents. Leaves other data as it is. */
MUST_CHECK struct error *input_file_unpack(struct input_file *file, const char *name);

/* The most that so many compressed bytes may become. */
size_t input_unpacked_limit(size_t packed_size);

/* Lets the memory of a part go that has been read. It can still be read again. */
void input_file_release(const struct input_file *file, size_t offset, size_t size);

/* Also serves as SCOPED(input_file_free). */
void input_file_free(struct input_file *file);
