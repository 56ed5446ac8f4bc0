/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads, processes and what each has mapped, as of the record being replayed. */
#pragma once

#include "formats/perf_data_images.h"

#define PERF_DATA_MAX_MAPPINGS 65536	     /* executable ones, in a process */
#define PERF_DATA_MAX_ALL_MAPPINGS (1 << 23) /* in the processes that are alive at one time */

/* A process is still sampled after its last thread's EXIT record, as it frees its memory. */
#define PERF_DATA_LINGERING 1024

struct perf_process {
	uint32_t pid, live_threads;
	uint64_t start_ns;
	const char *name;
	struct space *space;
	size_t own_mappings; /* 0 while it shares its parent's */
	struct perf_image *generated;
};

struct perf_thread {
	struct perf_process *process;
	uint32_t tid, number;
	uint64_t start_ns;
	const char *name;
	const char *defined_name, *defined_process_name; /* when it got its number */
	bool has_exited;
};

/* Set `images`, and zero the rest. */
struct perf_tasks {
	struct perf_images *images;
	struct space *kernel;
	struct map threads, processes;
	VECTOR(struct perf_process *) all_processes;
	size_t mappings;
	struct perf_process *lingering[PERF_DATA_LINGERING];
	size_t ended;
};

/* Any record but a sample. */
MUST_CHECK struct error *perf_tasks_replay(struct perf_tasks *tasks, const struct import *import,
					   struct perf_record *record, uint64_t time_ns);

/* The thread that a sample names, with a `number` that the visitor knows. */
MUST_CHECK struct error *perf_tasks_sampled(struct perf_tasks *tasks, uint32_t pid, uint32_t tid,
					    struct perf_thread **thread);

void perf_tasks_free(struct perf_tasks *tasks);
