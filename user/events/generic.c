// SPDX-License-Identifier: GPL-2.0-only
/* perf's hardware, software and cache events. */
#include "events/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <strings.h>

#include "base/macros.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, GENERIC_ORDINARY
#define SOFTWARE(name, nature) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, GENERIC_##nature

static const struct generic_event plain_events[] = {
	{ "cycles", "cpu-cycles", "CPU cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", "", "Instructions retired", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", "", "Accesses to a cache, often the last level",
	  HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", "", "Misses of that cache", HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", "Branches retired", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", "", "Branches mispredicted", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", "", "Bus cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", "Cycles with no instruction to issue",
	  HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", "Cycles in which execution is held up",
	  HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", "", "Cycles at a constant frequency", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", "", "Time on a CPU", SOFTWARE(CPU_CLOCK, ORDINARY) },
	{ "task-clock", "", "Time on a CPU, by the task's clock", SOFTWARE(TASK_CLOCK, ORDINARY) },
	{ "wall", "", "Elapsed time, running or not", PERF_TYPE_SOFTWARE, 0, GENERIC_WALL },
	{ "page-faults", "faults", "Page faults", SOFTWARE(PAGE_FAULTS, ORDINARY) },
	{ "minor-faults", "", "Page faults without I/O", SOFTWARE(PAGE_FAULTS_MIN, ORDINARY) },
	{ "major-faults", "", "Page faults with I/O", SOFTWARE(PAGE_FAULTS_MAJ, ORDINARY) },
	{ "alignment-faults", "", "Unaligned accesses that the kernel completed",
	  SOFTWARE(ALIGNMENT_FAULTS, ORDINARY) },
	{ "emulation-faults", "", "Instructions that the kernel emulated",
	  SOFTWARE(EMULATION_FAULTS, ORDINARY) },
	{ "context-switches", "cs", "Context switches", SOFTWARE(CONTEXT_SWITCHES, IN_KERNEL) },
	{ "cpu-migrations", "migrations", "Moves to another CPU",
	  SOFTWARE(CPU_MIGRATIONS, IN_KERNEL) },
	{ "cgroup-switches", "", "Context switches to another cgroup",
	  SOFTWARE(CGROUP_SWITCHES, IN_KERNEL) },
	{ "dummy", "", "", SOFTWARE(DUMMY, NEVER_COUNTS) },
	{ "bpf-output", "", "", SOFTWARE(BPF_OUTPUT, NEVER_COUNTS) },
};

#define LOADS (1U << PERF_COUNT_HW_CACHE_OP_READ)
#define STORES (1U << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCHES (1U << PERF_COUNT_HW_CACHE_OP_PREFETCH)

static const struct {
	const char *name, *description;
	unsigned int operations;
} caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "L1 data cache", LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "L1 instruction cache", LOADS | PREFETCHES },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "Last-level cache", LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "Data TLB", LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "Instruction TLB", LOADS },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "Branch predictor", LOADS },
	[PERF_COUNT_HW_CACHE_NODE] = { "node", "Local memory", LOADS | STORES | PREFETCHES },
};

static const struct {
	const char *one, *many;
} operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches" },
};

static void make_cache_event(size_t cache, size_t operation, size_t result,
			     struct generic_event *event)
{
	bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;
	const char *one = operations[operation].one, *many = operations[operation].many;

	*event = (struct generic_event){
		.type = PERF_TYPE_HW_CACHE,
		.config = cache | operation << 8 | result << 16,
	};
	snprintf(event->name, sizeof(event->name), "%s-%s%s", caches[cache].name,
		 misses ? one : many, misses ? "-misses" : "");
	snprintf(event->description, sizeof(event->description), "%s: %s%s",
		 caches[cache].description, many, misses ? " that miss" : "");
}

bool generic_event_at(size_t index, struct generic_event *event)
{
	if (index < ARRAY_SIZE(plain_events)) {
		*event = plain_events[index];
		return true;
	}
	index -= ARRAY_SIZE(plain_events);
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t operation = 0; operation < ARRAY_SIZE(operations); operation++) {
			if (!(caches[cache].operations & 1U << operation))
				continue;
			if (index < PERF_COUNT_HW_CACHE_RESULT_MAX) {
				make_cache_event(cache, operation, index, event);
				return true;
			}
			index -= PERF_COUNT_HW_CACHE_RESULT_MAX;
		}
	}
	return false;
}

bool generic_event_find(const char *name, struct generic_event *event)
{
	for (size_t i = 0; *name && generic_event_at(i, event); i++)
		if (!strcasecmp(name, event->name) || !strcasecmp(name, event->alias))
			return true;
	return false;
}
