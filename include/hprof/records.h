/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The records that every source of samples gives the recorder: the module's rings, perf events
 * and the sampler inside a process. Fields are in the machine's byte order, and are only appended.
 *
 * A source has streams, usually one for each CPU. Within a stream time does not go back, and the
 * recorder merges streams by time. A process is named by its thread group's ID.
 */
#ifndef HPROF_RECORDS_H
#define HPROF_RECORDS_H

#include <linux/types.h>

#define HPROF_MAX_EVENTS 16
#define HPROF_MAX_USER_FRAMES 2048 /* a deeper stack ends with HPROF_STOP_DEPTH */
#define HPROF_MAX_KERNEL_FRAMES 128
#define HPROF_MAX_STACK_COPY 65536
#define HPROF_MAX_RECORD_SIZE (96 * 1024)
#define HPROF_NAME_SIZE 16

enum hprof_record_type {
	HPROF_RECORD_SAMPLE = 1, /* struct hprof_sample */
	HPROF_RECORD_WATERMARK,	 /* no later record of this stream is older than this one */
	HPROF_RECORD_MAP,	 /* struct hprof_map */
	HPROF_RECORD_FORK,	 /* struct hprof_fork: a thread, or a copy of a process */
	HPROF_RECORD_EXEC,	 /* struct hprof_name: the mappings start afresh */
	HPROF_RECORD_NAME,	 /* struct hprof_name */
	HPROF_RECORD_EXIT,   /* struct hprof_task: a thread ends, though a few samples may follow */
	HPROF_RECORD_GAP,    /* struct hprof_task: mapping or task records were lost from here on */
	HPROF_RECORD_WAKEUP, /* struct hprof_switch: a blocked thread became runnable */
	HPROF_RECORD_SWITCH_IN,	  /* struct hprof_switch: a thread's time off the CPU ends */
	HPROF_RECORD_KERNEL_CODE, /* a kernel module came or went: the kernel's symbols are stale */
	HPROF_RECORD_THREAD_LEDGER, /* struct hprof_thread_ledger */
};

struct hprof_record {
	__u32 size; /* of the whole record: a multiple of 8 */
	__u16 type;
	__u16 flags;   /* by type */
	__u64 time_ns; /* CLOCK_MONOTONIC */
};

/* Why a stack ends where it does. */
enum hprof_stop {
	HPROF_STOP_NOT_WALKED, /* stacks were not asked for */
	HPROF_STOP_ROOT, /* complete; also a kernel stack with no user side, as in exec and exit */
	HPROF_STOP_NO_MAPPING,	/* the last address is in no known executable mapping */
	HPROF_STOP_NO_TABLE,	/* the last frame's image could not be read, or not in time */
	HPROF_STOP_NO_RULE,	/* no call-frame information there, and no frame pointer either */
	HPROF_STOP_BAD_RULE,	/* a rule that the walker cannot follow */
	HPROF_STOP_UNREADABLE,	/* the stack's memory could not be read */
	HPROF_STOP_COPY_ENDED,	/* the stack goes on beyond the bytes that were copied */
	HPROF_STOP_NO_PROGRESS, /* the stack pointer did not move towards the root */
	HPROF_STOP_DEPTH,
	HPROF_STOPS
};

/* Set in a user frame that was reached by guessing that its callee has a frame pointer. */
#define HPROF_FRAME_GUESSED (1ULL << 63)

#define HPROF_SAMPLE_COPY 0x1 /* a struct hprof_stack_copy follows the frames */
#define HPROF_SAMPLE_IDLE 0x2
#define HPROF_SAMPLE_PREEMPTED 0x4 /* off-CPU: the thread stays runnable */
#define HPROF_SAMPLE_ADDRESS 0x8   /* the record's last 8 bytes are a data address */

/*
 * A frame is an address inside the instruction that is running: the interrupted address, or a
 * return address minus one. `frames` holds the kernel's and then the user's, each leaf first.
 * The user stack goes on with the `kept_frames` outermost user frames of the stream's last sample
 * that had user frames and no stack copy. Without stacks there is one frame in all.
 *
 * A sample of the off-CPU event is taken as its thread leaves the CPU. Its `weight` is the thread's
 * number of context switches, which pairs it with the struct hprof_switch records that follow.
 */
struct hprof_sample {
	struct hprof_record record;
	__u32 pid, tid;
	__u64 weight;	 /* events since the last overflow that was sampled or counted as lost */
	__u32 coalesced; /* further periods that passed before this interrupt */
	__u16 cpu;
	__u8 event; /* index into the events that were asked for */
	__u8 stop;  /* enum hprof_stop; with a copy, the reason if the walk cannot be resumed */
	__u16 kernel_frames, user_frames, kept_frames;
	__u16 reserved;
	__u64 frames[];
};

