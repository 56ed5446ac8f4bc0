// SPDX-License-Identifier: GPL-2.0-only
#include "formats/timeline.h"

#include <errno.h>

#include "image/demangle.h"
#include "recording/job.h"

#define MAX_CLOCK_RATE 0.1 /* a steeper one comes from noise or damage */

struct pass {
	struct timeline *timeline;
	const struct timeline_player *player; /* NULL in the survey */
	void *context;
	struct map chosen; /* threads, by run and IDs, if some were chosen */
	size_t runs;

	/* Of the run in hand. */
	struct timeline_process common; /* what its processes begin as */
	VECTOR(uint32_t) threads, regions;
};

static void pass_free(struct pass *pass)
{
	map_free(&pass->chosen);
	vector_free(&pass->threads);
	vector_free(&pass->regions);
}

static struct error *changed(const struct timeline *timeline)
{
	return error_new("%s has changed while it was read; export it when its recorder has ended",
			 timeline->options->path);
}

static struct error *on_run(void *context, const struct recording_run *run)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->timeline;
	struct recording_rank rank;

	if (pass->runs >= timeline->profile->runs.count)
		return changed(timeline);
	pass->common = (struct timeline_process){
		.run = timeline->profile->runs.items[pass->runs++].first_part,
		.name = "",
		.host = strings_intern(&timeline->strings, run->host),
		.rank = job_rank_of_run(run, &rank) ? (int32_t)rank.rank : HPROF_NO_RANK,
		.wall_shift_ns = run->start_wall_ns ? run->start_wall_ns - run->start_ns : 0,
	};
	TRY_ALLOC(pass->common.host);
	pass->regions.count = pass->threads.count = 0;
	return NULL;
}

static struct error *on_segment(void *context)
{
	((struct pass *)context)->threads.count = 0;
	return NULL;
}

static struct error *on_next_run(UNUSED void *context, UNUSED const struct recording_summary *ended)
{
	return NULL;
}

static uint32_t add_process(struct pass *pass, uint32_t pid)
{
	pass->common.pid = pid;
	return intern(&pass->timeline->processes, &pass->common, pid);
}

static struct error *on_thread(void *context, const struct recording_thread *recorded)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->timeline;

	if (timeline->options->selection.threads &&
	    !map_get(&pass->chosen, pass->common.run,
		     (uint64_t)recorded->pid << 32 | recorded->tid)) {
		TRY_ALLOC(vector_push(&pass->threads, 0));
		return NULL;
	}

	struct timeline_thread thread = { recorded->start_ns, add_process(pass, recorded->pid),
					  .tid = recorded->tid };
	uint32_t number = thread.process ? intern(&timeline->threads, &thread, tid) : 0;

	TRY_ALLOC(number && vector_push(&pass->threads, number));
	if (pass->player)
		return NULL;
	TRY_ALLOC(timeline->threads.items[number].name = strings_intern(
			  &timeline->strings,
			  *recorded->name ? recorded->name : recorded->process_name));
	TRY_ALLOC(timeline->processes.items[thread.process].name =
			  strings_intern(&timeline->strings, recorded->process_name));
	return NULL;
}

static struct error *on_region(void *context, const struct recording_region *recorded)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->timeline;
	bool is_function = recorded->kind == HPROF_REGION_FUNCTION;
	struct timeline_region region = {
		.name = strings_intern(&timeline->strings, recorded->name),
		.kind = recorded->kind,
		.line = recorded->line,
		.file = strings_intern(&timeline->strings, recorded->file),
	};

	TRY_ALLOC(region.name && region.file);
	region.function_file = is_function ? region.file : NULL;

	uint32_t number = intern(&timeline->regions, &region, kind);
	SCOPED(buffer_free) struct buffer name = { 0 };

	TRY_ALLOC(number && vector_push(&pass->regions, number));

	const char **shown = &timeline->regions.items[number].shown_name;

	if (!*shown)
		*shown = is_function ? strings_intern(&timeline->strings,
						      demangle(&name, region.name, NAME_SHORT))
				     : region.name;
	TRY_ALLOC(*shown);
	return NULL;
}

uint32_t timeline_communicator(struct timeline *timeline, uint64_t identity)
{
	struct timeline_communicator fresh = { identity, .name = "" };

	return intern(&timeline->communicators, &fresh, identity);
}

static struct error *on_communicator(void *context, const struct recording_communicator *recorded)
{
	struct timeline *timeline = ((struct pass *)context)->timeline;
	uint32_t number = timeline_communicator(timeline, recorded->identity);

	TRY_ALLOC(number);

	struct timeline_communicator *communicator = &timeline->communicators.items[number];

