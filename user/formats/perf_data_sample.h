/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of a sample, and those that trail the kernel's other records. */
#pragma once

#include "formats/perf_data_header.h"

#define PERF_DATA_NO_TASK UINT32_MAX

/* What its event does not have is zero or empty. */
struct perf_sample {
	struct perf_data_event *event;
	uint64_t id, ip, time_ns, address, period;
	uint32_t pid, tid; /* or PERF_DATA_NO_TASK */
	uint16_t cpu;	   /* or PERF_DATA_NO_CPU */
	uint8_t mode;	   /* as in PERF_RECORD_MISC_CPUMODE_MASK */

	struct perf_bytes counters; /* for perf_sample_next_counter() */
	struct perf_bytes chain, branches, registers, stack;
	uint64_t abi;
};

/* Reads up to the period, and leaves the body after it. False if no event has the sample's ID. */
bool perf_sample_read_head(const struct perf_header *header, struct perf_record *record,
			   struct perf_sample *sample);

/* Reads on, up to the copy of the stack. */
void perf_sample_read_rest(struct perf_record *record, struct perf_sample *sample);

/* Whether samples of this event carry the readings of counters, which then give their weights. */
static inline bool perf_event_reads_counters(const struct perf_data_event *event)
{
	return event->sample_type & PERF_SAMPLE_READ && event->read_format & PERF_FORMAT_ID;
}

bool perf_sample_next_counter(struct perf_sample *sample, uint64_t *id, uint64_t *value);

/* The event and the time of any other record of the kernel's. False if it has no time. */
bool perf_trailer_read(const struct perf_header *header, const struct perf_record *record,
		       struct perf_data_event **event, uint64_t *time_ns);
