// SPDX-License-Identifier: GPL-2.0-only
/*
 * Debug information does not describe loops. But the branches that repeat or leave a loop come from
 * its statement or from its body, and the statement comes first. So a loop belongs to the innermost
 * inlined call that has all of those branches and most of its code, and has their least line there.
 */
#include "image/loop_lines.h"

/* These bound the look-ups for one loop. */
#define MAX_BRANCHES 256
#define MAX_PROBES 24
#define MAX_STEPS_BACK 8
#define MAX_NEARBY_BLOCKS 4

enum role {
	ROLE_BRANCH, /* it ends in a branch that repeats or leaves the loop */
	ROLE_OWN,    /* it is in no inner loop */
	ROLES
};

struct block_link {
	uint32_t block, next; /* `next` counts from 1 */
};

struct loop_lines {
	struct image *image;
	const struct flow_graph *flow;
	const struct loop_forest *forest;
	struct source_frame declared;

	uint32_t (*lists)[ROLES]; /* by loop */
	VECTOR(struct block_link) links;

	/* Of the loop at hand. */
	VECTOR(uint64_t) branches, probes;
	VECTOR(struct source_frame) best;
};

#define for_each_block(link, lines, loop, role)                                                  \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                         \
	for (const struct block_link *link = link_at(lines, (lines)->lists[loop][role]); (link); \
	     (link) = link_at(lines, (link)->next))

static const struct block_link *link_at(const struct loop_lines *lines, uint32_t number)
{
	return number ? &lines->links.items[number - 1] : NULL;
}

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

size_t call_chains_share(struct call_chain a, struct call_chain b)
{
	size_t most = MIN(a.count, b.count), shared = MIN(most, 1);

	while (shared < most && a.frames[shared - 1].line == b.frames[shared - 1].line &&
	       same_text(a.frames[shared - 1].file, b.frames[shared - 1].file) &&
	       same_text(a.frames[shared].function, b.frames[shared].function))
		shared++;
	return shared;
}

static struct error *enlist(struct loop_lines *lines, uint32_t loop, enum role role, uint32_t block)
{
	TRY_ALLOC(
		vector_push(&lines->links, (struct block_link){ block, lines->lists[loop][role] }));
	lines->lists[loop][role] = lines->links.count;
	return NULL;
}

static struct error *enlist_block(struct loop_lines *lines, uint32_t block)
{
	const struct graph *graph = &lines->flow->graph;
	const struct loop_forest *forest = lines->forest;
	enum cfi_flow flow = flow_graph_last(lines->flow, block)->flow;
	uint32_t loop = forest->loop_of[block];

	TRY(enlist(lines, loop, ROLE_OWN, block));
	if (flow == CFI_FLOW_NEXT || flow == CFI_FLOW_CALL)
		return NULL;
	for (uint32_t i = graph->first_edge[block]; i < graph->first_edge[block + 1]; i++) {
		uint32_t target = graph->targets[i], repeated = forest->loop_of[target];

		if (!loop_forest_holds(forest, loop, target))
			TRY(enlist(lines, loop, ROLE_BRANCH, block));
		if (repeated != NO_NODE && forest->loops.items[repeated].head == target &&
		    loop_forest_holds(forest, repeated, block))
			TRY(enlist(lines, repeated, ROLE_BRANCH, block));
	}
	return NULL;
}

struct error *loop_lines_open(struct image *image, const struct flow_graph *flow,
			      const struct loop_forest *forest, struct loop_lines **out)
{
	SCOPED(drop_loop_lines) struct loop_lines *lines = calloc(1, sizeof(*lines));

	TRY_ALLOC(lines);
	*lines = (struct loop_lines){ .image = image, .flow = flow, .forest = forest };
	TRY_ALLOC(lines->lists = calloc(forest->loops.count, sizeof(*lines->lists)));
	TRY(image_function(image, flow->code.entry, &lines->declared));
	for (uint32_t block = flow_graph_block_count(flow); block--;)
		if (forest->loop_of[block] != NO_NODE)
			TRY(enlist_block(lines, block));
	*out = take(lines);
	return NULL;
}

void loop_lines_close(struct loop_lines *lines)
{
	free(lines->lists);
	vector_free(&lines->links);
	vector_free(&lines->branches);
	vector_free(&lines->probes);
	vector_free(&lines->best);
	free(lines);
}

/* Empty if it has no line. */
static struct error *chain_at(struct loop_lines *lines, uint64_t address, struct call_chain *chain)
{
	TRY(image_frames(lines->image, address, &chain->frames, &chain->count));
	if (chain->count && !chain->frames[chain->count - 1].line)
		chain->count = 0;
	return NULL;
}

