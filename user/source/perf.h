/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of the perf source share. Others need only perf_source_open() in source.h. */
#pragma once

#include "source/perf_decode.h"
#include "source/perf_ring.h"
#include "source/procfs.h"
#include "source/request.h"

#define PERF_MAX_CPUS 65536

/* In place of an event's index: the counter that reports mappings and tasks. */
#define PERF_SIDE_BAND HPROF_MAX_EVENTS

/*
 * And one that starts and stops with the events but never waits for a counter. It times a task on
 * one CPU, whereas an event's own enabled time runs wherever the task does.
 */
#define PERF_STOPWATCH (HPROF_MAX_EVENTS + 1)
#define PERF_COUNTER_KINDS (HPROF_MAX_EVENTS + 2)

/* The ledger's slot for a loss whose cause the kernel does not tell. Readers call it "other". */
#define PERF_LOSS_UNNAMED (HPROF_LOSS_SLOTS - 1)

/* What read() gives, summed over counters. */
struct perf_reading {
	uint64_t count, enabled_ns, running_ns, lost;
};

/* A ring, and the stream that it becomes. */
struct perf_channel {
	struct perf_source *perf;
	struct perf_cpu *cpu;
	struct perf_ring ring;
	struct perf_stream stream;
	struct loop_request wakeup;
	uint64_t mapped_to; /* the mappings of the samples before here have been delivered */
	bool has_been_full;
};

/* An event of one thread and its heirs, or of every task, on one CPU. */
struct perf_counter {
	int fd;
	unsigned int event;
};

/* The side band has a ring to itself, so that a flood of samples loses no mapping. */
struct perf_cpu {
	int number;
	struct perf_channel samples, side_band;
	VECTOR(struct perf_counter) counters;
	size_t stack_bytes;
	uint64_t rates[HPROF_MAX_EVENTS]; /* each attribute's sample_period or sample_freq */
	struct perf_reading readings[PERF_COUNTER_KINDS];
	uint64_t lost_with_room[HPROF_MAX_EVENTS]; /* before the ring was first full */
};

struct perf_source {
	struct source source;
	struct source_request request;
	struct perf_event_attr attributes[PERF_COUNTER_KINDS];
	VECTOR(struct perf_cpu) cpus;
	size_t cpus_left_out; /* those of other ranks */
	bool short_of_memory; /* the rings are smaller than was wanted */
	bool counts_losses;   /* the kernel has PERF_FORMAT_LOST */
	bool has_stopwatch;
	bool unfiltered[HPROF_MAX_EVENTS]; /* its PMU cannot leave out guests or the hypervisor */
	int cgroup_fd;
	int anywhere_fd; /* times the command on all CPUs, if some are left out */

	struct loop *loop;
	struct source_sink *sink;
	struct perf_decoder decoder;
	pid_t root; /* the command or the process; 0 for every task */
	bool paused, stopped;
	bool unsettled; /* some counters may have missed the last start or pause */
	uint64_t swept_ns;
	uint64_t away_ns,
		checked_ns; /* how long it ran on those left out, if notably, and as of when */
	uint64_t read_ns;   /* of the CPUs' readings, or 0 */
	bool read_failed;
	struct buffer note;
	uint8_t spare[PERF_MAX_RECORD];
};

static inline bool perf_samples_on(const struct perf_source *perf, const struct event *event,
				   const struct perf_cpu *cpu)
{
	return request_has_cpu(&perf->request, cpu->number) && event_runs_on(event, cpu->number);
}

/* Finds the CPUs, settles the events and opens the rings, or says what stands in the way. */
MUST_CHECK struct error *perf_plan(struct perf_source *perf);

/* For a rank of a job: leaves out the CPUs that it is not bound to. */
void perf_keep_own_cpus(struct perf_source *perf);

/* Now and then, and just before the counters stop, a check finds whether it has run on those. */
MUST_CHECK struct error *perf_watch_departure(struct perf_source *perf, pid_t command);
MUST_CHECK struct error *perf_check_departure(struct perf_source *perf);
void perf_note_departure(struct perf_source *perf);

/* Maps each CPU's rings, as large as may be locked, and fits its copy of the stack to them. */
MUST_CHECK struct error *perf_open_rings(struct perf_source *perf);

/* What would give larger rings. */
const char *perf_ring_remedy(const struct perf_source *perf);

/* A period or frequency within about 2% of `rate`, and in no simple ratio to it. */
uint64_t perf_detune(uint64_t rate, unsigned int variant);

/* Opens the counters: those of the side band running, unless they wait for the command's exec. */
MUST_CHECK struct error *perf_attach(struct perf_source *perf, pid_t command);

/* Starts or stops the counters and their heirs. The side band stops only once `stopped`. */
MUST_CHECK struct error *perf_enable(struct perf_source *perf, bool enable);

/* Scans all the processes that are followed. */
MUST_CHECK struct error *perf_scan(struct perf_source *perf);

/* Whether the ring may have lacked room for a record at any time until now. */
bool perf_may_have_overflowed(const struct perf_channel *channel);

void perf_ledger(struct perf_source *perf, const struct perf_cpu *cpu, unsigned int event,
		 struct hprof_ledger *ledger);

/* Once stopped: adds to the note whatever limited the run. */
void perf_review(struct perf_source *perf);

/* Adds a sentence to the source's note. */
PRINTF_LIKE(2, 3) void perf_note(struct perf_source *perf, const char *format, ...);

/* Raises a soft limit to the hard one. Returns what it was. */
uint64_t perf_limit_raise(int resource);
