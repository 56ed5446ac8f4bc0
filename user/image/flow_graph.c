// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cuts code into blocks and joins them. A jump whose table cannot be read, or not to its end, may
 * lead to any block that nothing else leads to: compilers leave no dead code but padding.
 */
#include "image/flow_graph.h"

#include "image/jump_tables.h"

/* Of a function's tables together, so that they cost no more than its code. */
#define MAX_ENTRIES(operations) (UINT16_MAX + 4 * (operations))

enum mark {
	MARK_TARGET = 1 << 0,
	MARK_DEAD = 1 << 1,
	MARK_RESOLVED = 1 << 2, /* an indirect jump all of whose targets are known */
};

struct link {
	uint32_t from, to;
};

struct builder {
	struct code_reader *reader;
	struct flow_graph *flow;
	struct operation *operations;
	uint32_t count;
	uint8_t *marks; /* by instruction */

	struct jump_tables found;
	uint32_t table_count;	     /* of those that differ */
	VECTOR(struct link) uses;    /* from an instruction to such a table */
	VECTOR(struct link) entries; /* from there to an instruction */
	VECTOR(struct link) links;   /* between nodes */
	VECTOR(uint32_t) unexplored; /* nodes */
};

static void builder_free(struct builder *builder)
{
	free(builder->marks);
	vector_free(&builder->found.tables);
	vector_free(&builder->uses);
	vector_free(&builder->entries);
	vector_free(&builder->links);
	vector_free(&builder->unexplored);
}

static uint32_t jump_target(const struct builder *builder, const struct operation *operation)
{
	return operation_jumps(operation)
		       ? function_code_at(&builder->flow->code, operation_target(operation))
		       : NO_OPERATION;
}

/* A table whose size is unknown ends at the next one, or at an entry that leads astray. */
static struct error *read_table(struct builder *builder, const struct jump_table *table,
				uint64_t next_table, size_t *budget)
{
	uint64_t count = table->count ?: (next_table - table->address) / table->entry_size, address;

	for (uint32_t i = 0; i < count && *budget; i++, --*budget) {
		if (!jump_table_target(builder->reader, table, i, &address))
			break;

		uint32_t target = function_code_at(&builder->flow->code, address);

		if (target == NO_OPERATION && !table->count)
			break;
		if (target == NO_OPERATION)
			continue;
		builder->marks[target] |= MARK_TARGET;
		TRY_ALLOC(vector_push(&builder->entries,
				      (struct link){ builder->table_count, target }));
	}
	return NULL;
}

static struct error *read_tables(struct builder *builder)
{
	TRY(jump_tables_find(builder->reader, &builder->flow->code, &builder->found));

	const struct jump_table *tables = builder->found.tables.items;
	size_t count = builder->found.tables.count, budget = MAX_ENTRIES(builder->count);

	for (size_t first = 0, end = 0; first < count; first = end, builder->table_count++) {
		size_t entries_before = builder->entries.count;

		while (end < count && tables[end].address == tables[first].address)
			end++;
		TRY(read_table(builder, &tables[first],
			       end < count ? tables[end].address : UINT64_MAX, &budget));
		for (size_t i = first; i < end && builder->entries.count > entries_before; i++) {
			builder->marks[tables[i].jump] |= tables[first].count ? MARK_RESOLVED : 0;
			TRY_ALLOC(
				vector_push(&builder->uses,
					    (struct link){ tables[i].jump, builder->table_count }));
		}
	}
	return NULL;
}

/* If the code after a call has no other way in, it is hardly worth reading the callee. */
static struct error *follow_calls(struct builder *builder)
{
	for (uint32_t i = 0; i + 1 < builder->count; i++) {
		struct operation *call = &builder->operations[i];

		if (call->flow == CFI_FLOW_CALL && call->distance)
			TRY(code_reader_follow_call(builder->reader, call,
						    (builder->marks[i + 1] & MARK_TARGET) ||
							    (call[1].traits & OPERATION_PADS)));
	}
	return NULL;
}

static bool falls_through(const struct builder *builder, uint32_t index)
{
	return operation_goes_on(&builder->operations[index]) &&
	       !(builder->marks[index] & MARK_DEAD) &&
	       function_code_continues(&builder->flow->code, index);
}

static struct error *cut_blocks(struct builder *builder)
{
	struct flow_graph *flow = builder->flow;
	uint8_t *marks = builder->marks;

	for (uint32_t i = 0; i < builder->count; i++) {
		bool is_target = marks[i] & MARK_TARGET;
		bool is_entered = i && falls_through(builder, i - 1);

		if (!is_target && !is_entered && (builder->operations[i].traits & OPERATION_PADS))
			marks[i] |= MARK_DEAD;
		if (is_target || !is_entered || builder->operations[i - 1].flow == CFI_FLOW_BRANCH)
			TRY_ALLOC(vector_push(&flow->starts, i));
		flow->block_of[i] = flow->starts.count - 1;
	}
	TRY_ALLOC(vector_push(&flow->starts, builder->count));
	return NULL;
}

static struct error *link_nodes(struct builder *builder, uint32_t from, uint32_t to)
{
	TRY_ALLOC(vector_push(&builder->links, (struct link){ from, to }));
	return NULL;
}

