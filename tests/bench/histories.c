// SPDX-License-Identifier: GPL-2.0-only
/*
 * For flags.py. "score SEED HISTORIES SAMPLES NOISE" prints a trial_score, "short SEED HISTORIES
 * RUNS NOISE" two counts, and "time RUNS" the CPU seconds that judging so many runs takes.
 */
#include "../unit/history_rig.h"
#include "base/clock.h"

static void score(uint64_t seed, uint64_t histories, double samples, enum rig_noise noise)
{
	struct trial_score sum = { 0 };

	for (uint64_t i = 0; i < histories; i++)
		rig_trial(seed + i, samples, noise, &sum);
	printf("%zu %zu %zu %zu %zu %zu\n", sum.runs, sum.planted, sum.flagged, sum.near,
	       sum.in_range, sum.false_flags);
}

/* Prints how many histories have a false flag, and in how many a step of 10% is flagged. */
static void score_short(uint64_t seed, uint64_t histories, size_t runs, enum rig_noise noise)
{
	size_t with_false = 0, with_true = 0;
	struct rig rig;

	for (uint64_t i = 0; i < histories; i++) {
		bool has_false = false, has_true = false;

		rig_begin(&rig, seed + i, runs, TRIAL_FUNCTIONS, 240000);
		rig_multiply(&rig, 0, runs / 2, 0, 1.1);
		rig_measure(&rig, noise);
		rig_judge(&rig);
		vector_for_each(change, &rig.changes.items)
			if (change->fate == CHANGE_LASTS)
				*(change->row == rig.rows ? &has_true : &has_false) = true;
		with_false += has_false;
		with_true += has_true;
		rig_end(&rig);
	}
	printf("%zu %zu\n", with_false, with_true);
}

/* Some function changes in every tenth run. */
static void time_judging(size_t runs)
{
	struct rig rig;

	rig_begin(&rig, 1, runs, TRIAL_FUNCTIONS, 240000);
	for (size_t run = 10; run < runs; run += 10)
		rig_multiply(&rig, (size_t)(rig_uniform(&rig) * 50), run, 0,
			     exp(0.1 * rig_normal(&rig)));
	rig_measure(&rig, RIG_POISSON);

	const uint64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	rig_judge(&rig);
	printf("%f\n", (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / NS_PER_S);
	rig_end(&rig);
}

int main(int argc, char **argv)
{
	if (argc == 6 && !strcmp(argv[1], "score"))
		score(strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10),
		      strtod(argv[4], NULL), (enum rig_noise)strtol(argv[5], NULL, 10));
	else if (argc == 6 && !strcmp(argv[1], "short"))
		score_short(strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10),
			    strtoull(argv[4], NULL, 10), (enum rig_noise)strtol(argv[5], NULL, 10));
	else if (argc == 3 && !strcmp(argv[1], "time"))
		time_judging(strtoull(argv[2], NULL, 10));
	else
		return 2;
	return 0;
}