static struct call_chain best_of(const struct loop_lines *lines)
{
	return (struct call_chain){ lines->best.items, lines->best.count };
}

/* clang gives no line to a branch that it merged, but the comparison before it has one. */
static struct error *add_branches(struct loop_lines *lines, uint32_t loop, enum role role)
{
	for_each_block(link, lines, loop, role)
	{
		const struct operation *last = flow_graph_last(lines->flow, link->block);
		size_t before = last - flow_graph_first(lines->flow, link->block);
		struct call_chain chain = { 0 };

		for (size_t back = 0; !chain.count && back <= MIN(before, MAX_STEPS_BACK); back++) {
			TRY(chain_at(lines, (last - back)->address, &chain));
			TRY_ALLOC(!chain.count ||
				  vector_push(&lines->branches, (last - back)->address));
		}
		if (lines->branches.count == MAX_BRANCHES)
			break;
	}
	return NULL;
}

/* Instructions from all over the loop's own code that have these traits. */
static struct error *choose_probes(struct loop_lines *lines, uint32_t loop, unsigned int traits)
{
	size_t stride = 1, seen = 0;

	lines->probes.count = 0;
	for_each_block(link, lines, loop, ROLE_OWN)
	{
		for (const struct operation *at = flow_graph_first(lines->flow, link->block);
		     at <= flow_graph_last(lines->flow, link->block); at++) {
			if ((at->traits & (traits | OPERATION_PADS)) != traits || seen++ % stride)
				continue;
			TRY_ALLOC(vector_push(&lines->probes, at->address));
			if (lines->probes.count < MAX_PROBES)
				continue;
			stride *= 2;
			lines->probes.count /= 2;
			for (size_t i = 0; i < lines->probes.count; i++)
				lines->probes.items[i] = lines->probes.items[2 * i];
		}
	}
	return NULL;
}

static struct error *keep_shared_calls(struct loop_lines *lines)
{
	vector_for_each(address, &lines->branches) {
		struct call_chain chain;

		TRY(chain_at(lines, *address, &chain));
		for (size_t i = 0; address == lines->branches.items && i < chain.count; i++)
			TRY_ALLOC(vector_push(&lines->best, chain.frames[i]));
		lines->best.count = call_chains_share(best_of(lines), chain);
	}
	return NULL;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

/* An iterator's inlined comparison may have the only branch, but it does not have the body. */
static struct error *keep_calls_with_body(struct loop_lines *lines, uint32_t loop)
{
	size_t shared[MAX_PROBES], count = 0;

	TRY(choose_probes(lines, loop, 0));
	vector_for_each(address, &lines->probes) {
		struct call_chain chain;

		TRY(chain_at(lines, *address, &chain));
		if (chain.count)
			shared[count++] = call_chains_share(best_of(lines), chain);
	}
	qsort(shared, count, sizeof(*shared), ascending);
	if (count)
		lines->best.count = shared[count / 3];
	return NULL;
}

/* The line at which the code at an address lies in the loop's own function and file, or 0. */
static struct error *own_line(struct loop_lines *lines, uint64_t address, uint32_t *line)
{
	size_t level = lines->best.count - 1;
	struct call_chain chain;

	TRY(chain_at(lines, address, &chain));
	*line = 0;
	if (call_chains_share(best_of(lines), chain) > level &&
	    same_text(chain.frames[level].file, lines->best.items[level].file))
		*line = chain.frames[level].line;
	return NULL;
}

/* Code that the compiler made up has whatever line came before, often the function's first. */
static uint32_t least_credible_line(const struct loop_lines *lines, struct call_chain outer)
{
	size_t level = lines->best.count - 1;
	const char *file = lines->best.items[level].file;

	if (outer.count == level + 1 && call_chains_share(best_of(lines), outer) > level &&
	    same_text(outer.frames[level].file, file))
		return outer.frames[level].line;
	return !level && same_text(lines->declared.file, file) ? lines->declared.line + 1 : 1;
}

static struct error *least_line(struct loop_lines *lines, const uint64_t *addresses, size_t count,
				uint32_t from, uint32_t *least)
{
	*least = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t line;

		TRY(own_line(lines, addresses[i], &line));
		if (line >= from && (!*least || line < *least))
			*least = line;
	}
	return NULL;
}

/* The lines of the two nearest branches that may skip the loop, the nearest first; or 0. */
static struct error *find_guards(struct loop_lines *lines, uint32_t head, uint32_t guards[2])
{
	size_t count = 0;

