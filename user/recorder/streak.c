// SPDX-License-Identifier: GPL-2.0-only
/* What is the same in a streak is looked up, compared and tallied once. */
#include "recorder/streak.h"

#include "recorder/validate.h"
#include "recording/stacks.h"

#define MOST_BRANCHES 256

struct streak {
	struct order_run rest;
	uint64_t kind, task, origin;
	struct writer *writer;
	uint64_t samples, weight;
};

static inline struct streak begin(const struct replay *replay, const struct order_run *run)
{
	const struct hprof_sample *first = (const void *)run->at;

	return (struct streak){
		.rest = *run,
		.kind = SAMPLE_FIELDS(first, record.type, record.flags),
		.task = SAMPLE_FIELDS(first, pid, tid),
		.origin = SAMPLE_FIELDS(first, coalesced, stop),
		.writer = replay->images->writer,
	};
}

static inline struct recording_sample model_of(const struct order_run *run,
					       const struct thread *thread)
{
	const struct hprof_sample *first = (const void *)run->at;

	return (struct recording_sample){ .thread = thread->number,
					  .coalesced = first->coalesced,
					  .cpu = first->cpu,
					  .event = first->event,
					  .stop = first->stop };
}

static inline const struct hprof_sample *peek(const struct streak *streak)
{
	const struct hprof_sample *sample = (const void *)order_run_peek(&streak->rest);

	if (!sample || SAMPLE_FIELDS(sample, record.type, record.flags) != streak->kind ||
	    SAMPLE_FIELDS(sample, pid, tid) != streak->task ||
	    SAMPLE_FIELDS(sample, coalesced, stop) != streak->origin || sample->kernel_frames)
		return NULL;
	return sample;
}

static inline void put(struct streak *streak, const struct recording_sample *model,
		       const struct hprof_sample *sample, uint32_t stack)
{
	streak->samples++;
	streak->weight += sample->weight;
	order_run_skip(&streak->rest, &sample->record);
	writer_queue_sample(streak->writer, model, sample->record.time_ns, sample->weight, stack);
}

static inline void end(const struct streak *streak, const struct recording_sample *model,
		       struct replay *replay, struct order_run *run)
{
	writer_tally(streak->writer, model->cpu, model->event,
		     (struct sample_tally){ streak->samples, streak->samples * model->coalesced,
					    streak->weight });
	replay->samples += streak->samples;
	run->at = streak->rest.at;
}

void streak_replay_singles(struct replay *replay, struct order_run *run,
			   const struct thread *thread)
{
	const uint64_t version = space_version(thread->process->space);
	const struct recording_sample model = model_of(run, thread);
	struct cached_frame *cache = replay->stacks.cache;
	struct streak streak = begin(replay, run);
	const struct hprof_sample *sample;
	uint32_t stack;

	while ((sample = peek(&streak)) && sample->user_frames == 1 &&
	       (stack = stacks_known_single(cache, version, sample->frames[0])))
		put(&streak, &model, sample, stack);
	end(&streak, &model, replay, run);
}

/* How many samples begin the streak that branch off `path`, or the one before, within its room. */
static inline size_t count_branches(struct streak streak, const struct call_path *path)
{
	const size_t room = MIN(path->addresses.capacity, path->steps.capacity);
	size_t count = 0, depth = path->steps.count;
	const struct hprof_sample *sample;

	streak.rest.end = streak.rest.at + MIN((size_t)(streak.rest.end - streak.rest.at),
					       MOST_BRANCHES * sizeof(*sample));
	for (; (sample = peek(&streak)); count++) {
		const size_t kept = sample->kept_frames;

		if (kept - 1 >= depth)
			break;
		depth = kept + sample->user_frames;
		if (depth > room)
			break;
		order_run_skip(&streak.rest, &sample->record);
	}
	return count;
}

static inline const struct hprof_sample *sample_after(const struct hprof_sample *sample)
{
	return (const void *)((const uint8_t *)sample + sample->record.size);
}

static inline struct error *find_step(struct stacks *stacks, struct stack_index *index,
				      const struct space *space, uint64_t version, uint32_t parent,
				      uint64_t address, struct cached_step *step)
{
	struct cached_frame *slot = stacks_slot(stacks->cache, address, version);

	if (!stacks_slot_holds(slot, address, version))
		TRY(stacks_fill_slot(stacks, space, address, slot));
	*step = (struct cached_step){ address, stacks_start(parent, version),
				      stack_index_intern(index, parent, slot->frame) };
	return NULL;
}

/* For each of them: call_path_cut(), call_path_descend() and stacks_follow(), in one pass. */
__attribute__((noinline)) static struct error *
follow_branches(struct stacks *stacks, const struct space *space, struct call_path *path,
		const struct hprof_sample *sample, uint32_t *found, const uint32_t *found_end)
{
	struct stack_index index = stack_encoder_index(writer_stacks(stacks->images->writer));
	const uint64_t version = path->space_version;
	struct cached_step *cache = stacks->steps;
	uint64_t *addresses = path->addresses.items;
	uint32_t *steps = path->steps.items;
	size_t depth = 0;

	for (; found != found_end; sample = sample_after(sample)) {
		depth = sample->kept_frames;

		uint64_t stack = steps[depth - 1];

		for (const __u64 *frame = sample->frames + sample->user_frames;
		     frame != sample->frames; depth++) {
			const uint64_t address = addresses[depth] = *--frame;
			const uint64_t start = stacks_start(stack, version);
			struct cached_step *step = stacks_step_slot(cache, start, address);

			if (unlikely((step->address != address) | (step->start != start)))
				TRY(find_step(stacks, &index, space, version, stack, address,
					      step));
			steps[depth] = stack = step->stack;
		}
		*found++ = stack;
	}
	path->addresses.count = path->steps.count = depth;
	return NULL;
}

/* Three short loops cost less than one whose state does not fit in the registers. */
struct error *streak_replay_branches(struct replay *replay, struct order_run *run,
				     const struct thread *thread)
{
	const struct space *space = thread->process->space;
	struct call_path *last = &replay->last_paths[run->stream];

	if (last->space_version != space_version(space) || last->segment != replay->images->segment)
		return NULL;

	struct streak streak = begin(replay, run);
	const size_t count = count_branches(streak, last);
	uint32_t stacks[MOST_BRANCHES];

	if (!count)
		return NULL;
	TRY(follow_branches(&replay->stacks, space, last, (const void *)run->at, stacks,
			    stacks + count));

	const struct recording_sample model = model_of(run, thread);

	for (size_t i = 0; i < count; i++)
		put(&streak, &model, (const void *)streak.rest.at, stacks[i]);
	end(&streak, &model, replay, run);
	return NULL;
}
