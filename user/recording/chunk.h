/* SPDX-License-Identifier: GPL-2.0-only */
/* The container: the file's header, and chunks of separately compressed columns. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "recording/format.h"

void file_header_put(struct buffer *out, uint32_t version);

/* Each reads a header of its fixed size, and is false unless the magic and checksum are right. */
MUST_CHECK bool file_header_parse(const uint8_t *bytes, uint32_t *version);
MUST_CHECK bool chunk_header_parse(const uint8_t *bytes, struct chunk_header *header);

uint64_t chunk_checksum(const void *bytes, size_t size);

/* Builds one chunk at the end of `out`, whose `failed` reports any failure. */
struct chunk_builder {
	struct buffer *out;
	ZSTD_CCtx *zstd;
	size_t start, unpacked_size;
};

struct chunk_builder chunk_begin(struct buffer *out, ZSTD_CCtx *zstd);
void chunk_add_column(struct chunk_builder *chunk, enum column column, const void *bytes,
		      size_t size);

/* Fills in the header's size and checksum. */
void chunk_end(struct chunk_builder *chunk, struct chunk_header header);

/* A chunk's columns. One that it lacks is empty. */
struct columns {
	struct cursor of[COLUMNS];
	struct buffer unpacked[COLUMNS];
	ZSTD_DCtx *zstd;
};

/* The cursors are valid while `payload` is, and until the next call. */
MUST_CHECK struct error *columns_unpack(struct columns *columns, const uint8_t *payload,
					size_t size);
bool columns_failed(const struct columns *columns);
void columns_free(struct columns *columns);
