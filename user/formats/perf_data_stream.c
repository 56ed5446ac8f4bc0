// SPDX-License-Identifier: GPL-2.0-only
/* The compressed records of a file are pieces of one zstd stream, cut anywhere. */
#include "formats/perf_data_stream.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define WINDOW_SIZE (256 * KIB)

/* Pages that wait to be sorted come back when they are read, so releasing goes over them again. */
#define RELEASE_STEP (16 * MIB)
#define RELEASE_REACH GIB

static struct perf_record record_at(const struct perf_records *stream, const uint8_t *bytes,
				    size_t size, uint64_t offset)
{
	return perf_record_at((struct perf_bytes){ cursor_over(bytes, size), stream->big_endian },
			      offset);
}

static struct error *too_short(const struct perf_records *stream, const struct perf_record *record)
{
	return import_damaged(stream->import, record->offset, "a record of type %u has %u bytes",
			      record->type, record->size);
}

static struct error *unpack_more(struct perf_records *stream)
{
	const size_t file_size = stream->import->file.size, kept = stream->filled - stream->taken;
	ZSTD_outBuffer out = { stream->window, WINDOW_SIZE, kept };

	memmove(stream->window, stream->window + stream->taken, kept);

	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);

	if (ZSTD_isError(result))
		return import_damaged(stream->import, stream->packed_at,
				      "its compressed records cannot be unpacked (%s)",
				      ZSTD_getErrorName(result));
	stream->taken = 0;
	stream->filled = out.pos;
	stream->may_hold_more = out.pos == out.size;
	stream->unpacked_bytes += out.pos - kept;
	if (stream->unpacked_bytes > INPUT_ANY_UNPACKED_SIZE + file_size * PERF_DATA_MAX_EXPANSION)
		return import_refused(
			stream->import, stream->packed_at,
			"it unpacks to more than the limit of %d times its size; if you trust it, unpack it with `perf inject`",
			PERF_DATA_MAX_EXPANSION);
	if (stream->unpacked_records > MIB + file_size * PERF_DATA_MAX_RECORDS_A_BYTE)
		return import_refused(
			stream->import, stream->packed_at,
			"it unpacks to more than the limit of %d records for each byte; if you trust it, unpack it with `perf inject`",
			PERF_DATA_MAX_RECORDS_A_BYTE);
	return NULL;
}

/* Its size is 0 if the pieces so far hold no whole record. */
static struct error *next_unpacked(struct perf_records *stream, struct perf_record *record)
{
	for (;;) {
		size_t left = stream->filled - stream->taken;

		*record =
			record_at(stream, stream->window + stream->taken, left, stream->packed_at);
		if (left >= HEADER_SIZE && record->size < HEADER_SIZE)
			return too_short(stream, record);
		if (left >= HEADER_SIZE && record->size <= left) {
			stream->taken += record->size;
			stream->unpacked_records++;
			return NULL;
		}
		record->size = 0;
		if (stream->packed.pos == stream->packed.size && !stream->may_hold_more)
			return NULL;
		TRY(unpack_more(stream));
	}
}

static struct error *take_piece(struct perf_records *stream, struct perf_record *record)
{
	struct perf_bytes piece = record->body;

	/* The newer record is padded, and states its size. */
	if (record->type == PERF_DATA_COMPRESSED2)
		piece = perf_array(&record->body, perf_u64(&record->body), 1);
	if (record->body.cursor.failed)
		return too_short(stream, record);
	if (!stream->window)
		TRY_ALLOC((stream->zstd = ZSTD_createDCtx()) &&
			  (stream->window = malloc(WINDOW_SIZE)));
	stream->packed = (ZSTD_inBuffer){ piece.cursor.at, perf_left(&piece), 0 };
	stream->packed_at = record->offset;
	return NULL;
}

/* What follows a record without being counted in its size. */
static uint64_t payload_size(struct perf_record record)
{
	if (record.type == PERF_DATA_AUXTRACE)
		return perf_u64(&record.body);
	return record.type == PERF_DATA_TRACING_DATA ? perf_u32(&record.body) : 0;
}

static void release_behind(struct perf_records *stream)
{
	uint64_t reach = MIN(stream->at, RELEASE_REACH);

	input_file_release(&stream->import->file, stream->at - reach, reach);
	stream->released = stream->at;
}

static struct error *end_stream(struct perf_records *stream, struct perf_record *record)
{
	bool is_all_there = stream->end <= stream->import->file.size;

	record->size = 0;
	if (stream->at < stream->end && is_all_there && stream->has_known_end)
		return import_damaged(stream->import, stream->at,
				      "a record runs past the end of the data");
	if (stream->at < stream->end)
		stream->cut_at = stream->at;
	else if (stream->taken < stream->filled)
		stream->cut_at = stream->packed_at;
	return NULL;
}

static struct error *next_stored(struct perf_records *stream, struct perf_record *record)
{
	const struct input_file *file = &stream->import->file;
	size_t left = MIN(stream->end, file->size) - stream->at;

	if (left < HEADER_SIZE)
		return end_stream(stream, record);
	if (unlikely(stream->at - stream->released > RELEASE_STEP))
		release_behind(stream);
	*record = record_at(stream, file->bytes + stream->at, left, stream->at);
	if (record->size < HEADER_SIZE)
		return too_short(stream, record);

	uint64_t payload = payload_size(*record);

	if (record->size > left || payload > left - record->size)
		return end_stream(stream, record);
	stream->at += record->size + payload;
	stream->aux_bytes += record->type == PERF_DATA_AUXTRACE ? payload : 0;
	return NULL;
}

struct error *perf_records_next(struct perf_records *stream, struct perf_record *record,
				bool *is_transient)
{
	for (;;) {
		if (stream->window) {
			TRY(next_unpacked(stream, record));
			*is_transient = true;
			if (record->size)
				return NULL;
		}
		TRY(next_stored(stream, record));
		*is_transient = false;
		if (!record->size ||
		    (record->type != PERF_DATA_COMPRESSED && record->type != PERF_DATA_COMPRESSED2))
			return NULL;
		TRY(take_piece(stream, record));
	}
}

void perf_records_free(struct perf_records *stream)
{
	ZSTD_freeDCtx(take(stream->zstd));
	free(take(stream->window));
}

void perf_records_rewind(struct perf_records *stream)
{
	if (stream->released)
		release_behind(stream);
	perf_records_free(stream);
	*stream = (struct perf_records){ stream->import,	stream->start,
					 stream->end,		stream->big_endian,
					 stream->has_known_end, .at = stream->start };
}