	if (*recorded->name)
		TRY_ALLOC(communicator->name = strings_intern(&timeline->strings, recorded->name));
	if (communicator->range_count)
		return NULL;
	communicator->first_range = timeline->ranges.count;
	communicator->range_count = recorded->range_count;
	for (size_t i = 0; i < recorded->range_count; i++)
		TRY_ALLOC(vector_push(&timeline->ranges, recorded->ranges[i]));
	return NULL;
}

static struct error *on_rank(void *context, const struct recording_rank *rank)
{
	struct timeline *timeline = ((struct pass *)context)->timeline;
	uint32_t number = add_process(context, rank->pid);
	uint32_t holder = map_get(&timeline->ranks, rank->rank, 0) ?: number;

	TRY_ALLOC(number && map_put(&timeline->ranks, rank->rank, 0, number));
	if (holder != number)
		return error_new(
			"%s has rank %u more than once, and a trace holds one MPI job; export each job's files apart",
			timeline->options->path, rank->rank);
	timeline->processes.items[number].rank = (int32_t)rank->rank;
	timeline->processes.items[number].calls_mpi = true;
	timeline->rank_count = MAX(timeline->rank_count, rank->size);
	return NULL;
}

static struct error *on_clock_offset(void *context, const struct recording_clock_offset *offset)
{
	uint32_t number = add_process(context, offset->pid);

	TRY_ALLOC(number);

	struct timeline_process *process =
		&((struct pass *)context)->timeline->processes.items[number];

	if (!process->has_offset || offset->time_ns < process->first_offset.time_ns)
		process->first_offset = *offset;
	if (!process->has_offset || offset->time_ns > process->last_offset.time_ns)
		process->last_offset = *offset;
	process->has_offset = true;
	return NULL;
}

static struct error *count_events(void *context, const struct recording_trace_event *events,
				  size_t count)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->timeline;

	for (const struct recording_trace_event *event = events; event < events + count; event++) {
		uint32_t number = pass->threads.items[event->thread - 1];

		if (!number)
			continue;

		struct timeline_thread *thread = &timeline->threads.items[number];

		if (!thread->event_count++)
			thread->first_ns = event->time_ns;
		if (event->kind < HPROF_TRACE_SEND || !event->message.communicator)
			continue;
		TRY_ALLOC(timeline_communicator(timeline, event->message.communicator));
		timeline->rank_count =
			MAX(timeline->rank_count, (uint32_t)(event->message.peer + 1));
	}
	return NULL;
}

/* By MPI's measurements of the offset, or else by the hosts' wall clocks. It wraps on damage. */
static uint64_t on_common_clock(const struct timeline *timeline, uint32_t number, uint64_t time_ns)
{
	const struct timeline_process *process = &timeline->processes.items[number];
	const struct timeline_process *reference = &timeline->processes.items[timeline->reference];
	const struct recording_clock_offset *first = &process->first_offset;
	const struct recording_clock_offset *last = &process->last_offset;

	if (!process->has_offset)
		return process->host == reference->host
			       ? time_ns
			       : time_ns + process->wall_shift_ns - reference->wall_shift_ns;

	double rate = last->time_ns == first->time_ns
			      ? 0
			      : (double)(int64_t)((uint64_t)last->offset_ns - first->offset_ns) /
					(double)(last->time_ns - first->time_ns);

	rate = MAX(MIN(rate, MAX_CLOCK_RATE), -MAX_CLOCK_RATE);
	return time_ns + first->offset_ns +
	       (int64_t)(rate * (double)(int64_t)(time_ns - first->time_ns));
}

static struct error *cut_innermost(struct pass *pass, uint32_t number)
{
	struct timeline_thread *thread = &pass->timeline->threads.items[number];
	struct recording_trace_event leave = { .time_ns = thread->now_ns,
					       .thread = number,
					       .kind = HPROF_TRACE_LEAVE,
					       .is_cut = true,
					       .region = thread->open.items[--thread->open.count] };

	return pass->player->event(pass->context, &leave);
}

/* Only damage leaves events out of balance, and that has had its warning. */
static struct error *play_event(struct pass *pass, struct recording_trace_event *event)
{
	struct timeline_thread *thread = &pass->timeline->threads.items[event->thread];
	size_t depth = thread->open.count;

	if (event->kind <= HPROF_TRACE_LEAVE)
		event->region = pass->regions.items[event->region - 1];
	if (event->kind == HPROF_TRACE_ENTER) {
		if (depth >= HPROF_MAX_REGION_DEPTH)
			TRY(cut_innermost(pass, event->thread));
		TRY_ALLOC(vector_push(&thread->open, event->region));
	} else if (event->kind == HPROF_TRACE_LEAVE) {
		while (depth && thread->open.items[depth - 1] != event->region)
			depth--;
		if (!depth)
			return NULL;
		while (thread->open.count > depth)
			TRY(cut_innermost(pass, event->thread));
		thread->open.count--;
	}
	return pass->player->event(pass->context, event);
}

