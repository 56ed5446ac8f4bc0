// SPDX-License-Identifier: GPL-2.0-only
/* Reads the ranks that are this process's share. */
#include <strings.h>

#include "base/clock.h"
#include "image/demangle.h"
#include "profile/names.h"
#include "profile/places.h"
#include "profile/run_images.h"
#include "profile/runs.h"
#include "recording/reader.h"
#include "trace/rank_builder.h"

/* In periods. Jitter and ticks spread samples, but past this a thread was not running. */
#define SAMPLE_REACH 3
#define HEAD_SIZE 512

struct event_traits {
	bool is_used, off_cpu, is_time;
	uint64_t period_ns; /* 0 if unknown */
};

struct process {
	struct rank_builder builder;
	bool is_mine;
	uint32_t main_thread; /* the one that called MPI_Init */
	struct map mpi_ns;    /* by thread, plus one */
};

struct segment_thread {
	struct process *process;
	struct thread_builder *builder;
	uint32_t tid;
};

struct summed_path {
	uint32_t region;
	bool is_in_call;
};

struct run_reader {
	struct run_images images;
	uint64_t start_ns;
	struct event_traits events[RECORDING_MAX_EVENTS];
	VECTOR(struct region_traits) regions;
	VECTOR(struct summed_path) paths;
	VECTOR(struct process *) processes;
	struct map by_pid, by_tid, steps;

	/* By the segment's numbers. */
	VECTOR(struct segment_thread) threads;
	VECTOR(uint32_t) frames, nodes;
};

struct reader {
	struct trace *trace;
	const struct post *post;
	const char *file;
	uint32_t file_count, process_count; /* the latter in this file */
	size_t run_count;
	bool all_read_it; /* so that its processes are dealt out */
	struct run_reader run;
};

static void forget_run(struct reader *reader)
{
	struct run_reader *run = &reader->run;

	vector_for_each(process, &run->processes) {
		rank_builder_free(&(*process)->builder);
		map_free(&(*process)->mpi_ns);
		free(*process);
	}
	run_images_free(&run->images);
	vector_free(&run->regions);
	vector_free(&run->paths);
	vector_free(&run->processes);
	map_free(&run->by_pid);
	map_free(&run->by_tid);
	map_free(&run->steps);
	vector_free(&run->threads);
	vector_free(&run->frames);
	vector_free(&run->nodes);
	*run = (struct run_reader){ 0 };
}

static struct run_reader *run_of(void *context)
{
	return &((struct reader *)context)->run;
}

static struct error *on_segment(void *context)
{
	struct run_reader *run = run_of(context);

	run->threads.count = run->frames.count = run->nodes.count = 0;
	TRY_ALLOC(vector_push(&run->threads, (struct segment_thread){ 0 }) &&
		  vector_push(&run->frames, 0) && vector_push(&run->nodes, 0));
	return NULL;
}

/* The first event says where a thread ran, and one that is off the CPU where it slept. */
static void choose_events(struct run_reader *run, const struct recording_run *recorded)
{
	bool has_used[2] = { false };

	for (size_t i = 0; i < recorded->event_count; i++) {
		const struct recording_event *event = &recorded->events[i];

		if (event->summed || has_used[event->off_cpu])
			continue;
		has_used[event->off_cpu] = true;
		run->events[i] = (struct event_traits){
			.is_used = true,
			.off_cpu = event->off_cpu,
			.is_time = !strcmp(event->unit, "ns"),
			.period_ns = event->frequency_hz ? NS_PER_S / event->frequency_hz : 0,
		};
	}
}

static struct error *on_run(void *context, const struct recording_run *recorded)
{
	struct reader *reader = context;
	struct profile *profile = &reader->trace->profile;
	struct run_reader *run = &reader->run;
	uint32_t events[RECORDING_MAX_EVENTS];

