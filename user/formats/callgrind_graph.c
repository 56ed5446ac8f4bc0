// SPDX-License-Identifier: GPL-2.0-only
/* The call graph, and its cycles. */
#include "formats/callgrind.h"

uint64_t *call_graph_add_site(struct call_graph *graph, const struct graph_site *site,
			      uint32_t *number)
{
	*number = intern(&graph->sites, site, callee);

	size_t wanted = graph->sites.count * graph->event_count;

	if (!*number || !vector_reserve(&graph->costs, wanted))
		return NULL;
	while (graph->costs.count < wanted)
		graph->costs.items[graph->costs.count++] = 0;
	return call_graph_costs(graph, *number);
}

struct error *site_index_build(struct site_index *index, const struct call_graph *graph,
			       const uint32_t *groups, size_t group_count)
{
	size_t keys = groups ? group_count : interned_count(&graph->functions);

	index->starts = calloc(keys + 2, sizeof(*index->starts));
	index->sites = calloc(graph->sites.count + 1, sizeof(*index->sites));
	TRY_ALLOC(index->starts && index->sites);
	interned_for_each(site, &graph->sites)
		index->starts[groups ? groups[site->function] : site->function]++;
	for (size_t key = 1; key <= keys + 1; key++)
		index->starts[key] += index->starts[key - 1];
	for (size_t site = interned_count(&graph->sites); site; site--) {
		uint32_t function = graph->sites.items[site].function;

		index->sites[--index->starts[groups ? groups[function] : function]] = site;
	}
	return NULL;
}

void site_index_free(struct site_index *index)
{
	free(index->starts);
	free(index->sites);
}

/* Tarjan's algorithm, with its two stacks linked through these. */
struct visit {
	uint32_t order, lowest;
	uint32_t next_site; /* in the index */
	uint32_t caller, waiting_below;
};

struct error *call_graph_find_cycles(const struct call_graph *graph,
				     const struct site_index *by_function, uint32_t *groups,
				     size_t *group_count)
{
	SCOPED(drop_memory)
	struct visit *visits = calloc(graph->functions.count + 1, sizeof(*visits));
	uint32_t order = 0, waiting = 0;

	TRY_ALLOC(visits);
	*group_count = 0;
	for (uint32_t root = 1; root < graph->functions.count; root++) {
		for (uint32_t at = visits[root].order ? 0 : root; at;) {
			struct visit *visit = &visits[at];

			if (!visit->order) {
				visit->order = visit->lowest = ++order;
				visit->next_site = by_function->starts[at];
				visit->waiting_below = waiting;
				waiting = at;
			}
			if (visit->next_site < by_function->starts[at + 1]) {
				uint32_t callee =
					graph->sites.items[by_function->sites[visit->next_site++]]
						.callee;

				if (callee && !visits[callee].order) {
					visits[callee].caller = at;
					at = callee;
				} else if (callee && !groups[callee]) {
					visit->lowest = MIN(visit->lowest, visits[callee].order);
				}
				continue;
			}
			if (visit->lowest == visit->order)
				for (++*group_count; !groups[at];
				     waiting = visits[waiting].waiting_below)
					groups[waiting] = *group_count;
			at = visit->caller;
			visits[at].lowest = MIN(visits[at].lowest, visit->lowest);
		}
	}
	return NULL;
}

void call_graph_free(struct call_graph *graph)
{
	interned_free(&graph->functions);
	interned_free(&graph->sites);
	vector_free(&graph->costs);
}
