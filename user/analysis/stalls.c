// SPDX-License-Identifier: GPL-2.0-only
/* What hardware counters say: few instructions a cycle, and misses in caches and predictors. */
#include <math.h>

#include "analysis/analysis.h"

#define LOW_IPC 0.7
#define LEAST_SAMPLES 20
/* Counters do not tell the time that is lost, so a rate at its threshold ranks as this share. */
#define RANK_AT_THRESHOLD 20

#define LOCALITY                                                                             \
	"Go through memory in order (the inner loop over the last index in C, the first in " \
	"Fortran), work in blocks that fit the cache, and prefer arrays to lists and pointers."

static const struct miss {
	const char *key, *title, *events;
	double threshold; /* in 1,000 instructions, or failing those, cycles */
	const char *advice;
} misses[] = {
	{ "cache_misses", "Data is not in the cache",
	  "cache-misses LLC-load-misses PAPI_L3_TCM PAPI_L3_DCM ll_cache_miss_rd DLmr", 5,
	  LOCALITY },
	{ "l1_misses", "Data is not in the first-level cache",
	  "L1-dcache-load-misses PAPI_L1_DCM l1d_cache_refill D1mr", 50, LOCALITY },
	{ "tlb_misses", "Data is scattered over many pages",
	  "dTLB-load-misses PAPI_TLB_DM dtlb_walk", 2,
	  "Keep together what is used together, or try huge pages: "
	  "GLIBC_TUNABLES=glibc.malloc.hugetlb=1." },
	{ "branch_misses", "Branches are hard to predict",
	  "branch-misses PAPI_BR_MSP br_mis_pred br_mis_pred_retired Bcm", 10,
	  "Sort or group the data so that a test comes out alike many times in a row, or "
	  "replace it with arithmetic, such as min, max or a table." },
};

struct counted {
	struct selection selection;
	const struct profile_event *event; /* NULL if there is none with enough samples */
	struct amount total;
};

/* The letters after a name, such as the u of cycles:u and of cpu/cycles/u. */
static bool has_modifier(const struct profile_event *event, char letter)
{
	const char *mark = strrchr(event->name, ':') ?: strrchr(event->name, '/');

	return mark && !mark[1 + strspn(mark + 1, "ukhpPGHIDSWe")] && strchr(mark, letter);
}

static bool count_the_same_code(const struct profile_event *a, const struct profile_event *b)
{
	return has_modifier(a, 'u') - has_modifier(a, 'k') ==
	       has_modifier(b, 'u') - has_modifier(b, 'k');
}

/* The runs of a directory may have counted different things. */
static bool are_of_the_same_runs(const struct profile *profile, const struct profile_event *a,
				 const struct profile_event *b)
{
	int64_t balance = 0;

	interned_for_each(held, &profile->run_events) {
		const struct profile_event *event = &profile->events.items[held->event];

		balance += ((event == a) - (event == b)) * ((int64_t)held->run + 1);
	}
	return !balance || (a->is_sum && b->is_sum);
}

static struct counted find_event(const struct analysis *analysis, const char *names,
				 const struct profile_event *partner)
{
	const struct profile *profile = analysis->profile;
	struct counted found = { .selection = analysis->selection };

	interned_for_each(event, &profile->events) {
		if (event->sum || event->uncounted || !event_is_called(event, names) ||
		    (partner && !(count_the_same_code(event, partner) &&
				  are_of_the_same_runs(profile, event, partner))))
			continue;
		found.selection.event = event - profile->events.items;
		found.total = profile_total(profile, &found.selection);
		if (found.total.weight && (event->exact || found.total.samples >= LEAST_SAMPLES)) {
			found.event = event;
			break;
		}
	}
	return found;
}

static double ratio_of(const struct counted *a, const struct counted *b)
{
	return (double)a->total.weight / (double)b->total.weight;
}

/* The factor by which chance may have changed their ratio. */
static double noise_of(const struct counted *a, const struct counted *b)
{
	return exp(NOISE_MARGIN * sqrt((a->event->exact ? 0 : 1 / (double)a->total.samples) +
				       (b->event->exact ? 0 : 1 / (double)b->total.samples)));
}

static struct error *report(struct analysis *analysis, struct draft *draft,
			    const struct counted *counted, double excess)
{
	SCOPED(ranking_free) struct ranking places = { 0 };

	analysis_for_each_cost(cost, analysis, &counted->selection)
		TRY(places_add(&places, analysis, cost));
	draft_places(draft, analysis, &places, counted->total.weight);
	draft->finding.kind = FINDING_WASTE;
	draft->finding.event = counted->selection.event;
	draft->finding.samples = counted->total.samples;
	draft->finding.rank = MIN(RANK_AT_THRESHOLD * excess, 100);
	if (draft->finding.place_count)
		buffer_printf(&draft->evidence, " The shares below are of %s.",
			      counted->event->name);
	return analysis_add(analysis, draft);
}

static struct error *find_low_ipc(struct analysis *analysis)
{
	struct counted cycles = find_event(analysis, CYCLE_EVENTS, NULL);
	struct counted instructions = find_event(analysis, INSTRUCTION_EVENTS, cycles.event);

	if (!cycles.event || !instructions.event)
		return NULL;

	double ipc = ratio_of(&instructions, &cycles);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "low_ipc",
					    .measure = "ipc",
					    .value = ipc,
					    .threshold = LOW_IPC } };

	if (ipc * noise_of(&instructions, &cycles) > LOW_IPC)
		return NULL;
	buffer_printf(&draft.title, "The CPU is mostly stalled");
	buffer_printf(
		&draft.evidence,
		"It completes %.2f instructions a cycle; code that keeps it busy does 2 or more.",
		ipc);
	buffer_printf(
		&draft.advice,
		"It usually waits for memory, or else for divisions or after wrong guesses at "
		"branches. -e cache-misses and -e branch-misses tell which.");
	return report(analysis, &draft, &cycles, LOW_IPC / ipc);
}

static struct error *find_misses(struct analysis *analysis, const struct miss *miss)
{
	struct counted missed = find_event(analysis, miss->events, NULL);
	struct counted base = find_event(analysis, INSTRUCTION_EVENTS, missed.event);
	bool by_cycles = !base.event;

	if (by_cycles)
		base = find_event(analysis, CYCLE_EVENTS, missed.event);
	if (!missed.event || !base.event)
		return NULL;

	double rate = 1000 * ratio_of(&missed, &base);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = miss->key,
					    .value = rate,
					    .threshold = miss->threshold,
					    .measure = by_cycles ? "per_1000_cycles"
								 : "per_1000_instructions" } };

	if (rate / noise_of(&missed, &base) < miss->threshold)
		return NULL;
	buffer_printf(&draft.title, "%s", miss->title);
	buffer_printf(&draft.evidence, "There are %.1f %s in 1,000 %s; over %.0f is a lot.", rate,
		      missed.event->name, by_cycles ? "cycles" : "instructions", miss->threshold);
	buffer_printf(&draft.advice, "%s", miss->advice);
	return report(analysis, &draft, &missed, rate / miss->threshold);
}

struct error *find_stalls(struct analysis *analysis)
{
	TRY(find_low_ipc(analysis));
	for (size_t i = 0; i < ARRAY_SIZE(misses); i++)
		TRY(find_misses(analysis, &misses[i]));
	return NULL;
}
