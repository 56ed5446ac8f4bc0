// SPDX-License-Identifier: GPL-2.0-only
/* Gathers records, stacks and samples into chunks, and chunks into segments. */
#include "recording/writer.h"

#include <errno.h>

#include "base/map.h"
#include "recording/records.h"
#include "recording/samples.h"
#include "recording/stacks.h"
#include "recording/trace_events.h"
#include "recording/trace_records.h"

/* When the caller is asked to flush. At twice these, the writer ends the chunk itself. */
#define FULL_CHUNK_RECORD_BYTES MIB
#define FULL_CHUNK_SAMPLES (MAX_CHUNK_SAMPLES / 2)
#define FULL_CHUNK_TRACE_EVENTS (MAX_CHUNK_TRACE_EVENTS / 2)

/* When the caller is asked for a new segment: a little before the tables would grow again. */
#define FULL_SEGMENT_STACKS 240000
#define FULL_SEGMENT_NAMES 120000 /* threads, frames or symbols */
#define FULL_SEGMENT_NS (60 * NS_PER_S)

#define MAX_RUN_SIZE (8 * MIB)

/* A description up to this size is in every chunk, so that each is of use alone. */
#define SMALL_RUN_SIZE KIB

_Static_assert(MAX_CHUNK_SAMPLES % WRITER_BATCH == 0, "a batch never straddles two chunks");

struct writer {
	struct writer_intake intake; /* first: see writer_queue_sample() */
	struct sample_encoder samples;
	struct stack_encoder stacks;
	struct sample_tally unwanted_tallies[RECORDING_MAX_EVENTS];
	struct map symbols;
	uint32_t thread_count;
	struct trace_encoder trace;

	struct buffer run;     /* its record */
	struct buffer records; /* of this chunk */
	struct buffer body;    /* of the record being made */
	struct buffer ready;   /* whole chunks that wait for the next flush */
	struct buffer notes;   /* the records of all so far */
	ZSTD_CCtx *zstd;

	struct chunk_header next;
	uint64_t segment_began_ns;
	bool out_of_memory, over_limit;
};

static void append_record(struct buffer *to, enum record_type type, struct buffer *body)
{
	buffer_put_varint(to, type);
	buffer_put_varint(to, body->size);
	buffer_put(to, body->bytes, body->size);
	body->size = 0;
}

static void begin_chunk(struct writer *writer)
{
	writer->records.size = 0;
	if (writer->next.flags & CHUNK_BEGINS_SEGMENT || writer->run.size <= SMALL_RUN_SIZE)
		buffer_put(&writer->records, writer->run.bytes, writer->run.size);
	writer->intake.next = writer->intake.batch;
	sample_encoder_reset(&writer->samples, stack_encoder_count(&writer->stacks));
	trace_encoder_reset(&writer->trace);
}

static void begin_segment(struct writer *writer)
{
	writer->next.flags = CHUNK_BEGINS_SEGMENT;
	writer->segment_began_ns = writer->next.end_ns;
	writer->thread_count = 0;
	map_clear(&writer->symbols);
	stack_encoder_reset(&writer->stacks);
}

static struct error *check_state(const struct writer *writer)
{
	if (writer->out_of_memory || writer->stacks.out_of_memory || writer->run.failed ||
	    writer->records.failed || writer->body.failed || writer->ready.failed ||
	    writer->notes.failed || writer->trace.codes.failed || writer->trace.times.failed)
		return error_no_memory();
	if (writer->over_limit || writer->stacks.over_limit)
		return error_coded(
			EOVERFLOW,
			"a segment of the recording has too many threads, frames or stacks");
	return NULL;
}

static void append_count(struct writer *writer, enum record_type type, uint32_t count)
{
	if (!count)
		return;
	buffer_put_varint(&writer->body, count);
	append_record(&writer->records, type, &writer->body);
}

static void encode_batch(struct writer *writer)
{
	struct writer_intake *intake = &writer->intake;

	sample_encoder_put(&writer->samples, intake->batch, intake->next - intake->batch);
	intake->next = intake->batch;
}

