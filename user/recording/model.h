/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a recording holds, as its writer takes it and its reader gives it.
 *
 * Images are numbered from 1 through the whole file. Threads, frames and stacks are numbered from
 * 1 in each segment, in the order of their definitions, which precede their use.
 */
#pragma once

#include <stdbool.h>

#include <hprof/records.h>

#include "image/identity.h"
#include "image/symbol_table.h"
#include "recording/trace_model.h"

#define RECORDING_MAX_EVENTS 256 /* a recorder takes HPROF_MAX_EVENTS; other tools have more */

struct recording_event {
	const char *name, *unit;
	uint64_t frequency_hz, period; /* what was asked for: at least one is 0 */
	bool off_cpu;		       /* its samples carry runnable_ns */
	bool data_addresses;	       /* they carry data_address; never with off_cpu */
	uint8_t precise;	       /* perf's precise_ip */

	/* "", or the metric to which it adds its weights times `factor`. */
	const char *part_of;
	int32_t factor;

	/*
	 * A record is the sum of `count` samples, and has no time or CPU. A run's summed events all
	 * describe the same samples. Never with off_cpu or data_addresses.
	 */
	bool summed;
	bool exact; /* counted and not sampled, so it has no sampling error; always summed */

	/* Its tool's own unit is 10^decimals of `unit`: 9 for seconds, with weights in "ns". */
	uint8_t decimals;
};

/* The tag that says which file a run came from. A run that has it keeps it. */
#define ORIGIN_TAG "hprof.origin"

struct recording_tag {
	const char *key, *value;
};

struct recording_run {
	const char *host, *cpu_model, *kernel;
	const char *architecture; /* as `uname -m` has it */
	const char *recorder;	  /* program and version */
	const char *source, *backend;
	uint32_t cpu_count;
	bool stacks, system_wide;
	uint64_t start_ns, start_wall_ns; /* one moment, on CLOCK_MONOTONIC and CLOCK_REALTIME */
	const struct recording_event *events;
	const char *const *command;
	const struct recording_tag *tags;
	size_t event_count, command_count, tag_count;
	const char *cpus;   /* those that were sampled, as in "0-3,8", or "" for all */
	const char *cgroup; /* the only one that was sampled, or "" */
	uint32_t part;	    /* among the files of a rotation, from 1; else 0 */
	uint32_t page_size, cache_line_size; /* 0 if unknown */
};

/* An image is described again when more is known of it. The last description holds. */
struct recording_image {
	uint32_t number;
	enum image_kind kind;
	const char *path; /* or a name such as [kernel], [vdso] or [ext4] */
	struct image_id id;
	const char *problem; /* why its names or stacks are missing, or "" */
};

struct recording_mapping {
	uint64_t time_ns;
	uint32_t pid, image;
	uint64_t start, end, offset;
};

/* A thread that is renamed, or whose process execs, is defined again; so too for each region. */
struct recording_thread {
	uint32_t pid, tid;
	const char *process_name, *name;
	bool idle;

	/* These tell apart the owners of a reused ID. Each is 0 if its fork was not seen. */
	uint64_t start_ns, process_start_ns;

	/* 0, or the path to the innermost user's region in which this number's samples were taken.
	 */
	uint32_t region_path;
};

struct recording_frame {
	uint32_t image;
	uint64_t offset; /* inside the running instruction: a caller's is inside its call */
	bool guessed;
};

#define RECORDING_MAX_SCOPES 4096

struct recording_scope {
	const char *name; /* of a function, mangled or not; "" for a loop or if unknown */
	const char *file; /* "" if unknown */
	uint32_t line;	  /* where it enters the next scope, or in the last where it runs; or 0 */
	bool is_loop;
};

/* What an offset in an IMAGE_NAMED stands for: a function, then the inlined calls and loops in it.
 */
struct recording_place {
	uint32_t image;
	uint64_t offset;
	const struct recording_scope *scopes; /* the first is no loop */
	size_t scope_count;		      /* 1 or more */
};

/* Its caller's stack, which is 0 above the outermost frame, and one frame more. */
struct recording_stack {
	uint32_t parent, frame;
};

struct recording_sample {
	uint64_t time_ns; /* nearly always at or after the last sample's */
	uint64_t weight;
	union { /* as its event says, so that other samples pay for no address */
		uint64_t runnable_ns;  /* the part of the weight spent waiting for a CPU */
		uint64_t data_address; /* 0 if unknown */
		uint64_t count;	       /* of the samples that were summed; 0 stands for 1 */
	};
	uint32_t thread, stack; /* stack 0 has no frame */
	uint32_t coalesced;
	uint16_t cpu;
	uint8_t event, stop;
};

#define RECORDING_ALL_CPUS UINT32_MAX

/* Totals since the start. The last for a CPU and an event holds. */
struct recording_ledger {
	uint32_t cpu, event;
	struct hprof_ledger totals;
};

/* What samples cannot tell of a thread. Those of one thread and event add up. */
struct recording_thread_ledger {
	struct recording_thread thread; /* it has no number, and perhaps no samples */
	uint32_t event;
	uint64_t count; /* any of these may be HPROF_UNKNOWN */
	__u64 lost[HPROF_LOSS_SLOTS];
	uint64_t lost_weight;
};

/* Sampling stops or goes on. One that changes nothing is harmless. */
struct recording_pause {
	uint64_t time_ns;
	bool paused;
};

enum recording_blob_kind {
	RECORDING_BLOB_IMAGE, /* the ELF file */
	RECORDING_BLOB_DEBUG, /* its separate debug file */
	RECORDING_BLOB_CODE,  /* running code, at an offset as frames count it: for the kernel */
	RECORDING_BLOB_COMPANIONS, /* a bundle, as image/companions.h has it */
	RECORDING_BLOB_EXCERPT,	   /* as image/excerpt.h has it */
	RECORDING_BLOB_SOURCES,	   /* as profile/packed_sources.h has them; of image 0 */
	RECORDING_BLOB_KINDS
};

#define RECORDING_MAX_BLOB_PIECE (1 << 20)

/* One piece of something embedded. The pieces of a file come in order. */
struct recording_blob {
	uint32_t image;
	enum recording_blob_kind kind;
	uint64_t offset;
	uint64_t whole_size; /* of the file, or for code of this piece */
	const void *bytes;
	size_t size;
};
