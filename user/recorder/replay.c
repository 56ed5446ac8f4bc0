// SPDX-License-Identifier: GPL-2.0-only
/* The path of a sample from a source's record to the writer. */
#include "recorder/replay.h"

#include "recorder/describe.h"
#include "recorder/streak.h"
#include "recorder/validate.h"

/* Between looks at the writer's limits. */
#define BYTES_AT_A_TIME (256 * sizeof(struct hprof_sample))

/* Only replay_stack() looks beyond a sample's frames. */
#define SAMPLE_HAS_TAIL (HPROF_SAMPLE_COPY | HPROF_SAMPLE_ADDRESS)

static void thread_ends(struct tasks *tasks, struct thread *thread)
{
	struct replay *replay = container_of(tasks, struct replay, tasks);
	struct error *error = waits_end_thread(&replay->waits, thread, replay->time_ns);

	thread_ledgers_remember(&replay->thread_ledgers, thread);
	if (replay->failure)
		error_free(error);
	else
		replay->failure = error;
}

static bool find_path(struct tasks *tasks, const struct thread *thread, uint64_t time_ns,
		      uint32_t *path)
{
	return regions_find_path(&container_of(tasks, struct replay, tasks)->regions, thread,
				 time_ns, path);
}

struct error *replay_init(struct replay *replay, struct images *images,
			  const struct source_request *request, unsigned int stream_count)
{
	replay->images = images;
	replay->tasks = (struct tasks){ .images = images,
					.thread_ends = thread_ends,
					.find_path = find_path };
	replay->waits = (struct waits){ .tasks = &replay->tasks, .stacks = &replay->stacks };
	heaps_init(&replay->heaps, &replay->tasks);
	kernel_init(&replay->kernel, images);
	for (unsigned int i = 0; i < request->event_count; i++) {
		replay->off_cpu_events |= (uint32_t)(request->events[i].kind == EVENT_OFF_CPU) << i;
		replay->address_events |= (uint32_t)describe_has_addresses(request, i) << i;
	}

	TRY_ALLOC(replay->last_paths = calloc(stream_count, sizeof(*replay->last_paths)));
	replay->stream_count = stream_count;
	return stacks_init(&replay->stacks, images);
}

static struct error *walk_copy(struct replay *replay, const struct hprof_sample *sample,
			       bool patient, struct place *place, bool *blocked)
{
	struct late_walker *late = &replay->late;

	TRY(late_walk(late, place->user_space, sample_copy(sample), sample->user_frames));
	if (late->awaited) {
		TRY(images_read(replay->images, late->awaited));
		*blocked = patient;
	}
	place->stop = late->stop;
	return call_path_descend(place->user, late->frames, late->count);
}

static void keep_last_path(struct call_path *last, size_t kept, struct place *place)
{
	if (unlikely(kept > last->addresses.count)) {
		kept = 0;
		place->stop = HPROF_STOP_UNREADABLE;
	}
	call_path_cut(last, kept);
	place->user = last;
}

/* Changes nothing that matters if the sample turns out to be blocked. */
static struct error *find_place(struct replay *replay, unsigned int stream,
				const struct hprof_sample *sample, bool patient,
				struct place *place, bool *blocked)
{
	call_path_cut(place->user, 0);
	call_path_cut(place->kernel, 0);
	if (sample->record.flags & HPROF_SAMPLE_COPY)
		TRY(walk_copy(replay, sample, patient, place, blocked));
	else if (sample->user_frames || sample->kept_frames)
		keep_last_path(&replay->last_paths[stream], sample->kept_frames, place);
	TRY(call_path_descend(place->user, sample->frames + sample->kernel_frames,
			      sample->user_frames));
	return call_path_descend(place->kernel, sample->frames, sample->kernel_frames);
}

static void write_sample(struct replay *replay, struct thread *thread,
			 const struct hprof_sample *sample, uint32_t stack, uint8_t stop,
			 uint64_t data_address)
{
	const struct recording_sample resolved = {
		.time_ns = sample->record.time_ns,
		.weight = sample->weight,
		.data_address = data_address,
		.thread = tasks_number(&replay->tasks, thread, sample->record.time_ns),
		.stack = stack,
		.coalesced = sample->coalesced,
		.cpu = sample->cpu,
		.event = sample->event,
		.stop = stop,
	};

	writer_put_sample(replay->images->writer, &resolved);
}

static uint64_t data_address_of(const struct replay *replay, const struct hprof_sample *sample)
{
	if (sample->record.flags & HPROF_SAMPLE_ADDRESS &&
	    replay->address_events >> sample->event & 1)
		return sample_address(sample);
	return 0;
}

static struct error *replay_stack(struct replay *replay, unsigned int stream, struct thread *thread,
				  const struct hprof_sample *sample, bool patient, bool *blocked)
{
	struct place place = {
		.user = &replay->user_path,
		.kernel = &replay->kernel_path,
		.user_space = thread->process->space,
		.kernel_space = replay->kernel.space,
		.stop = sample->stop,
	};
	uint32_t stack = 0;

	TRY(find_place(replay, stream, sample, patient, &place, blocked));
	if (*blocked)
		return NULL;
	replay->samples++;
	replay->stops[place.stop]++;
	if (replay->off_cpu_events >> sample->event & 1)
		return waits_begin(&replay->waits, thread, sample, &place);

	TRY(stacks_follow(&replay->stacks, place.user_space, place.user, &stack));
	if (sample->kernel_frames)
		TRY(stacks_follow(&replay->stacks, place.kernel_space, place.kernel, &stack));
	write_sample(replay, thread, sample, stack, place.stop, data_address_of(replay, sample));
	return NULL;
}

