/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the signal source and the runtime inside a job share. Both come from one build.
 *
 *	directory  the recorder's System V segment, which a job maps read-only: the settings, and
 *		   where each file's unwind table is
 *	messages   from a job, each on a connection of its own to an abstract socket, so that they
 *		   can carry descriptors and the job keeps none
 *	channels   a sealed memfd for each thread, with its ring of records
 *
 * The recorder trusts nothing in a message or a channel.
 */
#pragma once

#include <linux/limits.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include <hprof/records.h>

/* Its value is "SEGMENT:TOKEN", both in hexadecimal. */
#define SIGNAL_VARIABLE "HPROF_RUNTIME"
#define SIGNAL_MAGIC UINT64_C(0x31676973666f7270)

enum signal_driver {
	SIGNAL_DRIVER_CLOCK_EVENT, /* perf's cpu-clock; timers in a thread that cannot have it */
	SIGNAL_DRIVER_COUNTER,	   /* any other perf event */
	SIGNAL_DRIVER_CPU_TIMERS,
	SIGNAL_DRIVER_WALL_TIMERS,
	SIGNAL_DRIVER_HEAP, /* no signals, but allocations; the period is in bytes, or 0 for all */
};

struct signal_settings {
	struct perf_event_attr attr;
	uint64_t period; /* 0 if the kernel chooses it */
	uint32_t driver;
	uint32_t ring_bytes; /* a power of two */
	bool stacks, jitter;
};

/* In LD_PRELOAD the job's own libraries come first, unless one could be its allocator. */
static inline bool signal_library_leads(const struct signal_settings *settings)
{
	return settings->driver == SIGNAL_DRIVER_HEAP;
}

#define SIGNAL_TABLE_SLOTS 32768
#define SIGNAL_ARENAS 64
#define SIGNAL_KEY_VDSO 1

enum signal_table_state {
	SIGNAL_TABLE_READY,
	SIGNAL_TABLE_NONE,
	SIGNAL_TABLE_GENERATED, /* the mapping is no image after all */
	SIGNAL_TABLE_NO_ROOM,	/* only the recorder has the table */
};

/* A job makes up a key for each file. It is written last, and then the entry never changes. */
struct signal_table {
	uint64_t key;
	uint32_t offset;
	uint16_t arena, state;
};

struct signal_directory {
	uint64_t magic, token;
	struct signal_settings settings;
	uint32_t stopped, paused;
	uint32_t full; /* no more entries will come */
	char socket_name[32];
	char library[PATH_MAX];
	int32_t arenas[SIGNAL_ARENAS]; /* the segments that hold the tables */
	struct signal_table tables[SIGNAL_TABLE_SLOTS];
};

/* The index of the key's entry, or of the empty one where it would go. Some are always empty. */
static inline uint32_t signal_table_index(const struct signal_directory *directory, uint64_t key)
{
	for (uint32_t at = key % SIGNAL_TABLE_SLOTS;; at = (at + 1) % SIGNAL_TABLE_SLOTS) {
		uint64_t found = __atomic_load_n(&directory->tables[at].key, __ATOMIC_ACQUIRE);

		if (!found || found == key)
			return at;
	}
}

#define SIGNAL_MAX_MESSAGE 32768
#define SIGNAL_MAX_DESCRIPTORS 16

enum signal_message_type {
	SIGNAL_MESSAGE_EXEC = 1, /* the process's name */
	SIGNAL_MESSAGE_FORK,	 /* the same; `detail` is the parent */
	SIGNAL_MESSAGE_CHANNEL,	 /* a descriptor */
	SIGNAL_MESSAGE_MAPS,	 /* for each: u64 key, u8 has a descriptor, its line of /proc */
	SIGNAL_MESSAGE_PIN,	 /* the path and descriptor of a file that is about to be mapped */
	SIGNAL_MESSAGE_TROUBLE,	 /* a program's name; `detail` is an enum signal_trouble */
};

/* Followed by what its type says. Text is terminated. IDs are those of the job's namespace. */
struct signal_message {
	uint64_t token;
	uint64_t time_ns;
	uint32_t type;
	uint32_t pid;
	uint32_t detail;
	uint32_t reserved;
};

enum signal_trouble {
	SIGNAL_TROUBLE_NONE,
	SIGNAL_TROUBLE_STATIC,
	SIGNAL_TROUBLE_FOREIGN,
	SIGNAL_TROUBLE_OTHER_LIBC,
	SIGNAL_TROUBLE_PRIVILEGED,
	SIGNAL_TROUBLE_UNREACHABLE,
	SIGNAL_TROUBLE_CUT_OFF,
	SIGNAL_TROUBLE_NO_THREAD,
	SIGNAL_TROUBLE_NO_EVENT,
	SIGNAL_TROUBLE_NO_MAPS,
	SIGNAL_TROUBLE_SIGNAL_TAKEN,
	SIGNAL_TROUBLE_OVERWRITTEN,
	SIGNAL_TROUBLE_OWN_MALLOC,
	SIGNAL_TROUBLE_HEAP_CUT,
	SIGNAL_TROUBLE_KILLED,
	SIGNAL_TROUBLE_RUNNING,
	SIGNAL_TROUBLES
};

/* How a process is ending. The highest in any of its channels holds. */
enum signal_fate {
	SIGNAL_FATE_UNKNOWN,
	SIGNAL_FATE_EXEC,
	SIGNAL_FATE_EXIT,
	SIGNAL_FATE_CUT, /* the records of its heap end before it does */
};

#define SIGNAL_MIN_RING (256U << 10)
#define SIGNAL_MAX_RING (64U << 20)

/* What the recorder cannot count from the samples that it receives. */
struct signal_counts {
	uint64_t interrupts;
	uint64_t lost[HPROF_LOSS_CAUSES];
	uint64_t lost_weight;
	uint64_t own_weight; /* whole periods that passed in the sampler */
	uint64_t backoffs;
	uint64_t cut_off; /* execs that could not be reported by message */
};

/*
 * One thread at a time writes SAMPLE, NAME, EXIT and GAP records to the ring, where they may wrap.
 * A sample's `kept_frames` refer to the channel's last sample without a stack copy.
 *
 * PUBLISH: the thread releases `head` after writing a record, and the recorder acquires it.
 * RECYCLE: the recorder releases `tail` after copying records out, and the thread acquires it.
 *
 * PARK: for the wall clock, a thread that is about to wait leaves a sample in `parked` and makes
 * `park_count` odd. Whichever side moves `reported_ns` forward reports the time in between.
 */
struct signal_channel {
	uint64_t magic;
	uint64_t head;
	struct signal_counts counts;
	uint64_t park_count, reported_ns;
	uint32_t fate;
	uint64_t tail __attribute__((aligned(64)));
	uint8_t parked[HPROF_MAX_RECORD_SIZE] __attribute__((aligned(64)));
	uint8_t ring[];
};

/* The further periods that a weight holds. */
static inline uint32_t signal_coalesced(uint64_t weight, uint64_t period)
{
	uint64_t periods = period ? weight / period : 0;

	return periods > UINT32_MAX ? UINT32_MAX : (uint32_t)(periods - !!periods);
}
