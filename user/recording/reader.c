// SPDX-License-Identifier: GPL-2.0-only
/* Checks the records of each whole chunk, and gives them to a visitor. */
#include "recording/reader.h"

#include <errno.h>

#include "base/progress.h"
#include "recording/reader_state.h"
#include "recording/records.h"

static void reader_free(struct reader *reader)
{
	scanner_free(&reader->scanner);
	columns_free(&reader->columns);
	stack_decoder_free(&reader->stacks);
	map_free(&reader->regions);
	map_free(&reader->paths);
	free(reader->ranges);
	free(reader);
}

DEFINE_DROP(reader, struct reader, reader_free)

struct error *reader_check_body(const struct cursor *body, const char *what)
{
	if (!body->failed)
		return NULL;
	return error_coded(EBADMSG, "%s is malformed at byte %zu of its records", what,
			   cursor_offset(body));
}

static struct error *read_run(struct reader *reader, struct cursor *body)
{
	SCOPED(decoded_run_free) struct decoded_run decoded = { 0 };

	TRY(decode_run(body, &decoded));
	TRY(reader_check_body(body, "the run"));
	reader->has_run = true;
	reader->samples.layout = lane_layout_of(&decoded.run);
	return VISIT(reader, run, &decoded.run);
}

static struct error *read_image(struct reader *reader, struct cursor *body)
{
	struct recording_image image;

	decode_image(body, &image);
	return reader_check_body(body, "an image") ?: VISIT(reader, image, &image);
}

static struct error *read_symbol(struct reader *reader, struct cursor *body)
{
	struct symbol symbol;
	uint32_t image;

	decode_symbol(body, &image, &symbol);
	return reader_check_body(body, "a symbol") ?: VISIT(reader, symbol, image, &symbol);
}

static struct error *read_place(struct reader *reader, struct cursor *body)
{
	struct recording_place place;

	decode_place(body, &place, reader->scopes);
	return reader_check_body(body, "a place") ?: VISIT(reader, place, &place);
}

static struct error *read_mapping(struct reader *reader, struct cursor *body)
{
	struct recording_mapping mapping;

	decode_mapping(body, &mapping);
	return reader_check_body(body, "a mapping") ?: VISIT(reader, mapping, &mapping);
}

static struct error *read_ledger(struct reader *reader, struct cursor *body)
{
	struct recording_ledger ledger;

	decode_ledger(body, &ledger);
	if (ledger.event >= reader->samples.layout.event_count)
		cursor_fail(body);
	return reader_check_body(body, "a ledger") ?: VISIT(reader, ledger, &ledger);
}

static struct error *read_thread_ledger(struct reader *reader, struct cursor *body)
{
	struct recording_thread_ledger ledger;

	decode_thread_ledger(body, &ledger);
	if (ledger.event >= reader->samples.layout.event_count)
		cursor_fail(body);
	return reader_check_body(body, "a thread's ledger")
		       ?: VISIT(reader, thread_ledger, &ledger);
}

static struct error *read_pause(struct reader *reader, struct cursor *body)
{
	struct recording_pause pause;

	decode_pause(body, &pause);
	return reader_check_body(body, "a pause") ?: VISIT(reader, pause, &pause);
}

static struct error *read_blob(struct reader *reader, struct cursor *body)
{
	struct recording_blob blob;

	if (!decode_blob(body, &blob))
		return NULL;
	return reader_check_body(body, "an embedded piece") ?: VISIT(reader, blob, &blob);
}

static struct error *read_note(struct reader *reader, struct cursor *body)
{
	const char *text = cursor_string(body);

	return reader_check_body(body, "a note") ?: VISIT(reader, note, text);
}

static struct error *read_thread(struct reader *reader, struct cursor *body)
{
	struct recording_thread thread;

	if (reader->thread_count++ == MAX_SEGMENT_THREADS)
		return error_coded(EBADMSG, "its segment has more than the limit of %d threads",
				   MAX_SEGMENT_THREADS);
	decode_thread(body, &thread);
	TRY(reader_check_body(body, "a thread"));
	TRY(reader_find_path(reader, &thread.region_path));
	return VISIT(reader, thread, &thread);
}

static struct error *read_frames(struct reader *reader, struct cursor *body)
{
	for (uint64_t count = cursor_varint(body); count; count--) {
		struct recording_frame frame;

		TRY(stack_decoder_frame(&reader->stacks, &reader->columns, &frame));
		reader->frame_count++;
		TRY(VISIT(reader, frame, &frame));
	}
	return reader_check_body(body, "the count of frames");
}

static struct error *read_stacks(struct reader *reader, struct cursor *body)
{
	for (uint64_t count = cursor_varint(body); count; count--) {
		struct recording_stack stack;

		TRY(stack_decoder_stack(&reader->stacks, &reader->columns, &stack));
		TRY(VISIT(reader, stack, &stack));
	}
	return reader_check_body(body, "the count of stacks");
}

