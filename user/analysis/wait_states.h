/* SPDX-License-Identifier: GPL-2.0-only */
/* What the steps of waits_analyse() share. Each process works on its own ranks. */
#pragma once

#include "analysis/timeline.h"
#include "analysis/waits.h"

struct wait {
	struct period period;
	struct moment late; /* after the period, if the call did not stay for it */
	int64_t in_step_ns; /* when a collective operation last held both ranks */
	uint32_t rank, path;
	uint16_t lane;
	uint8_t pattern;
	bool is_in_finalize;
};

enum result_kind {
	RESULT_WAIT,	 /* pattern, path, rank, count, ns and longest_ns */
	RESULT_CAUSE,	 /* pattern, path, the late rank, place and ns */
	RESULT_CRITICAL, /* place, rank and ns */
	RESULT_WORK,	 /* critical_code() for the place, and ns */
};

/* For the first process. Paths and places are steps' IDs, and those with one key add up. */
struct result {
	uint64_t path, place;
	uint32_t rank;
	uint16_t kind, pattern;

	uint64_t count, ns, longest_ns;
};

struct wait_search {
	struct trace *trace;
	struct post *post;
	VECTOR(struct wait) waits;
	INTERNED(struct result) results;
};

/* What the critical path is summed by. Stretches without samples need have nothing in common. */
static inline uint64_t critical_code(const struct step *step)
{
	return step->kind == STEP_UNSAMPLED ? step->id : step->code;
}

MUST_CHECK struct error *wait_search_add(struct wait_search *search, const struct result *result);

/* In this order. */
MUST_CHECK struct error *find_wait_states(struct wait_search *search);
MUST_CHECK struct error *find_wait_causes(struct wait_search *search);
MUST_CHECK struct error *find_critical_path(struct wait_search *search);

/* For a first process whose `waits` has its ranks. */
MUST_CHECK struct error *gather_wait_results(struct wait_search *search, struct waits *waits);
MUST_CHECK struct error *find_wait_origins(struct waits *waits);
