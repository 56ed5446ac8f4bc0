// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ranks leave a barrier at nearly the same time, and no message arrives before it is sent. That
 * gives an offset for each pair of ranks that talk, and the best pairs make a tree of all ranks.
 */
#include "trace/clock_line.h"
#include "trace/collectives.h"

#define MIN_VOTES_FOR_DRIFT 9
#define DRIFT_MARGIN 4 /* times the votes' scatter */

/* From worst to best. */
enum clue_kind {
	CLUE_BOUND,
	CLUE_SETUP, /* both left a call such as MPI_Init, which they need not do together */
	CLUE_BOTH_BOUNDS,
	CLUE_VOTE, /* both left a barrier or the like */
};

/* On what to add to the higher rank's clock to get the lower's. */
struct clue {
	uint32_t low, high;
	int64_t at_ns, offset_ns; /* the former by the higher's clock */
	int64_t stay_ns;	  /* of a bound: how long its receiver blocked */
	uint8_t kind;
	bool is_ceiling;
};

struct pair {
	uint32_t low, high;
	struct clock_line line;
	double doubt;	 /* among those of its quality */
	uint8_t quality; /* enum clue_kind */
};

struct bound {
	int64_t offset_ns, longest_stay_ns;
	bool is_known;
};

struct assignment {
	struct clock_line line;
	uint32_t rank;
};

struct link {
	uint32_t pair, next; /* the latter is an index plus one */
};

struct clock_tree {
	VECTOR(struct pair) pairs;
	VECTOR(struct link) links;
	VECTOR(uint32_t) queue;
	struct tree_node {
		struct clock_line line;
		uint32_t leader, first_link;
		bool is_reached;
	} * nodes;
};

/* `receiver` left at `left_ns` by its own clock, no earlier than `sent`. */
static void send_clue(struct post *post, enum clue_kind kind, struct moment sent, int32_t receiver,
		      int64_t left_ns, int64_t stay_ns)
{
	struct clue clue = {
		sent.rank, receiver, left_ns, sent.ns - left_ns, stay_ns, kind, false
	};

	if (receiver < sent.rank)
		clue = (struct clue){ receiver, sent.rank, sent.ns, left_ns - sent.ns,
				      stay_ns,	kind,	   true };
	clue.offset_ns = clock_clamp(clue.offset_ns);
	if (receiver != sent.rank)
		post_send(post, clue.high % post->count, clue);
}

static void clue_from_member(void *post, const struct gathering *gathering,
			     const struct attendance *member, UNUSED uint32_t sender)
{
	const struct attendance *hub = gathering->lowest, *root = gathering->root;
	struct moment hub_left = { hub->left_ns, hub->entered.rank, 0 };

	if (member->blocks && hub->blocks && (member->holds_all || member->shape == SHAPE_BARRIER))
		send_clue(post, member->holds_all ? CLUE_VOTE : CLUE_SETUP, hub_left,
			  member->entered.rank, member->left_ns, 0);
	if (member->holds_all && member->stay_ns)
		send_clue(post, CLUE_BOUND, hub->entered, member->entered.rank, member->left_ns,
			  member->stay_ns);
	if (member->holds_all && hub->stay_ns)
		send_clue(post, CLUE_BOUND, member->entered, hub->entered.rank, hub->left_ns,
			  hub->stay_ns);
	if (root && member->shape == SHAPE_ONE_TO_N && member->has_data && member->stay_ns)
		send_clue(post, CLUE_BOUND, root->entered, member->entered.rank, member->left_ns,
			  member->stay_ns);
	if (root && member->shape == SHAPE_N_TO_ONE && root->has_data && root->stay_ns &&
	    member->operation != HPROF_COLLECTIVE_GATHERV)
		send_clue(post, CLUE_BOUND, member->entered, root->entered.rank, root->left_ns,
			  root->stay_ns);
}

static struct error *send_clues(const struct trace *trace, struct post *post)
{
	TRY(collectives_gather(trace, post,
			       &(struct gathering_visitor){ clue_from_member, .context = post }));
	vector_for_each(rank, &trace->ranks)
		vector_for_each(transfer, &rank->transfers) {
			if (transfer->kind != TRANSFER_RECEIVE || !transfer_must_follow(transfer))
				continue;

			const struct call *call = &rank->calls.items[transfer->finished];

			send_clue(post, CLUE_BOUND, transfer->awaited, (int32_t)rank->number,
				  call->leave_ns, call->leave_ns - call->enter_ns);
		}
	return post_deliver(post);
}

