// SPDX-License-Identifier: GPL-2.0-only
/* The writer and the reader: round trips, damage, foreign files and limits. */
#include <errno.h>
#include <fcntl.h>

#include "recording/chunk.h"
#include "recording/records.h"
#include "recording_script.h"

#define FIXTURE "tests/fixtures/recording-v1.hprof"

#define assert_mentions(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (!a->size || !memcmp(a->bytes, b->bytes, a->size));
}

static void assert_reads_back(const struct script *script)
{
	SCOPED(transcript_free) struct transcript seen = { 0 };
	struct recording_summary summary;

	must(transcribe(script->file.bytes, script->file.size, &seen, &summary));
	for (int topic = 0; topic < TOPICS; topic++)
		ck_assert_msg(same_bytes(&seen.of[topic], &script->written.of[topic]),
			      "topic %d differs", topic);
	ck_assert_str_eq(summary.warning, "");
	ck_assert(summary.finished);
	ck_assert_uint_eq(summary.file_size, script->file.size);
}

/* Two segments of two chunks. */
static void write_small(struct script *script)
{
	script_begin(script, 7);
	script_chunk(script, 12, WRITER_END_CHUNK);
	script_chunk(script, 12, WRITER_END_SEGMENT);
	script_chunk(script, 12, WRITER_END_CHUNK);
	script_chunk(script, 12, WRITER_END_RECORDING);
}

static const struct sample_line *lines_of(const struct transcript *transcript)
{
	return (const struct sample_line *)transcript->of[SAMPLES].bytes;
}

static void assert_refused(const void *bytes, size_t size, const char *part)
{
	SCOPED(transcript_free) struct transcript seen = { 0 };
	struct recording_summary summary;
	SCOPED(drop_error) struct error *error = transcribe(bytes, size, &seen, &summary);

	ck_assert_msg(error, "no error with \"%s\"", part);
	assert_mentions(error->message, "run.hprof");
	assert_mentions(error->message, part);
	assert_mentions(error->message, "; ");
}

START_TEST(random_recordings_read_back)
{
	SCOPED(script_free) struct script script;

	script_begin(&script, _i);
	for (size_t chunks = below(&script, 12); chunks; chunks--)
		script_chunk(&script, below(&script, 1 << below(&script, 13)),
			     below(&script, 3) ? WRITER_END_CHUNK : WRITER_END_SEGMENT);
	script_chunk(&script, below(&script, 50), WRITER_END_RECORDING);
	assert_reads_back(&script);
}
END_TEST

/* The encoder has a shorter way for these, which any one difference must end. */
START_TEST(runs_of_like_samples_read_back)
{
	SCOPED(script_free) struct script script;
	struct recording_sample model = { .stop = HPROF_STOP_ROOT };

	script_begin(&script, _i);
	model.thread = script_thread(&script);
	for (int i = 0; i < 5000; i++) {
		struct recording_sample sample = model;
		const uint64_t difference = below(&script, 120);
		uint64_t stack_hash;

		sample.stack = script_stack(&script, &stack_hash);
		sample.weight =
			difference == 0 ? any_number(&script) : 60000 + below(&script, 9999);
		sample.weight *= difference != 1;
		sample.time_ns = script.now_ns += 60000 + below(&script, 9999);
		sample.time_ns -= difference == 2 ? below(&script, 200000) : 0;
		sample.coalesced = difference == 3;
		sample.runnable_ns = difference == 4;
		if (difference == 5)
			sample.thread = model.thread = script_thread(&script);
		if (difference == 6)
			sample.stop = model.stop = below(&script, HPROF_STOPS);
		if (difference == 7)
			sample.cpu = model.cpu = below(&script, MIN(script.run.cpu_count, 99U));
		if (difference == 8)
			sample.event = model.event = below(&script, script.run.event_count);
		writer_put_sample(script.writer, &sample);
		note_sample(&script.written, &sample, stack_hash);
	}
	script_chunk(&script, 0, WRITER_END_RECORDING);
	assert_reads_back(&script);
}
END_TEST

