/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The interface of /dev/hprof. Opening it takes CAP_PERFMON, CAP_SYS_PTRACE and
 * CAP_DAC_READ_SEARCH, and fails with EPERM without them or on a kernel that is locked down.
 *
 * A descriptor carries at most one session, and up to HPROF_MAX_SESSIONS run side by side:
 *	INFO, CONFIGURE, OPEN_RING for each CPU, SCAN, START, ..., STOP, read to EOF,
 *	LEDGER, THREADS
 * Closing the descriptor stops and ends the session. Its rings stay readable until they are closed.
 *
 * Every request is a struct that begins with its own size. Structs only grow, and the numbers of
 * the ioctls do not depend on them. A longer struct is refused with E2BIG unless the rest is zero,
 * and unknown flags or a non-zero `reserved` with EINVAL. Pointers travel as __u64.
 */
#ifndef HPROF_ABI_H
#define HPROF_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include <hprof/records.h>

#define HPROF_DEVICE "/dev/hprof"
#define HPROF_ABI_VERSION 1
#define HPROF_MAX_SESSIONS 32
#define HPROF_TEXT_SIZE 384 /* of a terminated line for the user, without a full stop */

#define HPROF_IOCTL(number) _IO(0xb7, 0x80 + (number))

/* Needs no session. This number, `size` and `abi_version` are the same in every version. */
#define HPROF_IOC_INFO HPROF_IOCTL(0)

#define HPROF_INFO_COUNTERS 0x1 /* the backend samples hardware events, not only the clock */

struct hprof_info {
	__u32 size;
	__u32 abi_version;
	__u32 flags;
	__u32 cpu_count; /* one more than the highest number that a CPU can have */
	__u32 owner_pid; /* of the process that configured the oldest session, or 0 */
	__u32 reserved;
	char owner_name[HPROF_NAME_SIZE];
	char backend[HPROF_NAME_SIZE];	  /* "native", "shared" or "timer" */
	char why[HPROF_TEXT_SIZE];	  /* why this backend, and none of the better ones */
	char pmu_holder[HPROF_TEXT_SIZE]; /* "hprof", another driver, or "" if there is none */
};

/*
 * Creates the session and claims its counters. Task and mapping records flow from here on, and
 * samples from START. A refusal fills in `reason` and `refused_event`, and leaves the descriptor
 * free for another try:
 *	EOPNOTSUPP	this machine or backend cannot sample that event, or cannot log mappings
 *	EBUSY		others hold the counters that it needs, or there are too many sessions
 *	ESRCH		there is no such process
 *	EBADF		`cgroup_fd` is no directory of the cgroup2 file system
 *	EXDEV		the caller is outside the initial PID namespace, whose IDs records use
 *	EINVAL, ENOMEM	a value out of range; no memory for the rings
 *
 * Events that do not fit on the counters together take turns, unless another session holds some.
 */
#define HPROF_IOC_CONFIGURE HPROF_IOCTL(1)

#define HPROF_EVENT_EXCLUDE_USER 0x1
#define HPROF_EVENT_EXCLUDE_KERNEL 0x2
#define HPROF_EVENT_FREQUENCY 0x4 /* `rate` is in samples a second on a busy CPU, not a period */
#define HPROF_EVENT_ADDRESS 0x8	  /* samples carry the address of their data, where it is known */
#define HPROF_EVENT_PRECISE_SHIFT 4
#define HPROF_EVENT_PRECISE (3 << HPROF_EVENT_PRECISE_SHIFT) /* perf's `precise_ip` */

/* The `type` of the event that samples every wait. Its other fields are 0. */
#define HPROF_TYPE_OFF_CPU 0xffffffffU

#define HPROF_MAX_FREQUENCY 100000
#define HPROF_MIN_CLOCK_PERIOD 10000 /* ns */
#define HPROF_MAX_PERIOD (1ULL << 40)

/*
 * `type`, `config` and `config1` are those of perf_event_attr. Every backend has cpu-clock and
 * task-clock. Only `shared` has precise events, `config1`, and events that name one PMU of a hybrid
 * CPU, which run on that PMU's CPUs alone.
 */
struct hprof_event {
	__u32 type;
	__u32 flags;
	__u64 config;
	__u64 rate;
	__u64 config1;
};

#define HPROF_CONFIG_STACKS 0x1
#define HPROF_CONFIG_NO_JITTER 0x2
#define HPROF_CONFIG_FROM_EXEC 0x4 /* `pid` is followed only from its next exec */
#define HPROF_CONFIG_COUNT 0x8	   /* no samples or mappings, only ledgers. Every `rate` is 0 */
#define HPROF_CONFIG_CGROUP 0x10   /* only tasks in or below `cgroup_fd` are sampled. No `pid` */
#define HPROF_CONFIG_PAUSED 0x20   /* START leaves the counters standing until RESUME */

#define HPROF_MIN_RING_BYTES (256U << 10)
#define HPROF_MAX_RING_BYTES (1U << 30)
#define HPROF_NO_EVENT 0xffffffffU

