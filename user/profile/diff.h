/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Compares two profiles, each of one run or of repeated runs: matches their code, sums it into the
 * rows of a view, and tells change from noise. docs/diff.md has the method.
 */
#pragma once

#include "base/buffer.h"
#include "profile/flat.h"

enum {
	DIFF_A,
	DIFF_B,
	DIFF_SIDES
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define for_each_side(side) for (int side = DIFF_A; (side) < DIFF_SIDES; (side)++)

#define DIFF_DEFAULT_CONFIDENCE 0.95
#define DIFF_DEFAULT_MIN_CHANGE 0.001
#define DIFF_MAX_CALLERS 128 /* of a row of the bottom-up view */

enum diff_view {
	DIFF_FLAT,
	DIFF_TOP_DOWN,
	DIFF_BOTTOM_UP,
	DIFF_NEIGHBOURS, /* the callers and callees of one function */
	DIFF_SOURCE,	 /* the lines of one function */
};

struct diff_input {
	struct profile *profile;    /* with its sources, if lines and inlined calls are to count */
	struct selection selection; /* with event 0, one is chosen that suits the other side's */

	/* NULL if each run is a repeat. Else runs with equal numbers here are parts of one. */
	const uint32_t *job_of_run;
};

struct diff_request {
	struct diff_input inputs[DIFF_SIDES];
	enum diff_view view;
	unsigned int keys;    /* enum flat_key; other views take only FLAT_INLINED and FLAT_LOOP */
	bool by_total;	      /* of the flat view and the source: with callees */
	const char *function; /* as typed, for the views of one */
	double confidence;    /* that nothing unchanged is flagged, over the total and all rows */
	double min_change;    /* as a part of A's total: what is less is not flagged */
	double min_share; /* the bottom-up view seeks no callers of what is less on both sides */

	/*
	 * May be NULL. Gives the lines that `image` was compiled from, each with a terminator, or
	 * NULL if they are not to be had. They need last only until the side's next call.
	 */
	const struct buffer *(*read_source)(void *context, int side, uint32_t image,
					    const char *file);
	void *context;
};

/* In the event's unit, for one run. If the diff is `in_shares`, every run has 100 in all. */
struct diff_estimate {
	double mean[DIFF_SIDES];
	double change; /* from A to B. A row's own: beyond what the run-wide shift explains */
	double margin; /* half the interval. All intervals hold at once, at the confidence */
	bool flagged;
};

enum diff_relation {
	DIFF_CALLER = 1,
	DIFF_ITSELF,
	DIFF_CALLEE,
};

/* Names are those that both sides share, and the diff's own. Keys that the view lacks are zero. */
struct diff_row {
	const char *command, *thread, *region, *image, *function, *loop, *file;
	uint64_t offset;
	uint32_t parent; /* in a tree */
	uint32_t cpu_plus_one;
	uint32_t line;	  /* as B counts, unless it is gone */
	uint8_t relation; /* enum diff_relation */
	bool is_gone;	  /* only A's source has the line. The last of the keys */

	uint32_t line_in_a;   /* 0 if A has no samples there */
	const char *shown_as; /* the function, also where it is no key; NULL if there are several */
	uint32_t depth;
	uint32_t first_line, next_line; /* in `diff.lines`: where a flagged function changed most */
	struct amount self[DIFF_SIDES], total[DIFF_SIDES]; /* over all runs */
	struct diff_estimate estimate;			   /* of Self or Total, as the table says */
};

/* What one repeat has of a row. */
struct diff_cell {
	uint32_t row, repeat;