START_TEST(frames_and_stacks_keep_their_numbers_as_the_tables_grow)
{
	SCOPED(script_free) struct script script;

	script_begin(&script, 1);
	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 0; i < 20000; i++) {
			const struct recording_frame frame = { i / 2 % 50, i / 100, i % 2 };
			bool is_new;
			uint32_t step = writer_intern_frame(script.writer, &frame, &is_new);

			REQUIRE(step == i + 1 && is_new == !round);
			REQUIRE(writer_intern_stack(script.writer, i / 3, &step, 1, &step) ==
				i + 1);
		}
	}
}
END_TEST

START_TEST(a_caller_that_never_flushes_loses_nothing)
{
	SCOPED(script_free) struct script script;

	script_begin(&script, 1);
	for (int i = 0; i < 3 * MAX_CHUNK_SAMPLES; i++)
		script_sample(&script);
	ck_assert(writer_chunk_is_full(script.writer));
	script_chunk(&script, 0, WRITER_END_SEGMENT);
	ck_assert(!writer_chunk_is_full(script.writer));
	script_chunk(&script, 10, WRITER_END_RECORDING);
	assert_reads_back(&script);
}
END_TEST

START_TEST(segments_are_bounded_in_age_and_size)
{
	SCOPED(script_free) struct script script;
	uint32_t stack = 0, count = 0;
	bool is_new;

	script_begin(&script, 1);
	script_chunk(&script, 0, WRITER_END_CHUNK);
	ck_assert(!writer_segment_is_full(script.writer));
	script.now_ns += 60000000000;
	script_chunk(&script, 0, WRITER_END_CHUNK);
	ck_assert(writer_segment_is_full(script.writer));
	script_chunk(&script, 0, WRITER_END_SEGMENT);

	uint32_t frame =
		writer_intern_frame(script.writer, &(struct recording_frame){ 0 }, &is_new);

	for (; !writer_segment_is_full(script.writer) && count < MAX_SEGMENT_STACKS; count++)
		writer_intern_stack(script.writer, stack, &frame, 1, &stack);
	ck_assert_uint_eq(stack, count);
	ck_assert(count > 100000 && count < MAX_SEGMENT_STACKS / 4);
	script_chunk(&script, 0, WRITER_END_RECORDING);
	assert_reads_back(&script);
}
END_TEST

START_TEST(a_blob_of_zeros_is_not_taken_for_a_bomb)
{
	SCOPED(script_free) struct script script;
	SCOPED(drop_memory) void *zeros = calloc(5, MIB);
	struct recording_blob blob = { 1, RECORDING_BLOB_IMAGE, 0, 5 * MIB, zeros, 5 * MIB };

	script_begin(&script, 1);
	writer_put_blob(script.writer, &blob);
	for (blob.size = MIB; blob.offset < blob.whole_size; blob.offset += MIB)
		must(see_blob(&script.written, &blob));
	script_chunk(&script, 0, WRITER_END_RECORDING);
	assert_reads_back(&script);
}
END_TEST

START_TEST(truncation_at_every_byte_keeps_the_whole_chunks)
{
	SCOPED(script_free) struct script script;
	size_t whole = 0;

	write_small(&script);
	for (size_t size = 1; size < script.file.size; size++) {
		SCOPED(transcript_free) struct transcript seen = { 0 };
		struct recording_summary summary;

		whole += size == script.chunks.items[whole].end;
		if (!whole) {
			assert_refused(script.file.bytes, size, "cut short");
			continue;
		}
		must(transcribe(script.file.bytes, size, &seen, &summary));
		ck_assert_uint_eq(seen.samples, script.chunks.items[whole - 1].samples);
		ck_assert_mem_eq(lines_of(&seen), lines_of(&script.written), seen.of[SAMPLES].size);
		ck_assert(!summary.finished);
		assert_mentions(summary.warning, "run.hprof is cut short");
	}
}
END_TEST