static int compare_clues(const void *left, const void *right)
{
	const struct clue *a = left, *b = right;

	return COMPARE(a->high, b->high) ?: COMPARE(a->low, b->low) ?:
	       COMPARE(a->kind, b->kind) ?: COMPARE(a->at_ns, b->at_ns) ?:
					    COMPARE(a->offset_ns, b->offset_ns);
}

static int compare_offsets(const void *left, const void *right)
{
	const struct clue *a = left, *b = right;

	return COMPARE(a->offset_ns, b->offset_ns) ?: COMPARE(a->at_ns, b->at_ns);
}

/* Reorders them. `scatter_ns` grows by the span of their middle half. */
static struct clock_line median_of(struct clue *votes, size_t count, double *scatter_ns)
{
	const size_t quarter = count / 4;

	qsort(votes, count, sizeof(*votes), compare_offsets);
	*scatter_ns += (double)(votes[count - 1 - quarter].offset_ns - votes[quarter].offset_ns);
	return (struct clock_line){ votes[count / 2].at_ns, votes[count / 2].offset_ns, 0 };
}

/* They are in the order of their times. A slope has to stand out from their scatter about it. */
static struct clock_line line_through(struct clue *votes, size_t count)
{
	double scatter_ns = 0;

	if (count < MIN_VOTES_FOR_DRIFT)
		return median_of(votes, count, &scatter_ns);

	struct clock_line early = median_of(votes, count / 3, &scatter_ns);
	struct clock_line late = median_of(votes + count - count / 3, count / 3, &scatter_ns);
	struct clock_line level = median_of(votes, count, &scatter_ns);
	int64_t growth_ns = late.offset_ns - early.offset_ns;

	early.rate = clock_rate(growth_ns, late.at_ns - early.at_ns);
	for (size_t i = 0; i < count; i++)
		votes[i].offset_ns -= clock_line_offset(&early, votes[i].at_ns);
	scatter_ns = 0;
	early.offset_ns += median_of(votes, count, &scatter_ns).offset_ns;
	return (double)llabs(growth_ns) > DRIFT_MARGIN * scatter_ns ? early : level;
}

static void tighten(struct bound *bound, const struct clue *clue)
{
	if (!bound->is_known || (clue->offset_ns < bound->offset_ns) == clue->is_ceiling)
		bound->offset_ns = clue->offset_ns;
	bound->longest_stay_ns = MAX(bound->longest_stay_ns, clue->stay_ns);
	bound->is_known = true;
}

/* A receive that blocked ended just after its send, so its bound is near the truth. */
static int64_t between(const struct bound *floor, const struct bound *ceiling)
{
	double share = ((double)ceiling->longest_stay_ns + 1) /
		       ((double)ceiling->longest_stay_ns + (double)floor->longest_stay_ns + 2);

	return floor->offset_ns +
	       (int64_t)(share * (double)(ceiling->offset_ns - floor->offset_ns));
}

static struct pair judge_pair(struct clue *clues, size_t count)
{
	struct pair pair = { clues->low, clues->high, .doubt = 1 / (double)count,
			     .quality = clues[count - 1].kind };
	struct bound floor = { 0 }, ceiling = { 0 };
	size_t first_vote = 0;

	for (size_t i = 0; i < count; i++) {
		if (clues[i].kind == CLUE_BOUND)
			tighten(clues[i].is_ceiling ? &ceiling : &floor, &clues[i]);
		first_vote += clues[i].kind < pair.quality;
	}
	if (pair.quality != CLUE_VOTE && floor.is_known && ceiling.is_known) {
		pair.quality = CLUE_BOTH_BOUNDS;
		pair.line.offset_ns = between(&floor, &ceiling);
		pair.doubt = (double)llabs(ceiling.offset_ns - floor.offset_ns) /
			     (double)(MAX(floor.longest_stay_ns, ceiling.longest_stay_ns) + 1);
		return pair;
	}
	if (pair.quality != CLUE_BOUND)
		pair.line = line_through(clues + first_vote, count - first_vote);
	if (pair.line.rate != 0)
		return pair;
	if (floor.is_known)
		pair.line.offset_ns = MAX(pair.line.offset_ns, floor.offset_ns);
	if (ceiling.is_known)
		pair.line.offset_ns = MIN(pair.line.offset_ns, ceiling.offset_ns);
	return pair;
}

static struct error *judge_pairs(struct post *post)
{
	SCOPED(drop_vector) VECTOR(struct clue) clues = { 0 };