	struct amount amount;
};

struct diff_table {
	INTERNED(struct diff_row) rows;
	INTERNED(struct diff_cell) cells;
	VECTOR(uint32_t) order; /* a tree's is depth first; else flagged rows come first */
	bool by_total;
	bool splits_functions; /* its rows are pieces of those of `diff.functions` */
};

struct diff_repeat {
	int side;
	struct amount total;
	const char *path;	/* of its first file */
	uint64_t start_wall_ns; /* 0 if unknown */
	double factor;		/* from its weights to the diff's unit */
	double scale;	 /* how slow it was, in the typical function. A's repeats average 1 */
	double slowness; /* the logarithm of that, less its side's mean */
};

/* A scope of one side, in the names that both share. */
struct diff_site {
	const char *image, *function, *loop, *file;
	const char
		*innermost; /* differs from `function` where an inlined call counts as its caller */
	uint32_t line, own_line;
	bool is_gone;
	bool is_level; /* a function or a loop in its own right */
};

/* A source file of one side. */
struct diff_file {
	const char *shared_path;
	const char *path; /* in the side's profile */
	uint32_t image;
	bool has_text; /* read_source() was asked, and gave it */
};

struct diff_side {
	struct profile *profile;
	struct selection selection;
	const struct profile_event *event;
	double sample_weight; /* an estimate where the format has no counts of samples; else 0 */
	size_t repeat_count;
	double slowness_squares;	/* summed over its repeats */
	uint32_t *repeat_of_run;	/* counted from 1; 0 for a run that is left out */
	struct diff_site *sites;	/* by scope */
	VECTOR(struct diff_file) files; /* from 1 */
	struct map file_numbers;	/* by shared path */
	const char *command,
		*shared_command; /* a program that has another name on the other side */
	bool has_lines;
};

struct diff {
	struct diff_request request;
	struct diff_side sides[DIFF_SIDES];
	VECTOR(struct diff_repeat) repeats;
	bool in_shares; /* the events have no common unit */
	const char *function;

	struct diff_estimate total;
	bool has_shift;		     /* enough functions have samples to tell it */
	double shift, shift_margin;  /* 1.1 if the typical function costs 10% more in B */
	double shift_variance;	     /* relative; that of its estimate from these runs */
	struct diff_table table;     /* the view */
	struct diff_table functions; /* by their own cost, whatever the view */
	struct diff_table lines;     /* see `first_line` */
	VECTOR(const char *) notes;  /* what was paired or left out, in plain words */
	struct strings strings;
};

/* For `job_of_run`: each path that was loaded is one job. The caller frees it. */
uint32_t *diff_jobs_by_path(const struct profile *profile, const char *const *paths, size_t count);

/* Fills the zeroed `diff`, which points into the profiles. */
MUST_CHECK struct error *diff_build(struct diff *diff, const struct diff_request *request);

/* Also serves as SCOPED(diff_free). */
void diff_free(struct diff *diff);

/* Whether there are repeats from which to tell the noise between runs. */
static inline bool diff_knows_run_noise(const struct diff *diff)
{
	return diff->repeats.count > DIFF_SIDES;
}

/* A change as a part of A's total. */
static inline double diff_part_of_total(const struct diff *diff, double change)
{
	return change / diff->total.mean[DIFF_A];
}

/* The flagged row that says most, or NULL. In a tree, the deepest that has most of its change. */
const struct diff_row *diff_main_change(const struct diff *diff);

size_t diff_count_flagged(const struct diff_table *table);

enum diff_gate_outcome {
	DIFF_GATE_PASSED,
	DIFF_GATE_UNSURE, /* passed, but the total's interval reaches beyond the limit */
	DIFF_GATE_TOTAL,
	DIFF_GATE_FUNCTIONS,
	DIFF_GATE_ONE_FUNCTION,
};

struct diff_gate {
	enum diff_gate_outcome outcome;
	double growth;		    /* what was held against the limit */
	const struct diff_row *row; /* the function that is most to blame, or NULL */
};

static inline bool diff_gate_failed(const struct diff_gate *gate)
{
	return gate->outcome > DIFF_GATE_UNSURE;
}

#define DIFF_GATE_MIN_SHARE 0.01

/*
 * Holds the growth of the total, and the net growth of the flagged functions, against `limit`, a
 * part of A's total. `function_limit` is a part of a function's own cost, for those that have
 * DIFF_GATE_MIN_SHARE in A. Either may be INFINITY.
 */
struct diff_gate diff_gate(const struct diff *diff, double limit, double function_limit);

/* The first of the chosen runs that is cut short or damaged, or NULL. */
const struct profile_run *diff_partial_run(const struct diff_side *side);
