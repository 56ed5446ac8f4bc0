/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_PERF_H
#define HPROF_COMPAT_PERF_H

#include <linux/perf_event.h>

/* A kernel that knows no hybrid CPU refuses the events that name one of its PMUs. */
#ifndef PERF_PMU_TYPE_SHIFT
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_HW_EVENT_MASK 0xffffffff
#endif

/* The PERF_SAMPLE_ bits of the fields that are filled in. Without flags, an unknown address is 0.
 */
static inline u64 hprof_perf_sample_flags(const struct perf_sample_data *data)
{
#ifdef HPROF_HAS_SAMPLE_FLAGS
	return data->sample_flags;
#else
	return PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;
#endif
}

#endif /* HPROF_COMPAT_PERF_H */
