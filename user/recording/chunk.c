// SPDX-License-Identifier: GPL-2.0-only
/* Headers, checksums and compression. */
#include "recording/chunk.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>
#include <zstd_errors.h>

#define HEADER_CHECKSUM_SIZE 4
#define COLUMN_HEADER_ROOM (3 * VARINT_MAX_BYTES)
#define LEAST_WORTH_PACKING 64

/* ZSTD_c_literalCompressionMode and ZSTD_ps_enable, which zstd.h names for static linking only. */
#define ZSTD_LITERAL_MODE ZSTD_c_experimentalParam5
#define ZSTD_ALWAYS_CODE_LITERALS 1
#define MATCH_FINDER_STRIDE 4096
#define SMALLEST_HASH_LOG 6
#define MATCH_HASH_LOG 12

#define PROBES 128
#define MOST_CODED_NUMBERS 24 /* different ones among the probes */
#define PROBE_PAIRS (PROBES * (PROBES - 1) / 2)

enum packing {
	PACK_NOTHING,
	PACK_BY_HUFFMAN,
	PACK_BY_MATCHES
};

uint64_t chunk_checksum(const void *bytes, size_t size)
{
	return XXH64(bytes, size, 0);
}

/* Appends the checksum of a header that begins at `start`. */
static void seal_header(struct buffer *out, size_t start)
{
	if (!out->failed)
		buffer_put_u32(out, chunk_checksum(out->bytes + start, out->size - start));
}

static bool header_is_sealed(const uint8_t *bytes, const char *magic, size_t size)
{
	size_t covered = size - HEADER_CHECKSUM_SIZE;
	struct cursor checksum = cursor_over(bytes + covered, HEADER_CHECKSUM_SIZE);

	return !memcmp(bytes, magic, MAGIC_SIZE) &&
	       cursor_u32(&checksum) == (uint32_t)chunk_checksum(bytes, covered);
}

void file_header_put(struct buffer *out, uint32_t version)
{
	size_t start = out->size;

	buffer_put(out, FILE_MAGIC, MAGIC_SIZE);
	buffer_put_u32(out, version);
	seal_header(out, start);
}

bool file_header_parse(const uint8_t *bytes, uint32_t *version)
{
	struct cursor fields = cursor_over(bytes + MAGIC_SIZE, FILE_HEADER_SIZE - MAGIC_SIZE);

	*version = cursor_u32(&fields);
	return header_is_sealed(bytes, FILE_MAGIC, FILE_HEADER_SIZE);
}

bool chunk_header_parse(const uint8_t *bytes, struct chunk_header *header)
{
	struct cursor fields = cursor_over(bytes + MAGIC_SIZE, CHUNK_HEADER_SIZE - MAGIC_SIZE);

	header->version = cursor_u16(&fields);
	header->flags = cursor_u16(&fields);
	header->size = cursor_u32(&fields);
	header->run_id = cursor_u32(&fields);
	header->sequence = cursor_u32(&fields);
	header->segment = cursor_u32(&fields);
	header->begin_ns = cursor_u64(&fields);
	header->end_ns = cursor_u64(&fields);
	header->checksum = cursor_u64(&fields);
	return header_is_sealed(bytes, CHUNK_MARKER, CHUNK_HEADER_SIZE);
}

static void put_zeros(struct buffer *out, size_t size)
{
	uint8_t *to = buffer_room(out, size);

	if (!to)
		return;
	memset(to, 0, size);
	out->size += size;
}

struct chunk_builder chunk_begin(struct buffer *out, ZSTD_CCtx *zstd)
{
	struct chunk_builder chunk = { .out = out, .zstd = zstd, .start = out->size };

	put_zeros(out, CHUNK_HEADER_SIZE);
	return chunk;
}

/* Of stacks or frames. Where those vary widely, a code is dear to build and saves half or less. */
static bool holds_numbers(enum column column)
{
	return (column >= COLUMN_STACK_PARENT_LOW && column <= COLUMN_STACK_FRAME_HIGH) ||
	       column == COLUMN_SAMPLE_STACK_LOW || column == COLUMN_SAMPLE_STACK_HIGH;
}

/*
 * Only records, timed events and data addresses repeat themselves. The other columns are what
 * prediction left over, where a search for matches costs more than all the rest and finds little,
 * unless nearly all is one value. How often two probes are equal tells that, and tells noise, of
 * which a code would save under 20%.
 */
static enum packing choose_packing(enum column column, const uint8_t *bytes, size_t size)
{
	uint8_t seen[256] = { 0 };
	unsigned int equal_pairs = 0, different = 0;

	if (column == COLUMN_RECORDS || column == COLUMN_SAMPLE_PAGE ||
	    column == COLUMN_SAMPLE_IN_PAGE || column == COLUMN_TRACE_CODE)
		return size < LEAST_WORTH_PACKING ? PACK_NOTHING : PACK_BY_MATCHES;
	if (size < PROBES)
		return PACK_NOTHING;
	for (size_t probe = 0; probe < PROBES; probe++) {
		const unsigned int equals = seen[bytes[probe * size / PROBES]]++;

		equal_pairs += equals;
		different += !equals;
	}
	if (equal_pairs < PROBE_PAIRS / 85 ||
	    (holds_numbers(column) && different > MOST_CODED_NUMBERS))
		return PACK_NOTHING;
	return equal_pairs < PROBE_PAIRS * 15 / 16 ? PACK_BY_HUFFMAN : PACK_BY_MATCHES;
}