/* Once something is missing, later numbers would mean other things, so nothing more is written. */
static void end_chunk(struct writer *writer, struct buffer *out)
{
	SCOPED(drop_error) struct error *error = check_state(writer);

	if (error)
		return;
	if (!writer->next.sequence)
		file_header_put(out, FORMAT_VERSION);

	struct chunk_builder chunk = chunk_begin(out, writer->zstd);

	encode_batch(writer);
	append_count(writer, RECORD_FRAMES, stack_encoder_finish_frames(&writer->stacks, &chunk));
	append_count(writer, RECORD_STACKS, stack_encoder_finish_stacks(&writer->stacks, &chunk));
	if (writer->samples.count) {
		sample_encoder_finish(&writer->samples, &chunk, &writer->body);
		append_record(&writer->records, RECORD_SAMPLES, &writer->body);
	}
	append_count(writer, RECORD_TRACE, writer->trace.count);
	trace_encoder_add_columns(&writer->trace, &chunk);
	chunk_add_column(&chunk, COLUMN_RECORDS, writer->records.bytes, writer->records.size);

	writer->next.end_ns = MAX(writer->next.end_ns, writer->samples.last_tick * SAMPLE_TICK_NS);
	writer->next.end_ns = MAX(writer->next.end_ns, writer->trace.latest_ns);
	writer->next.begin_ns = MIN(writer->samples.earliest_ns, writer->next.end_ns);
	if (writer->trace.count)
		writer->next.begin_ns = MIN(writer->next.begin_ns, writer->trace.earliest_ns);
	chunk_end(&chunk, writer->next);
	writer->out_of_memory |= out->failed;
	writer->next.sequence++;
	writer->next.flags = 0;
}

static void set_chunk_aside(struct writer *writer)
{
	end_chunk(writer, &writer->ready);
	begin_chunk(writer);
}

static void put_record(struct writer *writer, enum record_type type)
{
	append_record(&writer->records, type, &writer->body);
	if (writer->records.size >= writer->run.size + 2 * FULL_CHUNK_RECORD_BYTES)
		set_chunk_aside(writer);
}

struct error *writer_open(const struct recording_run *run, struct writer **opened)
{
	if (!run->event_count || run->event_count > RECORDING_MAX_EVENTS ||
	    run->cpu_count > MAX_CPUS)
		return error_coded(EINVAL, "a recording holds 1 to %d events and up to %d CPUs",
				   RECORDING_MAX_EVENTS, MAX_CPUS);

	SCOPED(drop_writer) struct writer *writer = calloc(1, sizeof(*writer));

	TRY_ALLOC(writer && (writer->zstd = ZSTD_createCCtx()));
	encode_run(&writer->body, run);
	append_record(&writer->run, RECORD_RUN, &writer->body);
	TRY(check_state(writer));
	if (writer->run.size > MAX_RUN_SIZE ||
	    MAX(run->command_count, run->tag_count) > MAX_RUN_STRINGS)
		return error_coded(
			E2BIG,
			"the command and tags are over the limit of %zu MiB or %d words; run the command from a script",
			MAX_RUN_SIZE / MIB, MAX_RUN_STRINGS);

	writer->intake.tallies = writer->unwanted_tallies;
	writer->intake.event_count = run->event_count;
	writer->samples.layout = lane_layout_of(run);
	writer->next = (struct chunk_header){
		.version = FORMAT_VERSION,
		.run_id = chunk_checksum(writer->run.bytes, writer->run.size),
		.end_ns = run->start_ns,
	};
	begin_segment(writer);
	begin_chunk(writer);
	TRY(check_state(writer));
	*opened = take(writer);
	return NULL;
}

void writer_close(struct writer *writer)
{
	if (!writer)
		return;
	stack_encoder_free(&writer->stacks);
	trace_encoder_free(&writer->trace);
	map_free(&writer->symbols);
	buffer_free(&writer->run);
	buffer_free(&writer->records);
	buffer_free(&writer->body);
	buffer_free(&writer->ready);
	buffer_free(&writer->notes);
	ZSTD_freeCCtx(writer->zstd);
	free(writer);
}

