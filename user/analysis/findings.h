/* SPDX-License-Identifier: GPL-2.0-only */
/* What a profile says in plain words. docs/explain.md lists the findings and their thresholds. */
#pragma once

#include "image/image.h"
#include "profile/profile.h"

#define FINDING_MAX_PLACES 3

enum finding_kind {
	FINDING_HOT_SPOT, /* where the work is, which need be no fault */
	FINDING_WASTE,	  /* a cost that the program might avoid */
	FINDING_DOUBT,	  /* a reason not to trust the profile */
};

/* The user's own code, as near to the cost as the stacks show it. */
struct finding_place {
	const char *function;
	const char *file; /* NULL if unknown */
	uint32_t line, image;
	double percent; /* of the finding's event */
};

/* A command that shows more of it. Whoever prints it adds the input, and the user's options. */
struct finding_look {
	const char *what;    /* that it shows; NULL if there is no command */
	const char *command; /* as "hprof report -g" */
	uint32_t function;   /* its operand, or 0 */
	bool of_all_events;
};

/* Strings are the profile's, or constants. */
struct finding {
	const char *key; /* for programs, as "allocator" */
	enum finding_kind kind;
	const char *title, *evidence, *advice;
	struct finding_look look;
	uint32_t event;
	uint64_t samples; /* behind it */

	/* `value` lies beyond `threshold`, by more than sampling noise. */
	const char *measure; /* their unit, as "percent" */
	double value, threshold;

	double rank; /* the percentage of the run that is at stake, measured or guessed */
	struct finding_place places[FINDING_MAX_PLACES];
	size_t place_count;
};

/* Zeroed, it is empty. */
struct finding_list {
	uint32_t event;		     /* that stands for time, or that the user chose */
	VECTOR(struct finding) list; /* by rank, and the doubts last */
};

/*
 * For a profile that has just been loaded, with the loops of imports. It looks up lines and loops
 * itself. With no event in `selection` it chooses the one that is nearest to time.
 */
MUST_CHECK struct error *finding_list_make(struct profile *profile,
					   const struct image_search *search,
					   const struct selection *selection,
					   struct finding_list *findings);

struct trace_input;

/* For an MPI job, whose `input` it reads again: what its POP efficiencies say. */
MUST_CHECK struct error *finding_list_add_efficiency(struct profile *profile,
						     const struct trace_input *input,
						     struct finding_list *findings);
void finding_list_sort(struct finding_list *findings);

/* Also serves as SCOPED(finding_list_free). */
void finding_list_free(struct finding_list *findings);
