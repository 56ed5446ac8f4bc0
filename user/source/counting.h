/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts events without sampling them. Each goes to the module or to perf_event_open. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <hprof/records.h>

#include "base/buffer.h"
#include "base/map.h"
#include "events/event.h"

#define COUNT_NO_CPU (-1)

enum count_source {
	COUNT_BY_BEST,
	COUNT_BY_MODULE, /* and by perf for what no backend has, such as uncore events */
	COUNT_BY_PERF,
};

struct count_request {
	const struct event *events;
	size_t event_count;
	enum count_source source;

	/* With its threads and descendants; 0 for every task. */
	pid_t pid;
	bool from_exec;

	const cpu_set_t *cpus; /* NULL for all */
	size_t cpus_size;
	const char *cgroup; /* NULL, or with pid 0 a directory of cgroup2 */
	bool per_thread, per_cpu;
};

/* Nothing is scaled. The counter ran for `running_ns` of `enabled_ns`, which may both be 0. */
struct count_reading {
	uint64_t count, enabled_ns, running_ns;
	bool exists; /* a counter stands behind it */
};

struct counter {
	const char *source;    /* "module" or "perf", or NULL if neither takes it */
	struct error *refusal; /* then why not */
	bool user_only;	       /* the kernel's part was asked for, and is not permitted */

	/* `enabled_ns` includes its tasks' time on other kinds of core. */
	bool spans_core_types;
};

/* A CPU or a thread. Thread 0 stands for those whose own counts are not known. */
struct count_place {
	int cpu;
	uint32_t pid, tid;
	char name[HPROF_NAME_SIZE];
	struct count_reading *readings; /* by event. A thread's have the times of the total */
};

/* A thread gets a name, or with `parent_tid` that thread's. */
struct count_naming {
	uint64_t time_ns;
	uint32_t tid, parent_tid;
	char name[HPROF_NAME_SIZE];
};

struct counting {
	struct count_request request;
	char backend[HPROF_NAME_SIZE]; /* the module's, or "" */
	struct counter *counters;      /* by event */
	struct buffer notes;	       /* terminated lines for the user, one after another */
	int fd;			       /* readable when counting_drain() has work */

	/* From counting_read(). */
	struct count_reading *totals; /* by event */
	VECTOR(struct count_place) places;

	VECTOR(int) cpus; /* that are online */
	int cgroup_fd;
	struct map place_numbers;
	VECTOR(struct count_naming) namings;
	struct module_counting *module;
	struct perf_counting *perf;
};

/* An event that cannot be counted is no error, unless none can. Close it even after an error. */
MUST_CHECK struct error *counting_open(struct counting *counting,
				       const struct count_request *request);
MUST_CHECK struct error *counting_start(struct counting *counting);
MUST_CHECK struct error *counting_drain(struct counting *counting);
MUST_CHECK struct error *counting_stop(struct counting *counting);

/* The counts since the start. With `per_thread` call it once, after the stop. */
MUST_CHECK struct error *counting_read(struct counting *counting);

void counting_close(struct counting *counting);
