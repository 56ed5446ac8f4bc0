/* SPDX-License-Identifier: GPL-2.0-only */
/* The steps of diff_build(), in their order. */
#pragma once

#include "profile/diff.h"

MUST_CHECK PRINTF_LIKE(2, 3) struct error *diff_note(struct diff *diff, const char *format, ...);

/* diff_runs.c: chooses the events, and sorts the runs into repeats. */
MUST_CHECK struct error *diff_pair_runs(struct diff *diff);

/* diff_names.c: gives the sites their images and functions, and finds the function asked for. */
MUST_CHECK struct error *diff_match_names(struct diff *diff);

/* diff_lines.c: gives them their files and lines. */
MUST_CHECK struct error *diff_match_lines(struct diff *diff);

/* diff_loops.c */
MUST_CHECK struct error *diff_match_loops(struct diff *diff);

/* diff_rows.c: fills a table's rows and cells. `by_total` has been set. */
MUST_CHECK struct error *diff_sum_rows(struct diff *diff, enum diff_view view, unsigned int keys,
				       struct diff_table *table);
void diff_table_free(struct diff_table *table);

/* diff_shift.c: gives each repeat its scale, from the cells of `functions`. */
MUST_CHECK struct error *diff_find_shift(struct diff *diff);

/* diff_noise.c */
void diff_estimate_total(struct diff *diff);
MUST_CHECK struct error *diff_estimate_rows(const struct diff *diff, struct diff_table *table);

/* diff_doubts.c: notes what may mislead. */
MUST_CHECK struct error *diff_note_doubts(struct diff *diff);

static inline char diff_side_letter(int side)
{
	return side == DIFF_A ? 'A' : 'B';
}

static inline double diff_samples_in(const struct diff_side *side, const struct amount *amount)
{
	return side->sample_weight > 0 ? (double)amount->weight / side->sample_weight
				       : (double)amount->samples;
}

/* Counted from 1, or 0 if the run is left out. */
static inline uint32_t diff_repeat_of(const struct diff_side *side, const struct profile_cost *cost)
{
	return side->repeat_of_run[profile_process_of(side->profile, cost->thread)->run];
}