	for (uint32_t block = head; block-- && head - block <= MAX_NEARBY_BLOCKS && count < 2;) {
		const struct operation *last = flow_graph_last(lines->flow, block);

		if (!operation_goes_on(last) ||
		    (last->flow == CFI_FLOW_BRANCH && last->distance < 0))
			break;
		if (last->flow == CFI_FLOW_BRANCH)
			TRY(own_line(lines, last->address, &guards[count++]));
	}
	return NULL;
}

struct nearby {
	uint32_t blocks[MAX_NEARBY_BLOCKS];
	size_t count;
};

static void add_successors(const struct loop_lines *lines, uint32_t loop, uint32_t block,
			   struct nearby *nearby)
{
	const struct graph *graph = &lines->flow->graph;
	uint32_t parent = lines->forest->loops.items[loop].parent;

	for (uint32_t i = graph->first_edge[block]; i < graph->first_edge[block + 1]; i++) {
		uint32_t next = graph->targets[i];

		if (nearby->count < MAX_NEARBY_BLOCKS &&
		    next < flow_graph_block_count(lines->flow) &&
		    lines->forest->loop_of[next] == parent &&
		    (parent == NO_NODE || next != lines->forest->loops.items[parent].head))
			nearby->blocks[nearby->count++] = next;
	}
}

/* Raises `line` to any below `body` that the code right after the loop has. */
static struct error *look_behind(struct loop_lines *lines, uint32_t loop, uint32_t body,
				 bool only_branches, uint32_t *line)
{
	struct nearby nearby = { 0 };

	for_each_block(link, lines, loop, ROLE_BRANCH)
		add_successors(lines, loop, link->block, &nearby);
	for (size_t i = 0; i < nearby.count; i++) {
		const struct operation *first = flow_graph_first(lines->flow, nearby.blocks[i]);
		const struct operation *last = flow_graph_last(lines->flow, nearby.blocks[i]);

		for (const struct operation *at = first; at <= last && at - first < MAX_PROBES;
		     at++) {
			uint32_t own;

			if (at->traits & OPERATION_CALLS)
				return NULL;
			TRY(own_line(lines, at->address, &own));
			if (own < body && (!only_branches || at->flow == CFI_FLOW_BRANCH))
				*line = MAX(*line, own);
		}
		add_successors(lines, loop, nearby.blocks[i], &nearby);
	}
	return NULL;
}

/*
 * A vector loop may have only the lines of its body. The statement's is then on the checks for
 * enough elements before it, or on the code for those that are left after it. A loop on one line,
 * such as an array expression, has that line on its checks too, so then it takes a branch to
 * overrule them.
 */
static struct error *look_around_vector_loop(struct loop_lines *lines, uint32_t loop, uint32_t from,
					     uint32_t *line)
{
	const struct forest_loop *machine = &lines->forest->loops.items[loop];
	uint32_t body, guards[2] = { 0 }, found = 0;

	if (machine->head >= flow_graph_block_count(lines->flow) || machine->end != loop + 1)
		return NULL;
	TRY(choose_probes(lines, loop, OPERATION_VECTOR));
	TRY(least_line(lines, lines->probes.items, lines->probes.count, from, &body));
	if (!body || body > *line)
		return NULL;
	TRY(find_guards(lines, machine->head, guards));
	if (guards[0] == guards[1] && guards[0] < body)
		found = guards[0];
	TRY(look_behind(lines, loop, body, guards[0] == body, &found));
	if (found >= from)
		*line = found;
	return NULL;
}

struct error *loop_lines_find(struct loop_lines *lines, uint32_t loop, struct call_chain outer,
			      struct call_chain *found)
{
	lines->branches.count = lines->best.count = 0;
	*found = (struct call_chain){ 0 };
	TRY(add_branches(lines, loop, ROLE_BRANCH));
	if (!lines->branches.count)
		TRY(add_branches(lines, loop, ROLE_OWN));
	TRY(keep_shared_calls(lines));
	if (lines->best.count > 1)
		TRY(keep_calls_with_body(lines, loop));
	if (!lines->best.count)
		return NULL;

	uint32_t from = least_credible_line(lines, outer), line;

	TRY(least_line(lines, lines->branches.items, lines->branches.count, from, &line));
	if (!line)
		TRY(least_line(lines, lines->branches.items, lines->branches.count, 1, &line));
	TRY(look_around_vector_loop(lines, loop, from + (outer.count == lines->best.count), &line));
	lines->best.items[lines->best.count - 1].line = line;
	if (line)
		*found = best_of(lines);
	return NULL;
}