struct hprof_config {
	__u32 size;
	__u32 flags;
	__u32 pid;	  /* 0 for every task; else that process, its threads and its descendants */
	__u32 ring_bytes; /* for each CPU, 0 for the default. Out: rounded up to a power of two */
	__u32 event_count;
	__u32 refused_event; /* out: the index of the event at fault, or HPROF_NO_EVENT */
	struct hprof_event events[HPROF_MAX_EVENTS];
	char reason[HPROF_TEXT_SIZE]; /* out */
	__u64 cpu_mask; /* 0 for every CPU, else those to count on, as for sched_setaffinity() */
	__u32 cpu_mask_size;
	__u32 cgroup_fd;
	__u32 multiplexed; /* out: a bit for each event that takes turns */
	__u32 reserved;
};

/*
 * Returns a close-on-exec descriptor for one CPU's stream. Every number below `cpu_count` has one,
 * online or not, and it can be opened once (EBUSY).
 *
 * read() takes a buffer of at least HPROF_MIN_READ bytes (EINVAL) and returns whole records. One
 * that empties the ring ends with a WATERMARK. The descriptor is readable once the ring is a
 * quarter full, when a file is mapped for the first time, and otherwise every 100 ms; and it stays
 * so until a read empties it. After STOP an empty ring reads as the end of the file.
 */
#define HPROF_IOC_OPEN_RING HPROF_IOCTL(2)

#define HPROF_MIN_READ (HPROF_MAX_RECORD_SIZE + 4096)
#define HPROF_RING_NONBLOCK 0x1

struct hprof_open_ring {
	__u32 size;
	__u32 flags;
	__u32 cpu;
	__u32 reserved;
};

/*
 * Describes followed processes as they are now, in HPROF_RECORD_SCANNED records, and repairs the
 * module's own map of each. Kernel threads are among them. Start with the `next_` fields at 0, and
 * call again with the same struct until `done`. A process may span calls; one that has gone or is
 * not followed gives no records. One whose exec is awaited can be asked for by its `pid`, to get
 * tables ready for its libraries. The buffer has at least HPROF_MIN_READ bytes.
 *
 * In a session that only counts, this and the requests on files fail with EINVAL.
 */
#define HPROF_IOC_SCAN HPROF_IOCTL(3)

struct hprof_scan {
	__u32 size;
	__u32 pid; /* 0 for all */
	__u64 buffer;
	__u32 capacity;
	__u32 used; /* out */
	__u32 done; /* out */
	__u32 next_pid;
	__u64 next_thread, next_address;
};

/* These take no argument. A session starts once (EALREADY); stopping it twice is harmless. */
#define HPROF_IOC_START HPROF_IOCTL(4)
#define HPROF_IOC_STOP HPROF_IOCTL(5)

/* The totals so far, which are exact after STOP. */
#define HPROF_IOC_LEDGER HPROF_IOCTL(6)

#define HPROF_LEDGER_DISTURBED 0x1 /* another program has taken or changed this CPU's counters */

struct hprof_read_ledger {
	__u32 size;
	__u32 cpu;
	__u32 event;
	__u32 flags;		    /* out */
	struct hprof_ledger ledger; /* out */
};

/*
 * OPEN_FILE returns a new read-only, close-on-exec descriptor for a mapped file. It may block on
 * the file system, and holds up no other request meanwhile. ESTALE: the file has been released and
 * not mapped since. ENOENT: no such number, which includes those below HPROF_FILE_FIRST.
 *
 * RELEASE_FILE unpins the file, unless it has been mapped after `as_of_ns`. Mapping it pins it
 * again. When it needs the room, the module forgets released files that nothing maps, and their
 * tables: such a file comes back under a new number.
 *
 * These two and UPLOAD_TABLE work from any thread, and also after STOP.
 */
#define HPROF_IOC_OPEN_FILE HPROF_IOCTL(7)
#define HPROF_IOC_RELEASE_FILE HPROF_IOCTL(8)

struct hprof_file_request {
	__u32 size;
	__u32 file;
	__u64 as_of_ns; /* 0 for OPEN_FILE */
};

/*
 * Gives a file, HPROF_FILE_VDSO or HPROF_FILE_VDSO32 its unwind table. Until then a walk that
 * reaches the file ends in a stack copy. A `table_size` of 0 says that there will be no table, so
 * that frame pointers are tried at once.
 *	EINVAL	the table is malformed, or the session has no stacks
 *	EEXIST	the file has had its upload
 *	ENOENT	no such number, or it has been forgotten
 *	ENOSPC	tables have reached the module's `table_mib`; stack copies go on
 */
#define HPROF_IOC_UPLOAD_TABLE HPROF_IOCTL(9)

struct hprof_upload {
	__u32 size;
	__u32 file;
	__u64 table;
	__u64 table_size;
};

/*
 * Between START and STOP (else EINVAL), these stop and start the counters, which keep their place
 * in their periods. Task and mapping records go on. They take no argument; repeating one is
 * harmless.
 */
#define HPROF_IOC_PAUSE HPROF_IOCTL(10)
#define HPROF_IOC_RESUME HPROF_IOCTL(11)

/*
 * Hands over what no ring has told of threads yet, as THREAD_LEDGER records. Start with `next` at
 * 0, and call again with the same struct until `done`. It works at any time, and after STOP it
 * leaves nothing out. The buffer has at least HPROF_MIN_READ bytes.
 */
#define HPROF_IOC_THREADS HPROF_IOCTL(12)

struct hprof_read_threads {
	__u32 size;
	__u32 capacity;
	__u64 buffer;
	__u32 used; /* out */
	__u32 done; /* out */
	__u32 next;
	__u32 reserved;
};

#endif /* HPROF_ABI_H */
