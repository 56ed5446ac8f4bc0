// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: many_samples OUT SAMPLES BRANCHING
 *
 * Writes the recording of an imagined program, with the recorder's own writer. Its functions call
 * those of the next layers, and sometimes recurse. At each call, a stack leaves the function's
 * usual call site with a chance of BRANCHING in 1,000, which sets how many stacks are distinct.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/message.h"
#include "recording/writer.h"

#define LAYERS 40
#define LAYER_WIDTH 500
#define FUNCTION_SIZE 0x400
#define CALL_SITES 6
#define HOT_INSTRUCTIONS 48
#define LEAST_DEPTH 12
#define MAX_DEPTH 200
#define THREADS 8
#define IMAGES 5
#define PERIOD_NS 250000

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 29) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

static uint32_t random_below(uint32_t limit)
{
	static uint64_t state;

	return mix(++state) % limit;
}

/* Small numbers are the likeliest. */
static uint32_t skewed_below(uint32_t limit)
{
	return random_below(1 + random_below(limit));
}

static uint32_t frame_at(struct writer *writer, uint32_t function, uint32_t offset)
{
	uint64_t start = (uint64_t)function * FUNCTION_SIZE;
	struct recording_frame frame = { 1 + function % IMAGES, start + offset, false };
	bool is_new;
	uint32_t number = writer_intern_frame(writer, &frame, &is_new);
	char name[32];

	if (is_new) {
		snprintf(name, sizeof(name), "function_%u", function);
		writer_put_symbol(writer, frame.image,
				  &(struct symbol){ start, FUNCTION_SIZE, name });
	}
	return number;
}

static uint32_t random_stack(struct writer *writer, uint32_t branching)
{
	uint32_t frames[MAX_DEPTH], function = 0, depth = 0;

	while (depth < MAX_DEPTH - 1) {
		uint32_t site =
			random_below(1000) < branching ? 1 + skewed_below(CALL_SITES - 1) : 0;
		uint64_t call = mix(function * CALL_SITES + site + 1);
		uint32_t layer = function / LAYER_WIDTH + 1;

		if (layer == LAYERS ||
		    (depth >= LEAST_DEPTH && !random_below(LAYERS - LEAST_DEPTH)))
			break;
		frames[depth++] = frame_at(writer, function, FUNCTION_SIZE / 2 + 5 * site);
		if (!site || call % 16)
			function = layer * LAYER_WIDTH + (call >> 8) % LAYER_WIDTH;
	}
	frames[depth++] = frame_at(writer, function, 4 * skewed_below(HOT_INSTRUCTIONS));
	return writer_intern_stack(writer, 0, frames, depth, frames);
}

static void begin_segment(struct writer *writer)
{
	static const char *const paths[IMAGES] = { "/app", "/liba.so", "/libb.so", "/libc.so",
						   "/libd.so" };

	for (uint32_t i = 0; i < IMAGES; i++)
		writer_put_image(writer, &(struct recording_image){ i + 1, IMAGE_JIT, paths[i],
								    .problem = "" });
	for (uint32_t i = 0; i < THREADS; i++)
		writer_put_thread(writer,
				  &(struct recording_thread){ 10, 10 + i, "app", .name = "app" });
}

static struct error *flush(struct writer *writer, enum writer_flush how, uint64_t now_ns, FILE *to)
{
	SCOPED(buffer_free) struct buffer bytes = { 0 };

	TRY(writer_flush(writer, how, now_ns, &bytes));
	if (fwrite(bytes.bytes, 1, bytes.size, to) != bytes.size || fflush(to))
		return error_new("cannot write: %m");
	if (how == WRITER_END_SEGMENT)
		begin_segment(writer);
	return NULL;
}

static struct error *write_recording(const char *path, uint64_t count, uint32_t branching)
{
	static const struct recording_event event = { "cpu-clock", "ns", .period = PERIOD_NS };
	static const struct recording_run run = { "host",	    "model",	     "6.1",
						  "x86_64",	    "many_samples",  "module",
						  "timer",	    THREADS,	     .stacks = true,
						  .events = &event, .event_count = 1 };
	SCOPED(drop_stream) FILE *to = fopen(path, "we");
	SCOPED(drop_writer) struct writer *writer = NULL;
	struct recording_sample sample = { .weight = PERIOD_NS, .stop = HPROF_STOP_ROOT };

	if (!to)
		return error_new("cannot create %s: %m", path);
	TRY(writer_open(&run, &writer));
	begin_segment(writer);
	for (uint64_t i = 0; i < count; i++) {
		sample.time_ns += PERIOD_NS / THREADS;
		sample.cpu = i % THREADS;
		sample.thread = 1 + sample.cpu;
		sample.stack = random_stack(writer, branching);
		writer_put_sample(writer, &sample);
		if (writer_segment_is_full(writer))
			TRY(flush(writer, WRITER_END_SEGMENT, sample.time_ns, to));
		else if (writer_chunk_is_full(writer))
			TRY(flush(writer, WRITER_END_CHUNK, sample.time_ns, to));
	}
	return flush(writer, WRITER_END_RECORDING, sample.time_ns, to);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return message_usage("usage: many_samples OUT SAMPLES BRANCHING");
	return message_outcome(
		write_recording(argv[1], strtoull(argv[2], NULL, 10), strtoul(argv[3], NULL, 10)));
}