	post_for_each(struct clue, clue, sender, post)
		TRY_ALLOC(vector_push(&clues, *clue));
	vector_sort(&clues, compare_clues);
	for (size_t first = 0, end = 1; end <= clues.count; end++) {
		if (end < clues.count && clues.items[end].low == clues.items[first].low &&
		    clues.items[end].high == clues.items[first].high)
			continue;
		post_send(post, 0, judge_pair(clues.items + first, end - first));
		first = end;
	}
	return post_deliver(post);
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return COMPARE(b->quality, a->quality) ?: COMPARE(a->doubt, b->doubt) ?:
	       COMPARE(a->low, b->low)	       ?: COMPARE(a->high, b->high);
}

static uint32_t leader_of(struct tree_node *nodes, uint32_t rank)
{
	while (nodes[rank].leader != rank)
		rank = nodes[rank].leader = nodes[nodes[rank].leader].leader;
	return rank;
}

/* Kruskal's algorithm. */
static struct error *link_best_pairs(struct clock_tree *tree)
{
	vector_sort(&tree->pairs, compare_pairs);
	vector_for_each(pair, &tree->pairs) {
		uint32_t low = leader_of(tree->nodes, pair->low);
		uint32_t high = leader_of(tree->nodes, pair->high);

		if (low == high)
			continue;
		tree->nodes[high].leader = low;
		for (int end = 0; end < 2; end++) {
			struct tree_node *node = &tree->nodes[end ? pair->high : pair->low];

			TRY_ALLOC(vector_push(&tree->links, (struct link){ pair - tree->pairs.items,
									   node->first_link }));
			node->first_link = tree->links.count;
		}
	}
	return NULL;
}

static struct clock_line reversed(struct clock_line line)
{
	return (struct clock_line){ clock_clamp(line.at_ns + line.offset_ns), -line.offset_ns,
				    -line.rate / (1 + line.rate) };
}

static struct clock_line followed_by(struct clock_line first, const struct clock_line *second)
{
	int64_t more_ns = clock_line_offset(second, clock_clamp(first.at_ns + first.offset_ns));
	double rate = first.rate + second->rate + first.rate * second->rate;

	return (struct clock_line){ first.at_ns, clock_clamp(first.offset_ns + more_ns),
				    MAX(MIN(rate, CLOCK_MAX_RATE), -CLOCK_MAX_RATE) };
}

static struct error *spread_from(struct clock_tree *tree, uint32_t root)
{
	tree->queue.count = 0;
	tree->nodes[root].is_reached = true;
	TRY_ALLOC(vector_push(&tree->queue, root));
	for (size_t i = 0; i < tree->queue.count; i++) {
		uint32_t rank = tree->queue.items[i];

		for (uint32_t link = tree->nodes[rank].first_link; link;
		     link = tree->links.items[link - 1].next) {
			const struct pair *pair =
				&tree->pairs.items[tree->links.items[link - 1].pair];
			uint32_t other = pair->low == rank ? pair->high : pair->low;

			if (tree->nodes[other].is_reached)
				continue;
			tree->nodes[other].is_reached = true;
			tree->nodes[other].line =
				followed_by(pair->low == rank ? pair->line : reversed(pair->line),
					    &tree->nodes[rank].line);
			TRY_ALLOC(vector_push(&tree->queue, other));
		}
	}
	return NULL;
}

static void clock_tree_free(struct clock_tree *tree)
{
	vector_free(&tree->pairs);
	vector_free(&tree->links);
	vector_free(&tree->queue);
	free(tree->nodes);
}

static struct error *assign_lines(const struct trace *trace, struct post *post)
{
	SCOPED(clock_tree_free) struct clock_tree tree = { 0 };

	TRY_ALLOC(tree.nodes = calloc(trace->seats.count, sizeof(*tree.nodes)));
	for (uint32_t rank = 0; rank < trace->seats.count; rank++)
		tree.nodes[rank].leader = rank;
	post_for_each(struct pair, pair, sender, post)
		TRY_ALLOC(vector_push(&tree.pairs, *pair));
	TRY(link_best_pairs(&tree));
	for (uint32_t rank = 0; rank < trace->seats.count; rank++) {
		if (!trace->seats.items[rank].is_traced)
			continue;
		if (!tree.nodes[rank].is_reached)
			TRY(spread_from(&tree, rank));
		post_send(post, trace->seats.items[rank].process,
			  (struct assignment){ tree.nodes[rank].line, rank });
	}
	return NULL;
}

struct error *clock_lines_estimate(const struct trace *trace, struct post *post,
				   struct clock_line *lines)
{
	TRY(send_clues(trace, post));
	TRY(judge_pairs(post));
	if (!post->index)
		TRY(assign_lines(trace, post));
	TRY(post_deliver(post));
	post_for_each(struct assignment, assignment, sender, post)
		lines[trace->seats.items[assignment->rank].index] = assignment->line;
	return NULL;
}