/* Every other chunk's samples count. Only the rest of its segment may lose names, never swap them.
 */
static void assert_lost_only(const struct script *script, const struct buffer *file, size_t lost)
{
	SCOPED(transcript_free) struct transcript seen = { 0 };
	const struct chunk_mark *chunks = script->chunks.items;
	size_t from = lost ? chunks[lost - 1].samples : 0, gap = chunks[lost].samples - from;
	size_t nameless_end = chunks[chunks[lost].ends_segment ? lost : lost + 1].samples;
	struct recording_summary summary;

	must(transcribe(file->bytes, file->size, &seen, &summary));
	ck_assert_uint_eq(seen.samples, script->written.samples - gap);
	assert_mentions(summary.warning, "run.hprof is ");
	for (size_t i = 0; i < seen.samples; i++) {
		size_t original = i < from ? i : i + gap;
		struct sample_line got = lines_of(&seen)[i];
		struct sample_line wanted = lines_of(&script->written)[original];

		if (i >= from && original < nameless_end) {
			wanted.thread = got.thread;
			wanted.stop = got.stack ? wanted.stop : got.stop;
			wanted.stack = got.stack ? wanted.stack : 0;
		}
		if (memcmp(&got, &wanted, sizeof(got)) != 0)
			ck_abort_msg("sample %zu differs after the loss of chunk %zu", i, lost);
	}
}

START_TEST(a_flipped_bit_costs_one_chunk)
{
	SCOPED(script_free) struct script script;
	size_t chunk = 0;

	write_small(&script);
	for (size_t at = FILE_HEADER_SIZE; at < script.file.size; at++) {
		uint8_t bit = 1 << below(&script, 8);

		chunk += at == script.chunks.items[chunk].end;
		script.file.bytes[at] ^= bit;
		assert_lost_only(&script, &script.file, chunk);
		script.file.bytes[at] ^= bit;
	}
}
END_TEST

START_TEST(a_flipped_bit_in_the_header_costs_nothing)
{
	SCOPED(script_free) struct script script;

	write_small(&script);
	for (size_t bit = 0; bit < (size_t)FILE_HEADER_SIZE * 8; bit++) {
		SCOPED(transcript_free) struct transcript seen = { 0 };
		struct recording_summary summary;

		script.file.bytes[bit / 8] ^= 1 << bit % 8;
		must(transcribe(script.file.bytes, script.file.size, &seen, &summary));
		script.file.bytes[bit / 8] ^= 1 << bit % 8;
		ck_assert(same_bytes(&seen.of[SAMPLES], &script.written.of[SAMPLES]));
		assert_mentions(summary.warning, "damaged at offset 0");
	}
}
END_TEST

START_TEST(missing_bytes_cost_one_chunk)
{
	SCOPED(script_free) struct script script;

	write_small(&script);

	size_t end = script.chunks.items[2].end;

	for (size_t start = script.chunks.items[1].end; start < end; start++) {
		SCOPED(buffer_free) struct buffer file = { 0 };

		buffer_put(&file, script.file.bytes, start);
		buffer_put(&file, script.file.bytes + end, script.file.size - end);
		assert_lost_only(&script, &file, 2);
	}
}
END_TEST

START_TEST(joined_files_are_not_counted_twice)
{
	SCOPED(script_free) struct script script;
	SCOPED(buffer_free) struct buffer file = { 0 };
	SCOPED(transcript_free) struct transcript seen = { 0 };
	struct recording_summary summary;

	write_small(&script);
	for (int twice = 0; twice < 2; twice++)
		buffer_put(&file, script.file.bytes, script.file.size);
	must(transcribe(file.bytes, file.size, &seen, &summary));
	ck_assert_uint_eq(seen.samples, script.written.samples);
	assert_mentions(summary.warning, "more follows the end");
}
END_TEST