	reader->run_count++;
	run->images = (struct run_images){ .profile = profile,
					   .keep_embedded = true,
					   .first_frame = profile->frames.count };
	run->start_ns = recorded->start_ns;
	choose_events(run, recorded);
	TRY(profile_add_run(profile, reader->file, recorded, events));
	TRY_ALLOC(vector_push(&run->regions, (struct region_traits){ 0 }) &&
		  vector_push(&run->paths, (struct summed_path){ 0 }));
	return on_segment(reader);
}

static struct error *on_image(void *context, const struct recording_image *image)
{
	return run_images_describe(&run_of(context)->images, image);
}

static struct error *on_symbol(void *context, uint32_t image, const struct symbol *symbol)
{
	return run_images_add_symbol(&run_of(context)->images, image, symbol);
}

static struct error *on_place(void *context, const struct recording_place *place)
{
	return run_images_add_place(&run_of(context)->images, place);
}

static struct error *on_blob(void *context, const struct recording_blob *blob)
{
	return run_images_add_blob(&run_of(context)->images, blob);
}

/* NULL if memory ran out. */
static struct process *process_of(struct reader *reader, uint32_t pid)
{
	struct run_reader *run = &reader->run;
	struct process *process = map_get_pointer(&run->by_pid, pid, 0);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !vector_push(&run->processes, process)) {
		free(process);
		return NULL;
	}
	process->builder = (struct rank_builder){
		.steps = &reader->trace->steps,
		.paths = &run->steps,
		.rank = { .file = reader->file,
			  .order = (uint64_t)reader->file_count << 32 | reader->process_count },
	};
	process->is_mine = !reader->all_read_it ||
			   reader->process_count % reader->post->count == reader->post->index;
	reader->process_count++;
	return map_put_pointer(&run->by_pid, pid, 0, process) ? process : NULL;
}

static struct error *on_thread(void *context, const struct recording_thread *recorded)
{
	struct run_reader *run = run_of(context);
	uint64_t ids = (uint64_t)recorded->pid << 32 | recorded->tid;
	struct segment_thread thread = { process_of(context, recorded->pid),
					 map_get_pointer(&run->by_tid, ids, recorded->start_ns),
					 recorded->tid };

	TRY_ALLOC(thread.process);
	if (!thread.builder && thread.process->is_mine) {
		TRY_ALLOC(thread.builder = rank_builder_add_thread(&thread.process->builder));
		TRY_ALLOC(map_put_pointer(&run->by_tid, ids, recorded->start_ns, thread.builder));
	}
	TRY_ALLOC(vector_push(&run->threads, thread));
	return NULL;
}

static struct error *on_frame(void *context, const struct recording_frame *frame)
{
	struct run_reader *run = run_of(context);
	struct recording_frame plain = { frame->image, frame->offset, false };
	uint32_t number = run_images_add_frame(&run->images, &plain);

	TRY_ALLOC(number && vector_push(&run->frames, number));
	return NULL;
}

static struct error *on_stack(void *context, const struct recording_stack *stack)
{
	struct run_reader *run = run_of(context);
	struct profile_node node = { run->nodes.items[stack->parent],
				     run->frames.items[stack->frame] };
	uint32_t number = intern(&run->images.profile->nodes, &node, frame);

	TRY_ALLOC(number && vector_push(&run->nodes, number));
	return NULL;
}

static uint64_t reach_of(const struct event_traits *event, const struct recording_sample *sample)
{
	uint64_t weight = trace_time(sample->weight);

	if (event->off_cpu)
		return weight;
	if (event->is_time)
		return SAMPLE_REACH * weight;
	if (!event->period_ns)
		return TRACE_MAX_NS;
	return SAMPLE_REACH * trace_time(event->period_ns * (sample->coalesced + 1ULL));
}

static struct error *on_samples(void *context, const struct recording_sample *samples, size_t count)
{
	struct run_reader *run = run_of(context);

	for (const struct recording_sample *sample = samples; sample < samples + count; sample++) {
		struct thread_builder *thread = run->threads.items[sample->thread].builder;
		const struct event_traits *event = &run->events[sample->event];

		if (thread && event->is_used && sample->stack)
			TRY_ALLOC(vector_push(
				&thread->lane.samples,
				(struct lane_sample){ trace_time(sample->time_ns),
						      reach_of(event, sample),
						      sample->stop == HPROF_STOP_ROOT,
						      run->nodes.items[sample->stack] }));
	}
	return NULL;
}