static struct error *play_events(void *context, const struct recording_trace_event *events,
				 size_t count)
{
	struct pass *pass = context;
	struct timeline *timeline = pass->timeline;

	for (size_t i = 0; i < count; i++) {
		struct recording_trace_event event = events[i];

		event.thread = pass->threads.items[event.thread - 1];
		if (!event.thread)
			continue;

		struct timeline_thread *thread = &timeline->threads.items[event.thread];
		int64_t ns = (int64_t)(on_common_clock(timeline, thread->process, event.time_ns) -
				       timeline->origin_ns);

		if (!thread->events_left--)
			return changed(timeline);
		event.time_ns = thread->now_ns = MAX(ns, (int64_t)thread->now_ns);
		timeline->length_ns = MAX(timeline->length_ns, event.time_ns);
		TRY(play_event(pass, &event));
		if (thread->events_left)
			continue;
		while (thread->open.count)
			TRY(cut_innermost(pass, event.thread));
		vector_free(&thread->open);
		if (pass->player->end_thread)
			TRY(pass->player->end_thread(pass->context, event.thread));
	}
	return NULL;
}

static struct error *read_input(void *context, const struct input_formats *formats, int fd,
				const char *name)
{
	struct recording_visitor visitor = { .run = on_run,
					     .segment = on_segment,
					     .thread = on_thread,
					     .region = on_region,
					     .trace = play_events,
					     .next_run = on_next_run };
	struct recording_summary summary;

	if (!((struct pass *)context)->player) {
		visitor.communicator = on_communicator;
		visitor.rank = on_rank;
		visitor.clock_offset = on_clock_offset;
		visitor.trace = count_events;
	}
	return inputs_read(formats, fd, name, &visitor, context, &summary);
}

static size_t count_runs(void *context)
{
	return ((struct pass *)context)->runs;
}

/* The profile has these warnings already. */
static struct error *ignore(UNUSED void *context, UNUSED const char *text)
{
	return NULL;
}

static struct error *read_all(struct pass *pass)
{
	static const struct input_taker taker = { read_input, count_runs, ignore };
	const struct profile *profile = pass->timeline->profile;
	const struct export_options *options = pass->timeline->options;

	for (uint32_t i = 1; options->selection.threads && i < profile->threads.count; i++) {
		const struct profile_process *process = profile_process_of(profile, i);

		TRY_ALLOC(!options->selection.threads[i] ||
			  map_put(&pass->chosen, process->run,
				  (uint64_t)process->pid << 32 | profile->threads.items[i].tid,
				  true));
	}
	return inputs_for_each(&options->path, 1, options->formats, &taker, pass);
}

static struct error *find_origin(struct timeline *timeline)
{
	bool has_events = false;

	timeline->reference = map_get(&timeline->ranks, 0, 0) ?: 1;
	interned_for_each(thread, &timeline->threads) {
		struct timeline_process *process = &timeline->processes.items[thread->process];

		if (!thread->event_count)
			continue;

		int64_t ns = (int64_t)on_common_clock(timeline, thread->process, thread->first_ns);

		timeline->origin_ns = has_events ? MIN(timeline->origin_ns, ns) : ns;
		has_events = true;
		thread->events_left = thread->event_count;
		if (!process->main_thread || thread->tid == process->pid)
			process->main_thread = thread - timeline->threads.items;
	}
	if (has_events)
		return NULL;
	return error_coded(
		ENODATA,
		"%s has no timed events%s; use hprof record --trace on a program with regions or MPI, or export its samples with --format pprof",
		timeline->options->path,
		timeline->options->selection.threads ? " in the chosen threads" : "");
}

struct error *timeline_survey(struct timeline *timeline, const struct profile *profile,
			      const struct export_options *options)
{
	SCOPED(pass_free) struct pass pass = { .timeline = timeline };

	timeline->profile = profile;
	timeline->options = options;
	TRY(read_all(&pass));
	return find_origin(timeline);
}

struct error *timeline_play(struct timeline *timeline, const struct timeline_player *player,
			    void *context)
{
	SCOPED(pass_free) struct pass pass = { timeline, player, .context = context };

	TRY(read_all(&pass));
	interned_for_each(thread, &timeline->threads)
		if (thread->events_left)
			return changed(timeline);
	return NULL;
}

void timeline_free(struct timeline *timeline)
{
	interned_for_each(thread, &timeline->threads)
		vector_free(&thread->open);
	interned_free(&timeline->processes);
	interned_free(&timeline->threads);
	interned_free(&timeline->regions);
	interned_free(&timeline->communicators);
	vector_free(&timeline->ranges);
	strings_free(&timeline->strings);
	map_free(&timeline->ranks);
}
