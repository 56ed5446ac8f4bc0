// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/timeline.h"

#include <inttypes.h>

#include "analysis/attribution.h"
#include "base/text.h"
#include "profile/sources.h"

#define AMBIGUOUS UINT64_MAX

struct namer {
	const struct profile *profile;
	struct steps *steps;
	struct attribution attribution;
	VECTOR(uint32_t) chain;

	/* Steps, plus one where they may be 0. */
	struct map stacks;	  /* by base and node */
	struct map sample_places; /* by regions and node */
	struct map call_paths;	  /* by path, site and callers */
	struct map unsampled;	  /* by regions and the next call's path */

	/* Of one lane. */
	struct map seen_nodes;
	struct map callers;	 /* a node plus one, by function or by frame */
	struct map last_samples; /* an index plus one, by regions and the next call's path */
};

static void namer_free(struct namer *namer)
{
	attribution_free(&namer->attribution);
	vector_free(&namer->chain);
	map_free(&namer->stacks);
	map_free(&namer->sample_places);
	map_free(&namer->call_paths);
	map_free(&namer->unsampled);
	map_free(&namer->seen_nodes);
	map_free(&namer->callers);
	map_free(&namer->last_samples);
}

static uint32_t remember(struct namer *namer, struct map *map, uint64_t key, uint64_t subkey,
			 uint32_t step)
{
	namer->steps->failed |= !map_put(map, key, subkey, step + 1ULL);
	return step;
}

static const struct profile_node *node_at(const struct namer *namer, uint32_t node)
{
	return &namer->profile->nodes.items[node];
}

static const struct profile_scope *scopes_at(const struct namer *namer, uint32_t frame)
{
	return profile_scopes_of(namer->profile, &namer->profile->frames.items[frame]);
}

static uint32_t add_scope(struct namer *namer, uint32_t parent, enum step_kind kind, uint32_t frame,
			  uint32_t index)
{
	const struct profile_scope *scope = &scopes_at(namer, frame)[index];
	const struct profile_function *function = &namer->profile->functions.items[scope->function];
	char offset[sizeof("0x") + 2 * sizeof(uint64_t)] = "";

	if (!function->symbol && !function->inlined)
		snprintf(offset, sizeof(offset), "%#" PRIx64,
			 namer->profile->frames.items[frame].offset);
	return steps_add(namer->steps, parent, kind, function->name, scope->file ?: offset,
			 scope->line);
}

/* Down to the user's own line, and not into what was inlined from a system header. */
static uint32_t add_frame(struct namer *namer, uint32_t parent, uint32_t frame)
{
	for (uint32_t i = 0; i <= namer->attribution.frames[frame].scope; i++)
		parent = add_scope(namer, parent, STEP_FUNCTION, frame, i);
	return parent;
}

/* Without what the C library runs before main() or a thread's function. */
static uint32_t add_stack(struct namer *namer, uint32_t base, uint32_t node)
{
	uint64_t known = 0;

	namer->chain.count = 0;
	for (; node && !(known = map_get(&namer->stacks, base, node));
	     node = node_at(namer, node)->parent)
		namer->steps->failed |= !vector_push(&namer->chain, node);

	uint32_t step = known ? known - 1 : base;

	while (namer->chain.count) {
		node = namer->chain.items[--namer->chain.count];

		uint32_t frame = node_at(namer, node)->frame;

		if (text_starts_with(frame_function(namer->profile, frame)->name, "__libc_start_"))
			step = base;
		else if (step != base || namer->attribution.frames[frame].owner != OWNER_RUNTIME)
			step = add_frame(namer, step, frame);
		remember(namer, &namer->stacks, base, node, step);
	}
	return step;
}

/* `callers` is a node plus one, or 0 if they are unknown. Instrumentation has exact ones. */
static uint32_t add_code(struct namer *namer, uint32_t regions, uint64_t callers, uint32_t frame)
{
	const struct step *inner = step_at(namer->steps, regions);
	uint32_t index = namer->attribution.frames[frame].scope;
	const struct profile_scope *scope = &scopes_at(namer, frame)[index];

	if (inner->kind == STEP_INSTRUMENTED &&
	    !strcmp(inner->name, namer->profile->functions.items[scope->function].name))
		return add_scope(namer, inner->parent, STEP_INSTRUMENTED, frame, index);
	if (inner->is_instrumented)
		return add_scope(namer, regions, STEP_FUNCTION, frame, index);
	if (callers)
		regions = add_stack(namer, regions, callers - 1);
	else if (strcmp(frame_function(namer->profile, frame)->name, "main"))
		regions = steps_add(namer->steps, regions, STEP_CALLERS, "...", "", 0);
	return add_frame(namer, regions, frame);
}

/* Its callers, plus one, if the stack has that frame. */
static uint64_t callers_of_frame(const struct namer *namer, const struct lane_sample *sample,
				 uint32_t frame)
{
	if (!sample->has_root)
		return 0;
	for (uint32_t node = sample->node; node; node = node_at(namer, node)->parent)
		if (node_at(namer, node)->frame == frame)
			return node_at(namer, node)->parent + 1ULL;
	return 0;
}

