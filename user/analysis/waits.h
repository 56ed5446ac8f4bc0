/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the ranks of an MPI job waited, for whom, and why. docs/waits.md defines the terms. */
#pragma once

#include "analysis/efficiency.h"
#include "trace/trace.h"

enum wait_pattern {
	WAIT_LATE_SENDER,
	WAIT_LATE_RECEIVER,
	WAIT_BARRIER,
	WAIT_N_TO_N,
	WAIT_LATE_BROADCAST,
	WAIT_EARLY_REDUCE,
	WAIT_PATTERNS
};

struct wait_pattern_text {
	const char *key;  /* "late_sender" */
	const char *name; /* "late sender" */
	const char *meaning, *advice;
};

extern const struct wait_pattern_text wait_patterns[WAIT_PATTERNS];

/* A `path` is a step of the trace's that ends in an MPI call. A `place` is any step. */
struct rank_wait {
	uint32_t pattern, path, rank;
	uint64_t count, ns, longest_ns;
};

/* So much of a site's waiting is due to what the late rank did in one function. */
struct wait_cause {
	uint32_t pattern, path;
	uint32_t late_rank;
	uint32_t place; /* the path and line that stand out most in it; 0 for all the rest */
	uint64_t ns;

	/* Where the late rank was itself waiting: the chief cause at the end of that chain, or
	 * NULL. */
	const struct wait_cause *origin;
};

/* The waits of one pattern at one call path. */
struct wait_site {
	uint32_t pattern, path;
	uint64_t count, ns;
	const struct rank_wait *ranks; /* these and the causes have the longest first */
	const struct wait_cause *causes;
	size_t rank_count, cause_count;
};

/* A function on the critical path. */
struct critical_part {
	uint32_t place; /* its heaviest path and line */
	uint32_t rank;	/* on which most of it lies */
	uint64_t ns, rank_ns;
	uint64_t mean_ns; /* of all ranks' time in it, without their waits */
};

/* What an even spread of it over the ranks would take off the path. */
static inline uint64_t critical_imbalance_ns(const struct critical_part *part)
{
	return part->ns - MIN(part->mean_ns, part->ns);
}

struct critical_share {
	uint32_t place, rank;
	uint64_t ns;
};

struct rank_totals {
	uint32_t rank;
	uint64_t runtime_ns, mpi_ns; /* from MPI_Init to MPI_Finalize */
	uint64_t waited_ns[WAIT_PATTERNS];
	uint64_t caused_ns, critical_ns;
};

/* Zeroed, it is empty. Among several processes, only the first gets more than the `trace`. */
struct waits {
	struct trace trace;		  /* the steps, the warnings and what is known of the job */
	VECTOR(struct rank_totals) ranks; /* those that were read, in order */
	struct efficiency efficiency;

	/* These need timed events. */
	VECTOR(struct wait_site) sites; /* the longest first */
	VECTOR(struct rank_wait) rank_waits;
	VECTOR(struct wait_cause) causes;
	uint64_t pattern_ns[WAIT_PATTERNS], waited_ns;
	VECTOR(struct critical_part) critical; /* the longest first */
	VECTOR(struct critical_share) critical_shares;
	uint64_t critical_ns;
};

struct waits_options {
	struct trace_input input;
	bool corrects_time;
};

/* Every process of the post calls it. Input without MPI ranks is an error with ENODATA. */
MUST_CHECK struct error *waits_analyse(struct waits *waits, const struct waits_options *options,
				       const struct post *post);

/* What percentages are of: the job's time, once for each rank. */
static inline uint64_t waits_whole_ns(const struct waits *waits)
{
	return MAX(waits->efficiency.runtime_ns * waits->ranks.count, waits->waited_ns);
}

/* Also serves as SCOPED(waits_free). */
void waits_free(struct waits *waits);
