/* SPDX-License-Identifier: GPL-2.0-only */
/* A source of the records in <hprof/records.h>: the module, perf events or the signal sampler. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <hprof/records.h>

#include "base/loop.h"
#include "events/event.h"
#include "source/launcher.h"

struct source_request {
	/* Opening a source turns these into what it will really sample. */
	struct event events[HPROF_MAX_EVENTS];
	unsigned int event_count;
	bool stacks;
	bool fixed_period; /* no jitter */
	size_t ring_bytes; /* for each stream; 0 leaves it to the source */

	/* Every task; else `pid`; else the command. The last two with threads and descendants. */
	bool system_wide;
	pid_t pid;
	const char *program; /* the path of the command's executable, or NULL */
	struct job job;	     /* whose other ranks share this host's limits */

	/* A source that cannot honour one of these refuses the request. */
	const cpu_set_t *cpus; /* NULL for all, else those to sample on */
	size_t cpus_size;
	const char *cgroup;  /* with `system_wide`: NULL, or a directory of cgroup2 to sample in */
	bool paused;	     /* start() samples nothing until set_paused() says so */
	bool data_addresses; /* samples carry them, where their event has any */
};

/* A user stack, leaf first. The frames last until the next call to the sink. */
struct source_walk {
	const __u64 *frames;
	size_t count;
	enum hprof_stop stop;
};

struct source_sink {
	/*
	 * Takes a copy of whole records, which nobody changes meanwhile. Streams are numbered from
	 * 0 to stream_count - 1, and each holds the others back until a record, if only a
	 * watermark, shows that it has moved on.
	 */
	struct error *(*deliver)(struct source_sink *sink, unsigned int stream, const void *records,
				 size_t size);

	/* Takes the records of a scan, which need no stream: they are stamped with the present. */
	struct error *(*deliver_scan)(struct source_sink *sink, const void *records, size_t size);

	/*
	 * Optional: walks the stack of a sample that has yet to be delivered, over `bytes` in place
	 * of the copy's own. Every record that changed a mapping before the sample must have been
	 * delivered. Unless `frames` is set, the walk must wait, and the sample takes its copy
	 * along.
	 */
	struct error *(*walk)(struct source_sink *sink, const struct hprof_sample *sample,
			      const struct hprof_stack_copy *copy, const uint8_t *bytes,
			      struct source_walk *walk);

	/* While set, a source leaves records in its rings, which count what they must drop. */
	bool congested;
};

struct source;

/* All but open_file() and upload_table() are called from the loop's thread, and never block. */
struct source_ops {
	/*
	 * Scans what is there and prepares to sample. `command` is 0, or a child that will exec the
	 * command once start() has returned; it is not to be sampled before that exec.
	 */
	struct error *(*attach)(struct source *source, struct loop *loop, struct source_sink *sink,
				pid_t command);
	struct error *(*start)(struct source *source);

	/* Between start() and stop(). Only samples pause: task and mapping records go on. */
	struct error *(*set_paused)(struct source *source, bool paused);

	/* Called about ten times a second, to deliver what has not woken the loop, and watermarks.
	 */
	struct error *(*tick)(struct source *source);

	/* Stops sampling and delivers all that is left, congested or not. It may run the loop. */
	struct error *(*stop)(struct source *source);

	/* Optional: scans a process again after a gap, or with pid 0 all that are followed. */
	struct error *(*rescan)(struct source *source, pid_t pid);

	/* From any thread, and it may hang: a new descriptor that reads a mapped file. */
	struct error *(*open_file)(struct source *source, uint32_t file, int *fd);

	/* Lets go of a file, unless it has been mapped after `as_of_ns`. It may get a new number.
	 */
	void (*release_file)(struct source *source, uint32_t file, uint64_t as_of_ns);

	/* Optional, from any thread: a file's unwind table, or with size 0 that it will have none.
	 */
	struct error *(*upload_table)(struct source *source, uint32_t file, const void *table,
				      size_t size);

	/* The totals so far, for a part below ledger_parts. They are exact after stop(). */
	struct error *(*read_ledger)(struct source *source, unsigned int part, unsigned int event,
				     struct hprof_ledger *ledger);

	/* Optional: gives deliver_scan() the THREAD_LEDGER records that no stream has carried. */
	struct error *(*collect_threads)(struct source *source);

	void (*close)(struct source *source);
};

struct source {
	const struct source_ops *ops;
	const char *name;    /* "module", "perf" or "signal" */
	const char *backend; /* "native", "shared", "timer", "perf" or "signal" */
	unsigned int stream_count;
	unsigned int ledger_parts;
	bool ledger_by_cpu; /* a part is a CPU's number */
	bool samples_kernel;

	/* An event that seems to miss up to this share of its time has missed no turn. */
	double turns_error;

	/* NULL, or NAME=VALUE settings for the command, with NULL after the last. */
	char **environment;

	/* NULL, or one line for the user on what limits this source. It is read again after stop().
	 */
	const char *note;
	bool note_is_routine; /* nothing fell short, so the recording need not keep it */
	bool note_is_urgent;  /* samples are missing, so even a quiet run says it */
};

/* Each checks that it can serve the request. If not, it says why and leaves the request as it was.
 */
MUST_CHECK struct error *module_source_open(struct source_request *request, struct source **source);
MUST_CHECK struct error *perf_source_open(struct source_request *request, struct source **source);
MUST_CHECK struct error *signal_source_open(struct source_request *request, struct source **source);
