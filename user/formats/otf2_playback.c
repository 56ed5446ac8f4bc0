// SPDX-License-Identifier: GPL-2.0-only
#include "formats/otf2_playback.h"

#include <errno.h>

#define OUTSIDE_NAME "[outside regions]"
#define BATCH_EVENTS 4096

/* OTF2 describes a request as it ends, so the events from its start on wait for that. */
#define MAX_HELD_EVENTS (1 << 20)

static struct error *add_frame(struct playback *playback, const char *name, const char *file,
			       uint32_t line, uint32_t *frame)
{
	return builder_named_frame(&playback->builder, playback->image,
				   &(struct recording_scope){ name, file, .line = line }, 1, false,
				   frame);
}

struct error *playback_begin(struct playback *playback, const struct recording_run *run)
{
	struct recording_event metrics[RECORDING_MAX_EVENTS] = {
		[PLAYBACK_TIME] = { "time", "ns", .decimals = 9 },
		[PLAYBACK_VISITS] = { .name = "visits" },
		[PLAYBACK_EVENTS] = { .name = "events" },
		[PLAYBACK_SENDS] = { .name = "sends" },
		[PLAYBACK_RECEIVES] = { .name = "receives" },
		[PLAYBACK_BYTES_SENT] = { "bytes_sent", .unit = "bytes" },
		[PLAYBACK_BYTES_RECEIVED] = { "bytes_received", .unit = "bytes" },
	};
	struct recording_run whole = *run;
	struct playback_path outside = { 0 };

	playback->metric_count = PLAYBACK_METRICS + run->event_count;
	for (size_t i = 0; i < run->event_count; i++) {
		metrics[PLAYBACK_METRICS + i] = run->events[i];
		if (i < HPROF_MAX_REGION_COUNTERS)
			playback->counter_names[i] = run->events[i].name;
	}
	for (size_t i = 0; i < playback->metric_count; i++)
		metrics[i].exact = true;
	whole.events = metrics;
	whole.event_count = playback->metric_count;
	TRY(builder_begin(&playback->builder, &whole));
	TRY(builder_image(&playback->builder, IMAGE_NAMED, NULL, NULL, &playback->image));
	TRY(add_frame(playback, OUTSIDE_NAME, NULL, 0, &outside.stack));
	TRY(builder_stack(&playback->builder, 0, outside.stack, &outside.stack));
	TRY_ALLOC(vector_push(&playback->stacks, outside));
	return NULL;
}

struct error *playback_define_region(struct playback *playback, struct recording_region *region)
{
	if (likely(region->number))
		return NULL;

	struct playback_region wanted = { region->name,
					  region->kind == HPROF_REGION_FUNCTION ? region->file
										: NULL,
					  .kind = region->kind };
	size_t known = interned_count(&playback->regions);

	TRY_ALLOC(region->number = intern(&playback->regions, &wanted, kind));
	if (region->number <= known)
		return NULL;
	TRY(add_frame(playback, region->name, region->file, region->line,
		      &playback->regions.items[region->number].frame));
	return IMPORT_VISIT(playback->builder.import, region, region);
}

static struct error *define_new_paths(struct playback *playback)
{
	while (playback->stacks.count <= playback->paths.all.count) {
		const struct recording_region_path *path =
			&playback->paths.all.items[playback->stacks.count - 1];
		const struct playback_region *region = &playback->regions.items[path->region];
		struct playback_path step = playback->stacks.items[path->parent];

		if (region->kind == HPROF_REGION_USER)
			step.user_path = path->number;
		TRY(builder_stack(&playback->builder, path->parent ? step.stack : 0, region->frame,
				  &step.stack));
		TRY_ALLOC(vector_push(&playback->stacks, step));
		TRY(IMPORT_VISIT(playback->builder.import, region_path, path));
	}
	return NULL;
}

static struct error *find_row(struct playback *playback)
{
	size_t depth = playback->sums.open.count, width = playback->metric_count;
	uint32_t path = depth ? playback->sums.open.items[depth - 1].path : 0;
	size_t row = map_get(&playback->rows, path, 0);

