/* SPDX-License-Identifier: GPL-2.0-only */
/* Generated histories with known changes, for test_changes.c and tests/bench/histories.c. */
#pragma once

#include <math.h>
#include <stdio.h>

#include "analysis/changes.h"

#define RIG_QUANTUM 250000.0
#define RIG_HEAVY 5 /* functions that hold from 5 to 8% each. The others follow Zipf's law */
#define RIG_NAME 24

enum rig_noise {
	RIG_NONE,
	RIG_POISSON,	    /* and 1% run-wide, as have all that follow */
	RIG_OVER_DISPERSED, /* twice Poisson's variance, and a further 1% in each function */
	RIG_HEAVY_TAILED,   /* a further 1% in each; that and the run-wide are Student's t(3) */
	RIG_CORRELATED, /* a further 1% in each; that and the run-wide keep 0.6 from run to run */
};

struct rig {
	uint64_t random;
	struct history history;
	struct history_row *rows;
	double *costs; /* expected samples, until rig_measure() */
	double *totals, *quanta;
	char (*names)[RIG_NAME];
	struct changes changes;
};

static inline double rig_uniform(struct rig *rig)
{
	uint64_t mixed = rig->random += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return ((double)((mixed ^ mixed >> 31) >> 11) + 0.5) * 0x1p-53;
}

static inline double rig_normal(struct rig *rig)
{
	const double radius = sqrt(-2 * log(rig_uniform(rig)));

	return radius * cos(2 * M_PI * rig_uniform(rig));
}

/* Exact for small means, and for others the normal with Poisson's skew. */
static inline double rig_poisson(struct rig *rig, double mean)
{
	if (mean > 30) {
		const double z = rig_normal(rig);

		return fmax(0, round(mean + sqrt(mean) * z + (z * z - 1) / 6));
	}

	double left = rig_uniform(rig), term = exp(-mean);
	int count = 0;

	for (; left > term && term > 0; term *= mean / ++count)
		left -= term;
	return count;
}

static inline void rig_begin(struct rig *rig, uint64_t seed, size_t runs, size_t functions,
			     double samples)
{
	const size_t heavy = MIN(functions, RIG_HEAVY);
	double light = 1, harmonic = 0;

	*rig = (struct rig){ .random = seed * 0xd1342543de82ef95,
			     .rows = calloc(functions, sizeof(*rig->rows)),
			     .costs = calloc(functions * runs, sizeof(double)),
			     .totals = calloc(runs, sizeof(double)),
			     .quanta = calloc(runs, sizeof(double)),
			     .names = calloc(functions, RIG_NAME) };
	if (!rig->rows || !rig->costs || !rig->totals || !rig->quanta || !rig->names)
		abort();
	rig->history =
		(struct history){ runs, rig->totals, rig->quanta, NULL, rig->rows, functions };
	for (size_t f = heavy; f < functions; f++)
		harmonic += 1 / (double)f;
	for (size_t f = 0; f < functions; f++) {
		const double share =
			f < heavy ? 0.05 + 0.03 * rig_uniform(rig) : light / harmonic / (double)f;

		light -= f < heavy ? share : 0;
		snprintf(rig->names[f], RIG_NAME, "f%zu", f);
		rig->rows[f] = (struct history_row){ rig->names[f], SCOPE_FUNCTION,
						     rig->costs + f * runs, NULL };
		for (size_t run = 0; run < runs; run++)
			rig->rows[f].costs[run] = share * samples;
	}
}

static inline void rig_end(struct rig *rig)
{
	changes_free(&rig->changes);
	free(rig->rows);
	free(rig->costs);
	free(rig->totals);
	free(rig->quanta);
	free(rig->names);
}

/* From run `from` up to `to`, or to the end for 0. */
static inline void rig_multiply(struct rig *rig, size_t function, size_t from, size_t to,
				double factor)
{
	for (size_t run = from; run < (to ?: rig->history.run_count); run++)
		rig->rows[function].costs[run] *= factor;
}

