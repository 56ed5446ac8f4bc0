/* SPDX-License-Identifier: GPL-2.0-only */
/* Callgrind's format, which has no stacks: only what each line costs, and each call from it. */
#pragma once

#include "formats/named_threads.h"

/* In hprof's exports, a function of this object is a process. */
#define CALLGRIND_PROCESS_OBJECT "[process]"
#define CALLGRIND_UNKNOWN "???"
#define CALLGRIND_RECURSION "'2"

#define CALL_GRAPH_MAX_COSTS (1 << 27) /* sites times events */

enum graph_role {
	GRAPH_FUNCTION,
	GRAPH_PROCESS,
	GRAPH_CUT,
};

/* Strings are from one pool, and NULL if unknown. */
struct graph_function {
	const char *key; /* the name as the file has it */
	const char *object;
	uint32_t variant; /* tells namesakes apart; in an import it is the builder's thread */

	const char *name;
	uint8_t role; /* enum graph_role */
	bool guessed;
};

/* A line's own costs, or those of its calls to one function, with all that they call in turn. */
struct graph_site {
	const char *file;
	uint32_t function, line;
	uint32_t callee; /* or 0 */

	uint32_t frame; /* the builder's, once it has one */
};

/* Zeroed but for `event_count`, it is empty. */
struct call_graph {
	size_t event_count;
	INTERNED(struct graph_function) functions;
	INTERNED(struct graph_site) sites;
	VECTOR(uint64_t) costs; /* by site, then by event. Own costs add up to less than 2^63 */
};

static inline uint64_t *call_graph_costs(const struct call_graph *graph, uint32_t site)
{
	return &graph->costs.items[site * graph->event_count];
}

/* Recursive calls count again at each level, so their costs have no bound. */
static inline uint64_t add_capped(uint64_t a, uint64_t b)
{
	return MIN(MIN(a, INT64_MAX) + MIN(b, INT64_MAX), INT64_MAX);
}

/* The costs of a site, which are 0 if it is new. NULL if memory ran out. */
uint64_t *call_graph_add_site(struct call_graph *graph, const struct graph_site *site,
			      uint32_t *number);

/* A function's sites are sites[starts[FUNCTION]] up to sites[starts[FUNCTION + 1]]. */
struct site_index {
	uint32_t *starts, *sites;
};

/* With `groups`, which gives each function a number up to `group_count`, it is by those. */
MUST_CHECK struct error *site_index_build(struct site_index *index, const struct call_graph *graph,
					  const uint32_t *groups, size_t group_count);

#define site_index_for_each(site, index, key)                              \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                   \
	for (const uint32_t *site = (index)->sites + (index)->starts[key]; \
	     (site) < (index)->sites + (index)->starts[(key) + 1]; (site)++)

void site_index_free(struct site_index *index);

/*
 * Numbers each cycle, and each function that is in none, from 1 and with callees before their
 * callers. `groups` is by function, and zeroed.
 */
MUST_CHECK struct error *call_graph_find_cycles(const struct call_graph *graph,
						const struct site_index *by_function,
						uint32_t *groups, size_t *group_count);

/* Gives the builder stacks that add up to the graph, and uses its costs up. */
MUST_CHECK struct error *call_graph_make_stacks(struct call_graph *graph, struct builder *builder,
						struct named_threads *threads);

void call_graph_free(struct call_graph *graph);
