/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample's registers and stack bytes, as the walker takes them. Any machine may have made them.
 */
#pragma once

#include <hprof/unwind_table.h>

#include "formats/perf_data_sample.h"

static inline bool perf_event_copies_stacks(const struct perf_data_event *event)
{
	return event->sample_type & PERF_SAMPLE_REGS_USER &&
	       event->sample_type & PERF_SAMPLE_STACK_USER;
}

/* False if the walker does not know the machine that took this event's samples. */
bool perf_event_machine(const struct perf_header *header, const struct perf_data_event *event,
			enum hprof_unwind_arch *machine);

/*
 * `copy` has room for HPROF_MAX_STACK_COPY bytes. False if the thread has no user side: it is the
 * kernel's own, or in exec or exit.
 */
bool perf_sample_copy_stack(const struct perf_sample *sample, enum hprof_unwind_arch machine,
			    struct hprof_stack_copy *copy);
