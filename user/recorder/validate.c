// SPDX-License-Identifier: GPL-2.0-only
/* The checks of the rarer records. */
#include "recorder/validate.h"

#include <string.h>

#include "source/heap_protocol.h"

bool validate_sample_tail(const struct hprof_sample *sample, size_t room)
{
	const struct hprof_stack_copy *copy = sample_copy(sample);

	if (sample->record.flags & HPROF_SAMPLE_ADDRESS) {
		if (room < sizeof(__u64))
			return false;
		room -= sizeof(__u64);
	}
	if (!(sample->record.flags & HPROF_SAMPLE_COPY))
		return true;
	return room >= sizeof(*copy) && copy->size <= room - sizeof(*copy);
}

static inline bool has_plain_frames(const struct hprof_sample *sample, size_t room)
{
	const size_t size = sizeof(*sample) + sample->user_frames * sizeof(__u64);

	return sample->record.size == size && sample->record.type == HPROF_RECORD_SAMPLE &&
	       !sample->record.flags && size <= room && !sample->kernel_frames &&
	       sample->user_frames + sample->kept_frames <= HPROF_MAX_USER_FRAMES;
}

static inline bool is_plain(const struct hprof_sample *sample, size_t room,
			    unsigned int event_count)
{
	return has_plain_frames(sample, room) && sample->event < event_count &&
	       sample->stop < HPROF_STOPS;
}

/* Without stacks, most samples equal the one before in all that is checked. Returns the last. */
static inline const struct hprof_sample *skip_alike(const struct hprof_sample *sample,
						    const uint8_t *end)
{
	const uint64_t header = SAMPLE_FIELDS(sample, record.size, record.flags);
	const uint64_t origin = SAMPLE_FIELDS(sample, coalesced, stop);
	const uint64_t counts = SAMPLE_FIELDS(sample, kernel_frames, reserved);
	const size_t size = sample->record.size;
	const uint8_t *next = (const uint8_t *)sample + size;

	for (; next <= end - size; next += size) {
		sample = (const void *)next;
		if (SAMPLE_FIELDS(sample, record.size, record.flags) != header ||
		    SAMPLE_FIELDS(sample, coalesced, stop) != origin ||
		    SAMPLE_FIELDS(sample, kernel_frames, reserved) != counts)
			break;
	}
	return (const void *)(next - size);
}

/* With stacks, they still have its event and its stop. */
static inline const struct hprof_sample *skip_same_origin(const struct hprof_sample *last,
							  const uint8_t *end)
{
	const uint64_t origin = SAMPLE_FIELDS(last, coalesced, stop);

	for (;;) {
		const uint8_t *at = (const uint8_t *)last + last->record.size;
		const struct hprof_sample *next = (const void *)at;

		if (at > end - sizeof(*next) || SAMPLE_FIELDS(next, coalesced, stop) != origin ||
		    !has_plain_frames(next, end - at))
			return last;
		last = next;
	}
}

const uint8_t *validate_plain_samples(const uint8_t *at, const uint8_t *end,
				      unsigned int event_count, uint64_t *last_ns)
{
	const struct hprof_sample *last = NULL;

	while ((size_t)(end - at) >= sizeof(*last) &&
	       is_plain((const void *)at, end - at, event_count)) {
		last = (const void *)at;
		if (last->stop == HPROF_STOP_NOT_WALKED)
			last = skip_alike(last, end);
		else
			last = skip_same_origin(last, end);
		at = (const uint8_t *)last + last->record.size;
	}
	if (last)
		*last_ns = last->record.time_ns;
	return at;
}

static bool validate_map(const struct hprof_map *map)
{
	size_t size = map->record.size;

	return size > sizeof(*map) && map->path_at >= sizeof(*map) && map->path_at < size &&
	       memchr((const char *)map + map->path_at, '\0', size - map->path_at);
}

bool validate_other(const struct hprof_record *record, unsigned int event_count)
{
	switch (record->type) {
	case HPROF_RECORD_MAP:
		return validate_map((const void *)record);
	case HPROF_RECORD_FORK:
		return record->size >= sizeof(struct hprof_fork);
	case HPROF_RECORD_EXEC:
	case HPROF_RECORD_NAME:
		return record->size >= sizeof(struct hprof_name);
	case HPROF_RECORD_EXIT:
	case HPROF_RECORD_GAP:
		return record->size >= sizeof(struct hprof_task);
	case HPROF_RECORD_WAKEUP:
	case HPROF_RECORD_SWITCH_IN:
		return record->size >= sizeof(struct hprof_switch);
	case HPROF_RECORD_THREAD_LEDGER:
		return record->size >= sizeof(struct hprof_thread_ledger) &&
		       ((const struct hprof_thread_ledger *)record)->event < event_count;
	case HEAP_RECORD:
		return record->size >= sizeof(struct heap_record) && event_count == HEAP_METRICS;
	default:
		return record->size >= sizeof(*record);
	}
}
