// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes stacks of a call graph, by letting costs flow from callers to callees. A group is a cycle,
 * or a function that is in none. Each flow that enters a group takes its amount out of what the
 * group's sites have left, so every site is used up exactly, however the flows are shared.
 *
 * A graph has exponentially many paths. So only a group's heaviest flows take a share of every
 * site, and the others fill the sites in turn, which splits each site once more at most. If even
 * that makes too many stacks, the flows into each further group are joined in one that is cut.
 */
#include "base/progress.h"
#include "formats/callgrind.h"
#include "formats/marks.h"

/* Shares of single costs: for all groups by their weight, and besides for each site. */
#define SHARES_IN_ALL (1 << 20)
#define SHARES_PER_SITE 4

#define STEPS_IN_ALL (1 << 23)
#define STEPS_PER_SITE 32
#define SEARCHES_PER_STEP 16

typedef unsigned __int128 wide;

struct context {
	uint32_t thread, stack, depth;
	bool cut;
};

struct flow {
	struct context caller;
	uint32_t entry; /* the function that it enters */
	uint32_t index; /* of its amounts */
	float size;	/* its largest share of an event's total */
};

struct group {
	VECTOR(struct flow) flows;
	VECTOR(uint64_t) amounts; /* by flow, then by event */
};

/* How the flow in hand gets to a function of its group. */
struct member {
	uint32_t usual_call;   /* the dearest site that calls it from its cycle */
	uint32_t call;	       /* on the way from the entry */
	uint64_t search, turn; /* in which `call` and `caller` were set */
	struct context caller;
};

struct site_state {
	uint64_t turn; /* in which it began the flow */
	uint32_t flow;
};

struct stack_maker {
	struct call_graph *graph;
	struct builder *builder;
	struct named_threads *threads;

	struct site_index by_function, by_group;
	uint32_t *group_of; /* by function */
	size_t group_count, in_cycles;
	struct group *groups;
	struct member *members;
	struct site_state *site_states;
	uint64_t totals[RECORDING_MAX_EVENTS];
	double *sizes, all_sizes; /* of groups */

	/* Of the group in hand. */
	VECTOR(uint32_t) outlets; /* its sites, but for calls within it; own costs first */
	uint64_t left[RECORDING_MAX_EVENTS]; /* in all its outlets */
	uint32_t first_unused[RECORDING_MAX_EVENTS];
	uint32_t searched_from;
	VECTOR(uint32_t) usual, others; /* sites to follow */

	uint64_t turn, search, steps;
	bool was_cut, was_trimmed;
};

static void maker_free(struct stack_maker *maker)
{
	for (size_t i = 0; maker->groups && i <= maker->group_count; i++) {
		vector_free(&maker->groups[i].flows);
		vector_free(&maker->groups[i].amounts);
	}
	site_index_free(&maker->by_function);
	site_index_free(&maker->by_group);
	free(maker->group_of);
	free(maker->groups);
	free(maker->members);
	free(maker->site_states);
	free(maker->sizes);
	vector_free(&maker->outlets);
	vector_free(&maker->usual);
	vector_free(&maker->others);
}

static struct graph_site *site_at(const struct stack_maker *maker, uint32_t number)
{
	return &maker->graph->sites.items[number];
}

static bool is_inner_call(const struct stack_maker *maker, const struct graph_site *site)
{
	return maker->group_of[site->callee] == maker->group_of[site->function];
}

/* The part of `*amount` that `weight` is of `*weights`. Takes each from its whole. */
static uint64_t take_share(uint64_t *amount, uint64_t weight, wide *weights)
{
	uint64_t share = weight ? ((wide)*amount * weight + *weights / 2) / *weights : 0;

	*amount -= share;
	*weights -= weight;
	return share;
}

/*
 * A file's calls to a group may cost more than the group does: Xdebug's times overlap, and a part
 * may begin inside a call. Such calls are trimmed, callees first. Also finds what each group
 * weighs.
 */
static struct error *balance(struct stack_maker *maker, size_t event)
{
	struct balance {
		wide called;
		uint64_t total;
	};
	SCOPED(drop_memory)
	struct balance *groups = calloc(maker->group_count + 1, sizeof(*groups));
	const struct call_graph *graph = maker->graph;