/* A zstd that lacks the switch for Huffman coding alone searches as usual. */
static void tune(ZSTD_CCtx *zstd, enum packing packing)
{
	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog,
			       packing == PACK_BY_MATCHES ? MATCH_HASH_LOG : SMALLEST_HASH_LOG);
	if (packing == PACK_BY_HUFFMAN &&
	    !ZSTD_isError(
		    ZSTD_CCtx_setParameter(zstd, ZSTD_LITERAL_MODE, ZSTD_ALWAYS_CODE_LITERALS)))
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, MATCH_FINDER_STRIDE);
}

static uint8_t *encode_column_header(uint8_t *to, enum column column, size_t size, size_t stored)
{
	return varint_encode(varint_encode(varint_encode(to, column), size), stored);
}

void chunk_add_column(struct chunk_builder *chunk, enum column column, const void *bytes,
		      size_t size)
{
	size_t bound = ZSTD_compressBound(size), stored = size;
	uint8_t *to = size ? buffer_room(chunk->out, COLUMN_HEADER_ROOM + bound) : NULL;

	if (!to)
		return;

	enum packing packing = choose_packing(column, bytes, size);

	if (packing != PACK_NOTHING) {
		uint8_t *scratch = to + COLUMN_HEADER_ROOM;

		tune(chunk->zstd, packing);

		/* If zstd is out of memory, the column goes as it is. */
		size_t packed = ZSTD_compress2(chunk->zstd, scratch, bound, bytes, size);

		if (!ZSTD_isError(packed) && packed < size) {
			bytes = scratch;
			stored = packed;
		}
	}
	to = encode_column_header(to, column, size, stored);
	memmove(to, bytes, stored);
	chunk->out->size = to + stored - chunk->out->bytes;
	chunk->unpacked_size += size;
}

/* So that a chunk that packs very well is not taken for a bomb. */
static void pad_to_expansion_limit(struct chunk_builder *chunk)
{
	struct buffer *out = chunk->out;
	size_t least = chunk->unpacked_size / MAX_EXPANSION + 1, size = out->size - chunk->start;
	uint8_t header[COLUMN_HEADER_ROOM];

	if (size >= least)
		return;

	uint8_t *end = encode_column_header(header, COLUMN_PADDING, least - size, least - size);

	buffer_put(out, header, end - header);
	put_zeros(out, least - size);
}

void chunk_end(struct chunk_builder *chunk, struct chunk_header header)
{
	struct buffer *out = chunk->out;

	pad_to_expansion_limit(chunk);
	if (out->failed)
		return;

	size_t size = out->size - chunk->start - CHUNK_HEADER_SIZE;
	struct buffer gap = { out->bytes + chunk->start, 0, CHUNK_HEADER_SIZE + 1, false };

	buffer_put(&gap, CHUNK_MARKER, MAGIC_SIZE);
	buffer_put_u32(&gap, header.version | (uint32_t)header.flags << 16);
	buffer_put_u32(&gap, size);
	buffer_put_u32(&gap, header.run_id);
	buffer_put_u32(&gap, header.sequence);
	buffer_put_u32(&gap, header.segment);
	buffer_put_u64(&gap, header.begin_ns);
	buffer_put_u64(&gap, header.end_ns);
	buffer_put_u64(&gap, chunk_checksum(gap.bytes + CHUNK_HEADER_SIZE, size));
	seal_header(&gap, 0);
}

static struct error *unpack_column(struct columns *columns, enum column column,
				   const uint8_t *packed, size_t stored, size_t size)
{
	uint8_t *to = buffer_room(&columns->unpacked[column], size);

	if (!columns->zstd)
		columns->zstd = ZSTD_createDCtx();
	TRY_ALLOC(to && columns->zstd);

	size_t got = ZSTD_decompressDCtx(columns->zstd, to, size, packed, stored);

	TRY_ALLOC(ZSTD_getErrorCode(got) != ZSTD_error_memory_allocation);
	if (got != size)
		return error_coded(EBADMSG, "column %d does not unpack to its stated size", column);
	columns->of[column] = cursor_over(to, size);
	return NULL;
}

struct error *columns_unpack(struct columns *columns, const uint8_t *payload, size_t size)
{
	struct cursor cursor = cursor_over(payload, size);
	size_t allowance = MIN(MAX_CHUNK_SIZE, (size + CHUNK_HEADER_SIZE) * MAX_EXPANSION);

	memset(columns->of, 0, sizeof(columns->of));
	while (cursor_left(&cursor)) {
		uint64_t column = cursor_varint(&cursor);
		uint64_t unpacked = cursor_varint(&cursor), stored = cursor_varint(&cursor);
		const uint8_t *bytes = cursor_bytes(&cursor, stored);

		if (cursor.failed)
			return error_coded(EBADMSG, "a column runs past the chunk's end");
		if (column == COLUMN_PADDING || column >= COLUMNS)
			continue;
		if (columns->of[column].start)
			return error_coded(EBADMSG, "column %d comes twice", (int)column);
		if (unpacked > allowance)
			return error_coded(
				EBADMSG,
				"it unpacks to more than the limit of %zu MiB or %d times its size",
				MAX_CHUNK_SIZE / MIB, MAX_EXPANSION);
		allowance -= unpacked;
		if (stored == unpacked)
			columns->of[column] = cursor_over(bytes, stored);
		else
			TRY(unpack_column(columns, column, bytes, stored, unpacked));
	}
	return NULL;
}

bool columns_failed(const struct columns *columns)
{
	for (int column = 0; column < COLUMNS; column++)
		if (columns->of[column].failed)
			return true;
	return false;
}

void columns_free(struct columns *columns)
{
	for (int column = 0; column < COLUMNS; column++)
		buffer_free(&columns->unpacked[column]);
	ZSTD_freeDCtx(take(columns->zstd));
}
