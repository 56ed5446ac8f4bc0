// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the event, runs every rule, and ranks what they find. */
#include "analysis/findings.h"

#include "analysis/analysis.h"
#include "profile/sources.h"

static struct error *(*const rules[])(struct analysis *analysis) = {
	find_hot_spots, find_overheads, find_imbalance, find_waiting, find_stalls, find_doubts,
};

/* 0 for an event that says nothing of time. */
static int nearness_to_time(const struct profile_event *event)
{
	if (event->off_cpu)
		return 0;
	if (event->is_time || event_is_called(event, CYCLE_EVENTS))
		return 2;
	return event_is_called(event, INSTRUCTION_EVENTS " ref-cycles samples PERF_TICKS");
}

static struct error *choose_event(const struct profile *profile, uint32_t *chosen)
{
	int best = -1;

	TRY(profile_find_event(profile, NULL, chosen));
	interned_for_each(event, &profile->events) {
		if (event->sum || !event_has_samples(event) || nearness_to_time(event) <= best)
			continue;
		best = nearness_to_time(event);
		*chosen = event - profile->events.items;
	}
	return NULL;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(a->kind == FINDING_DOUBT, b->kind == FINDING_DOUBT) ?:
	       COMPARE(b->rank, a->rank) ?:
	       COMPARE(b->kind, a->kind) ?:
					   strcmp(a->title, b->title);
}

static void analysis_free(struct analysis *analysis)
{
	attribution_free(&analysis->attribution);
}

struct error *finding_list_make(struct profile *profile, const struct image_search *search,
				const struct selection *selection, struct finding_list *findings)
{
	SCOPED(analysis_free)
	struct analysis analysis = { profile, search, *selection, .findings = findings };

	if (!selection->event)
		TRY(choose_event(profile, &analysis.selection.event));
	findings->event = analysis.selection.event;
	analysis.event = &profile->events.items[findings->event];
	analysis.total = profile_total(profile, &analysis.selection);
	analysis.measures_work = nearness_to_time(analysis.event);
	TRY(profile_find_sources(profile, search, SOURCE_WITH_LOOPS));
	TRY(attribution_build(profile, &analysis.attribution));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		TRY(rules[i](&analysis));
	finding_list_sort(findings);
	return NULL;
}

void finding_list_sort(struct finding_list *findings)
{
	vector_sort(&findings->list, compare_findings);
}

void finding_list_free(struct finding_list *findings)
{
	vector_free(&findings->list);
}
