/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel's PMUs, as /sys/bus/event_source/devices describes them. $SYSFS_PATH replaces /sys,
 * as it does for perf. What is read is kept until the program ends. One thread at a time.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

#define PMU_NAME_SIZE 48

enum pmu_kind {
	PMU_CORE,
	PMU_UNCORE, /* it counts for a package or a device, and is read on the CPUs in `cpus` */
	PMU_OTHER,
};

/* A file of format/ or events/. */
struct pmu_file {
	char *name, *text;
};

struct pmu_files {
	VECTOR(struct pmu_file) list; /* by name */
	bool read;
};

struct pmu {
	char name[PMU_NAME_SIZE];
	uint32_t type;
	enum pmu_kind kind;
	char *cpus; /* such as "0-3,8", or NULL for all */
	struct pmu_files formats, events;
};

/* The one after `pmu`, or the first after NULL. The cores' come first, by their first CPU. */
const struct pmu *pmu_next(const struct pmu *pmu);

#define pmu_for_each(one)                                \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
	for (const struct pmu *one = pmu_next(NULL); (one); (one) = pmu_next(one))

#define pmu_for_each_core(one)                                                         \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                               \
	for (const struct pmu *one = pmu_next(NULL); (one) && (one)->kind == PMU_CORE; \
	     (one) = pmu_next(one))

/* How many kinds of core have a PMU and a CPU. A hybrid CPU has more than one. */
unsigned int pmu_core_types(void);

static inline bool pmu_is_hybrid(void)
{
	return pmu_core_types() > 1;
}

/* Appends "cpu_core on CPUs 0-7, cpu_atom on CPUs 8-15". */
void pmu_describe_cores(struct buffer *to);

/* NULL if there is none. */
const struct pmu *pmu_of_type(uint32_t type);

/* By its name, a glob or, as perf has it, without "uncore_" or the number of its box. */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/* The length of its name without the number of its box. */
size_t pmu_stem_length(const struct pmu *pmu);

const struct pmu_files *pmu_formats(const struct pmu *pmu);

/* These include NAME.scale and NAME.unit, which pmu_file_is_event() tells apart. */
const struct pmu_files *pmu_events(const struct pmu *pmu);
bool pmu_file_is_event(const struct pmu_file *file);

/* In any letter case. NULL if there is none. */
const struct pmu_file *pmu_file_find(const struct pmu_files *files, const char *name);

/* Whether a list in the kernel's form, such as "0-3,8", has that number. */
bool pmu_list_has(const char *list, long number);