	TRY_ALLOC(groups);
	for (uint32_t number = 1; number < graph->sites.count; number++)
		if (!is_inner_call(maker, site_at(maker, number)))
			groups[maker->group_of[site_at(maker, number)->callee]].called +=
				call_graph_costs(graph, number)[event];
	maker->totals[event] = groups[0].called;
	for (size_t group = 1; group <= maker->group_count; group++) {
		site_index_for_each(site, &maker->by_group, group)
		{
			struct balance *callee =
				&groups[maker->group_of[site_at(maker, *site)->callee]];
			uint64_t *cost = &call_graph_costs(graph, *site)[event];

			if (callee == &groups[group])
				continue;
			if (callee != groups && callee->called > callee->total) {
				*cost = take_share(&callee->total, *cost, &callee->called);
				maker->was_trimmed = true;
			}
			groups[group].total += *cost;
		}

		double size = (double)groups[group].total / (double)MAX(maker->totals[event], 1);

		maker->sizes[group] += size;
		maker->all_sizes += size;
	}
	return NULL;
}

static void find_usual_calls(struct stack_maker *maker)
{
	for (uint32_t number = 1; number < maker->graph->sites.count; number++) {
		const struct graph_site *site = site_at(maker, number);
		uint32_t *usual = &maker->members[site->callee].usual_call;

		if (!is_inner_call(maker, site) || site->callee == site->function)
			continue;
		maker->in_cycles += !*usual;
		if (!*usual || *call_graph_costs(maker->graph, number) >
				       *call_graph_costs(maker->graph, *usual))
			*usual = number;
	}
}

/* Finds one way from the entry to each function of its cycle, by the usual calls where it can. */
static struct error *search_cycle(struct stack_maker *maker, uint32_t entry)
{
	size_t next_other = 0, searched = 0;

	if (maker->searched_from == entry || !maker->members[entry].usual_call)
		return NULL;
	maker->searched_from = entry;
	maker->search++;
	maker->usual.count = maker->others.count = 0;
	for (uint32_t call = 0, function = entry;;) {
		if (maker->members[function].search != maker->search) {
			maker->members[function].search = maker->search;
			maker->members[function].call = call;
			site_index_for_each(site, &maker->by_function, function)
			{
				searched++;
				if (maker->members[site_at(maker, *site)->callee].usual_call ==
				    *site)
					TRY_ALLOC(vector_push(&maker->usual, *site));
				else if (is_inner_call(maker, site_at(maker, *site)))
					TRY_ALLOC(vector_push(&maker->others, *site));
			}
		}
		if (maker->usual.count)
			call = maker->usual.items[--maker->usual.count];
		else if (next_other < maker->others.count)
			call = maker->others.items[next_other++];
		else
			break;
		function = site_at(maker, call)->callee;
	}
	maker->steps += searched / SEARCHES_PER_STEP;
	return NULL;
}

static struct error *step_into(struct stack_maker *maker, struct context *context,
			       struct graph_site *site)
{
	const struct graph_function *function = &maker->graph->functions.items[site->function];
	struct recording_scope scope = { function->name, site->file, .line = site->line };
	uint32_t image;

	maker->steps++;
	if (function->role == GRAPH_PROCESS)
		return named_threads_find(maker->threads, maker->builder,
					  (struct named_thread){ .process_name = function->name },
					  &context->thread);
	if (function->role == GRAPH_CUT) {
		context->cut = true;
		return NULL;
	}
	if (context->depth == IMPORT_MAX_DEPTH) {
		*context = (struct context){ .thread = context->thread, .cut = true };
		maker->was_cut = true;
	}
	context->depth++;
	if (!site->frame) {
		TRY(builder_image(maker->builder, IMAGE_NAMED, function->object, NULL, &image));
		TRY(builder_named_frame(maker->builder, image, &scope, 1, function->guessed,
					&site->frame));
	}
	return builder_stack(maker->builder, context->stack, site->frame, &context->stack);
}

/* The stack on which the flow in hand reaches a site. */
static struct error *reach(struct stack_maker *maker, struct graph_site *site,
			   struct context *context)
{
	struct member *members = maker->members;
	uint32_t function = site->function;

	/* The search has ended, so its list is free. */
	for (maker->usual.count = 0; members[function].turn != maker->turn;
	     function = site_at(maker, members[function].call)->function)
		TRY_ALLOC(vector_push(&maker->usual, members[function].call));
	*context = members[function].caller;
	while (maker->usual.count) {
		struct graph_site *call = site_at(maker, maker->usual.items[--maker->usual.count]);

		TRY(step_into(maker, context, call));
		members[call->callee].caller = *context;
		members[call->callee].turn = maker->turn;
	}
	return step_into(maker, context, site);
}

static struct error *add_flow(struct stack_maker *maker, struct context caller, uint32_t entry)
{
	struct group *group = &maker->groups[maker->group_of[entry]];

	maker->steps += maker->graph->event_count / 4;
	TRY_ALLOC(vector_push(&group->flows,
			      (struct flow){ caller, entry, .index = group->flows.count }));
	for (size_t event = 0; event < maker->graph->event_count; event++)
		TRY_ALLOC(vector_push(&group->amounts, 0));
	return NULL;
}

