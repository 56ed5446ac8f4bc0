/* SPDX-License-Identifier: GPL-2.0-only */
/* Processes and threads as they were at the time of the record being replayed. */
#pragma once

#include "recorder/space.h"

struct wait;

struct process {
	uint32_t pid;
	char name[HPROF_NAME_SIZE + 1];
	struct space *space;
	struct recorded_image *generated; /* or NULL */
	struct list threads;
	uint64_t start_ns; /* of its fork, or 0 */

	/* Paths of regions: the one that it was forked in, and what lay outside its parent's own.
	 */
	uint32_t region_path, region_base;
};

struct thread {
	uint32_t pid, tid;
	struct process *process;
	uint32_t number, numbered_in; /* in the recording, and the segment for which that holds */
	char name[HPROF_NAME_SIZE + 1];
	uint32_t identity,
		identified_in; /* among `numbers`, until its name or the segment changes */
	struct wait *wait;     /* if it has ever been sampled off the CPU */
	struct link sibling;
	struct link grave;
	uint64_t start_ns, exit_ns; /* each 0 unless it was seen */
};

struct tasks {
	struct images *images;
	struct map processes, threads;
	struct list graveyard; /* threads that have exited but may still be sampled, oldest first */

	/* Called before a thread is freed. */
	void (*thread_ends)(struct tasks *tasks, struct thread *thread);

	/* Optional: the path of regions of a sample. True if later ones may have another. */
	bool (*find_path)(struct tasks *tasks, const struct thread *thread, uint64_t time_ns,
			  uint32_t *path);
	struct map numbers; /* by identity and path, in the segment `numbers_in` */
	uint32_t numbers_in, last_identity;
};

/* Replays a MAP, FORK, EXEC, NAME, EXIT or GAP record. */
MUST_CHECK struct error *tasks_replay(struct tasks *tasks, const struct hprof_record *record);

static inline struct thread *tasks_find(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	return map_get_pointer(&tasks->threads, tid, pid);
}

/* For a thread that was sampled but never announced. NULL if memory ran out. */
struct thread *tasks_add_stranger(struct tasks *tasks, uint32_t pid, uint32_t tid,
				  uint64_t time_ns);

/* Its names last as long as the thread. */
struct recording_thread tasks_describe(const struct thread *thread);

/* The thread's number in the current segment, for that path of regions. */
uint32_t tasks_number_in(struct tasks *tasks, struct thread *thread, uint32_t path);

uint32_t tasks_define(struct tasks *tasks, struct thread *thread, uint64_t time_ns);

/* Whether its `number` holds for its samples, up to the next record of another type. */
static inline bool tasks_keeps_number(const struct tasks *tasks, const struct thread *thread)
{
	return thread->numbered_in == tasks->images->segment;
}

/* The same for a sample of that time. Only threads that use regions pay for them. */
static inline uint32_t tasks_number(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	if (likely(tasks_keeps_number(tasks, thread)))
		return thread->number;
	return tasks_define(tasks, thread, time_ns);
}

/* After a gap: asks the kernel which threads have ended, as their EXIT records may be lost. */
void tasks_bury_the_gone(struct tasks *tasks, uint64_t now_ns);

/* Frees the threads that exited well before this time. */
void tasks_expire(struct tasks *tasks, uint64_t time_ns);

/* Ends every thread. */
void tasks_free(struct tasks *tasks);
