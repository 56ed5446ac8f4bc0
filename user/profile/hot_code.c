// SPDX-License-Identifier: GPL-2.0-only
/* Sums the tree by frame. */
#include "profile/hot_code.h"

#include "profile/walk.h"

struct frame_cost {
	struct amount self;
	uint64_t total_weight, weight_before;
	uint32_t depth;
	bool in_use, recurs;
};

struct builder {
	const struct profile *profile;
	struct frame_cost *frames;
	uint32_t *depths; /* by function */
	uint64_t weight;
};

static uint32_t function_of(const struct profile *profile, const struct profile_frame *frame)
{
	return profile_scopes_of(profile, frame)->function;
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	struct frame_cost *cost = &builder->frames[frame - builder->profile->frames.items];

	cost->in_use = true;
	cost->recurs |= builder->depths[function_of(builder->profile, frame)]++ > 0;
	if (!cost->depth++)
		cost->weight_before = builder->weight;
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct builder *builder = context;

	if (cost->node)
		amount_add(&builder->frames[builder->profile->nodes.items[cost->node].frame].self,
			   &cost->amount);
	builder->weight += cost->amount.weight;
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	struct frame_cost *cost = &builder->frames[frame - builder->profile->frames.items];

	builder->depths[function_of(builder->profile, frame)]--;
	if (!--cost->depth)
		cost->total_weight += builder->weight - cost->weight_before;
}

static int compare_spots(const void *left, const void *right)
{
	const struct spot *a = left, *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->offset, b->offset);
}

struct error *hot_code_find(const struct profile *profile, const struct selection *selection,
			    struct hot_code *code)
{
	static const struct profile_walker walker = { .enter = enter,
						      .cost = add_cost,
						      .leave = leave };
	SCOPED(drop_memory)
	struct frame_cost *frames = calloc(profile->frames.count + 1, sizeof(*frames));
	SCOPED(drop_memory)
	uint32_t *depths = calloc(profile->functions.count + 1, sizeof(*depths));
	struct builder builder = { profile, frames, depths, 0 };

	TRY_ALLOC(frames && depths);
	TRY(profile_walk(profile, selection, &walker, &builder));
	interned_for_each(frame, &profile->frames) {
		const struct frame_cost *cost = &frames[frame - profile->frames.items];
		struct spot spot = {
			.function = function_of(profile, frame),
			.frame = frame - profile->frames.items,
			.offset = frame->offset,
			.self = cost->self,
			.callee_weight = cost->total_weight - cost->self.weight,
			.recurs = cost->recurs,
		};

		TRY_ALLOC(!cost->in_use || vector_push(&code->spots, spot));
	}
	vector_sort(&code->spots, compare_spots);
	code->selection = *selection;
	code->total = profile_total(profile, selection);
	return flat_view_build(profile, selection, FLAT_FUNCTION, FLAT_BY_SELF, &code->functions);
}

static size_t first_spot_from(const struct hot_code *code, uint32_t function)
{
	size_t low = 0, high = code->spots.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (code->spots.items[middle].function < function)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct spot *hot_code_spots(const struct hot_code *code, uint32_t function, size_t *count)
{
	size_t first = first_spot_from(code, function);

	*count = first_spot_from(code, function + 1) - first;
	return code->spots.items + first;
}

void hot_code_free(struct hot_code *code)
{
	flat_view_free(&code->functions);
	vector_free(&code->spots);
}
