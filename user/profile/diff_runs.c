// SPDX-License-Identifier: GPL-2.0-only
/* What is compared with what: the two events, and the repeats of each side. */
#include <math.h>
#include <strings.h>

#include "profile/diff_steps.h"
#include "profile/statistics.h"

#define MIN_COUNTED_SAMPLES 1.5 /* in the mean sum, of a tool that counts them */
#define SHARES_TOTAL 100.0

enum kinship {
	UNRELATED,
	BOTH_TIMES,
	SYNONYMS,
	SAME_NAME,
};

/* From 1 for the events that perf, PAPI and callgrind call differently, and else 0. */
static size_t family_of(const char *name)
{
	static const char *const families[][3] = {
		{ "cycles", "cpu-cycles", "PAPI_TOT_CYC" },
		{ "instructions", "Ir", "PAPI_TOT_INS" },
		{ "branches", "branch-instructions", "PAPI_BR_INS" },
		{ "page-faults", "faults" },
		{ "branch-misses", "PAPI_BR_MSP" },
	};
	size_t length = strcspn(name, ":");

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		for (size_t j = 0; j < ARRAY_SIZE(*families) && families[i][j]; j++)
			if (!strncasecmp(name, families[i][j], length) && !families[i][j][length])
				return i + 1;
	return 0;
}

static enum kinship kinship(const struct profile_event *a, const struct profile_event *b)
{
	/* A unit names the decimals of a count that has them. */
	bool same_unit = !strcmp(a->unit, b->unit) ||
			 (a->decimals != b->decimals && !a->is_time && !b->is_time);

	if (!strcasecmp(a->name, b->name) && same_unit)
		return SAME_NAME;
	if (family_of(a->name) && family_of(a->name) == family_of(b->name))
		return SYNONYMS;
	return a->is_time && b->is_time && a->off_cpu == b->off_cpu ? BOTH_TIMES : UNRELATED;
}

static bool is_candidate(const struct diff_side *side, uint32_t event)
{
	return side->selection.event ? event == side->selection.event
				     : event_has_samples(&side->profile->events.items[event]);
}

/* Other tools list counts of visits or samples before the time that people want. */
static int merit(const struct profile_event *a, const struct profile_event *b)
{
	return 3 * (int)kinship(a, b) + (a->summed && a->is_time) + (b->summed && b->is_time);
}

static struct error *choose_events(struct diff *diff)
{
	struct diff_side *a = &diff->sides[DIFF_A], *b = &diff->sides[DIFF_B];
	uint32_t chosen[DIFF_SIDES] = { 0 };
	int best = -1;

	for (uint32_t i = 1; i < a->profile->events.count; i++) {
		for (uint32_t j = 1; is_candidate(a, i) && j < b->profile->events.count; j++) {
			int score =
				merit(&a->profile->events.items[i], &b->profile->events.items[j]);

			if (is_candidate(b, j) && score > best) {
				best = score;
				chosen[DIFF_A] = i;
				chosen[DIFF_B] = j;
			}
		}
	}
	for_each_side(index) {
		struct diff_side *side = &diff->sides[index];

		side->selection.event = side->selection.event ?: chosen[index];
		if (!side->selection.event)
			TRY(profile_find_event(side->profile, NULL, &side->selection.event));
		side->event = &side->profile->events.items[side->selection.event];
	}
	diff->in_shares = kinship(a->event, b->event) == UNRELATED;
	if (diff->in_shares)
		return diff_note(
			diff,
			"A's %s and B's %s have no common unit, so their shares are compared, and not their totals",
			a->event->name, b->event->name);
	if (strcmp(a->event->name, b->event->name) != 0)
		return diff_note(diff, "A's %s is compared with B's %s; -e chooses other events",
				 a->event->name, b->event->name);
	return NULL;
}

/* For each run, whether it measured the event, and what it has of it. */
struct yield {
	bool has_event;
	struct amount total;
};

static void find_yields(const struct diff_side *side, struct yield *yields)
{
	const struct profile *profile = side->profile;

	interned_for_each(measured, &profile->run_events)
		yields[measured->run].has_event |= measured->event == side->selection.event ||
						   measured->sum == side->selection.event;
	interned_for_each(cost, &profile->costs)
		if (selection_includes(&side->selection, profile, cost))
			amount_add(&yields[profile_process_of(profile, cost->thread)->run].total,
				   &cost->amount);
}

static const char *origin_of(const struct profile_run *run)
{
	for (size_t i = 0; i < run->about.tag_count; i++)
		if (!strcmp(run->about.tags[i].key, ORIGIN_TAG))
			return run->about.tags[i].value;
	return run->path;
}

