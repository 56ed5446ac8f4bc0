// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tarjan's method: when the search leaves a head, its loop is gathered backwards from the edges
 * that lead to it, and shrinks to one node. As in Ramalingam's repair for loops with several
 * entries, an edge counts only once the search leaves the common ancestor of its ends. So it is
 * followed once, and never out of the head's subtree.
 */
#include "image/loop_forest.h"

enum visit {
	UNSEEN,
	OPEN,
	CLOSED
};

struct node {
	uint8_t visit;
	uint32_t parent, next_edge; /* in the search */
	uint32_t ancestor;	    /* leads to the nearest that is still open */
	uint32_t merged;	    /* leads to the head of its outermost loop so far */
	uint32_t head;		    /* of the loop around it, or NO_NODE */
	uint32_t loop_count;	    /* with this head, and inside that one */
	uint32_t next_loop;	    /* the number for the next loop inside */

	/* Lists of edges. */
	uint32_t returning; /* from its subtree to itself */
	uint32_t waiting;   /* those whose ends have it as their nearest common ancestor */
	uint32_t incoming;
};

struct edge {
	uint32_t source, next;
};

struct search {
	const struct graph *graph;
	struct node *nodes;
	struct edge *edges;
	uint32_t *order; /* in which nodes were met */
	uint32_t met;
};

static void search_free(struct search *search)
{
	free(search->nodes);
	free(search->edges);
	free(search->order);
}

static uint32_t nearest_open(struct node *nodes, uint32_t at)
{
	while (nodes[at].ancestor != at)
		at = nodes[at].ancestor = nodes[nodes[at].ancestor].ancestor;
	return at;
}

static uint32_t outermost(struct node *nodes, uint32_t at)
{
	while (nodes[at].merged != at)
		at = nodes[at].merged = nodes[nodes[at].merged].merged;
	return at;
}

static void push(struct search *search, uint32_t *list, uint32_t edge)
{
	search->edges[edge].next = *list;
	*list = edge;
}

static uint32_t pop(struct search *search, uint32_t *list)
{
	uint32_t edge = *list;

	*list = search->edges[edge].next;
	return edge;
}

static void open_node(struct search *search, uint32_t at, uint32_t parent)
{
	search->nodes[at] = (struct node){
		.visit = OPEN,
		.parent = parent,
		.next_edge = search->graph->first_edge[at],
		.ancestor = at,
		.merged = at,
		.head = NO_NODE,
		.returning = NO_NODE,
		.waiting = NO_NODE,
		.incoming = NO_NODE,
	};
	search->order[search->met++] = at;
}

static void close_node(struct search *search, uint32_t at)
{
	struct node *nodes = search->nodes, *node = &nodes[at];

	while (node->waiting != NO_NODE) {
		uint32_t edge = pop(search, &node->waiting);

		push(search, &nodes[outermost(nodes, search->graph->targets[edge])].incoming, edge);
	}
	node->loop_count = node->returning != NO_NODE;
	while (node->returning != NO_NODE) {
		uint32_t source = search->edges[pop(search, &node->returning)].source;
		struct node *member = &nodes[outermost(nodes, source)];

		if (member == node)
			continue;
		member->merged = member->head = at;
		node->loop_count += member->loop_count;
		while (member->incoming != NO_NODE)
			push(search, &node->returning, pop(search, &member->incoming));
	}
	node->visit = CLOSED;
	if (node->parent != NO_NODE)
		node->ancestor = node->parent;
}

/* Returns the node at which to go on. */
static uint32_t follow_edge(struct search *search, uint32_t at)
{
	struct node *nodes = search->nodes;
	uint32_t edge = nodes[at].next_edge++, target = search->graph->targets[edge];

	search->edges[edge].source = at;
	if (nodes[target].visit == UNSEEN) {
		push(search, &nodes[at].waiting, edge);
		open_node(search, target, at);
		return target;
	}
	/* An edge into the tree of an earlier root waits there for ever. */
	push(search,
	     nodes[target].visit == OPEN ? &nodes[target].returning
					 : &nodes[nearest_open(nodes, target)].waiting,
	     edge);
	return at;
}

static void search_from(struct search *search, uint32_t at)
{
	open_node(search, at, NO_NODE);
	while (at != NO_NODE) {
		if (search->nodes[at].next_edge < search->graph->first_edge[at + 1]) {
			at = follow_edge(search, at);
		} else {
			close_node(search, at);
			at = search->nodes[at].parent;
		}
	}
}

/* A head was met before all of its loop. */
static void number_loops(const struct search *search, struct loop_forest *forest)
{
	uint32_t next_outermost = 0;

	for (uint32_t i = 0; i < search->met; i++) {
		uint32_t at = search->order[i];
		struct node *node = &search->nodes[at];
		bool is_inside = node->head != NO_NODE;
		uint32_t *next = is_inside ? &search->nodes[node->head].next_loop : &next_outermost;

		forest->loop_of[at] = is_inside ? forest->loop_of[node->head] : NO_NODE;
		if (!node->loop_count)
			continue;
		forest->loops.items[*next] =
			(struct forest_loop){ at, forest->loop_of[at], *next + node->loop_count };
		forest->loop_of[at] = *next;
		node->next_loop = *next + 1;
		*next += node->loop_count;
	}
}

struct error *loop_forest_find(const struct graph *graph, uint32_t entry,
			       struct loop_forest *forest)
{
	size_t count = graph->node_count, loop_count = 0;
	SCOPED(search_free)
	struct search search = {
		.graph = graph,
		.nodes = calloc(count, sizeof(*search.nodes)),
		.edges = calloc(graph->first_edge[count] + 1, sizeof(*search.edges)),
		.order = calloc(count, sizeof(*search.order)),
	};

	forest->loop_of = calloc(count, sizeof(*forest->loop_of));
	TRY_ALLOC(search.nodes && search.edges && search.order && forest->loop_of);
	search_from(&search, entry);
	for (uint32_t at = 0; at < count; at++) {
		if (search.nodes[at].visit == UNSEEN)
			search_from(&search, at);
		loop_count += search.nodes[at].loop_count > 0;
	}
	TRY_ALLOC(vector_reserve(&forest->loops, loop_count));
	forest->loops.count = loop_count;
	number_loops(&search, forest);
	return NULL;
}

void loop_forest_free(struct loop_forest *forest)
{
	vector_free(&forest->loops);
	free(take(forest->loop_of));
}
