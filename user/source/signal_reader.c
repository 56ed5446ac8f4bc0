// SPDX-License-Identifier: GPL-2.0-only
/* Copies each record out of a channel, and only then looks at it. */
#include "source/signal_reader.h"

#include <string.h>

#include "source/heap_protocol.h"

/* Room for any record, with the frames that it left out. */
#define MAX_EXPANDED (HPROF_MAX_RECORD_SIZE + HPROF_MAX_USER_FRAMES * sizeof(uint64_t))

/* More than a thread can count in its life. */
#define MAX_WEIGHT (UINT64_C(1) << 52)

static void copy_out(const struct signal_reader *reader, void *to, size_t size)
{
	size_t at = reader->tail & (reader->settings->ring_bytes - 1);
	size_t first = MIN(size, reader->settings->ring_bytes - at);

	memcpy(to, reader->shared->ring + at, first);
	memcpy((uint8_t *)to + first, reader->shared->ring, size - first);
}

static void set_task(struct signal_reader *reader, uint32_t *pid, uint32_t *tid)
{
	*pid = reader->pid;
	if (*tid == reader->inner_pid)
		*tid = reader->pid;
	reader->tid = *tid;
}

static bool sample_is_sound(const struct signal_reader *reader, const struct hprof_sample *sample)
{
	if (sample->record.size < sizeof(*sample))
		return false;

	size_t size = sizeof(*sample) + sample->user_frames * sizeof(uint64_t);

	if (size > sample->record.size || sample->kernel_frames || sample->event ||
	    sample->stop >= HPROF_STOPS || sample->weight > MAX_WEIGHT ||
	    sample->kept_frames > reader->last_count ||
	    sample->user_frames + sample->kept_frames > HPROF_MAX_USER_FRAMES)
		return false;
	if (!sample->record.flags)
		return size == sample->record.size && sample->user_frames;

	const struct hprof_stack_copy *copy = (const void *)(sample->frames + sample->user_frames);

	return sample->record.flags == HPROF_SAMPLE_COPY && reader->settings->stacks &&
	       !sample->kept_frames && sample->record.size - size >= sizeof(*copy) &&
	       copy->size <= sample->record.size - size - sizeof(*copy);
}

static void restore_frames(struct signal_reader *reader, struct hprof_sample *sample)
{
	uint32_t kept = sample->kept_frames, count = sample->user_frames + kept;

	for (uint32_t i = 0; i < kept; i++)
		sample->frames[count - 1 - i] = reader->last_frames[i];
	for (uint32_t i = kept; i < count; i++)
		reader->last_frames[i] = sample->frames[count - 1 - i];
	reader->last_count = count;
	sample->user_frames = count;
	sample->kept_frames = 0;
	sample->record.size += kept * sizeof(uint64_t);
}

static void count_sample(struct signal_reader *reader, struct hprof_sample *sample,
			 struct signal_totals *totals)
{
	set_task(reader, &sample->pid, &sample->tid);
	totals->stored++;
	totals->coalesced += sample->coalesced;
	totals->weight += sample->weight;
}

static bool take_heap_record(struct signal_reader *reader, struct heap_record *record)
{
	if (reader->settings->driver != SIGNAL_DRIVER_HEAP || !heap_record_is_sound(record))
		return false;
	record->pid = reader->pid;
	record->heap = reader->heap;
	if (record->tid == reader->inner_pid)
		record->tid = reader->pid;
	reader->has_heap = true;
	return true;
}

static bool take_record(struct signal_reader *reader, struct hprof_record *record,
			struct signal_totals *totals)
{
	struct hprof_sample *sample = (void *)record;
	struct hprof_task *task = (void *)record;

	switch (record->type) {
	case HPROF_RECORD_SAMPLE:
		if (!sample_is_sound(reader, sample) ||
		    reader->settings->driver == SIGNAL_DRIVER_HEAP)
			return false;
		if (!record->flags)
			restore_frames(reader, sample);
		count_sample(reader, sample, totals);
		return true;
	case HEAP_RECORD:
		return take_heap_record(reader, (void *)record);
	case HPROF_RECORD_NAME:
	case HPROF_RECORD_EXIT:
	case HPROF_RECORD_GAP:
		if (record->flags ||
		    record->size != (record->type == HPROF_RECORD_NAME ? sizeof(struct hprof_name)
								       : sizeof(*task)))
			return false;
		set_task(reader, &task->pid, &task->tid);
		if (record->type == HPROF_RECORD_EXIT)
			reader->tid = 0;
		return true;
	default:
		return false;
	}
}

