// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a perf ring holds, the decoder gives valid records in time order, or an error. */
#include <assert.h>

#include "recorder/validate.h"
#include "source/perf_decode.h"
#include "source/perf_ring.h"

#define RING_BYTES (4 * KIB)
#define STACKS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

static const uint64_t sample_types[] = { 0, PERF_SAMPLE_PERIOD, STACKS,
					 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | STACKS };

static void check_records(const struct buffer *records)
{
	uint64_t time_ns = 0;

	for (size_t at = 0; at < records->size;) {
		const struct hprof_record *record = (const void *)(records->bytes + at);

		assert(validate_record(record, records->size - at, ARRAY_SIZE(sample_types)));
		assert(record->time_ns >= time_ns);
		time_ns = record->time_ns;
		at += record->size;
	}
}

/* A copy's own words stand for its frames, so that the input decides which are kept. */
static struct error *walk(UNUSED struct source_sink *sink, const struct hprof_sample *sample,
			  const struct hprof_stack_copy *copy, const uint8_t *bytes,
			  struct source_walk *found)
{
	static __u64 frames[RING_BYTES / sizeof(__u64)];

	if (sample->tid % 2 || !copy->size)
		return NULL;
	memcpy(frames, bytes, copy->size);
	*found = (struct source_walk){ frames, copy->size / sizeof(*frames), HPROF_STOP_ROOT };
	return NULL;
}

static void decode(struct perf_decoder *decoder, struct perf_ring *ring, uint64_t head)
{
	static uint8_t spare[PERF_MAX_RECORD];
	SCOPED(perf_stream_free) struct perf_stream stream = { .side_band = true };

	while (ring->tail != head) {
		struct cursor record = perf_ring_peek(ring, head, spare);
		SCOPED(drop_error) struct error *error = perf_decode(decoder, &stream, record);

		if (error)
			break;
		perf_sample_time(record);
		ring->tail += cursor_left(&record);
	}
	check_records(&decoder->records);
}

/* The input's first byte says where in the ring the rest lies, so that records wrap around. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	if (size < 1 || size > RING_BYTES)
		return 0;

	SCOPED(drop_memory) uint8_t *data = calloc(1, RING_BYTES);
	SCOPED(perf_decoder_free) struct perf_decoder decoder = { .twins = input[0] % 2 };
	struct perf_ring ring = { .data = data, .size = RING_BYTES };

	decoder.walker = &(struct source_sink){ .walk = walk };
	ring.tail = RING_BYTES - (size_t)input[0] / 2 * 8;
	for (size_t i = 1; i < size; i++) {
		/* No path begins with a slash, so none of this machine's files is looked at. */
		data[(ring.tail + i - 1) % RING_BYTES] = input[i] == '/' ? '_' : input[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(sample_types); i++) {
		decoder.sample_types[i] = PERF_SAMPLE_BASICS | sample_types[i];
		if (!map_put(&decoder.events, i + 1, 0, i + 1))
			abort();
	}
	if (files_create(1, &decoder.files))
		abort();
	decode(&decoder, &ring, ring.tail + size - 1);
	return 0;
}