void writer_put_image(struct writer *writer, const struct recording_image *image)
{
	encode_image(&writer->body, image);
	put_record(writer, RECORD_IMAGE);
}

void writer_put_symbol(struct writer *writer, uint32_t image, const struct symbol *symbol)
{
	/* Generated code can get another name at the same address, so the name is compared too. */
	uint64_t mark = (chunk_checksum(symbol->name, strlen(symbol->name)) + symbol->size) ?: 1;

	if (map_get(&writer->symbols, symbol->offset, image) == mark)
		return;
	writer->out_of_memory |= !map_put(&writer->symbols, symbol->offset, image, mark);
	encode_symbol(&writer->body, image, symbol);
	put_record(writer, RECORD_SYMBOL);
}

bool writer_has_symbol(const struct writer *writer, uint32_t image, uint64_t offset)
{
	return map_get(&writer->symbols, offset, image);
}

void writer_put_place(struct writer *writer, const struct recording_place *place)
{
	encode_place(&writer->body, place);
	put_record(writer, RECORD_PLACE);
}

void writer_put_mapping(struct writer *writer, const struct recording_mapping *mapping)
{
	encode_mapping(&writer->body, mapping);
	put_record(writer, RECORD_MAPPING);
}

void writer_put_ledger(struct writer *writer, const struct recording_ledger *ledger)
{
	encode_ledger(&writer->body, ledger);
	put_record(writer, RECORD_LEDGER);
}

void writer_put_thread_ledger(struct writer *writer, const struct recording_thread_ledger *ledger)
{
	encode_thread_ledger(&writer->body, ledger);
	put_record(writer, RECORD_THREAD_LEDGER);
}

void writer_put_pause(struct writer *writer, const struct recording_pause *pause)
{
	encode_pause(&writer->body, pause);
	put_record(writer, RECORD_PAUSE);
}

void writer_put_blob(struct writer *writer, const struct recording_blob *blob)
{
	struct recording_blob piece = *blob;

	for (size_t done = 0; done < blob->size; done += piece.size) {
		piece.offset = blob->offset + done;
		piece.bytes = (const uint8_t *)blob->bytes + done;
		piece.size = MIN(blob->size - done, (size_t)RECORDING_MAX_BLOB_PIECE);
		if (blob->kind == RECORDING_BLOB_CODE)
			piece.whole_size = piece.size;
		encode_blob(&writer->body, &piece);
		put_record(writer, RECORD_BLOB);
	}
}

void writer_put_note(struct writer *writer, const char *text)
{
	encode_name(&writer->body, text);
	append_record(&writer->notes, RECORD_NOTE, &writer->body);
	encode_name(&writer->body, text);
	put_record(writer, RECORD_NOTE);
}

uint32_t writer_put_thread(struct writer *writer, const struct recording_thread *thread)
{
	if (writer->thread_count == MAX_SEGMENT_THREADS) {
		writer->over_limit = true;
		return 0;
	}
	encode_thread(&writer->body, thread);
	put_record(writer, RECORD_THREAD);
	return ++writer->thread_count;
}

uint32_t writer_intern_frame(struct writer *writer, const struct recording_frame *frame,
			     bool *is_new)
{
	return stack_encoder_frame(&writer->stacks, frame, is_new);
}

uint32_t writer_intern_stack(struct writer *writer, uint32_t parent, const uint32_t *frames,
			     size_t count, uint32_t *stacks)
{
	return stack_encoder_stack(&writer->stacks, parent, frames, count, stacks);
}

struct stack_encoder *writer_stacks(struct writer *writer)
{
	return &writer->stacks;
}

void writer_take_batch(struct writer *writer)
{
	encode_batch(writer);
	if (writer->samples.count == MAX_CHUNK_SAMPLES)
		set_chunk_aside(writer);
}