START_TEST(foreign_files_are_named)
{
	static const char *const cases[][2] = {
		{ "PERFILE2h and more", "not an hprof recording" },
		{ "main;solve 12\nmain;print 3\n", "not an hprof recording" },
		{ "x", "not an hprof recording" },
		{ "", "empty" },
	};
	SCOPED(buffer_free) struct buffer newer = { 0 };
	SCOPED(drop_fd) int folder = open(scratch_dir(), O_RDONLY | O_CLOEXEC);
	struct recording_summary summary;
	SCOPED(drop_error)
	struct error *error = recording_read(folder, "runs", &transcriber, NULL, &summary);

	assert_mentions(error->message, "runs is a directory");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	file_header_put(&newer, FORMAT_VERSION + 1);
	assert_refused(newer.bytes, newer.size, "use a newer hprof");
}
END_TEST

/* A file of one chunk with right checksums: the run, then `records`, and `columns` as they are. */
static void forge(struct buffer *file, const struct buffer *records, const struct buffer *columns)
{
	const struct recording_run run = { .events = &(struct recording_event){ 0 },
					   .event_count = 1 };
	SCOPED(buffer_free) struct buffer body = { 0 };
	SCOPED(buffer_free) struct buffer all = { 0 };
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	encode_run(&body, &run);
	buffer_put_u8(&body, 99); /* a field from a later release */
	buffer_put_varint(&all, RECORD_RUN);
	buffer_put_varint(&all, body.size);
	buffer_put(&all, body.bytes, body.size);
	buffer_put(&all, records->bytes, records->size);
	file_header_put(file, FORMAT_VERSION);

	struct chunk_builder chunk = chunk_begin(file, zstd);

	chunk_add_column(&chunk, COLUMN_RECORDS, all.bytes, all.size);
	buffer_put(file, columns->bytes, columns->size);
	chunk_end(&chunk,
		  (struct chunk_header){ .version = FORMAT_VERSION,
					 .flags = CHUNK_BEGINS_SEGMENT | CHUNK_ENDS_RECORDING });
	ZSTD_freeCCtx(zstd);
}

#define BYTES(text) (&(const struct buffer){ (uint8_t *)(text), sizeof(text) - 1, 0, false })

static void assert_forgery_refused(const struct buffer *records, const struct buffer *columns,
				   const char *part)
{
	SCOPED(buffer_free) struct buffer file = { 0 };

	forge(&file, records, columns);
	assert_refused(file.bytes, file.size, part);
}

START_TEST(absurd_counts_are_refused)
{
	assert_forgery_refused(BYTES("\x08\x08\xff\xff\xff\xff\x0f\1\0\0"), BYTES(""),
			       "limit of 32768 samples");
	assert_forgery_refused(BYTES("\x06\x06\xff\xff\xff\xff\xff\x0f"), BYTES(""), "a frame");
	assert_forgery_refused(BYTES("\x07\x06\xff\xff\xff\xff\xff\x0f"), BYTES(""), "stack 1");
	assert_forgery_refused(BYTES("\x08\x04\1\1\0\0"), BYTES(""), "not defined");
	assert_forgery_refused(BYTES("\x0b\x7fnote"), BYTES(""), "malformed");
	assert_forgery_refused(BYTES(""), BYTES("\x02\x80\x80\x80\x80\x10\x01x"),
			       "limit of 64 MiB");
}
END_TEST

START_TEST(a_compression_bomb_is_refused)
{
	SCOPED(drop_memory) void *zeros = calloc(8, MIB);
	SCOPED(buffer_free) struct buffer column = { 0 };
	uint8_t packed[4096];
	size_t size = ZSTD_compress(packed, sizeof(packed), zeros, 8 * MIB, 1);

	ck_assert(!ZSTD_isError(size));
	buffer_put_varint(&column, COLUMN_FRAME_IMAGE);
	buffer_put_varint(&column, 8 * MIB);
	buffer_put_varint(&column, size);
	buffer_put(&column, packed, size);
	assert_forgery_refused(BYTES(""), &column, "256 times its size");
}
END_TEST

