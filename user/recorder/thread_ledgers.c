// SPDX-License-Identifier: GPL-2.0-only
/* A record in the file describes its own thread, and so needs nothing else of its segment. */
#include "recorder/thread_ledgers.h"

void thread_ledgers_remember(struct thread_ledgers *ledgers, const struct thread *thread)
{
	struct departed_thread *slot = &ledgers->departed[thread->tid % DEPARTED_THREADS];

	slot->pid = thread->pid;
	slot->tid = thread->tid;
	slot->start_ns = thread->start_ns;
	slot->process_start_ns = thread->process->start_ns;
	memcpy(slot->name, thread->name, sizeof(slot->name));
	memcpy(slot->process_name, thread->process->name, sizeof(slot->process_name));
}

static struct recording_thread describe_departed(const struct departed_thread *thread)
{
	return (struct recording_thread){
		.pid = thread->pid,
		.tid = thread->tid,
		.process_name = thread->process_name,
		.name = thread->name,
		.start_ns = thread->start_ns,
		.process_start_ns = thread->process_start_ns,
	};
}

/* It is not added to the tasks, as no EXIT record may come to free it. */
static struct recording_thread describe_stranger(const struct tasks *tasks, uint32_t pid,
						 uint32_t tid)
{
	const struct thread *leader = tasks_find(tasks, pid, pid);

	return (struct recording_thread){
		.pid = pid,
		.tid = tid,
		.process_name = leader ? leader->process->name : "",
		.process_start_ns = leader ? leader->process->start_ns : 0,
	};
}

static struct recording_thread find_owner(const struct thread_ledgers *ledgers,
					  const struct tasks *tasks,
					  const struct hprof_thread_ledger *record)
{
	const struct departed_thread *earlier = &ledgers->departed[record->tid % DEPARTED_THREADS];
	const struct thread *present = tasks_find(tasks, record->pid, record->tid);

	if (!earlier->tid || earlier->tid != record->tid || earlier->pid != record->pid)
		return present ? tasks_describe(present)
			       : describe_stranger(tasks, record->pid, record->tid);
	if (!present || (record->record.flags & HPROF_THREAD_ENDED && !present->exit_ns))
		return describe_departed(earlier);
	return tasks_describe(present);
}

struct error *thread_ledgers_replay(const struct thread_ledgers *ledgers, struct tasks *tasks,
				    const struct hprof_thread_ledger *record)
{
	/* Nothing announces the idle task. */
	if (!record->pid)
		TRY_ALLOC(tasks_add_stranger(tasks, 0, record->tid, record->record.time_ns));

	struct recording_thread_ledger ledger = {
		.thread = find_owner(ledgers, tasks, record),
		.event = record->event,
		.count = record->count,
		.lost_weight = record->lost_weight,
	};

	memcpy(ledger.lost, record->lost, sizeof(ledger.lost));
	writer_put_thread_ledger(tasks->images->writer, &ledger);
	return NULL;
}