#define HPROF_COPY_32BIT 0x1
#define HPROF_COPY_CALLER 0x2  /* `pc` is a return address, not an interrupted one */
#define HPROF_COPY_GUESSED 0x4 /* its frame is HPROF_FRAME_GUESSED */

#define HPROF_REGISTERS 32

/*
 * Where the recorder resumes a walk. The frame at `pc` is not among the sample's frames, and
 * `kept_frames` is 0. The bytes never reach a recording.
 */
struct hprof_stack_copy {
	__u64 pc;
	__u64 registers[HPROF_REGISTERS]; /* by DWARF number, the stack pointer among them */
	__u64 address;			  /* of bytes[0] */
	__u64 pointer_auth_mask;	  /* bits to clear in a return address */
	__u32 known_registers;		  /* a bit for each */
	__u32 size;
	__u32 flags;
	__u32 reserved;
	__u8 bytes[];
};

/* A source numbers the files that are mapped. A number never comes to mean other contents. */
#define HPROF_FILE_NONE 0 /* anonymous memory */
#define HPROF_FILE_VDSO 1
#define HPROF_FILE_VDSO32 2
#define HPROF_FILE_UNTRACKED 3 /* a file that the source could not keep hold of */
#define HPROF_FILE_FIRST 16

/* In MAP, EXEC and NAME records that describe what was there already. */
#define HPROF_RECORD_SCANNED 0x1

/* An executable mapping, which replaces whatever it overlaps. */
struct hprof_map {
	struct hprof_record record;
	__u32 pid, tid;
	__u64 start, end;
	__u64 offset;			/* of `start` in the file */
	__u64 file_size, file_mtime_ns; /* when it was mapped; both 0 if unknown */
	__u32 file;
	__u16 path_at; /* from the record's start, to a terminated path without " (deleted)" */
	__u16 reserved;
};

/* In a GAP record, pid 0 stands for every process. */
struct hprof_task {
	struct hprof_record record;
	__u32 pid, tid;
};

struct hprof_fork {
	struct hprof_record record;
	__u32 pid, tid;
	__u32 parent_pid, parent_tid;
};

/* A scan gives each process as EXEC, a NAME for each thread, and its MAP records. */
struct hprof_name {
	struct hprof_record record;
	__u32 pid, tid;
	char name[HPROF_NAME_SIZE];
};

struct hprof_switch {
	struct hprof_record record;
	__u32 pid, tid;
	__u64 switches;
};

enum hprof_loss {
	HPROF_LOSS_RING_FULL,
	HPROF_LOSS_THROTTLED,
	HPROF_LOSS_TABLE_FULL, /* no room for a thread's state */
	HPROF_LOSS_NESTED,     /* taken while this CPU or thread was taking another sample */
	HPROF_LOSS_STOPPED,    /* pending when its counter was stopped */
	HPROF_LOSS_DISK_FULL,  /* the recorder had no room to write it: never a source's */
	HPROF_LOSS_OTHER_CPU,  /* a rank ran where it has no ring */
	HPROF_LOSS_CAUSES
};

#define HPROF_LOSS_SLOTS 16
#define HPROF_UNKNOWN (~0ULL) /* a figure that the source cannot know */

/*
 * What became of one event's overflows, on one CPU or in all:
 *	overflows = stored + coalesced + the sum of lost
 * In events, over all CPUs, and leaving out what an estimate of throttling adds to `lost_weight`:
 *	count + head_start = the samples' weights + lost_weight + remainder + other_weight
 * That is exact unless the counter runs on in other tasks, which `count` leaves out.
 *
 * An event that takes turns on a counter has counted for `running_ns` of `enabled_ns`. Nothing here
 * or in a sample is scaled. They are equal, or 0, for an event that always has a counter.
 */
struct hprof_ledger {
	__u64 interrupts;
	__u64 overflows, stored, coalesced;
	__u64 lost[HPROF_LOSS_SLOTS]; /* by enum hprof_loss */
	__u64 lost_weight;
	__u64 remainder;    /* counted since the last overflow, once stopped */
	__u64 other_weight; /* counted in tasks that are not being profiled */
	__u64 backoffs;	    /* times that the storm guard lengthened the period */
	__u64 count;	    /* as read off the counter. It lags while that runs */
	__u64 head_start;   /* cut from threads' first periods, so that brief threads are sampled */
	__u64 enabled_ns, running_ns;
};

#define HPROF_THREAD_ENDED 0x1 /* it has exited, so its ID may be another's by now */

/*
 * What samples cannot tell of one thread and event. A thread may have any number of these records,
 * which add up, and the last may follow its EXIT. Their times say nothing.
 */
struct hprof_thread_ledger {
	struct hprof_record record;
	__u32 pid, tid;
	__u32 event;
	__u32 reserved;
	__u64 count; /* exact if the session follows a process; else HPROF_UNKNOWN */
	__u64 lost[HPROF_LOSS_SLOTS]; /* throttling is no thread's */
	__u64 lost_weight;
};

#endif /* HPROF_RECORDS_H */