	if (unlikely(!row)) {
		row = playback->paths_by_row.count + 1;
		TRY_ALLOC(vector_push(&playback->paths_by_row, path) &&
			  vector_reserve(&playback->costs, row * width) &&
			  map_put(&playback->rows, path, 0, row));
		memset(&playback->costs.items[(row - 1) * width], 0, width * sizeof(uint64_t));
	}
	playback->row = (row - 1) * width;
	return NULL;
}

struct error *playback_begin_thread(struct playback *playback,
				    const struct recording_thread *thread)
{
	playback->thread = *thread;
	playback->now_ns = 0;
	playback->sums = (struct thread_sums){
		.paths = &playback->paths,
		.counters = playback->counter_names,
		.counter_count =
			MIN(playback->metric_count - PLAYBACK_METRICS, HPROF_MAX_REGION_COUNTERS),
	};
	TRY(builder_thread(&playback->builder, thread, &playback->thread_number));
	return find_row(playback);
}

void playback_count(struct playback *playback, size_t metric, uint64_t amount)
{
	playback->costs.items[playback->row + metric] += amount;
	if (metric >= PLAYBACK_METRICS && metric - PLAYBACK_METRICS < playback->sums.counter_count)
		playback->sums.counts[metric - PLAYBACK_METRICS] += amount;
}

void playback_advance(struct playback *playback, uint64_t time_ns)
{
	if (time_ns <= playback->now_ns)
		return;
	if (playback->now_ns)
		playback_count(playback, PLAYBACK_TIME, time_ns - playback->now_ns);
	playback->now_ns = time_ns;
}

/* A collective operation that has not ended yet is unknown, and so will seem to have blocked. */
static struct error *release_events(struct playback *playback)
{
	size_t count = 0;

	vector_for_each(event, &playback->held)
		if (event->kind != HPROF_TRACE_COLLECTIVE_POSTED || event->message.communicator)
			playback->held.items[count++] = *event;
	playback->held.count = 0;
	map_free(&playback->posted);
	return count ? IMPORT_VISIT(playback->builder.import, trace, playback->held.items, count)
		     : NULL;
}

static struct error *pass_on(struct playback *playback, struct recording_trace_event event)
{
	event.time_ns = playback->now_ns;
	event.thread = playback->thread_number;
	TRY(thread_sums_take(&playback->sums, &event));
	TRY_ALLOC(vector_push(&playback->held, event));
	if (playback->held.count < (playback->posted.count ? MAX_HELD_EVENTS : BATCH_EVENTS))
		return NULL;
	return release_events(playback);
}

static struct error *enter(struct playback *playback, const struct recording_trace_event *event)
{
	if (playback->open.count >= HPROF_MAX_REGION_DEPTH)
		return error_coded(
			ENOTSUP,
			"%s nests regions deeper than the limit of %d; trace it again with recursive functions filtered out",
			playback->builder.import->name, HPROF_MAX_REGION_DEPTH);
	TRY_ALLOC(vector_push(&playback->open, event->region));
	playback->regions.items[event->region].open++;
	TRY(pass_on(playback, *event));
	TRY(define_new_paths(playback));
	TRY(find_row(playback));
	playback_count(playback, PLAYBACK_VISITS, !event->is_cut);
	return NULL;
}

static struct error *leave_innermost(struct playback *playback, bool is_cut)
{
	uint32_t region = playback->open.items[--playback->open.count];

	playback->regions.items[region].open--;
	TRY(pass_on(playback, (struct recording_trace_event){ .kind = HPROF_TRACE_LEAVE,
							      .is_cut = is_cut,
							      .region = region }));
	return find_row(playback);
}

static struct error *leave(struct playback *playback, const struct recording_trace_event *event)
{
	if (!playback->regions.items[event->region].open) {
		playback->unbalanced++;
		return NULL;
	}
	for (; playback->open.items[playback->open.count - 1] != event->region;
	     playback->unbalanced++)
		TRY(leave_innermost(playback, true));
	return leave_innermost(playback, event->is_cut);
}

