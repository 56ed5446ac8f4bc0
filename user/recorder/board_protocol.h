/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What libhprof.so and a recorder share.
 *
 * A process that uses regions has a board: a memfd, sealed against shrinking, with a struct board
 * and then a lane for each thread. A lane is the numbers of the open regions, and a ring of events.
 * The former are always kept, so that a recorder that comes late knows where each thread is. The
 * ring is written only while `session` is not 0.
 *
 * A recorder is handed the board through its socket, or finds it in /proc, and owns it while it has
 * it locked with flock(). It copies whatever it reads there, and then checks it.
 *
 * PUBLISH: a thread's release of `head` pairs with the recorder's acquire.
 * RECYCLE: the recorder's release of `tail` pairs with the thread's acquire.
 */
#pragma once

#include <hprof/trace.h>

#include "base/macros.h"

#define BOARD_NAME "hprof-regions" /* of the memfd, and the socket of a recorder that attaches */
#define BOARD_VARIABLE "HPROF_RECORDER" /* the abstract socket of one that started the command */
#define BOARD_LIBRARY "libhprof.so"
#define BOARD_MAGIC UINT64_C(0x0264726f62727068) /* changes with anything here */

#define BOARD_MAX_THREADS 16384 /* at once */
#define BOARD_MAX_REGIONS (1 << 18)
#define BOARD_MAX_NAME 4096 /* longer names, files and notes are cut */
#define BOARD_DEFINITION_BYTES (48 * MIB)
#define BOARD_SOCKET_SIZE 64

#define BOARD_ALIGNMENT (64 * KIB) /* of lanes: the largest page */
#define BOARD_STACK_BYTES (HPROF_MAX_REGION_DEPTH * sizeof(uint32_t))
#define BOARD_MIN_RING_BYTES (128 * KIB)
#define BOARD_DEFAULT_RING_BYTES MIB
#define BOARD_MAX_RING_BYTES (256 * MIB)

/* As in perf_event_attr. */
struct board_counter {
	uint64_t config, config1, config2;
	uint32_t type;
	uint8_t exclude_user, exclude_kernel;
};

/* The recorder's, which it writes before `session`. */
struct board_settings {
	char socket[BOARD_SOCKET_SIZE];
	uint32_t ring_bytes; /* of lanes that are yet to be made */
	uint8_t keeps_events;
	uint8_t waits; /* for room in a ring, rather than drop events at once */
	uint8_t is_paused;
	uint8_t counter_count;
	struct board_counter counters[HPROF_MAX_REGION_COUNTERS];
};

/* It passes to another thread only while its ring is empty. */
struct board_slot {
	_Alignas(64) uint64_t head;
	uint64_t offset; /* of the lane; with `ring_bytes`, it never changes */
	uint32_t ring_bytes;
	uint32_t owner; /* counts the threads that have had it */
	uint32_t tid;	/* in the process's namespace */
	uint32_t depth;
	uint32_t kept_plus_one; /* while events are being dropped: as the next RING_SYNC will say */
	uint64_t lost, waited_ns; /* by all owners so far */

	_Alignas(64) uint64_t tail;
};

/* Each begins at a multiple of its alignment. They are numbered from 1. */
struct board_definition {
	uint32_t number, line;
	uint16_t name_size, file_size; /* without the terminators that they have */
	uint8_t kind;
	char text[];
};

static inline size_t board_definition_size(size_t name_size, size_t file_size)
{
	return ALIGN_UP(offsetof(struct board_definition, text) + name_size + file_size + 2,
			_Alignof(struct board_definition));
}

struct board {
	uint64_t magic;
	uint32_t session;
	uint32_t pid; /* in its own namespace */
	uint32_t slot_count, definition_bytes;
	uint32_t is_fork;     /* its first thread began inside its parent's regions */
	uint32_t was_offered; /* until then it is left to the recorder that the process calls */
	uint32_t has_exited;  /* through exit() */
	uint32_t refused_regions, refused_threads, refused_depth;
	int32_t counter_error; /* an errno value */
	struct board_settings settings;
	struct board_slot slots[BOARD_MAX_THREADS];
	uint8_t definitions[BOARD_DEFINITION_BYTES];
};

#define BOARD_SIZE ALIGN_UP(sizeof(struct board), BOARD_ALIGNMENT)

/*
 * An event is a code, the nanoseconds since the last event, and the fields below, all as varints.
 * The kinds continue enum hprof_trace_kind:
 *
 *	ENTER		region, and as its flags say: return address, iteration, counters
 *	LEAVE		as its flags say: counters, which are a count and the values
 *	SEND and on	a message, as the recording has it
 */
enum ring_kind {
	/*
	 * First in a session and after a loss, with its time counted from 0: the session, the
	 * events lost, how many regions stayed open meanwhile, the depth, and each open region.
	 */
	RING_SYNC = HPROF_TRACE_KINDS,
	RING_REENTER,  /* like ENTER, for a visit that goes on after one around it has ended */
	RING_END,      /* of the thread */
	RING_MISMATCH, /* a region that is left, and one still open in it, or 0 if it is not open */

	/* A size of 4 bytes, and the body of the recording's record. */
	RING_COMMUNICATOR,
	RING_RANK,
	RING_CLOCK_OFFSET,
	RING_NOTE,
	RING_KINDS
};

#define RING_KIND_MASK 0x1f
#define RING_CALL_SITE 0x20
#define RING_ITERATION 0x40
#define RING_GOES_ON 0x40 /* of a LEAVE: a RING_REENTER follows */
#define RING_COUNTERS 0x80

/* A connection brings one of these, or nothing to wake the recorder. It hangs up when it has acted.
 */
enum board_request {
	BOARD_HELLO, /* with the board's descriptor; or without, and why it has none */
	BOARD_PAUSE,
	BOARD_RESUME,
	BOARD_BEGIN, /* a region of a script */
	BOARD_END,
};

#define BOARD_OF_PARENT 0x1 /* the region is that of the sender's parent */
#define BOARD_HAS_ITERATION 0x2
#define BOARD_UNTIL_EXIT 0x4 /* it has no BOARD_END */

struct board_message {
	uint64_t magic;
	uint32_t request, flags;
	uint64_t iteration;
	char text[BOARD_MAX_NAME + 1]; /* only what it holds is sent */
};