START_TEST(what_a_later_release_adds_is_skipped)
{
	SCOPED(buffer_free) struct buffer file = { 0 };
	SCOPED(transcript_free) struct transcript seen = { 0 };
	struct recording_summary summary;

	forge(&file, BYTES("\x60\x03new\x0b\x07hi\0more"), BYTES("\x60\x03\x03new"));
	must(transcribe(file.bytes, file.size, &seen, &summary));
	ck_assert_str_eq(buffer_text(&seen.of[NOTES]), "hi\n");
	ck_assert_str_eq(summary.warning, "");
}
END_TEST

static struct error *refuse_samples(UNUSED void *context,
				    UNUSED const struct recording_sample *samples,
				    UNUSED size_t count)
{
	return error_coded(EBADMSG, "enough");
}

START_TEST(a_visitor_can_stop_the_reading)
{
	const struct recording_visitor visitor = { .samples = refuse_samples };
	SCOPED(drop_fd) int fd = open(FIXTURE, O_RDONLY | O_CLOEXEC);
	struct recording_summary summary;
	SCOPED(drop_error)
	struct error *error = recording_read(fd, FIXTURE, &visitor, NULL, &summary);

	ck_assert_str_eq(error->message, "enough");
}
END_TEST

/* The fixture is never rewritten. The digests are of what its writer was given. */
START_TEST(the_version_1_fixture_opens_whole)
{
	static const uint64_t digests[FIXTURE_TOPICS] = {
		0x9c274eeca4eb1fcd, 0x272869bfaa71bb10, 0x24ca768ee89905b, 0x7603d0479ee09acd,
		0x6b773ab45810e1c8, 0xe335a85f5e7e1b1e, 0x3786142ee75d18f, 0x6e5d1ef778a1a55e,
	};
	SCOPED(buffer_free) struct buffer file = { 0 };
	SCOPED(transcript_free) struct transcript seen = { 0 };
	struct recording_summary summary;

	must(file_read(FIXTURE, MIB, &file));
	must(transcribe(file.bytes, file.size, &seen, &summary));
	ck_assert(summary.finished && summary.version == 1 && !*summary.warning);
	for (int topic = 0; topic < FIXTURE_TOPICS; topic++)
		ck_assert_uint_eq(mix_bytes(0, seen.of[topic].bytes, seen.of[topic].size),
				  digests[topic]);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("recording");
	TCase *tests = tcase_create("recording");

	tcase_add_test(tests, the_version_1_fixture_opens_whole);
	tcase_add_loop_test(tests, random_recordings_read_back, 0, 40);
	tcase_add_loop_test(tests, runs_of_like_samples_read_back, 0, 12);
	tcase_add_test(tests, frames_and_stacks_keep_their_numbers_as_the_tables_grow);
	tcase_add_test(tests, a_caller_that_never_flushes_loses_nothing);
	tcase_add_test(tests, segments_are_bounded_in_age_and_size);
	tcase_add_test(tests, a_blob_of_zeros_is_not_taken_for_a_bomb);
	tcase_add_test(tests, truncation_at_every_byte_keeps_the_whole_chunks);
	tcase_add_test(tests, a_flipped_bit_costs_one_chunk);
	tcase_add_test(tests, a_flipped_bit_in_the_header_costs_nothing);
	tcase_add_test(tests, missing_bytes_cost_one_chunk);
	tcase_add_test(tests, joined_files_are_not_counted_twice);
	tcase_add_test(tests, foreign_files_are_named);
	tcase_add_test(tests, absurd_counts_are_refused);
	tcase_add_test(tests, a_compression_bomb_is_refused);
	tcase_add_test(tests, what_a_later_release_adds_is_skipped);
	tcase_add_test(tests, a_visitor_can_stop_the_reading);
	suite_add_tcase(suite, tests);
	return suite;
}