static struct error *replay_sample(struct replay *replay, unsigned int stream,
				   struct thread *thread, const struct hprof_sample *sample,
				   bool patient, bool *blocked)
{
	if (unlikely(replay->kernel.stale) &&
	    kernel_needs_reading(&replay->kernel, sample->frames, sample->kernel_frames)) {
		TRY(kernel_read(&replay->kernel));
		*blocked = patient;
		if (patient)
			return NULL;
	}
	if (sample->stop != HPROF_STOP_NOT_WALKED || sample->record.flags & SAMPLE_HAS_TAIL ||
	    sample->kernel_frames + sample->user_frames != 1 || replay->off_cpu_events)
		return replay_stack(replay, stream, thread, sample, patient, blocked);

	const struct space *space =
		sample->kernel_frames ? replay->kernel.space : thread->process->space;
	uint32_t stack;

	TRY(stacks_single(&replay->stacks, space, sample->frames[0], &stack));
	write_sample(replay, thread, sample, stack, HPROF_STOP_NOT_WALKED, 0);
	replay->samples++;
	return NULL;
}

static void remember_namesake(struct replay *replay, const struct hprof_fork *fork)
{
	const struct thread *namesake = tasks_find(&replay->tasks, fork->pid, fork->tid);

	if (namesake && namesake->exit_ns)
		thread_ledgers_remember(&replay->thread_ledgers, namesake);
}

static struct error *replay_other(struct replay *replay, const struct hprof_record *record)
{
	switch (record->type) {
	case HPROF_RECORD_WAKEUP:
	case HPROF_RECORD_SWITCH_IN:
		return waits_replay(&replay->waits, (const void *)record);
	case HEAP_RECORD:
		return heaps_replay(&replay->heaps, (const void *)record, &replay->samples,
				    replay->stops);
	case HPROF_RECORD_KERNEL_CODE:
		kernel_code_changed(&replay->kernel);
		return NULL;
	case HPROF_RECORD_THREAD_LEDGER:
		return thread_ledgers_replay(&replay->thread_ledgers, &replay->tasks,
					     (const void *)record);
	case HPROF_RECORD_FORK:
		remember_namesake(replay, (const void *)record);
		break;
	case HPROF_RECORD_GAP:
		replay->gaps++;
		TRY_ALLOC(map_put(&replay->unmapped, ((const struct hprof_task *)record)->pid, 0,
				  true));
		break;
	default:
		break;
	}
	replay->time_ns = MAX(replay->time_ns, record->time_ns);
	TRY(regions_before(&replay->regions, record));
	TRY(tasks_replay(&replay->tasks, record));
	regions_after(&replay->regions, record);
	return take(replay->failure);
}

static struct thread *sampled_thread(struct replay *replay, const struct hprof_sample *sample)
{
	struct thread *thread = tasks_find(&replay->tasks, sample->pid, sample->tid);

	return thread ? thread
		      : tasks_add_stranger(&replay->tasks, sample->pid, sample->tid,
					   sample->record.time_ns);
}

/* Replays the sample that the run begins with and perhaps more, unless that is blocked. */
static struct error *replay_samples(struct replay *replay, struct order_run *run, bool patient,
				    bool *blocked)
{
	const struct hprof_sample *sample = (const void *)run->at;
	struct thread *thread = sampled_thread(replay, sample);

	TRY_ALLOC(thread);
	if (likely(streak_may_begin(replay, thread, sample))) {
		if (sample->stop == HPROF_STOP_ROOT)
			TRY(streak_replay_branches(replay, run, thread));
		else if (sample->stop == HPROF_STOP_NOT_WALKED && sample->user_frames == 1)
			streak_replay_singles(replay, run, thread);
		if (run->at != (const void *)sample)
			return NULL;
	}
	TRY(replay_sample(replay, run->stream, thread, sample, patient, blocked));
	if (!*blocked)
		order_run_skip(run, &sample->record);
	return NULL;
}

struct error *replay_run(struct replay *replay, struct order_run *run, bool patient, bool *blocked)
{
	struct order_run part = *run;
	const struct hprof_record *record;

	part.end = part.at + MIN((size_t)(part.end - part.at), BYTES_AT_A_TIME);
	*blocked = false;
	while (!*blocked && (record = order_run_peek(&part))) {
		if (likely(record->type == HPROF_RECORD_SAMPLE)) {
			TRY(replay_samples(replay, &part, patient, blocked));
		} else {
			TRY(replay_other(replay, record));
			order_run_skip(&part, record);
		}
	}
	run->at = part.at;
	return NULL;
}

struct error *replay_expire(struct replay *replay)
{
	tasks_expire(&replay->tasks, replay->time_ns);
	return take(replay->failure);
}

struct error *replay_end(struct replay *replay, uint64_t end_ns)
{
	replay->time_ns = end_ns;
	tasks_free(&replay->tasks);
	return take(replay->failure);
}

void replay_free(struct replay *replay)
{
	replay->tasks.find_path = NULL;
	heaps_free(&replay->heaps);
	regions_free(&replay->regions);
	error_free(replay_end(replay, replay->time_ns));
	kernel_free(&replay->kernel);
	stacks_free(&replay->stacks);
	late_walker_free(&replay->late);
	for (unsigned int i = 0; i < replay->stream_count; i++)
		call_path_free(&replay->last_paths[i]);
	free(replay->last_paths);
	call_path_free(&replay->user_path);
	call_path_free(&replay->kernel_path);
	map_free(&replay->unmapped);
}