static void complete_request(struct playback *playback, struct recording_trace_event *event)
{
	struct hprof_message *message = &event->message;
	size_t number = map_get(&playback->posted, message->request, 0);
	struct recording_trace_event *start = number ? &playback->held.items[number - 1] : NULL;
	bool is_collective = event->kind == HPROF_TRACE_COLLECTIVE;

	if (start)
		map_remove(&playback->posted, message->request, 0);
	if (is_collective && start && start->kind == HPROF_TRACE_COLLECTIVE_POSTED)
		start->message = *message;
	else if (is_collective)
		message->request = 0;
	else if (start && event->kind == HPROF_TRACE_RECEIVE)
		start->message.communicator = message->communicator;
}

struct error *playback_take(struct playback *playback, struct recording_trace_event event)
{
	switch (event.kind) {
	case HPROF_TRACE_ENTER:
		return enter(playback, &event);
	case HPROF_TRACE_LEAVE:
		return leave(playback, &event);
	case HPROF_TRACE_GAP:
		return pass_on(playback, event);
	case HPROF_TRACE_RECEIVE_POSTED:
	case HPROF_TRACE_COLLECTIVE_POSTED:
		if (event.kind == HPROF_TRACE_RECEIVE_POSTED)
			event.message.communicator = HPROF_WORLD;
		TRY_ALLOC(map_put(&playback->posted, event.message.request, 0,
				  playback->held.count + 1));
		return pass_on(playback, event);
	default:
		if (event.kind != HPROF_TRACE_SEND && event.message.request)
			complete_request(playback, &event);
		playback_count(playback, PLAYBACK_SENDS, event.kind == HPROF_TRACE_SEND);
		playback_count(playback, PLAYBACK_RECEIVES, event.kind == HPROF_TRACE_RECEIVE);
		playback_count(playback, PLAYBACK_BYTES_SENT, event.message.sent);
		playback_count(playback, PLAYBACK_BYTES_RECEIVED, event.message.received);
		return pass_on(playback, event);
	}
}

static struct error *give_costs(struct playback *playback)
{
	SCOPED(map_free) struct map threads = { 0 }; /* by user's path */

	TRY_ALLOC(map_put(&threads, 0, 0, playback->thread_number));
	for (size_t row = 0; row < playback->paths_by_row.count; row++) {
		struct playback_path path =
			playback->stacks.items[playback->paths_by_row.items[row]];
		struct recording_sample sample = { .thread = map_get(&threads, path.user_path, 0),
						   .stack = path.stack,
						   .stop = HPROF_STOP_ROOT };

		if (!sample.thread) {
			playback->thread.region_path = path.user_path;
			TRY(builder_thread(&playback->builder, &playback->thread, &sample.thread));
			TRY_ALLOC(map_put(&threads, path.user_path, 0, sample.thread));
		}
		for (; sample.event < playback->metric_count; sample.event++) {
			sample.weight =
				playback->costs.items[row * playback->metric_count + sample.event];
			TRY(builder_sample(&playback->builder, &sample));
		}
	}
	return NULL;
}

struct error *playback_end_thread(struct playback *playback)
{
	const struct import *import = playback->builder.import;

	for (; playback->open.count; playback->unbalanced++)
		TRY(leave_innermost(playback, true));
	TRY(release_events(playback));
	TRY(thread_sums_give(&playback->sums, playback->thread_number, playback->now_ns, true,
			     import->visitor, import->context));
	TRY(give_costs(playback));
	thread_sums_free(&playback->sums);
	map_free(&playback->rows);
	playback->paths_by_row.count = 0;
	return NULL;
}

void playback_free(struct playback *playback)
{
	if (playback->sums.paths)
		thread_sums_free(&playback->sums);
	builder_free(&playback->builder);
	interned_free(&playback->regions);
	region_paths_free(&playback->paths);
	vector_free(&playback->stacks);
	vector_free(&playback->open);
	vector_free(&playback->paths_by_row);
	vector_free(&playback->costs);
	vector_free(&playback->held);
	map_free(&playback->rows);
	map_free(&playback->posted);
}