struct error *reader_check_thread(struct reader *reader, uint32_t *thread)
{
	static const struct recording_thread lost = { .process_name = "[damaged]",
						      .name = "[damaged]" };

	if (*thread && *thread <= reader->thread_count)
		return NULL;
	if (!reader->definitions_lost || !*thread)
		return error_coded(EBADMSG, "it names a thread that is not defined");
	*thread = reader->thread_count + 1;
	if (reader->lost_thread)
		return NULL;
	reader->lost_thread = *thread;
	return VISIT(reader, thread, &lost);
}

static struct error *replace_lost_numbers(struct reader *reader, struct recording_sample *sample)
{
	if (!reader->definitions_lost || !sample->thread)
		return error_coded(EBADMSG, "a sample names a thread or stack that is not defined");
	reader->nameless_samples++;
	if (sample->stack > stack_decoder_count(&reader->stacks)) {
		sample->stack = 0;
		sample->stop = HPROF_STOP_NOT_WALKED;
	}
	return reader_check_thread(reader, &sample->thread);
}

static struct error *read_samples(struct reader *reader, struct cursor *body)
{
	uint32_t stack_count = stack_decoder_count(&reader->stacks);

	if (reader->chunk_has_samples)
		return error_coded(EBADMSG, "it has two records of samples");
	reader->chunk_has_samples = true;
	TRY(sample_decoder_begin(&reader->samples, body));
	TRY(reader_check_body(body, "the record of samples"));
	while (reader->samples.left) {
		size_t count = MIN(reader->samples.left, ARRAY_SIZE(reader->batch));

		for (size_t i = 0; i < count; i++) {
			struct recording_sample *sample = &reader->batch[i];

			sample_decoder_next(&reader->samples, &reader->columns, sample);
			if (unlikely(!sample->thread || sample->thread > reader->thread_count ||
				     sample->stack > stack_count))
				TRY(replace_lost_numbers(reader, sample));
		}
		if (columns_failed(&reader->columns))
			return error_coded(EBADMSG, "a sample is malformed");
		TRY(VISIT(reader, samples, reader->batch, count));
	}
	return NULL;
}

static struct error *read_record(struct reader *reader, uint64_t type, struct cursor *body)
{
	switch (type) {
	case RECORD_IMAGE:
		return read_image(reader, body);
	case RECORD_SYMBOL:
		return read_symbol(reader, body);
	case RECORD_PLACE:
		return read_place(reader, body);
	case RECORD_MAPPING:
		return read_mapping(reader, body);
	case RECORD_THREAD:
		return reader->definitions_lost ? NULL : read_thread(reader, body);
	case RECORD_FRAMES:
		return reader->definitions_lost ? NULL : read_frames(reader, body);
	case RECORD_STACKS:
		return reader->definitions_lost ? NULL : read_stacks(reader, body);
	case RECORD_SAMPLES:
		return read_samples(reader, body);
	case RECORD_LEDGER:
		return read_ledger(reader, body);
	case RECORD_BLOB:
		return read_blob(reader, body);
	case RECORD_NOTE:
		return read_note(reader, body);
	case RECORD_THREAD_LEDGER:
		return read_thread_ledger(reader, body);
	case RECORD_PAUSE:
		return read_pause(reader, body);
	default:
		return reader_read_trace_record(reader, type, body);
	}
}

static struct error *next_record(struct cursor *records, uint64_t *type, struct cursor *body)
{
	*type = cursor_varint(records);
	*body = cursor_part(records, cursor_varint(records));
	return reader_check_body(records, "a record");
}

/* The description of the run, where a chunk has it, is its first record. */
static struct error *find_run(struct reader *reader)
{
	struct cursor records = reader->columns.of[COLUMN_RECORDS], body;
	uint64_t type = 0;

	if (cursor_left(&records))
		TRY(next_record(&records, &type, &body));
	return type == RECORD_RUN ? read_run(reader, &body) : NULL;
}

static struct error *follow_segments(struct reader *reader, const struct scanned_chunk *chunk)
{
	bool begins = chunk->header.flags & CHUNK_BEGINS_SEGMENT;

	if (!begins && reader->has_segment && chunk->header.segment == reader->segment) {
		reader->definitions_lost |= chunk->follows_gap;
		return NULL;
	}
	reader->has_segment = true;
	reader->segment = chunk->header.segment;
	reader->definitions_lost = !begins;
	reader->thread_count = reader->frame_count = reader->lost_thread = 0;
	TRY(stack_decoder_reset(&reader->stacks));
	return VISIT(reader, segment);
}

static struct error *read_chunk(struct reader *reader, const struct scanned_chunk *chunk)
{
	struct cursor *records = &reader->columns.of[COLUMN_RECORDS], body;
	uint64_t type;

