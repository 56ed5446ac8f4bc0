// SPDX-License-Identifier: GPL-2.0-only
/* One loop for each library. */
#include "image/unpack.h"

#define ZLIB_CONST

#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/scoped.h"

#define STEP MIB
#define XZ_MEMORY_LIMIT (256 * MIB)
#define ZLIB_OR_GZIP_HEADER 32

DEFINE_DROP(zstd, ZSTD_DCtx, ZSTD_freeDCtx)

enum packing packing_of_file(const uint8_t *bytes, size_t size)
{
	if (size < 4)
		return PACKING_NONE;
	if (!memcmp(bytes, "\x1f\x8b", 2))
		return PACKING_ZLIB;
	if (!memcmp(bytes, "\x28\xb5\x2f\xfd", 4))
		return PACKING_ZSTD;
	return memcmp(bytes, "\3757zX", 4) ? PACKING_NONE : PACKING_XZ;
}

/* Room for the next step, which may pass the limit by a byte; 0 if there is none. */
static size_t make_room(struct buffer *to, size_t limit)
{
	size_t room = to->size > limit ? 0 : MIN(STEP, limit - to->size + 1);

	return room && buffer_room(to, room) ? room : 0;
}

static bool unpack_zlib(const uint8_t *bytes, size_t size, size_t limit, struct buffer *to)
{
	z_stream stream = { .next_in = bytes };
	int status = inflateInit2(&stream, MAX_WBITS + ZLIB_OR_GZIP_HEADER);
	bool has_members = packing_of_file(bytes, size) == PACKING_ZLIB;

	while (status == Z_OK && (stream.avail_out = make_room(to, limit))) {
		stream.avail_in = MIN((size_t)(bytes + size - stream.next_in), GIB);
		stream.next_out = to->bytes + to->size;
		status = inflate(&stream, Z_NO_FLUSH);
		to->size = stream.next_out - to->bytes;
		if (status == Z_STREAM_END && has_members && stream.next_in != bytes + size)
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, size_t limit, struct buffer *to)
{
	SCOPED(drop_zstd) ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer input = { bytes, size, 0 };

	for (size_t room; context && (room = make_room(to, limit));) {
		ZSTD_outBuffer output = { to->bytes + to->size, room, 0 };
		size_t pending = ZSTD_decompressStream(context, &output, &input);

		if (ZSTD_isError(pending))
			return false;
		to->size += output.pos;
		if (input.pos == size && (!pending || output.pos < room))
			return !pending;
	}
	return false;
}

static bool unpack_xz(const uint8_t *bytes, size_t size, size_t limit, struct buffer *to)
{
	SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED);

	stream.next_in = bytes;
	stream.avail_in = size;
	while (status == LZMA_OK && (stream.avail_out = make_room(to, limit))) {
		stream.next_out = to->bytes + to->size;
		status = lzma_code(&stream, LZMA_FINISH);
		to->size = stream.total_out;
	}
	return status == LZMA_STREAM_END;
}

bool unpack(enum packing packing, const uint8_t *bytes, size_t size, size_t limit,
	    struct buffer *to)
{
	bool whole = (packing == PACKING_ZLIB && unpack_zlib(bytes, size, limit, to)) ||
		     (packing == PACKING_ZSTD && unpack_zstd(bytes, size, limit, to)) ||
		     (packing == PACKING_XZ && unpack_xz(bytes, size, limit, to));

	return whole && to->size <= limit;
}