static uint64_t *amounts_of(const struct stack_maker *maker, const struct group *group,
			    uint32_t index)
{
	return &group->amounts.items[index * maker->graph->event_count];
}

/* Moves an amount of the flow in hand out through a site. */
static struct error *drain(struct stack_maker *maker, uint32_t number, size_t event,
			   uint64_t amount)
{
	struct graph_site *site = site_at(maker, number);
	struct site_state *state = &maker->site_states[number];
	struct group *callee = &maker->groups[maker->group_of[site->callee]];
	struct context context = { 0 };

	if (!amount)
		return NULL;
	call_graph_costs(maker->graph, number)[event] -= amount;
	maker->left[event] -= amount;
	if (!site->callee) {
		TRY(reach(maker, site, &context));
		return builder_sample(
			maker->builder,
			&(struct recording_sample){ .weight = amount,
						    .thread = context.thread,
						    .stack = context.stack,
						    .event = event,
						    .stop = context.cut ? STOP_OF_MARK_CUT
									: HPROF_STOP_ROOT });
	}
	if (state->turn != maker->turn) {
		*state = (struct site_state){ maker->turn, callee->flows.count };
		TRY(reach(maker, site, &context));
		TRY(add_flow(maker, context, site->callee));
	}
	amounts_of(maker, callee, state->flow)[event] = amount;
	return NULL;
}

static struct error *share_out(struct stack_maker *maker, size_t event, uint64_t amount)
{
	wide weights = maker->left[event];

	for (size_t i = 0; amount && i < maker->outlets.count; i++) {
		uint32_t site = maker->outlets.items[i];

		TRY(drain(maker, site, event,
			  take_share(&amount, call_graph_costs(maker->graph, site)[event],
				     &weights)));
	}
	return NULL;
}

static struct error *fill_in_turn(struct stack_maker *maker, size_t event, uint64_t amount)
{
	for (uint32_t *at = &maker->first_unused[event]; amount && *at < maker->outlets.count;) {
		uint32_t site = maker->outlets.items[*at];
		uint64_t room = call_graph_costs(maker->graph, site)[event];

		*at += room <= amount;
		TRY(drain(maker, site, event, MIN(room, amount)));
		amount -= MIN(room, amount);
	}
	return NULL;
}

static struct error *pass_on(struct stack_maker *maker, const struct flow *flow,
			     const uint64_t *amounts, bool is_heavy)
{
	TRY(search_cycle(maker, flow->entry));
	maker->members[flow->entry].caller = flow->caller;
	maker->members[flow->entry].turn = ++maker->turn;
	for (size_t event = 0; event < maker->graph->event_count; event++)
		TRY(is_heavy ? share_out(maker, event, amounts[event])
			     : fill_in_turn(maker, event, amounts[event]));
	return NULL;
}

static struct error *list_outlets(struct stack_maker *maker, size_t group)
{
	size_t events = maker->graph->event_count;

	maker->outlets.count = 0;
	memset(maker->left, 0, events * sizeof(*maker->left));
	memset(maker->first_unused, 0, events * sizeof(*maker->first_unused));
	for (int calls = 0; calls <= 1; calls++)
		site_index_for_each(site, &maker->by_group, group)
		{
			if (!!site_at(maker, *site)->callee != calls ||
			    is_inner_call(maker, site_at(maker, *site)))
				continue;
			TRY_ALLOC(vector_push(&maker->outlets, *site));
			for (size_t event = 0; event < events; event++)
				maker->left[event] += call_graph_costs(maker->graph, *site)[event];
		}
	return NULL;
}

/* An uncalled cycle begins at the function whose dearest call most exceeds that to it. */
static uint32_t entry_of(const struct stack_maker *maker, size_t group)
{
	uint32_t entry = site_at(maker, maker->outlets.items[0])->function;
	double most = 0;

	site_index_for_each(site, &maker->by_group, group)
	{
		uint32_t function = site_at(maker, *site)->function;
		double excess = (double)*call_graph_costs(maker->graph, *site) -
				(double)*call_graph_costs(maker->graph,
							  maker->members[function].usual_call);

		if (excess > most) {
			most = excess;
			entry = function;
		}
	}
	return entry;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct flow *a = left, *b = right;

	return COMPARE(b->size, a->size) ?: COMPARE(a->index, b->index);
}

/* The lightest end soonest, in own costs. Those with one entry share a search. */
static int by_entry(const void *left, const void *right)
{
	const struct flow *a = left, *b = right;

	return COMPARE(a->entry, b->entry) ?: heaviest_first(b, a);
}

