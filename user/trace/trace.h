/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The timed events of an MPI job. Each process of a post holds its share of the ranks, and knows
 * of the others only what their letters say. All of them call a function that takes the post.
 */
#pragma once

#include "profile/inputs.h"
#include "profile/profile.h"
#include "trace/post.h"
#include "trace/steps.h"

/* Of MPI calls, and of their messages, in one rank. */
#define TRACE_MAX_CALLS INT32_MAX

/* Times are signed, as clocks are corrected. Later ones are taken for this, 73 years. */
#define TRACE_MAX_NS ((int64_t)1 << 61)

#define NO_CALL UINT32_MAX
#define NO_PARTNER UINT32_MAX

enum call_role {
	CALL_ORDINARY,
	CALL_INIT,
	CALL_FINALIZE,
	CALL_PROBE, /* one that blocks */
};

/* An MPI call that no other encloses. */
struct call {
	int64_t enter_ns, leave_ns;
	uint32_t path;	/* a step: the regions around it and its name, and later its callers too */
	uint32_t site;	/* a frame of the profile's, or 0 */
	uint32_t probe; /* the call that found its message, or NO_CALL */
	uint16_t lane;
	uint8_t role;
};

/* A moment in a thread of some rank. */
struct moment {
	int64_t ns;
	int32_t rank; /* HPROF_NO_RANK for none */
	uint32_t lane;
};

enum transfer_kind {
	TRANSFER_SEND,
	TRANSFER_RECEIVE,
	TRANSFER_COLLECTIVE,
};

/* One rank's end of a message, or its part in a collective operation. */
struct transfer {
	uint64_t communicator;
	struct moment awaited;	    /* when the last that it depends on began its own part */
	uint32_t started, finished; /* calls: the same if it blocks. The latter may be NO_CALL */
	int32_t peer;		    /* or the root */
	int32_t tag;

	/* The other end's index or NO_PARTNER; or how many came before it on the communicator. */
	uint32_t partner;
	uint8_t kind, operation;
	bool has_data; /* something was received */
};

/* From `ns` until the next, a thread is in this call, or else in this path of regions. */
struct mark {
	int64_t ns;
	uint32_t regions, call;
};

struct lane_sample {
	int64_t ns;
	uint64_t reach_ns : 63; /* the most time before it that it can stand for */
	uint64_t has_root : 1;
	uint32_t node;
};

/* From `ns` until the next, a thread is at this step. The last has none. */
struct span {
	int64_t ns;
	uint32_t place;
};

/* A thread that calls MPI. Its marks and samples make way for its spans. */
struct lane {
	VECTOR(struct mark) marks;
	VECTOR(struct lane_sample) samples;
	VECTOR(struct span) spans;
};

struct rank {
	uint32_t number, size;
	uint64_t job;
	uint64_t order; /* of its process in the input */
	const char *file;

	VECTOR(struct lane) lanes; /* the first is the one that called MPI first */
	VECTOR(struct call) calls;
	VECTOR(struct transfer) transfers; /* in the order in which they were started */
	VECTOR(struct recording_clock_offset) offsets;

	/* By its sums, so also without timed events. */
	uint64_t run_ns, mpi_ns, setup_ns; /* the last is in MPI_Init and MPI_Finalize */
	bool has_init, has_finalize;
	bool has_gap; /* it has no transfers from there on */
};

/* Where a rank of the job is held. */
struct seat {
	uint32_t process, index; /* the latter among its ranks */
	bool is_taken, is_traced;
};

struct clock_report {
	uint64_t measured_ns, estimated_ns; /* the greatest offset of each kind that was applied */
	uint64_t early, worst_early_ns;	    /* transfers that then ended before they could */
	uint64_t still_early;		    /* after --time-correct */
};

/* Zeroed, it is empty. */
struct trace {
	struct profile profile; /* frames, stacks and warnings, but no costs */
	struct steps steps;
	VECTOR(struct rank) ranks; /* this process's */

	/* Of the whole job. */
	VECTOR(struct seat) seats; /* by rank */
	uint32_t read_count, traced_count;
	uint64_t messages, collectives;
	uint64_t unmatched_sends, unmatched_receives;
	struct clock_report clocks;
};

struct trace_input {
	const char *const *paths;
	size_t path_count;
	const struct input_formats *formats;
	const struct image_search *search;
};

/* This process's share: some of a directory's files, or some of a file's ranks. */
MUST_CHECK struct error *trace_read(struct trace *trace, const struct trace_input *input,
				    const struct post *post);

/* Agrees on the job and on who holds which rank, and warns of ranks that are missing or cut. */
MUST_CHECK struct error *trace_seat_ranks(struct trace *trace, const char *name, struct post *post);

/* Gives each end of a message its partner, and numbers the collective operations. */
MUST_CHECK struct error *trace_match(struct trace *trace, struct post *post);

/* Gives each transfer its `awaited`, by the clocks as they are now. */
MUST_CHECK struct error *trace_share_times(struct trace *trace, struct post *post);

/* Brings the times of calls and spans onto one clock, and ends with trace_share_times(). */
MUST_CHECK struct error *trace_align_clocks(struct trace *trace, bool corrects, struct post *post);

MUST_CHECK struct error *trace_add_note(struct trace *trace, const char *text);

/* The first process gets all warnings and notes, in an order that does not show who had them. */
MUST_CHECK struct error *trace_gather_warnings(struct trace *trace, struct post *post);

/* NULL unless the rank has timed events. */
static inline const struct seat *trace_seat(const struct trace *trace, int32_t rank)
{
	if (rank < 0 || (size_t)rank >= trace->seats.count || !trace->seats.items[rank].is_traced)
		return NULL;
	return &trace->seats.items[rank];
}

/* For a rank that this process holds. */
static inline struct rank *trace_rank(const struct trace *trace, uint32_t rank)
{
	return &trace->ranks.items[trace->seats.items[rank].index];
}

static inline struct moment rank_entry(const struct rank *rank, uint32_t call)
{
	return (struct moment){ rank->calls.items[call].enter_ns, (int32_t)rank->number,
				rank->calls.items[call].lane };
}

/* Who waits for whom in a collective operation. */
enum collective_shape {
	SHAPE_NONE,
	SHAPE_BARRIER,
	SHAPE_N_TO_N,
	SHAPE_ONE_TO_N,
	SHAPE_N_TO_ONE,
};

enum collective_shape transfer_shape(const struct transfer *transfer);

/* Whether it cannot end before its `awaited`, whatever the MPI library does. */
bool transfer_must_follow(const struct transfer *transfer);

/* Whether it is a collective operation that no member leaves before all have come. */
bool transfer_holds_all(const struct transfer *transfer);

/* Appends ranks, which are in order, as "rank 3" or "ranks 0-3, 7 and 20 more". */
const char *ranks_put(struct buffer *to, const uint32_t *ranks, size_t count);

void lane_free(struct lane *lane);
void rank_free(struct rank *rank);
void trace_free(struct trace *trace);