static uint32_t place_of_sample(struct namer *namer, uint32_t regions,
				const struct lane_sample *sample)
{
	uint64_t key = (uint64_t)regions << 1 | sample->has_root;
	uint64_t known = map_get(&namer->sample_places, key, sample->node);

	if (known)
		return known - 1;

	uint32_t frame =
		namer->attribution.nodes[sample->node].place ?: node_at(namer, sample->node)->frame;

	return remember(namer, &namer->sample_places, key, sample->node,
			add_code(namer, regions, callers_of_frame(namer, sample, frame), frame));
}

/* All the nameless code of an image is one function, so there only the frame itself tells. */
static void key_of_code(const struct namer *namer, uint32_t frame, uint64_t key[2])
{
	bool has_name = frame_function(namer->profile, frame)->symbol;

	key[0] = has_name;
	key[1] = has_name ? scopes_at(namer, frame)->function : frame;
}

static struct error *collect_callers(struct namer *namer, const struct lane *lane)
{
	vector_for_each(sample, &lane->samples)
		for (uint32_t node = sample->has_root ? sample->node : 0;
		     node && !map_get(&namer->seen_nodes, node, 0);
		     node = node_at(namer, node)->parent) {
			uint64_t key[2], callers = node_at(namer, node)->parent + 1ULL;

			key_of_code(namer, node_at(namer, node)->frame, key);
			if ((map_get(&namer->callers, key[0], key[1]) ?: callers) != callers)
				callers = AMBIGUOUS;
			TRY_ALLOC(map_put(&namer->callers, key[0], key[1], callers) &&
				  map_put(&namer->seen_nodes, node, 0, true));
		}
	return NULL;
}

/* A sample in the call shows its callers. Failing that, its function may have only one path. */
static uint32_t path_of_call(struct namer *namer, const struct call *call,
			     const struct lane_sample *samples, size_t count)
{
	uint64_t callers = 0, key[2];

	if (!call->site)
		return call->path;
	for (size_t i = 0; i < count && !callers; i++)
		callers = callers_of_frame(namer, &samples[i], call->site);
	key_of_code(namer, call->site, key);
	callers = callers ?: map_get(&namer->callers, key[0], key[1]);
	if (callers == AMBIGUOUS)
		callers = 0;

	uint64_t site = (uint64_t)call->path << 32 | call->site;
	uint64_t known = map_get(&namer->call_paths, site, callers);
	struct step bare = *step_at(namer->steps, call->path);

	if (known)
		return known - 1;
	return remember(namer, &namer->call_paths, site, callers,
			steps_add(namer->steps, add_code(namer, bare.parent, callers, call->site),
				  STEP_MPI, bare.name, "", 0));
}

/* The samples from one mark to the next. `*next` is an index, which only grows. */
static size_t count_samples(const struct lane *lane, const struct mark *mark, size_t *next)
{
	size_t count = 0;

	while (*next < lane->samples.count && lane->samples.items[*next].ns < mark->ns)
		++*next;
	while (*next + count < lane->samples.count &&
	       lane->samples.items[*next + count].ns < mark[1].ns)
		count++;
	return count;
}

static const struct lane_sample *sample_at(const struct lane *lane, size_t index)
{
	return index < lane->samples.count ? &lane->samples.items[index] : NULL;
}

static uint32_t unsampled_place(struct namer *namer, const struct lane *lane, uint32_t regions,
				uint32_t next_call)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	uint64_t known = map_get(&namer->unsampled, regions, next_call);
	const struct step *call = step_at(namer->steps, next_call);

	if (regions &&
	    (!lane->samples.count || step_at(namer->steps, regions)->kind == STEP_INSTRUMENTED))
		return regions;
	if (known)
		return known - 1;
	if (next_call)
		buffer_printf(&name, "[not sampled, before %s]", call->name);
	else
		buffer_printf(&name, "[not sampled]");
	return remember(namer, &namer->unsampled, regions, next_call,
			steps_add(namer->steps, next_call ? call->parent : regions, STEP_UNSAMPLED,
				  buffer_text(&name), "", 0));
}

static struct error *begin_span(struct lane *lane, int64_t ns, uint32_t place)
{
	if (lane->spans.count && lane->spans.items[lane->spans.count - 1].ns == ns)
		lane->spans.count--;
	if (!lane->spans.count || lane->spans.items[lane->spans.count - 1].place != place)
		TRY_ALLOC(vector_push(&lane->spans, (struct span){ ns, place }));
	return NULL;
}

/*
 * The time between two marks, outside MPI. Most such stretches are shorter than the period, and
 * those without a sample take after the last one that led to the same call.
 */
