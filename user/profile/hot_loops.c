// SPDX-License-Identifier: GPL-2.0-only
/* Sums a function's instructions and spots by loop. */
#include "profile/hot_loops.h"

#include "profile/depth_first.h"
#include "profile/sampled_code.h"
#include "profile/sources.h"
#include "profile/walk.h"

struct builder {
	struct loop_finder finder;
	struct hot_loops *found;
	size_t searches;
	uint32_t first;	   /* found->loops has the finder's loops from this index on */
	struct map firsts; /* by entry, plus 1: two parts without symbols may be one function */
	struct map loop_of_frame;

	/* Of the block that had the last spot. */
	const struct operation *mixed;
	struct instruction_mix mix;

	/* For the walk. */
	uint64_t weight;
	struct activity {
		uint64_t weight_before;
		uint32_t depth;
	} * activities;
};

static void builder_free(struct builder *builder)
{
	loop_finder_free(&builder->finder);
	map_free(&builder->firsts);
	map_free(&builder->loop_of_frame);
	free(builder->activities);
}

static struct hot_loop *loop_at(const struct builder *builder, uint32_t number)
{
	return &builder->found->loops.items[number - 1];
}

static void mix_add(struct instruction_mix *to, const struct instruction_mix *mix, double times)
{
	to->all += mix->all * times;
	to->vector += mix->vector * times;
	to->vector_float += mix->vector_float * times;
	to->scalar_float += mix->scalar_float * times;
	to->divisions += mix->divisions * times;
	to->calls += mix->calls * times;
}

static struct instruction_mix mix_of(const struct flow_graph *flow, uint32_t block,
				     uint32_t *vector_bits)
{
	struct instruction_mix mix = { 0 };

	for (const struct operation *at = flow_graph_first(flow, block);
	     at <= flow_graph_last(flow, block); at++) {
		bool is_vector = at->traits & OPERATION_VECTOR,
		     is_float = at->traits & OPERATION_FLOAT;

		mix.all++;
		mix.vector += is_vector;
		mix.vector_float += is_float && is_vector;
		mix.scalar_float += is_float && !is_vector;
		mix.divisions += !!(at->traits & OPERATION_DIVIDES);
		mix.calls += !!(at->traits & OPERATION_CALLS);
		*vector_bits = MAX(*vector_bits, 8U * at->vector_bytes);
	}
	return mix;
}

static struct error *add_loop(struct builder *builder, uint32_t function,
			      const struct source_loop *loop)
{
	struct strings *strings = &builder->finder.profile->strings;
	struct source_frame place = source_loop_place(&builder->finder.loops, loop);
	struct hot_loop hot = {
		.function = function,
		.place.line = place.line,
		.address = loop->address,
		.parent = loop->parent ? builder->first + loop->parent : 0,
		.depth = loop->depth,
		.copies = loop->copies,
		.is_innermost = true,
	};

	TRY_ALLOC(!place.file || (hot.place.file = strings_intern(strings, place.file)));
	TRY_ALLOC(loop->frame_count < 2 ||
		  (hot.inlined = strings_intern(strings, place.function ?: "[inlined]")));
	TRY_ALLOC(vector_push(&builder->found->loops, hot));
	return NULL;
}

static struct error *add_loops(struct builder *builder, uint32_t function)
{
	const struct function_loops *loops = &builder->finder.loops;
	uint64_t known = map_get(&builder->firsts, loops->flow.code.entry, loops->loops.count);

	builder->searches = builder->finder.searches;
	builder->mixed = NULL;
	builder->first = known ? known - 1 : builder->found->loops.count;
	if (known || !loops->loops.count)
		return NULL;
	TRY_ALLOC(map_put(&builder->firsts, loops->flow.code.entry, loops->loops.count,
			  builder->first + 1));
	vector_for_each(loop, &loops->loops)
		TRY(add_loop(builder, function, loop));
	for (uint32_t block = 0; block < flow_graph_block_count(&loops->flow); block++) {
		if (!loops->loop_of[block])
			continue;

		struct hot_loop *loop = loop_at(builder, builder->first + loops->loop_of[block]);
		struct instruction_mix mix = mix_of(&loops->flow, block, &loop->vector_bits);

		mix_add(&loop->code, &mix, 1);
	}
	return NULL;
}

static struct error *add_spot(struct builder *builder, const struct spot *spot)
{
	const struct function_loops *loops = &builder->finder.loops;
	uint64_t address;