/* A run's path is the one that was given, or lies directly in it. */
uint32_t *diff_jobs_by_path(const struct profile *profile, const char *const *paths, size_t count)
{
	uint32_t *jobs = calloc(profile->runs.count + 1, sizeof(*jobs)), job = 0;

	for (size_t run = 0; jobs && run < profile->runs.count; run++) {
		const char *path = profile->runs.items[run].path;

		for (; job + 1 < count; job++) {
			size_t length = strlen(paths[job]);

			while (length && paths[job][length - 1] == '/')
				length--;
			if (!strncmp(path, paths[job], length) &&
			    (!path[length] || path[length] == '/'))
				break;
		}
		jobs[run] = job;
	}
	return jobs;
}

static struct error *add_repeats(struct diff *diff, int index)
{
	struct diff_side *side = &diff->sides[index];
	const struct profile *profile = side->profile;
	const uint32_t *jobs = diff->request.inputs[index].job_of_run;
	SCOPED(drop_memory) struct yield *yields = calloc(profile->runs.count + 1, sizeof(*yields));
	SCOPED(map_free) struct map repeats = { 0 };
	uint64_t weight = 0;
	size_t left_out = 0;

	TRY_ALLOC(yields);
	TRY_ALLOC(side->repeat_of_run = calloc(profile->runs.count + 1, sizeof(uint32_t)));
	find_yields(side, yields);
	for (uint32_t run = 0; run < profile->runs.count; run++) {
		uint32_t job = jobs ? jobs[run] : run, number = map_get(&repeats, job, 0);
		struct diff_repeat fresh = {
			.side = index,
			.start_wall_ns = profile->runs.items[run].about.start_wall_ns,
			.path = origin_of(&profile->runs.items[run]),
			.factor = side->event->is_time ? 1 : exp10(-side->event->decimals),
			.scale = 1,
		};

		if (profile->runs.items[run].first_part != run)
			continue;
		/* None of a rare event is a measurement. None of the chosen threads is not. */
		if (!yields[run].total.weight &&
		    (!yields[run].has_event || side->selection.threads || diff->in_shares)) {
			left_out++;
			continue;
		}
		if (!number) {
			TRY_ALLOC(vector_push(&diff->repeats, fresh));
			number = diff->repeats.count;
			TRY_ALLOC(map_put(&repeats, job, 0, number));
		}
		side->repeat_of_run[run] = number;
		amount_add(&diff->repeats.items[number - 1].total, &yields[run].total);
		weight += yields[run].total.weight;
	}
	side->repeat_count = repeats.count;
	if (!weight)
		return error_new(
			"%s has no samples of %s to compare; hprof info says what it holds",
			profile->path, side->event->name);
	if (!left_out)
		return NULL;
	return diff_note(diff, "%c has no %s in %zu of its runs, which are left out",
			 diff_side_letter(index), side->event->name, left_out);
}

/*
 * Some tools give sums and do not say of how many samples, which makes each sum count as one. The
 * light sums mostly are single samples, so they tell a sample's weight better.
 */
static struct error *weigh_samples(struct diff_side *side)
{
	SCOPED(drop_vector) VECTOR(struct weighted) sums = { 0 };
	double samples = 0;

	if (!side->event->summed || side->event->exact)
		return NULL;
	interned_for_each(cost, &side->profile->costs) {
		double weight = (double)cost->amount.weight / (double)MAX(cost->amount.samples, 1);

		if (cost->event != side->selection.event || !cost->amount.weight)
			continue;
		samples += (double)cost->amount.samples;
		TRY_ALLOC(vector_push(&sums, (struct weighted){ weight, 1 }));
	}
	if (sums.count && samples < MIN_COUNTED_SAMPLES * (double)sums.count) {
		weighted_sort(sums.items, sums.count);
		side->sample_weight = sums.items[sums.count / 4].value;
	}
	return NULL;
}

struct error *diff_pair_runs(struct diff *diff)
{
	for_each_side(side) {
		diff->sides[side].profile = diff->request.inputs[side].profile;
		diff->sides[side].selection = diff->request.inputs[side].selection;
	}
	TRY(choose_events(diff));
	for_each_side(side) {
		TRY(add_repeats(diff, side));
		TRY(weigh_samples(&diff->sides[side]));
	}
	vector_for_each(repeat, &diff->repeats)
		if (diff->in_shares)
			repeat->factor = SHARES_TOTAL / (double)repeat->total.weight;
	return NULL;
}