/* Returns how many flows, at the front, are heavy. */
static size_t rank_flows(const struct stack_maker *maker, size_t number)
{
	struct group *group = &maker->groups[number];
	size_t events = maker->graph->event_count;
	size_t sites = maker->by_group.starts[number + 1] - maker->by_group.starts[number];
	double shares =
		maker->sizes[number] ? SHARES_IN_ALL * maker->sizes[number] / maker->all_sizes : 0;
	size_t heavy = SHARES_PER_SITE + (size_t)shares / (sites * events);

	vector_for_each(flow, &group->flows)
		for (size_t event = 0; event < events; event++)
			flow->size = MAX(flow->size,
					 (float)amounts_of(maker, group, flow->index)[event] /
						 (float)MAX(maker->totals[event], 1));
	vector_sort(&group->flows, heaviest_first);
	if (heavy < group->flows.count)
		qsort(group->flows.items + heavy, group->flows.count - heavy, sizeof(struct flow),
		      by_entry);
	return heavy;
}

static bool has_steps_left(const struct stack_maker *maker)
{
	return maker->steps < STEPS_IN_ALL + STEPS_PER_SITE * maker->graph->costs.count;
}

static struct error *pass_group(struct stack_maker *maker, size_t number)
{
	struct group *group = &maker->groups[number];
	uint64_t rest[RECORDING_MAX_EVENTS];
	struct flow root = { 0 };

	TRY(list_outlets(maker, number));
	if (!maker->outlets.count)
		return NULL;
	root.entry = entry_of(maker, number);
	root.caller.thread = maker->graph->functions.items[root.entry].variant;

	size_t heavy = rank_flows(maker, number);

	for (size_t i = 0; i < group->flows.count && !root.caller.cut; i++) {
		const struct flow *flow = &group->flows.items[i];

		if (has_steps_left(maker))
			TRY(pass_on(maker, flow, amounts_of(maker, group, flow->index), i < heavy));
		else
			maker->was_cut = root.caller.cut = true;
	}
	/* What no call accounts for begins here. */
	memcpy(rest, maker->left, maker->graph->event_count * sizeof(*rest));
	return pass_on(maker, &root, rest, false);
}

static struct error *add_notes(const struct stack_maker *maker)
{
	const struct import *import = maker->builder->import;
	bool has_calls = false;

	interned_for_each(site, &maker->graph->sites)
		has_calls |= site->callee;
	if (has_calls)
		TRY(import_note(
			import,
			"callgrind's format has calls but no stacks, so contexts more than one call deep are estimates"));
	if (maker->in_cycles)
		TRY(import_note(
			import,
			"%zu functions call each other in cycles, so their totals and the calls among them are estimates",
			maker->in_cycles));
	if (maker->was_trimmed)
		TRY(import_note(
			import,
			"some calls in %s cost more than what they call, and were trimmed to fit",
			import->name));
	if (maker->was_cut)
		TRY(import_note(
			import,
			"the call graph of %s has too many or too long paths, so some stacks are cut, and their callers' totals are too low",
			import->name));
	return NULL;
}

struct error *call_graph_make_stacks(struct call_graph *graph, struct builder *builder,
				     struct named_threads *threads)
{
	size_t functions = graph->functions.count + 1;
	SCOPED(maker_free)
	struct stack_maker maker = {
		.graph = graph,
		.builder = builder,
		.threads = threads,
		.group_of = calloc(functions, sizeof(*maker.group_of)),
		.groups = calloc(functions, sizeof(*maker.groups)),
		.sizes = calloc(functions, sizeof(*maker.sizes)),
		.members = calloc(functions, sizeof(*maker.members)),
		.site_states = calloc(graph->sites.count + 1, sizeof(*maker.site_states)),
	};

	TRY_ALLOC(maker.group_of && maker.groups && maker.sizes && maker.members &&
		  maker.site_states);
	TRY(site_index_build(&maker.by_function, graph, NULL, 0));
	TRY(call_graph_find_cycles(graph, &maker.by_function, maker.group_of, &maker.group_count));
	TRY(site_index_build(&maker.by_group, graph, maker.group_of, maker.group_count));
	for (size_t event = 0; event < graph->event_count; event++)
		TRY(balance(&maker, event));
	find_usual_calls(&maker);
	progress_begin(maker.group_count, "making stacks of %s", builder->import->name);
	for (size_t group = maker.group_count; group; group--) {
		progress_at(maker.group_count - group);
		TRY(pass_group(&maker, group));
		vector_free(&maker.groups[group].flows);
		vector_free(&maker.groups[group].amounts);
	}
	return add_notes(&maker);
}