static struct error *on_note(void *context, const char *text)
{
	return trace_add_note(((struct reader *)context)->trace, text);
}

static enum call_role role_of(const char *name)
{
	if (!strcasecmp(name, "MPI_Init") || !strcasecmp(name, "MPI_Init_thread"))
		return CALL_INIT;
	if (!strcasecmp(name, "MPI_Probe") || !strcasecmp(name, "MPI_Mprobe"))
		return CALL_PROBE;
	return strcasecmp(name, "MPI_Finalize") ? CALL_ORDINARY : CALL_FINALIZE;
}

static struct error *on_region(void *context, const struct recording_region *region)
{
	struct reader *reader = context;
	SCOPED(buffer_free) struct buffer plain = { 0 };
	const char *name = region->kind == HPROF_REGION_FUNCTION
				   ? demangle(&plain, region->name, NAME_SHORT)
				   : region->name;
	struct region_traits traits = { strings_intern(&reader->trace->steps.strings, name),
					region->kind,
					region->kind == HPROF_REGION_MPI ? role_of(name)
									 : CALL_ORDINARY };

	TRY_ALLOC(traits.name && vector_push(&reader->run.regions, traits));
	return NULL;
}

static struct error *on_region_path(void *context, const struct recording_region_path *path)
{
	struct run_reader *run = run_of(context);
	struct summed_path parent = run->paths.items[path->parent];
	bool is_in_call =
		parent.is_in_call || run->regions.items[parent.region].kind == HPROF_REGION_MPI;

	TRY_ALLOC(vector_push(&run->paths, (struct summed_path){ path->region, is_in_call }));
	return NULL;
}

static struct error *on_region_sum(void *context, const struct recording_region_sum *sum)
{
	struct run_reader *run = run_of(context);
	const struct segment_thread *thread = &run->threads.items[sum->thread];
	const struct summed_path *path = &run->paths.items[sum->path];
	const struct region_traits *region = &run->regions.items[path->region];
	struct process *process = thread->process;
	struct rank *rank = &process->builder.rank;

	if (region->kind != HPROF_REGION_MPI || path->is_in_call)
		return NULL;
	if (region->role == CALL_INIT || !process->main_thread)
		process->main_thread = thread->tid;
	rank->has_init |= region->role == CALL_INIT;
	rank->has_finalize |= region->role == CALL_FINALIZE;
	if (region->role == CALL_INIT || region->role == CALL_FINALIZE)
		rank->setup_ns += sum->time_ns;
	else
		TRY_ALLOC(map_put(&process->mpi_ns, thread->tid, 0,
				  (map_get(&process->mpi_ns, thread->tid, 0) ?: 1) +
					  trace_time(sum->time_ns)));
	return NULL;
}

static struct error *on_rank(void *context, const struct recording_rank *recorded)
{
	struct process *process = process_of(context, recorded->pid);

	TRY_ALLOC(process);
	process->builder.is_rank = true;
	process->builder.rank.number = recorded->rank;
	process->builder.rank.size = recorded->size;
	process->builder.rank.job = recorded->job;
	return NULL;
}

static struct error *on_clock_offset(void *context, const struct recording_clock_offset *offset)
{
	struct process *process = process_of(context, offset->pid);

	TRY_ALLOC(process && vector_push(&process->builder.rank.offsets, *offset));
	return NULL;
}

static struct error *on_trace(void *context, const struct recording_trace_event *events,
			      size_t count)
{
	struct run_reader *run = run_of(context);

	for (const struct recording_trace_event *event = events; event < events + count; event++) {
		const struct segment_thread *thread = &run->threads.items[event->thread];
		bool enters = event->kind == HPROF_TRACE_ENTER;

		if (thread->builder)
			TRY(rank_builder_take(&thread->process->builder, thread->builder, event,
					      enters ? &run->regions.items[event->region] : NULL,
					      enters ? run->frames.items[event->call_site] : 0));
	}
	return NULL;
}

