/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks a source's records once, as they arrive, so that nothing after it has to. */
#pragma once

#include <hprof/records.h>

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Neighbouring fields of a sample as one number, so that they take one comparison. */
#define SAMPLE_FIELDS(sample, first, last)                                           \
	load_bytes((const uint8_t *)(sample) + offsetof(struct hprof_sample, first), \
		   offsetof(struct hprof_sample, last) + sizeof((sample)->last) -    \
			   offsetof(struct hprof_sample, first))

static inline uint64_t load_bytes(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

static inline const struct hprof_stack_copy *sample_copy(const struct hprof_sample *sample)
{
	return (const void *)(sample->frames + sample->kernel_frames + sample->user_frames);
}

/* With HPROF_SAMPLE_ADDRESS. */
static inline __u64 sample_address(const struct hprof_sample *sample)
{
	return ((const __u64 *)sample)[sample->record.size / sizeof(__u64) - 1];
}

/* `room` is what follows the frames. */
bool validate_sample_tail(const struct hprof_sample *sample, size_t room);
bool validate_other(const struct hprof_record *record, unsigned int event_count);

static inline bool validate_sample(const struct hprof_sample *sample, unsigned int event_count)
{
	if (sample->record.size < sizeof(*sample))
		return false;

	size_t size = sizeof(*sample) +
		      ((size_t)sample->kernel_frames + sample->user_frames) * sizeof(__u64);

	if (size > sample->record.size || sample->event >= event_count ||
	    sample->stop >= HPROF_STOPS || sample->kernel_frames > HPROF_MAX_KERNEL_FRAMES ||
	    sample->user_frames + sample->kept_frames > HPROF_MAX_USER_FRAMES)
		return false;
	return !(sample->record.flags & (HPROF_SAMPLE_COPY | HPROF_SAMPLE_ADDRESS)) ||
	       validate_sample_tail(sample, sample->record.size - size);
}

/* Passes the valid samples that have only user frames, and sets the time of the last one. */
const uint8_t *validate_plain_samples(const uint8_t *at, const uint8_t *end,
				      unsigned int event_count, uint64_t *last_ns);

/* Whether `room` bytes begin with a whole record. Unknown types pass: they are skipped later. */
static inline bool validate_record(const struct hprof_record *record, size_t room,
				   unsigned int event_count)
{
	if (room < sizeof(*record) || record->size > room || record->size % sizeof(__u64))
		return false;
	if (likely(record->type == HPROF_RECORD_SAMPLE))
		return validate_sample((const void *)record, event_count);
	return validate_other(record, event_count);
}