static bool size_is_sound(uint32_t size, uint64_t room)
{
	return size >= sizeof(struct hprof_record) && size <= MIN(room, HPROF_MAX_RECORD_SIZE) &&
	       size % sizeof(uint64_t) == 0;
}

static bool read_ring(struct signal_reader *reader, struct buffer *records,
		      struct signal_totals *totals)
{
	/* PUBLISH: pairs with the thread's release of head. */
	uint64_t head = __atomic_load_n(&reader->shared->head, __ATOMIC_ACQUIRE);

	if (head - reader->tail > reader->settings->ring_bytes)
		return false;
	while (reader->tail != head) {
		struct hprof_record *record = (void *)buffer_room(records, MAX_EXPANDED);
		uint32_t size;

		if (!record)
			break;
		copy_out(reader, &size, sizeof(size));
		if (!size_is_sound(size, head - reader->tail))
			return false;
		copy_out(reader, record, size);
		record->size = size;
		if (!take_record(reader, record, totals))
			return false;
		records->size += record->size;
		reader->tail += size;
	}
	/* RECYCLE: pairs with the thread's acquire of tail. */
	__atomic_store_n(&reader->shared->tail, reader->tail, __ATOMIC_RELEASE);
	return true;
}

/* Every count only grows. */
static bool read_counts(struct signal_reader *reader, struct signal_counts *total)
{
	uint64_t before[sizeof(*total) / sizeof(uint64_t)];
	uint64_t now[ARRAY_SIZE(before)], sum[ARRAY_SIZE(before)];

	memcpy(before, &reader->counts, sizeof(before));
	memcpy(now, &reader->shared->counts, sizeof(now));
	memcpy(sum, total, sizeof(sum));
	for (size_t i = 0; i < ARRAY_SIZE(now); i++) {
		if (now[i] < before[i] || now[i] > MAX_WEIGHT)
			return false;
		sum[i] += now[i] - before[i];
	}
	memcpy(&reader->counts, now, sizeof(now));
	memcpy(total, sum, sizeof(sum));
	return true;
}

void signal_reader_drain(struct signal_reader *reader, struct buffer *records,
			 struct signal_totals *totals)
{
	reader->broken = reader->broken || reader->shared->magic != SIGNAL_MAGIC ||
			 !read_ring(reader, records, totals) ||
			 !read_counts(reader, &totals->counts);
}

static bool copy_parked(const struct signal_reader *reader, struct hprof_sample *sample)
{
	const struct signal_channel *shared = reader->shared;
	/* PARK: pairs with the thread's additions to park_count. */
	uint64_t count = __atomic_load_n(&shared->park_count, __ATOMIC_ACQUIRE);
	uint32_t size = __atomic_load_n((const uint32_t *)shared->parked, __ATOMIC_RELAXED);

	if (!(count & 1) || !size_is_sound(size, sizeof(shared->parked)))
		return false;
	memcpy(sample, shared->parked, size);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	sample->record.size = size;
	return __atomic_load_n(&shared->park_count, __ATOMIC_RELAXED) == count &&
	       sample->record.type == HPROF_RECORD_SAMPLE && sample_is_sound(reader, sample) &&
	       !sample->kept_frames;
}

/* Takes over the time since the last report, from a thread that is waiting. */
static bool claim_wait(struct signal_reader *reader, uint64_t now_ns, struct hprof_sample *sample,
		       uint64_t *reported_ns)
{
	*reported_ns = __atomic_load_n(&reader->shared->reported_ns, __ATOMIC_ACQUIRE);
	return !reader->broken && *reported_ns >= reader->opened_ns && *reported_ns <= now_ns &&
	       now_ns - *reported_ns >= reader->settings->period && copy_parked(reader, sample) &&
	       __atomic_compare_exchange_n(&reader->shared->reported_ns, reported_ns, now_ns, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

void signal_reader_sample_parked(struct signal_reader *reader, uint64_t now_ns, bool paused,
				 struct buffer *records, struct signal_totals *totals)
{
	struct hprof_sample *sample = (void *)buffer_room(records, HPROF_MAX_RECORD_SIZE);
	uint64_t reported_ns;

	if (!sample || !claim_wait(reader, now_ns, sample, &reported_ns) || paused)
		return;
	sample->record.time_ns = now_ns;
	sample->weight = now_ns - reported_ns;
	sample->coalesced = signal_coalesced(sample->weight, reader->settings->period);
	count_sample(reader, sample, totals);
	records->size += sample->record.size;
}
