// SPDX-License-Identifier: GPL-2.0-only
/* Pairs each sample of the off-CPU event with the records of its thread's waking and return. */
#include "recorder/waits.h"

#define NOT_WOKEN UINT64_MAX

struct wait {
	bool open;
	uint64_t switches, start_ns, woken_ns;
	struct recording_sample sample;
	struct call_path user, kernel;
	struct space *user_space, *kernel_space;
};

static struct error *write_wait(struct waits *waits, struct thread *thread, uint64_t end_ns)
{
	struct wait *wait = thread->wait;
	struct recording_sample *sample = &wait->sample;

	sample->time_ns = end_ns = MAX(end_ns, wait->start_ns);
	sample->weight = end_ns - wait->start_ns;
	sample->runnable_ns = end_ns - MIN(wait->woken_ns, end_ns);
	sample->thread = tasks_number(waits->tasks, thread, wait->start_ns);
	TRY(stacks_follow(waits->stacks, wait->user_space, &wait->user, &sample->stack));
	TRY(stacks_follow(waits->stacks, wait->kernel_space, &wait->kernel, &sample->stack));
	writer_put_sample(waits->stacks->images->writer, sample);
	return NULL;
}

static struct error *close_wait(struct waits *waits, struct thread *thread, uint64_t end_ns)
{
	struct wait *wait = thread->wait;
	struct error *error = write_wait(waits, thread, end_ns);

	wait->open = false;
	space_leave(&wait->user_space, waits->stacks->images);
	space_leave(&wait->kernel_space, waits->stacks->images);
	return error;
}

static struct error *close_unpaired(struct waits *waits, struct thread *thread)
{
	waits->unpaired++;
	return close_wait(waits, thread, thread->wait->start_ns);
}

struct error *waits_begin(struct waits *waits, struct thread *thread,
			  const struct hprof_sample *sample, const struct place *place)
{
	if (!thread->wait)
		TRY_ALLOC(thread->wait = calloc(1, sizeof(*thread->wait)));

	struct wait *wait = thread->wait;

	if (wait->open)
		TRY(close_unpaired(waits, thread));
	TRY(call_path_copy(&wait->user, place->user));
	TRY(call_path_copy(&wait->kernel, place->kernel));
	wait->open = true;
	wait->switches = sample->weight;
	wait->start_ns = sample->record.time_ns;
	wait->woken_ns = sample->record.flags & HPROF_SAMPLE_PREEMPTED ? wait->start_ns : NOT_WOKEN;
	wait->sample = (struct recording_sample){ .cpu = sample->cpu,
						  .event = sample->event,
						  .stop = place->stop };
	wait->user_space = space_share(place->user_space);
	wait->kernel_space = space_share(place->kernel_space);
	return NULL;
}

struct error *waits_replay(struct waits *waits, const struct hprof_switch *record)
{
	struct thread *thread = tasks_find(waits->tasks, record->pid, record->tid);
	struct wait *wait = thread ? thread->wait : NULL;

	if (!wait || !wait->open || record->switches < wait->switches)
		return NULL;
	if (record->switches > wait->switches)
		return close_unpaired(waits, thread);
	if (record->record.type == HPROF_RECORD_SWITCH_IN)
		return close_wait(waits, thread, record->record.time_ns);
	wait->woken_ns = MIN(wait->woken_ns, MAX(record->record.time_ns, wait->start_ns));
	return NULL;
}

struct error *waits_close_all(struct waits *waits, uint64_t time_ns)
{
	map_for_each(entry, &waits->tasks->threads) {
		struct thread *thread = map_entry_pointer(entry);

		if (thread->wait && thread->wait->open && !thread->exit_ns)
			TRY(close_wait(waits, thread, time_ns));
	}
	return NULL;
}

struct error *waits_split_all(struct waits *waits, uint64_t time_ns, struct ledgers *ledgers)
{
	map_for_each(entry, &waits->tasks->threads) {
		struct thread *thread = map_entry_pointer(entry);
		struct wait *wait = thread->wait;

		if (!wait || !wait->open || thread->exit_ns || wait->start_ns >= time_ns)
			continue;
		TRY(write_wait(waits, thread, time_ns));
		ledgers_count_piece(ledgers, wait->sample.cpu, wait->sample.event);
		wait->sample.stack = 0;
		wait->start_ns = time_ns;
		wait->woken_ns = MAX(wait->woken_ns, time_ns);
	}
	return NULL;
}

struct error *waits_end_thread(struct waits *waits, struct thread *thread, uint64_t end_ns)
{
	struct wait *wait = thread->wait;
	struct error *error = NULL;

	if (!wait)
		return NULL;
	if (wait->open)
		error = close_wait(waits, thread, thread->exit_ns ? wait->start_ns : end_ns);
	call_path_free(&wait->user);
	call_path_free(&wait->kernel);
	free(take(thread->wait));
	return error;
}
