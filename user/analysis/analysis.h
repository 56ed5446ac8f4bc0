/* SPDX-License-Identifier: GPL-2.0-only */
/* What the rules that make findings share. To add a rule, list it in findings.c. */
#pragma once

#include "analysis/attribution.h"
#include "analysis/findings.h"

/* In standard deviations. Chance passes it once in 700 times. */
#define NOISE_MARGIN 3.0

struct analysis {
	struct profile *profile;
	const struct image_search *search;
	struct selection selection; /* of one event */
	const struct profile_event *event;
	struct amount total;
	bool measures_work; /* its event is time, cycles or instructions, and not bytes or misses */
	struct attribution attribution;
	struct finding_list *findings;
};

MUST_CHECK struct error *find_hot_spots(struct analysis *analysis);
MUST_CHECK struct error *find_overheads(struct analysis *analysis);
MUST_CHECK struct error *find_imbalance(struct analysis *analysis);
MUST_CHECK struct error *find_waiting(struct analysis *analysis);
MUST_CHECK struct error *find_stalls(struct analysis *analysis);
MUST_CHECK struct error *find_doubts(struct analysis *analysis);

/* Zeroed, it is empty. Running out of memory is sticky, and analysis_add() reports it. */
struct draft {
	struct finding finding; /* but for its texts. Event 0 is the analysis's */
	struct buffer title, evidence, advice;
};

MUST_CHECK struct error *analysis_add(struct analysis *analysis, struct draft *draft);

/* Also serves as SCOPED(draft_free). */
void draft_free(struct draft *draft);

/* Makes it a finding on a share of the analysis's event, and begins its evidence with that. */
void draft_share(struct draft *draft, const struct analysis *analysis, const struct amount *amount,
		 double threshold_percent);

/* Whether this share of the analysis's event is over the threshold even if chance inflated it. */
bool analysis_exceeds(const struct analysis *analysis, uint64_t weight, double threshold_percent);

/* Whether it is one of `names`, which have spaces between, whatever its PMU and modifiers. */
bool event_is_called(const struct profile_event *event, const char *names);

#define BLOCKED_TITLE "Waiting for input, output or a timer"
#define BLOCKED_ADVICE                                                                      \
	"Faster code will not shorten this. Read and write in larger pieces or in another " \
	"thread, and do not sleep to poll."

#define CYCLE_EVENTS "cycles cpu-cycles cpu_cycles PAPI_TOT_CYC CPU_CLK_UNHALTED CYCLES_NOT_IN_HALT"
#define INSTRUCTION_EVENTS "instructions inst_retired PAPI_TOT_INS RETIRED_INSTRUCTIONS Ir"

#define analysis_for_each_cost(cost, analysis, chosen)       \
	interned_for_each(cost, &(analysis)->profile->costs) \
		if (selection_includes(chosen, (analysis)->profile, cost))

struct ranking_row {
	uint64_t key, subkey;

	uint32_t example; /* what the first to add to it gave */
	struct amount amount;
};

/* Amounts by a pair of numbers. Zeroed, it is empty. */
struct ranking {
	INTERNED(struct ranking_row) rows;
};

MUST_CHECK struct error *ranking_add(struct ranking *ranking, uint64_t key, uint64_t subkey,
				     uint32_t example, const struct amount *amount);

/* Heaviest first, from item 1. Nothing may be added afterwards. */
void ranking_sort(struct ranking *ranking);

/* Also serves as SCOPED(ranking_free). */
void ranking_free(struct ranking *ranking);

/* For the frame of that number. Its `percent` is 0. */
struct finding_place place_of_frame(const struct analysis *analysis, uint32_t number);

/* Adds the cost to the line of the user's that leads to it, or failing that, to its own. */
MUST_CHECK struct error *places_add(struct ranking *places, const struct analysis *analysis,
				    const struct profile_cost *cost);

/* Gives it the heaviest of them. `whole` is their event's weight. */
void draft_places(struct draft *draft, const struct analysis *analysis, struct ranking *places,
		  uint64_t whole);