	TRY(columns_unpack(&reader->columns, chunk->payload, chunk->header.size));
	if (!reader->has_run)
		TRY(find_run(reader));
	if (!reader->has_run) {
		if (!reader->scanner.damage)
			return error_coded(EBADMSG, "it does not describe the run");
		reader->scanner.skipped_bytes += CHUNK_HEADER_SIZE + chunk->header.size;
		return NULL;
	}
	TRY(follow_segments(reader, chunk));
	reader->chunk_has_samples = reader->chunk_has_trace = false;
	while (cursor_left(records)) {
		TRY(next_record(records, &type, &body));
		TRY(read_record(reader, type, &body));
	}
	return VISIT(reader, chunk, chunk->header.end_ns);
}

/* A chunk with a right checksum and wrong contents was made so, and is not mere damage. */
static struct error *explain(const struct reader *reader, const struct scanned_chunk *chunk,
			     struct error *cause)
{
	if (reader->visitor_failed || cause->code != EBADMSG)
		return cause;

	struct error *error = error_coded(
		EBADMSG,
		"%s: the chunk at offset %ju is invalid: %s; hprof did not write it so, record again",
		reader->scanner.name, (uintmax_t)chunk->offset, cause->message);

	error_free(cause);
	return error;
}

static void compose_warning(const struct reader *reader, struct recording_summary *summary)
{
	const struct scanner *scanner = &reader->scanner;
	char nameless[80] = "";

	if (reader->nameless_samples)
		snprintf(nameless, sizeof(nameless), ", and %ju samples lost their stack or thread",
			 (uintmax_t)reader->nameless_samples);
	if (scanner->damage && !scanner->cut_short)
		snprintf(
			summary->warning, sizeof(summary->warning),
			"%.256s is damaged at offset %ju (%s): %ju bytes were skipped%s; the rest was read%s",
			scanner->name, (uintmax_t)scanner->damage_offset, scanner->damage,
			(uintmax_t)scanner->skipped_bytes, nameless,
			summary->finished ? "" : ", but the recording's end is missing");
	else if (scanner->damage || !summary->finished)
		snprintf(
			summary->warning, sizeof(summary->warning),
			"%.256s is cut short at offset %ju: it is still being written, its recorder was killed or it was truncated; every whole chunk was read",
			scanner->name, (uintmax_t)scanner->offset);
}

static struct error *end_run(const struct reader *reader, struct recording_summary *summary)
{
	const struct scanner *scanner = &reader->scanner;

	if (!reader->has_run)
		return error_coded(
			EBADMSG,
			"%s is damaged at offset %ju (%s), where its only description of the run was; copy or record it again",
			scanner->name, (uintmax_t)scanner->damage_offset, scanner->damage);
	*summary = (struct recording_summary){
		.version = scanner->last.version,
		.file_size = scanner->offset - scanner->run_offset,
		.end_ns = scanner->last.end_ns,
		.finished = scanner->last.flags & CHUNK_ENDS_RECORDING,
		.skipped_bytes = scanner->skipped_bytes,
	};
	compose_warning(reader, summary);
	return NULL;
}

static struct error *read_chunks(struct reader *reader)
{
	struct scanned_chunk chunk;

	for (;;) {
		TRY(scanner_next(&reader->scanner, &chunk));
		if (!chunk.payload)
			return NULL;

		struct error *error = read_chunk(reader, &chunk);

		if (error)
			return explain(reader, &chunk, error);
		progress_at(reader->scanner.offset);
	}
}

struct error *recording_read_rest(const struct buffer *head, int fd, const char *name,
				  const struct recording_visitor *visitor, void *context,
				  struct recording_summary *summary)
{
	SCOPED(drop_reader) struct reader *reader = calloc(1, sizeof(*reader));

	*summary = (struct recording_summary){ 0 };
	TRY_ALLOC(reader);
	reader->visitor = visitor;
	reader->context = context;
	reader->scanner = (struct scanner){ .fd = fd, .name = name };
	if (head->size)
		buffer_put(&reader->scanner.window, head->bytes, head->size);
	TRY_ALLOC(!reader->scanner.window.failed);
	TRY(scanner_begin(&reader->scanner));
	for (;;) {
		TRY(read_chunks(reader));
		TRY(end_run(reader, summary));
		if (!reader->scanner.at_next_run || !visitor->next_run)
			return NULL;
		TRY(visitor->next_run(context, summary));
		scanner_begin_next_run(&reader->scanner);
		reader->has_run = reader->has_segment = false;
		reader->nameless_samples = 0;
		map_clear(&reader->regions);
		map_clear(&reader->paths);
	}
}

struct error *recording_read(int fd, const char *name, const struct recording_visitor *visitor,
			     void *context, struct recording_summary *summary)
{
	return recording_read_rest(&(struct buffer){ 0 }, fd, name, visitor, context, summary);
}

bool recording_is_likely(const uint8_t *bytes, size_t size)
{
	return (size >= MAGIC_SIZE && !memcmp(bytes, FILE_MAGIC, MAGIC_SIZE)) ||
	       (size >= FILE_HEADER_SIZE + MAGIC_SIZE &&
		!memcmp(bytes + FILE_HEADER_SIZE, CHUNK_MARKER, MAGIC_SIZE));
}
