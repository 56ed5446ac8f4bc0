// SPDX-License-Identifier: GPL-2.0-only
/* What is the same in a streak is looked up, compared and tallied once. */
#include "recorder/streak.h"

#include "recorder/validate.h"

struct streak {
	struct order_run rest;
	uint64_t task, origin;
	struct writer *writer;
	struct recording_sample resolved;
	uint64_t samples, weight;
};

static inline struct streak begin(const struct replay *replay, const struct order_run *run,
				  const struct thread *thread)
{
	const struct hprof_sample *first = (const void *)run->at;

	return (struct streak){
		.rest = *run,
		.task = SAMPLE_FIELDS(first, pid, tid),
		.origin = SAMPLE_FIELDS(first, coalesced, stop),
		.writer = replay->images->writer,
		.resolved = { .thread = thread->number,
			      .coalesced = first->coalesced,
			      .cpu = first->cpu,
			      .event = first->event,
			      .stop = first->stop },
	};
}

static inline const struct hprof_sample *peek(const struct streak *streak)
{
	const struct hprof_sample *sample = (const void *)order_run_peek(&streak->rest);

	if (!sample || sample->record.type != HPROF_RECORD_SAMPLE || sample->record.flags ||
	    SAMPLE_FIELDS(sample, pid, tid) != streak->task ||
	    SAMPLE_FIELDS(sample, coalesced, stop) != streak->origin || sample->kernel_frames)
		return NULL;
	return sample;
}

static inline void put(struct streak *streak, const struct hprof_sample *sample, uint32_t stack)
{
	streak->resolved.time_ns = sample->record.time_ns;
	streak->resolved.weight = sample->weight;
	streak->resolved.stack = stack;
	streak->samples++;
	streak->weight += sample->weight;
	order_run_skip(&streak->rest, &sample->record);
	writer_queue_sample(streak->writer, &streak->resolved);
}

static inline void end(const struct streak *streak, struct replay *replay, struct order_run *run)
{
	const struct recording_sample *each = &streak->resolved;

	writer_tally(streak->writer, each->cpu, each->event,
		     (struct sample_tally){ streak->samples, streak->samples * each->coalesced,
					    streak->weight });
	replay->samples += streak->samples;
	run->at = streak->rest.at;
}

void streak_replay_singles(struct replay *replay, struct order_run *run,
			   const struct thread *thread)
{
	const uint64_t version = space_version(thread->process->space);
	struct cached_frame *cache = replay->stacks.cache;
	struct streak streak = begin(replay, run, thread);
	const struct hprof_sample *sample;
	uint32_t stack;

	while ((sample = peek(&streak)) && sample->user_frames == 1 &&
	       (stack = stacks_known_single(cache, version, sample->frames[0])))
		put(&streak, sample, stack);
	end(&streak, replay, run);
}

struct error *streak_replay_branches(struct replay *replay, struct order_run *run,
				     const struct thread *thread)
{
	const struct space *space = thread->process->space;
	struct call_path *last = &replay->last_paths[run->stream];

	if (last->space_version != space_version(space) || last->segment != replay->images->segment)
		return NULL;

	const struct stack_encoder *known = writer_stacks(replay->images->writer);
	const size_t room = MIN(last->addresses.capacity, last->steps.capacity);
	struct streak streak = begin(replay, run, thread);
	const struct hprof_sample *sample;

	while ((sample = peek(&streak))) {
		const size_t kept = sample->kept_frames, changed = sample->user_frames;
		uint32_t stack;

		if (kept - 1 >= last->steps.count || kept + changed > room)
			break;
		TRY(stacks_branch(&replay->stacks, known, space, last, kept, sample->frames,
				  changed, &stack));
		put(&streak, sample, stack);
	}
	end(&streak, replay, run);
	return NULL;
}