/* The next of a series of deviations, whose scale is 1%. */
static inline double rig_wobble(struct rig *rig, enum rig_noise noise, double earlier)
{
	const double normal = 0.01 * rig_normal(rig);
	double squares = 0;

	if (noise == RIG_CORRELATED)
		return 0.6 * earlier + 0.8 * normal;
	for (int i = 0; noise == RIG_HEAVY_TAILED && i < 3; i++)
		squares += pow(rig_normal(rig), 2) / 3;
	return squares ? normal / sqrt(squares) : normal;
}

static inline void rig_measure(struct rig *rig, enum rig_noise noise)
{
	const size_t runs = rig->history.run_count;
	const double clump = noise == RIG_OVER_DISPERSED ? 2 : 1;
	double *factors = rig->quanta, wobble = 0;

	for (size_t run = 0; run < runs; run++)
		factors[run] = exp(wobble = noise ? rig_wobble(rig, noise, wobble) : 0);
	for (size_t f = 0; f < rig->history.row_count; f++) {
		double *costs = rig->rows[f].costs;

		wobble = 0;
		for (size_t run = 0; run < runs; run++) {
			if (noise > RIG_POISSON)
				costs[run] *= exp(wobble = rig_wobble(rig, noise, wobble));
			if (noise)
				costs[run] =
					clump * rig_poisson(rig, costs[run] * factors[run] / clump);
			costs[run] = round(costs[run]) * RIG_QUANTUM;
			rig->totals[run] += rig->rows[f].scope == SCOPE_FUNCTION ? costs[run] : 0;
		}
	}
	for (size_t run = 0; run < runs; run++)
		rig->quanta[run] = RIG_QUANTUM;
}

static inline void rig_judge(struct rig *rig)
{
	changes_free(&rig->changes);
	if (changes_find(&rig->history, &CHANGES_DEFAULT_LIMITS, &rig->changes))
		abort();
}

#define TRIAL_RUNS 300
#define TRIAL_FUNCTIONS 1000
#define TRIAL_STEPS 3	/* each of 3%, in a heavy function of its own */
#define TRIAL_MARGIN 10 /* runs at either end that get none */
#define TRIAL_NEAR 2
#define TRIAL_FAR 20 /* a flag that is further from its step is a false one */

struct trial_score {
	size_t runs, planted, flagged, near, in_range, false_flags;
};

/* Adds to the score. A flag that is not for a planted step is false, improvements too. */
static inline void rig_trial(uint64_t seed, double samples, enum rig_noise noise,
			     struct trial_score *score)
{
	size_t places[TRIAL_STEPS];
	bool is_flagged[TRIAL_STEPS] = { 0 };
	struct rig rig;

	rig_begin(&rig, seed, TRIAL_RUNS, TRIAL_FUNCTIONS, samples);
	for (size_t f = 0; f < TRIAL_STEPS; f++) {
		places[f] = TRIAL_MARGIN +
			    (size_t)(rig_uniform(&rig) * (TRIAL_RUNS - 2 * TRIAL_MARGIN));
		rig_multiply(&rig, f, places[f], 0, 1.03);
	}
	rig_measure(&rig, noise);
	rig_judge(&rig);
	score->runs += TRIAL_RUNS;
	score->planted += TRIAL_STEPS;
	vector_for_each(change, &rig.changes.items) {
		const size_t f = change->row ? (size_t)(change->row - rig.rows) : SIZE_MAX;
		const struct change_point *point = &change->point;

		if (change->fate != CHANGE_LASTS)
			continue;
		if (f >= TRIAL_STEPS || is_flagged[f] || change_size(change) < 0 ||
		    labs((long)point->at - (long)places[f]) > TRIAL_FAR) {
			score->false_flags++;
			continue;
		}
		is_flagged[f] = true;
		score->flagged++;
		score->near +=
			!point->is_gradual && labs((long)point->at - (long)places[f]) <= TRIAL_NEAR;
		score->in_range += point->earliest <= places[f] && places[f] <= point->latest;
	}
	rig_end(&rig);
}