	TRY(loop_finder_seek(&builder->finder, spot->function, spot->offset, &address));
	if (builder->searches != builder->finder.searches)
		TRY(add_loops(builder, spot->function));

	uint32_t block = function_loops_block(loops, address);

	if (block == NO_NODE || !loops->loop_of[block])
		return NULL;

	uint32_t number = builder->first + loops->loop_of[block];
	struct hot_loop *loop = loop_at(builder, number);

	if (builder->mixed != flow_graph_first(&loops->flow, block))
		builder->mix = mix_of(&loops->flow, block, &loop->vector_bits);
	builder->mixed = flow_graph_first(&loops->flow, block);
	mix_add(&loop->sampled, &builder->mix, (double)spot->self.weight / builder->mix.all);
	amount_add(&loop->self, &spot->self);
	loop->own_weight += spot->self.weight;
	loop->total_weight += spot->self.weight + spot->callee_weight;
	TRY_ALLOC(map_put(&builder->loop_of_frame, spot->frame, 0, number));
	return NULL;
}

static void add_to_parents(const struct builder *builder)
{
	for (uint32_t number = builder->found->loops.count; number; number--) {
		const struct hot_loop *loop = loop_at(builder, number);

		if (!loop->parent)
			continue;

		struct hot_loop *parent = loop_at(builder, loop->parent);

		parent->is_innermost = false;
		parent->total_weight += loop->total_weight;
		parent->vector_bits = MAX(parent->vector_bits, loop->vector_bits);
		amount_add(&parent->self, &loop->self);
		mix_add(&parent->code, &loop->code, 1);
		mix_add(&parent->sampled, &loop->sampled, 1);
	}
}

static uint32_t loop_of(const struct builder *builder, const struct profile_frame *frame)
{
	return map_get(&builder->loop_of_frame, frame - builder->finder.profile->frames.items, 0);
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;

	for (uint32_t at = loop_of(builder, frame); at; at = loop_at(builder, at)->parent)
		if (!builder->activities[at].depth++)
			builder->activities[at].weight_before = builder->weight;
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	((struct builder *)context)->weight += cost->amount.weight;
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;

	for (uint32_t at = loop_of(builder, frame); at; at = loop_at(builder, at)->parent)
		if (!--builder->activities[at].depth)
			loop_at(builder, at)->total_weight +=
				builder->weight - builder->activities[at].weight_before;
}

/* One sample may lie below several spots of one loop, which only its stack can tell. */
static struct error *count_recursion_once(struct builder *builder, const struct hot_code *code)
{
	static const struct profile_walker walker = { .enter = enter,
						      .cost = add_cost,
						      .leave = leave };

	builder->activities = calloc(builder->found->loops.count + 1, sizeof(*builder->activities));
	TRY_ALLOC(builder->activities);
	vector_for_each(loop, &builder->found->loops)
		loop->total_weight = 0;
	return profile_walk(builder->finder.profile, &code->selection, &walker, builder);
}

static struct error *put_in_order(struct hot_loops *found)
{
	size_t count = found->loops.count;
	SCOPED(drop_memory) struct hot_loop *before = calloc(count, sizeof(*before));
	SCOPED(drop_memory)
	uint32_t *places = depth_first_places(&found->loops.items->parent, sizeof(*before), count);

	TRY_ALLOC(before && places);
	memcpy(before, found->loops.items, count * sizeof(*before));
	for (size_t i = 0; i < count; i++) {
		before[i].parent = places[before[i].parent];
		found->loops.items[places[i + 1] - 1] = before[i];
	}
	return NULL;
}

struct error *hot_loops_find(struct profile *profile, const struct image_search *search,
			     const struct hot_code *code, uint32_t function,
			     struct hot_loops *loops)
{
	SCOPED(builder_free) struct builder builder = { .finder.profile = profile, .found = loops };
	size_t count;
	const struct spot *spots = hot_code_spots(code, function, &count);
	bool recurs = false;

	profile_open_image(profile, profile->functions.items[function].image, search);
	for (size_t i = 0; i < count; i++) {
		TRY(add_spot(&builder, &spots[i]));
		recurs |= spots[i].recurs && map_get(&builder.loop_of_frame, spots[i].frame, 0);
	}
	if (!loops->loops.count)
		return NULL;
	add_to_parents(&builder);
	if (recurs)
		TRY(count_recursion_once(&builder, code));
	return put_in_order(loops);
}