/* One that follows an epilogue is a tail call. */
static bool ends_in_unknown_jump(const struct builder *builder, uint32_t block)
{
	const struct operation *at = flow_graph_last(builder->flow, block);

	if (at->flow != CFI_FLOW_DISPATCH ||
	    (builder->marks[at - builder->operations] & MARK_RESOLVED))
		return false;
	for (; at > flow_graph_first(builder->flow, block) && at->flow != CFI_FLOW_CALL; at--)
		if (at[-1].traits & OPERATION_POPS)
			return false;
	return true;
}

static struct error *link_blocks(struct builder *builder, uint32_t unknown)
{
	const struct flow_graph *flow = builder->flow;
	uint32_t blocks = flow_graph_block_count(flow);

	vector_for_each(use, &builder->uses)
		TRY(link_nodes(builder, flow->block_of[use->from], blocks + use->to));
	vector_for_each(entry, &builder->entries)
		TRY(link_nodes(builder, blocks + entry->from, flow->block_of[entry->to]));
	for (uint32_t block = 0; block < blocks; block++) {
		const struct operation *last = flow_graph_last(flow, block);
		uint32_t target = jump_target(builder, last);

		if (falls_through(builder, last - builder->operations))
			TRY(link_nodes(builder, block, block + 1));
		if (target != NO_OPERATION)
			TRY(link_nodes(builder, block, flow->block_of[target]));
		if (ends_in_unknown_jump(builder, block))
			TRY(link_nodes(builder, block, unknown));
	}
	return NULL;
}

static struct error *index_links(const struct builder *builder, struct graph *graph)
{
	free(graph->first_edge);
	free(graph->targets);
	graph->first_edge = calloc(graph->node_count + 2, sizeof(*graph->first_edge));
	graph->targets = calloc(builder->links.count + 1, sizeof(*graph->targets));
	TRY_ALLOC(graph->first_edge && graph->targets);

	uint32_t *next = graph->first_edge + 1;

	vector_for_each(link, &builder->links)
		next[link->from + 1]++;
	for (uint32_t node = 1; node < graph->node_count; node++)
		next[node] += next[node - 1];
	vector_for_each(link, &builder->links)
		graph->targets[next[link->from]++] = link->to;
	return NULL;
}

enum reach {
	REACH_NO_WAY_IN,
	REACH_NOT_YET,
	REACH_DONE
};

static struct error *explore(struct builder *builder, uint8_t *reach, uint32_t node)
{
	const struct graph *graph = &builder->flow->graph;

	reach[node] = REACH_DONE;
	TRY_ALLOC(vector_push(&builder->unexplored, node));
	while (builder->unexplored.count) {
		node = builder->unexplored.items[--builder->unexplored.count];
		for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++) {
			if (reach[graph->targets[i]] != REACH_DONE)
				TRY_ALLOC(vector_push(&builder->unexplored, graph->targets[i]));
			reach[graph->targets[i]] = REACH_DONE;
		}
	}
	return NULL;
}

/* First those with no way in, and then one block of each cycle that is still out of reach. */
static struct error *adopt_orphans(struct builder *builder, uint32_t unknown)
{
	struct flow_graph *flow = builder->flow;
	SCOPED(drop_memory) uint8_t *reach = calloc(flow->graph.node_count, sizeof(*reach));

	TRY_ALLOC(reach);
	vector_for_each(link, &builder->links)
		reach[link->to] = REACH_NOT_YET;
	if (reach[unknown] == REACH_NO_WAY_IN)
		return NULL;
	TRY(explore(builder, reach, flow->entry));
	for (int wanted = REACH_NO_WAY_IN; wanted < REACH_DONE; wanted++) {
		for (uint32_t block = 0; block < flow_graph_block_count(flow); block++) {
			if (reach[block] != wanted ||
			    (builder->marks[flow->starts.items[block]] & MARK_DEAD))
				continue;
			TRY(link_nodes(builder, unknown, block));
			TRY(explore(builder, reach, block));
		}
	}
	return index_links(builder, &flow->graph);
}

struct error *flow_graph_build(struct code_reader *reader, const struct code_range *range,
			       struct flow_graph *flow)
{
	SCOPED(builder_free) struct builder builder = { .reader = reader, .flow = flow };

	TRY(function_code_read(reader, range, &flow->code));
	builder.operations = flow->code.operations.items;
	builder.count = flow->code.operations.count;
	builder.marks = calloc(builder.count, sizeof(*builder.marks));
	flow->block_of = calloc(builder.count, sizeof(*flow->block_of));
	TRY_ALLOC(builder.marks && flow->block_of);

	uint32_t entry = function_code_at(&flow->code, flow->code.entry);

	builder.marks[entry] |= MARK_TARGET;
	vector_for_each(operation, &flow->code.operations) {
		uint32_t target = jump_target(&builder, operation);

		if (target != NO_OPERATION)
			builder.marks[target] |= MARK_TARGET;
	}
	TRY(read_tables(&builder));
	TRY(follow_calls(&builder));
	TRY(cut_blocks(&builder));

	uint32_t unknown = flow_graph_block_count(flow) + builder.table_count;

	flow->entry = flow->block_of[entry];
	flow->graph.node_count = unknown + 1;
	TRY(link_blocks(&builder, unknown));
	TRY(index_links(&builder, &flow->graph));
	return adopt_orphans(&builder, unknown);
}

void flow_graph_free(struct flow_graph *flow)
{
	function_code_free(&flow->code);
	vector_free(&flow->starts);
	free(flow->block_of);
	free(flow->graph.first_edge);
	free(flow->graph.targets);
	*flow = (struct flow_graph){ 0 };
}