void writer_put_region(struct writer *writer, const struct recording_region *region)
{
	encode_region(&writer->body, region);
	put_record(writer, RECORD_REGION);
}

void writer_put_region_path(struct writer *writer, const struct recording_region_path *path)
{
	encode_region_path(&writer->body, path);
	put_record(writer, RECORD_REGION_PATH);
}

void writer_put_region_sum(struct writer *writer, const struct recording_region_sum *sum)
{
	encode_region_sum(&writer->body, sum);
	put_record(writer, RECORD_REGION_SUM);
}

void writer_put_traffic(struct writer *writer, const struct recording_traffic *traffic)
{
	encode_traffic(&writer->body, traffic);
	put_record(writer, RECORD_TRAFFIC);
}

void writer_put_communicator(struct writer *writer,
			     const struct recording_communicator *communicator)
{
	encode_communicator(&writer->body, communicator);
	put_record(writer, RECORD_COMMUNICATOR);
}

void writer_put_rank(struct writer *writer, const struct recording_rank *rank)
{
	encode_rank(&writer->body, rank);
	put_record(writer, RECORD_RANK);
}

void writer_put_clock_offset(struct writer *writer, const struct recording_clock_offset *offset)
{
	encode_clock_offset(&writer->body, offset);
	put_record(writer, RECORD_CLOCK_OFFSET);
}

void writer_put_trace_event(struct writer *writer, const struct recording_trace_event *event)
{
	if (unlikely(writer->trace.count == MAX_CHUNK_TRACE_EVENTS))
		set_chunk_aside(writer);
	trace_encoder_put(&writer->trace, event);
}

void writer_tally_samples(struct writer *writer, struct sample_tally *tallies, unsigned int cpus)
{
	writer->intake.tallies = tallies;
	writer->intake.last_tallied_cpu = cpus - 1;
}

bool writer_chunk_is_full(const struct writer *writer)
{
	return writer->samples.count >= FULL_CHUNK_SAMPLES || writer->ready.size ||
	       writer->trace.count >= FULL_CHUNK_TRACE_EVENTS ||
	       writer->records.size >= writer->run.size + FULL_CHUNK_RECORD_BYTES;
}

bool writer_segment_is_full(const struct writer *writer)
{
	return writer->stacks.nodes.count >= FULL_SEGMENT_STACKS ||
	       writer->stacks.frames.count >= FULL_SEGMENT_NAMES ||
	       writer->symbols.count >= FULL_SEGMENT_NAMES ||
	       writer->thread_count >= FULL_SEGMENT_NAMES ||
	       writer->next.end_ns - writer->segment_began_ns >= FULL_SEGMENT_NS;
}

struct error *writer_flush(struct writer *writer, enum writer_flush how, uint64_t now_ns,
			   struct buffer *out)
{
	size_t size_before = out->size;

	TRY(check_state(writer));
	buffer_put(out, writer->ready.bytes, writer->ready.size);
	buffer_free(&writer->ready);
	writer->next.end_ns = MAX(writer->next.end_ns, now_ns);
	if (how == WRITER_END_RECORDING)
		writer->next.flags |= CHUNK_ENDS_RECORDING;
	end_chunk(writer, out);

	struct error *error = check_state(writer);

	if (error) {
		out->size = size_before;
		return error;
	}
	if (how != WRITER_END_CHUNK) {
		writer->next.segment++;
		begin_segment(writer);
	}
	begin_chunk(writer);
	return NULL;
}

struct writer_position writer_position(const struct writer *writer)
{
	return (struct writer_position){ writer->next.sequence, writer->next.segment };
}

void writer_rewind(struct writer *writer, struct writer_position position, uint64_t now_ns)
{
	buffer_free(&writer->ready);
	writer->next.sequence = position.sequence;
	writer->next.segment = position.segment + 1;
	writer->next.end_ns = MAX(writer->next.end_ns, now_ns);
	begin_segment(writer);
	begin_chunk(writer);
	buffer_put(&writer->records, writer->notes.bytes, writer->notes.size);
}
