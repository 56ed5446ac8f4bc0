/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of `hprof stat`, and the counters whose sums they are. */
#pragma once

#include "events/event.h"

#define COUNT_MAX_EVENTS 4096

enum count_row_kind {
	COUNT_ROW_WHOLE,     /* a name that was asked for. The rows of its parts follow it */
	COUNT_ROW_CORE_TYPE, /* its share on one kind of core */
	COUNT_ROW_TERM,	     /* one event of a formula */
	COUNT_ROW_BOX,	     /* one box of an uncore PMU */
};

struct count_term {
	size_t event;
	int factor;
};

struct count_row {
	enum count_row_kind kind;
	char name[EVENT_NAME_SIZE];
	char base[EVENT_NAME_SIZE]; /* without its PMU and modifiers */
	const struct pmu *core;	    /* NULL for every kind */
	size_t whole;		    /* the row that it is a part of, or itself */
	size_t first_term, term_count;
	int factor; /* of a term in its formula; its own value is without it */
};

/* Zeroed, it is empty. An event that several rows need is there once. */
struct count_plan {
	event_vector events;
	VECTOR(struct count_row) rows;
	VECTOR(struct count_term) terms;
};

/* Adds the names in a value of -e. */
MUST_CHECK struct error *count_plan_add(struct count_plan *plan, const char *list);

/* Also serves as SCOPED(count_plan_free). */
void count_plan_free(struct count_plan *plan);

/* The first of its events, which has the unit and the exclusions of all. */
static inline const struct event *count_row_event(const struct count_plan *plan,
						  const struct count_row *row)
{
	return &plan->events.items[plan->terms.items[row->first_term].event];
}