static struct error *add_stretch(struct namer *namer, struct lane *lane, const struct mark *mark,
				 uint32_t next_call, size_t first, size_t count)
{
	uint32_t unsampled = unsampled_place(namer, lane, mark->regions, next_call);
	int64_t ns = mark->ns;

	for (size_t i = first; i < first + count; i++) {
		const struct lane_sample *sample = &lane->samples.items[i];

		TRY(begin_span(lane, ns, unsampled));
		TRY(begin_span(lane, MAX(ns, sample->ns - (int64_t)sample->reach_ns),
			       place_of_sample(namer, mark->regions, sample)));
		ns = sample->ns;
	}
	TRY_ALLOC(!count || map_put(&namer->last_samples, mark->regions, next_call, first + count));

	const struct lane_sample *last =
		sample_at(lane, map_get(&namer->last_samples, mark->regions, next_call) - 1);

	if (last && mark[1].ns - ns <= (int64_t)last->reach_ns)
		return begin_span(lane, ns, place_of_sample(namer, mark->regions, last));
	return begin_span(lane, ns, unsampled);
}

static struct error *build_lane(struct namer *namer, struct rank *rank, struct lane *lane)
{
	const struct mark *last = lane->marks.items + lane->marks.count - 1;
	struct call *calls = rank->calls.items;
	size_t next = 0;

	TRY(collect_callers(namer, lane));
	for (const struct mark *mark = lane->marks.items; mark < last; mark++) {
		size_t count = count_samples(lane, mark, &next);

		if (mark->call != NO_CALL)
			calls[mark->call].path = path_of_call(namer, &calls[mark->call],
							      sample_at(lane, next), count);
	}
	next = 0;
	for (const struct mark *mark = lane->marks.items; mark < last; mark++) {
		size_t count = count_samples(lane, mark, &next);

		if (mark->call != NO_CALL)
			TRY(begin_span(lane, mark->ns, calls[mark->call].path));
		else
			TRY(add_stretch(namer, lane, mark,
					mark[1].call == NO_CALL ? 0 : calls[mark[1].call].path,
					next, count));
	}
	TRY(begin_span(lane, last->ns, 0));
	vector_free(&lane->marks);
	vector_free(&lane->samples);
	map_free(&namer->seen_nodes);
	map_free(&namer->callers);
	map_free(&namer->last_samples);
	return NULL;
}

/* Only of those that call MPI, and one by one, so that the processes' warnings can be united. */
static struct error *warn_of_missing_images(struct trace *trace)
{
	SCOPED(map_free) struct map callers = { 0 };
	struct profile *profile = &trace->profile;

	vector_for_each(rank, &trace->ranks)
		vector_for_each(call, &rank->calls)
			TRY_ALLOC(!call->site ||
				  map_put(&callers, profile->frames.items[call->site].image, 0,
					  true));
	interned_for_each(image, &profile->images)
		if (profile_image_is_missing(image) &&
		    map_get(&callers, image - profile->images.items, 0))
			TRY(profile_warn(profile, "no source lines: %s",
					 image->not_found->message));
	return NULL;
}

struct error *timelines_build(struct trace *trace, const struct image_search *search)
{
	SCOPED(namer_free) struct namer namer = { &trace->profile, .steps = &trace->steps };

	TRY(profile_find_sources(&trace->profile, search, SOURCE_ALL_FRAMES));
	TRY(attribution_build(&trace->profile, &namer.attribution));
	vector_for_each(rank, &trace->ranks)
		vector_for_each(lane, &rank->lanes)
			TRY(build_lane(&namer, rank, lane));
	TRY_ALLOC(!trace->steps.failed);
	return warn_of_missing_images(trace);
}

struct period rank_period(const struct rank *rank)
{
	const struct lane *lane = rank->lanes.items;
	struct period period = { lane->spans.items->ns,
				 lane->spans.items[lane->spans.count - 1].ns };

	vector_for_each(call, &rank->calls) {
		if (call->role == CALL_INIT)
			period.from_ns = call->leave_ns;
		else if (call->role == CALL_FINALIZE)
			period.to_ns = call->enter_ns;
	}
	period.to_ns = MAX(period.from_ns, period.to_ns);
	return period;
}

/* The last that begins no later, or else the first. */
static const struct span *span_at(const struct lane *lane, int64_t ns)
{
	size_t low = 1, high = lane->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lane->spans.items[middle].ns <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	return &lane->spans.items[low - 1];
}

struct error *timeline_walk(const struct lane *lane, struct period period, size_t most,
			    span_taker *take_span, void *context)
{
	const struct span *first = span_at(lane, period.from_ns),
			  *last = span_at(lane, period.to_ns);

	if (period.to_ns <= period.from_ns)
		return NULL;
	if ((size_t)(last - first) <= most) {
		for (const struct span *span = first; span <= last && span->place; span++) {
			int64_t ns = MIN(span[1].ns, period.to_ns) - MAX(span->ns, period.from_ns);

			if (ns > 0)
				TRY(take_span(context, span->place, ns));
		}
		return NULL;
	}

	int64_t stride_ns = (period.to_ns - period.from_ns) / (int64_t)most;

	for (int64_t i = 0; i < (int64_t)most; i++) {
		/* Not evenly within the strides, which might keep step with a loop. */
		int64_t within_ns = (int64_t)(i * UINT64_C(0x9e3779b97f4a7c15) % (stride_ns + 1));
		uint32_t place = span_at(lane, period.from_ns + i * stride_ns + within_ns)->place;

		if (place)
			TRY(take_span(context, place, stride_ns));
	}
	return NULL;
}
