// SPDX-License-Identifier: GPL-2.0-only
/* The layouts are those in <linux/perf_event.h>. */
#include "formats/perf_data_sample.h"

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)

/* Newer than some headers that this is built with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)

static size_t words_of(uint64_t fields, uint64_t among)
{
	size_t count = 0;

	for (fields &= among; fields; fields &= fields - 1)
		count++;
	return count;
}

/* perf sees to it that every event has its ID where the first has. */
static struct perf_data_event *event_of_sample(const struct perf_header *header,
					       struct perf_bytes body)
{
	if (header->events.count < 2)
		return header->events.items;

	uint64_t type = header->events.items->sample_type;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return NULL;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		perf_skip(&body,
			  WORD * words_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	return perf_header_event(header, perf_u64(&body));
}

bool perf_sample_read_head(const struct perf_header *header, struct perf_record *record,
			   struct perf_sample *sample)
{
	struct perf_bytes *body = &record->body;

	sample->event = event_of_sample(header, *body);
	if (!sample->event)
		return false;

	uint64_t type = sample->event->sample_type;

	sample->mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	sample->id = type & PERF_SAMPLE_IDENTIFIER ? perf_u64(body) : 0;
	sample->ip = type & PERF_SAMPLE_IP ? perf_u64(body) : 0;
	sample->pid = type & PERF_SAMPLE_TID ? perf_u32(body) : PERF_DATA_NO_TASK;
	sample->tid = type & PERF_SAMPLE_TID ? perf_u32(body) : PERF_DATA_NO_TASK;
	sample->time_ns = type & PERF_SAMPLE_TIME ? perf_u64(body) : 0;
	sample->address = type & PERF_SAMPLE_ADDR ? perf_u64(body) : 0;
	if (type & PERF_SAMPLE_ID)
		sample->id = perf_u64(body);
	if (type & PERF_SAMPLE_STREAM_ID)
		perf_u64(body);

	uint32_t cpu = PERF_DATA_NO_CPU;

	if (type & PERF_SAMPLE_CPU) {
		cpu = perf_u32(body);
		perf_u32(body);
	} else if (sample->id) {
		cpu = map_get(&header->cpu_by_id, sample->id, 0) - 1;
	}
	sample->cpu = MIN(cpu, PERF_DATA_NO_CPU);
	sample->period = type & PERF_SAMPLE_PERIOD ? perf_u64(body) : 0;
	return true;
}

static size_t times_size(uint64_t format)
{
	return WORD *
	       words_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
}

/* A group has its times before its counters, and a lone counter after its value. */
static struct perf_bytes read_counters(struct perf_bytes *body, uint64_t format)
{
	size_t each = WORD + WORD * words_of(format, PERF_FORMAT_ID | FORMAT_LOST);

	if (!(format & PERF_FORMAT_GROUP))
		return perf_array(body, 1, each + times_size(format));

	uint64_t count = perf_u64(body);

	perf_skip(body, times_size(format));
	return perf_array(body, count, each);
}

bool perf_sample_next_counter(struct perf_sample *sample, uint64_t *id, uint64_t *value)
{
	uint64_t format = sample->event->read_format;

	if (!perf_left(&sample->counters))
		return false;
	*value = perf_u64(&sample->counters);
	if (!(format & PERF_FORMAT_GROUP))
		perf_skip(&sample->counters, times_size(format));
	*id = perf_u64(&sample->counters);
	if (format & FORMAT_LOST)
		perf_u64(&sample->counters);
	return true;
}

static struct perf_bytes read_branches(struct perf_bytes *body, uint64_t branch_type)
{
	uint64_t count = perf_u64(body);

	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		perf_u64(body);

	struct perf_bytes branches = perf_array(body, count, BRANCH_SIZE);

	if (branch_type & BRANCH_COUNTERS)
		perf_array(body, count, WORD);
	return branches;
}

/* The record has room for as much as was asked for, and then says how much the kernel filled. */
static struct perf_bytes read_stack(struct perf_bytes *body)
{
	struct perf_bytes room = perf_array(body, perf_u64(body), 1);
	uint64_t filled = perf_left(&room) ? perf_u64(body) : 0;

	if (filled > perf_left(&room))
		cursor_fail(&body->cursor);
	return perf_array(&room, filled, 1);
}

void perf_sample_read_rest(struct perf_record *record, struct perf_sample *sample)
{
	const struct perf_data_event *event = sample->event;
	const struct perf_bytes none = { 0 };
	const uint64_t type = event->sample_type;
	struct perf_bytes *body = &record->body;

	sample->counters = type & PERF_SAMPLE_READ ? read_counters(body, event->read_format) : none;
	sample->chain =
		type & PERF_SAMPLE_CALLCHAIN ? perf_array(body, perf_u64(body), WORD) : none;
	if (type & PERF_SAMPLE_RAW)
		perf_skip(body, perf_u32(body));
	sample->branches =
		type & PERF_SAMPLE_BRANCH_STACK ? read_branches(body, event->branch_type) : none;
	sample->abi = type & PERF_SAMPLE_REGS_USER ? perf_u64(body) : PERF_SAMPLE_REGS_ABI_NONE;
	sample->registers =
		sample->abi ? perf_array(body, words_of(event->user_registers, UINT64_MAX), WORD)
			    : none;
	sample->stack = type & PERF_SAMPLE_STACK_USER ? read_stack(body) : none;
}

/* `back` counts from the last, which is 1. */
static bool read_trailing_word(struct perf_bytes body, size_t back, uint64_t *word)
{
	perf_skip(&body, perf_left(&body) - back * WORD);
	*word = perf_u64(&body);
	return !body.cursor.failed;
}

bool perf_trailer_read(const struct perf_header *header, const struct perf_record *record,
		       struct perf_data_event **event, uint64_t *time_ns)
{
	const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t id = 0;

	*event = header->events.items;
	if (!*event || !(*event)->has_trailer)
		return false;

	uint64_t type = (*event)->sample_type;

	if (type & PERF_SAMPLE_IDENTIFIER)
		read_trailing_word(record->body, 1, &id);
	else if (type & PERF_SAMPLE_ID)
		read_trailing_word(record->body, 1 + words_of(type, after_id), &id);
	*event = perf_header_event(header, id) ?: *event;
	type = (*event)->sample_type;
	return type & PERF_SAMPLE_TIME &&
	       read_trailing_word(
		       record->body,
		       1 + words_of(type, PERF_SAMPLE_ID | after_id | PERF_SAMPLE_IDENTIFIER),
		       time_ns);
}
