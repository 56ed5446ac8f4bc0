// SPDX-License-Identifier: GPL-2.0-only
/* Joins the machine loops that were made from one statement. */
#include "image/loops.h"

#include "base/buffer.h"
#include "base/strings.h"
#include "image/loop_lines.h"

struct joiner {
	struct function_loops *loops;
	struct loop_forest forest;
	struct loop_lines *lines; /* NULL without an image */
	uint32_t *joined;	  /* by machine loop: its source loop */
	struct strings keys;
	struct map numbers; /* by key and parent */
	struct buffer text;
};

static void joiner_free(struct joiner *joiner)
{
	drop_loop_lines(&joiner->lines);
	loop_forest_free(&joiner->forest);
	free(joiner->joined);
	strings_free(&joiner->keys);
	map_free(&joiner->numbers);
	buffer_free(&joiner->text);
}

static struct call_chain chain_of(const struct function_loops *loops, uint32_t number)
{
	const struct source_loop *loop = number ? function_loop(loops, number) : NULL;

	if (!loop || !loop->frame_count)
		return (struct call_chain){ 0 };
	return (struct call_chain){ &loops->frames.items[loop->first_frame], loop->frame_count };
}

static const char *key_of(struct joiner *joiner, struct call_chain chain)
{
	joiner->text.size = 0;
	for (size_t i = 0; i < chain.count; i++)
		buffer_printf(&joiner->text, "%s\n%s\n%u\n",
			      i ? chain.frames[i].function ?: "" : "", chain.frames[i].file ?: "",
			      chain.frames[i].line);
	return joiner->text.failed ? NULL
				   : strings_intern(&joiner->keys, buffer_text(&joiner->text));
}

/* A table's node has no address, so such a loop goes by the first block that it leads to. */
static uint64_t head_address(const struct flow_graph *flow, uint32_t head)
{
	if (head >= flow_graph_block_count(flow))
		head = flow->graph.targets[flow->graph.first_edge[head]];
	return flow_graph_first(flow, head)->address;
}

/* Compilers copy the way back to a loop's head, which then looks like a loop inside itself. */
static uint32_t find_known(const struct joiner *joiner, const char *key, uint32_t parent)
{
	for (uint32_t at = parent; at; at = function_loop(joiner->loops, at)->parent)
		if (map_get(&joiner->numbers, (uintptr_t)key,
			    function_loop(joiner->loops, at)->parent) == at)
			return at;
	return map_get(&joiner->numbers, (uintptr_t)key, parent);
}

static struct error *join(struct joiner *joiner, uint32_t index, uint32_t parent, uint32_t *number)
{
	struct function_loops *loops = joiner->loops;
	struct source_loop loop = {
		.address = head_address(&loops->flow, joiner->forest.loops.items[index].head),
		.parent = parent,
		.depth = parent ? function_loop(loops, parent)->depth + 1 : 1,
		.copies = 1,
		.first_frame = loops->frames.count,
	};
	struct call_chain chain = { 0 };
	const char *key = NULL;

	*number = parent;
	if (loop.depth > MAX_LOOP_DEPTH)
		return NULL;
	if (joiner->lines)
		TRY(loop_lines_find(joiner->lines, index, chain_of(loops, parent), &chain));
	TRY_ALLOC(!chain.count || (key = key_of(joiner, chain)));
	if (key && (*number = find_known(joiner, key, parent))) {
		struct source_loop *known = &loops->loops.items[*number - 1];

		known->address = MIN(known->address, loop.address);
		known->copies += known->parent == parent;
		return NULL;
	}
	for (; loop.frame_count < chain.count; loop.frame_count++)
		TRY_ALLOC(vector_push(&loops->frames, chain.frames[loop.frame_count]));
	TRY_ALLOC(vector_push(&loops->loops, loop));
	*number = loops->loops.count;
	TRY_ALLOC(!key || map_put(&joiner->numbers, (uintptr_t)key, parent, *number));
	return NULL;
}

struct error *function_loops_find(struct code_reader *reader, const struct code_range *range,
				  struct function_loops *loops)
{
	SCOPED(joiner_free) struct joiner joiner = { .loops = loops };
	const struct loop_forest *forest = &joiner.forest;

	TRY(flow_graph_build(reader, range, &loops->flow));
	TRY(loop_forest_find(&loops->flow.graph, loops->flow.entry, &joiner.forest));
	if (!forest->loops.count)
		return NULL;
	if (reader->image)
		TRY(loop_lines_open(reader->image, &loops->flow, forest, &joiner.lines));
	TRY_ALLOC(joiner.joined = calloc(forest->loops.count, sizeof(*joiner.joined)));
	for (uint32_t i = 0; i < forest->loops.count; i++) {
		uint32_t parent = forest->loops.items[i].parent;

		TRY(join(&joiner, i, parent == NO_NODE ? 0 : joiner.joined[parent],
			 &joiner.joined[i]));
	}
	loops->loop_of = take(joiner.forest.loop_of);
	for (uint32_t *at = loops->loop_of; at < loops->loop_of + loops->flow.graph.node_count;
	     at++)
		*at = *at == NO_NODE ? 0 : joiner.joined[*at];
	return NULL;
}

uint32_t function_loops_block(const struct function_loops *loops, uint64_t address)
{
	uint32_t index =
		loops->loop_of ? function_code_around(&loops->flow.code, address) : NO_OPERATION;

	return index == NO_OPERATION ? NO_NODE : loops->flow.block_of[index];
}

/*
 * A compiler may move an instruction into a loop of a function that it is no part of. It keeps its
 * own frames, and the loop stands in the innermost one that they share.
 */
struct error *function_loops_nest(struct function_loops *loops, uint64_t address,
				  const struct source_frame *frames, size_t count)
{
	uint32_t block = function_loops_block(loops, address), around[MAX_LOOP_DEPTH];
	size_t depth = 0, placed = 0;

	for (uint32_t at = block == NO_NODE ? 0 : loops->loop_of[block]; at;
	     at = function_loop(loops, at)->parent)
		around[depth++] = at;
	TRY_ALLOC(vector_reserve(&loops->levels, count + depth));

	struct code_level *next = loops->levels.items;

	while (depth--) {
		size_t shared = call_chains_share((struct call_chain){ frames, count },
						  chain_of(loops, around[depth]));
		struct source_frame place =
			source_loop_place(loops, function_loop(loops, around[depth]));

		while (placed < MAX(shared, 1))
			*next++ = (struct code_level){ frames[placed++], 0 };
		*next = (struct code_level){ next[-1].frame, around[depth] };
		next[-1].frame.file = place.file;
		next[-1].frame.line = place.line;
		next++;
	}
	while (placed < count)
		*next++ = (struct code_level){ frames[placed++], 0 };
	loops->levels.count = next - loops->levels.items;
	return NULL;
}

void function_loops_free(struct function_loops *loops)
{
	flow_graph_free(&loops->flow);
	free(take(loops->loop_of));
	vector_free(&loops->loops);
	vector_free(&loops->frames);
	vector_free(&loops->levels);
}