static struct error *keep_rank(struct reader *reader, struct process *process, uint64_t end_ns)
{
	struct rank *rank = &process->builder.rank;

	TRY(rank_builder_finish(&process->builder));
	rank->run_ns = trace_time(end_ns - MIN(reader->run.start_ns, end_ns));
	rank->mpi_ns = (map_get(&process->mpi_ns, process->main_thread, 0) ?: 1) - 1;
	vector_for_each(call, &rank->calls) {
		rank->has_init |= call->role == CALL_INIT;
		rank->has_finalize |= call->role == CALL_FINALIZE;
	}
	TRY_ALLOC(vector_push(&reader->trace->ranks, *rank));
	*rank = (struct rank){ 0 };
	return NULL;
}

static struct error *end_run(void *context, const struct recording_summary *summary)
{
	struct reader *reader = context;
	struct profile *profile = &reader->trace->profile;

	if (!reader->run.images.profile)
		return error_new("%s ends before its first whole chunk; record it again",
				 reader->file);
	vector_for_each(process, &reader->run.processes)
		if ((*process)->is_mine && (*process)->builder.is_rank)
			TRY(keep_rank(reader, *process, summary->end_ns));
	TRY(run_images_finish(&reader->run.images));
	forget_run(reader);
	if (summary->skipped_bytes)
		TRY(profile_warn(profile,
				 "%s has lost events to damage, so its later messages may be "
				 "matched wrongly",
				 reader->file));
	return *summary->warning ? profile_warn(profile, "%s", summary->warning) : NULL;
}

static bool is_recording(int fd)
{
	uint8_t head[HEAD_SIZE];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	return size > 0 && recording_is_likely(head, size);
}

/* The recordings of a directory come without `formats`. Each of those is read by one process. */
static struct error *read_file(void *context, const struct input_formats *formats, int fd,
			       const char *name)
{
	static const struct recording_visitor visitor = {
		.run = on_run,
		.segment = on_segment,
		.image = on_image,
		.symbol = on_symbol,
		.place = on_place,
		.thread = on_thread,
		.frame = on_frame,
		.stack = on_stack,
		.samples = on_samples,
		.blob = on_blob,
		.note = on_note,
		.region = on_region,
		.region_path = on_region_path,
		.region_sum = on_region_sum,
		.rank = on_rank,
		.clock_offset = on_clock_offset,
		.trace = on_trace,
		.next_run = end_run,
	};
	struct reader *reader = context;
	struct recording_summary summary;

	reader->file_count++;
	reader->process_count = 0;
	reader->all_read_it = formats || !is_recording(fd);
	if (!reader->all_read_it &&
	    reader->file_count % reader->post->count != reader->post->index) {
		reader->run_count++;
		return NULL;
	}
	forget_run(reader);
	TRY_ALLOC(reader->file = strings_intern(&reader->trace->profile.strings, name));
	TRY(inputs_read(formats, fd, name, &visitor, reader, &summary));
	return end_run(reader, &summary);
}

static size_t count_runs(void *context)
{
	return ((struct reader *)context)->run_count;
}

static struct error *warn(void *context, const char *text)
{
	return profile_warn(&((struct reader *)context)->trace->profile, "%s", text);
}

struct error *trace_read(struct trace *trace, const struct trace_input *input,
			 const struct post *post)
{
	static const struct input_taker taker = { read_file, count_runs, warn };
	SCOPED(forget_run) struct reader reader = { trace, .post = post };
	struct profile *profile = &trace->profile;

	TRY_ALLOC(profile->path = strings_intern(&profile->strings, input->paths[0]));
	TRY(inputs_for_each(input->paths, input->path_count, input->formats, &taker, &reader));
	interned_drop_index(&profile->nodes);
	TRY(profile_name_frames(profile));
	TRY(profile_apply_places(profile, false));
	return profile_label_functions(profile);
}
