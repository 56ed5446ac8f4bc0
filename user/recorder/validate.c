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
