// SPDX-License-Identifier: GPL-2.0-only
/* Replays the records of tasks and mappings. */
#include "recorder/tasks.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"

/* After its EXIT record a thread still closes its files and frees its memory. */
#define EXIT_GRACE_NS (2 * NS_PER_S)

#define IDLE_PID 0

static void set_name(char *to, const char *name)
{
	size_t length = 0;

	for (; length < HPROF_NAME_SIZE && name[length]; length++)
		to[length] = name[length];
	to[length] = '\0';
}

static void forget_mappings(struct tasks *tasks, struct process *process)
{
	space_leave(&process->space, tasks->images);
	if (process->generated)
		images_let_go(tasks->images, take(process->generated));
}

static void free_process(struct tasks *tasks, struct process *process)
{
	map_remove(&tasks->processes, process->pid, 0);
	forget_mappings(tasks, process);
	free(process);
}

/* Its process stays, even with no thread. */
static void free_thread(struct tasks *tasks, struct thread *thread)
{
	tasks->thread_ends(tasks, thread);
	map_remove(&tasks->threads, thread->tid, thread->pid);
	list_remove(&thread->process->threads, &thread->sibling);
	if (list_holds(&tasks->graveyard, &thread->grave))
		list_remove(&tasks->graveyard, &thread->grave);
	free(thread);
}

static void end_process(struct tasks *tasks, struct process *process)
{
	for (struct link *link = process->threads.first, *next; link; link = next) {
		next = link->next;
		free_thread(tasks, container_of(link, struct thread, sibling));
	}
	free_process(tasks, process);
}

static struct process *find_process(const struct tasks *tasks, uint32_t pid)
{
	return map_get_pointer(&tasks->processes, pid, 0);
}

static struct process *get_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = find_process(tasks, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !map_put_pointer(&tasks->processes, pid, 0, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	set_name(process->name, pid == IDLE_PID ? "[idle]" : "[unknown]");
	return process;
}

static struct thread *get_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = tasks_find(tasks, pid, tid);

	if (thread)
		return thread;

	struct process *process = get_process(tasks, pid);

	thread = process ? malloc(sizeof(*thread)) : NULL;
	if (!thread || !map_put_pointer(&tasks->threads, tid, pid, thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){ .pid = pid, .tid = tid, .process = process };
	set_name(thread->name, process->name);
	list_append(&process->threads, &thread->sibling);
	return thread;
}

static void bury(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	if (list_holds(&tasks->graveyard, &thread->grave))
		return;
	thread->exit_ns = time_ns;
	list_append(&tasks->graveyard, &thread->grave);
}

/* A thread that a record shows to be alive. */
static struct thread *get_live_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = get_thread(tasks, pid, tid);

	if (thread && list_holds(&tasks->graveyard, &thread->grave)) {
		list_remove(&tasks->graveyard, &thread->grave);
		thread->exit_ns = 0;
	}
	return thread;
}

struct thread *tasks_add_stranger(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	bool known = pid == IDLE_PID || find_process(tasks, pid);
	struct thread *thread = get_thread(tasks, pid, tid);

	/* It is most likely on its way out, and then no EXIT record will come to free it. */
	if (thread && !known)
		bury(tasks, thread, time_ns);
	return thread;
}

struct recording_thread tasks_describe(const struct thread *thread)
{
	return (struct recording_thread){
		.pid = thread->pid,
		.tid = thread->tid,
		.process_name = thread->process->name,
		.name = thread->name,
		.idle = thread->pid == IDLE_PID,
		.start_ns = thread->start_ns,
		.process_start_ns = thread->process->start_ns,
	};
}

static void forget_numbers(struct thread *thread)
{
	thread->numbered_in = thread->identified_in = 0;
}

uint32_t tasks_number_in(struct tasks *tasks, struct thread *thread, uint32_t path)
{
	const uint32_t segment = tasks->images->segment;

	if (tasks->numbers_in != segment) {
		map_clear(&tasks->numbers);
		tasks->numbers_in = segment;
		tasks->last_identity = 0;
	}
	if (thread->identified_in != segment) {
		thread->identity = ++tasks->last_identity;
		thread->identified_in = segment;
	}

	uint32_t number = map_get(&tasks->numbers, thread->identity, path);

	if (number)
		return number;

	struct recording_thread description = tasks_describe(thread);

	description.region_path = path;
	number = writer_put_thread(tasks->images->writer, &description);

	/* Without the memory to remember it, the thread is merely defined again. */
	if (number && !map_put(&tasks->numbers, thread->identity, path, number))
		thread->identified_in = 0;
	return number;
}

uint32_t tasks_define(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	uint32_t path = 0;
	const bool varies = tasks->find_path && tasks->find_path(tasks, thread, time_ns, &path);

	thread->number = tasks_number_in(tasks, thread, path);
	thread->numbered_in = varies ? 0 : tasks->images->segment;
	return thread->number;
}

static struct error *replay_map(struct tasks *tasks, const struct hprof_map *map)
{
	struct images *images = tasks->images;
	struct process *process = find_process(tasks, map->pid);
	struct mapping mapping = { map->start, map->end, map->offset, NULL };

	if (!process) {
		TRY_ALLOC(get_thread(tasks, map->pid, map->pid));
		TRY_ALLOC(process = find_process(tasks, map->pid));
	}
	if (map->file == HPROF_FILE_NONE) {
		if (!process->generated)
			TRY_ALLOC(process->generated =
					  images_add_generated(images, (pid_t)map->pid));
		mapping.image = process->generated;
		mapping.offset = map->start;
		images_hold(mapping.image);
	} else {
		TRY_ALLOC(mapping.image = images_claim(images, map));
	}

	uint64_t version = space_version(process->space);
	struct error *error = space_map(&process->space, images, &mapping);

	if (version != space_version(process->space)) {
		images_describe(images, mapping.image);
		writer_put_mapping(images->writer, &(struct recording_mapping){
							   .time_ns = map->record.time_ns,
							   .pid = map->pid,
							   .image = mapping.image->number,
							   .start = mapping.start,
							   .end = mapping.end,
							   .offset = mapping.offset,
						   });
	}
	images_let_go(images, mapping.image);
	return error;
}

static struct error *inherit_mappings(struct tasks *tasks, struct process *child,
				      struct process *parent)
{
	child->space = space_share(parent->space);
	if (!parent->generated)
		return NULL;

	/* From here on the two generate different code at the same addresses. */
	TRY_ALLOC(child->generated = images_add_generated(tasks->images, (pid_t)child->pid));
	return space_replace_image(&child->space, tasks->images, parent->generated,
				   child->generated);
}

static struct error *replay_fork(struct tasks *tasks, const struct hprof_fork *fork)
{
	bool is_process = fork->pid == fork->tid && fork->pid != fork->parent_pid;
	struct process *namesake = is_process ? find_process(tasks, fork->pid) : NULL;

	if (namesake)
		end_process(tasks, namesake);

	struct thread *creator = tasks_find(tasks, fork->parent_pid, fork->parent_tid);
	struct process *parent = find_process(tasks, fork->parent_pid);
	struct thread *thread = get_live_thread(tasks, fork->pid, fork->tid);

	TRY_ALLOC(thread);
	forget_numbers(thread);
	thread->start_ns = fork->record.time_ns;
	if (is_process)
		thread->process->start_ns = thread->start_ns;
	if (!parent || creator == thread)
		return NULL;
	if (parent != thread->process || creator)
		set_name(thread->name, creator ? creator->name : parent->name);
	if (!is_process)
		return NULL;
	set_name(thread->process->name, thread->name);
	return inherit_mappings(tasks, thread->process, parent);
}

static struct error *replay_name(struct tasks *tasks, const struct hprof_name *named)
{
	struct thread *thread = get_live_thread(tasks, named->pid, named->tid);

	TRY_ALLOC(thread);
	set_name(thread->name, named->name);
	forget_numbers(thread);
	if (named->tid != named->pid && named->record.type != HPROF_RECORD_EXEC)
		return NULL;

	set_name(thread->process->name, named->name);
	for (struct link *link = thread->process->threads.first; link; link = link->next)
		forget_numbers(container_of(link, struct thread, sibling));
	return NULL;
}

static struct error *replay_exec(struct tasks *tasks, const struct hprof_name *exec)
{
	struct process *process = find_process(tasks, exec->pid);

	if (!process)
		return replay_name(tasks, exec);
	forget_mappings(tasks, process);

	/* Whatever thread is alive announces itself after this. One that execs has no EXIT record.
	 */
	for (struct link *link = process->threads.first; link; link = link->next)
		bury(tasks, container_of(link, struct thread, sibling), exec->record.time_ns);
	return replay_name(tasks, exec);
}

static void replay_exit(struct tasks *tasks, const struct hprof_task *exit)
{
	struct thread *thread = tasks_find(tasks, exit->pid, exit->tid);

	if (thread)
		bury(tasks, thread, exit->record.time_ns);
}

/* Any mapping may have been replaced, and a wrong name is worse than none. */
static void replay_gap(struct tasks *tasks, const struct hprof_task *gap)
{
	if (gap->pid) {
		struct process *process = find_process(tasks, gap->pid);

		if (process)
			forget_mappings(tasks, process);
		return;
	}
	map_for_each(entry, &tasks->processes)
		forget_mappings(tasks, map_entry_pointer(entry));
}

struct error *tasks_replay(struct tasks *tasks, const struct hprof_record *record)
{
	switch (record->type) {
	case HPROF_RECORD_MAP:
		return replay_map(tasks, (const void *)record);
	case HPROF_RECORD_FORK:
		return replay_fork(tasks, (const void *)record);
	case HPROF_RECORD_EXEC:
		return replay_exec(tasks, (const void *)record);
	case HPROF_RECORD_NAME:
		return replay_name(tasks, (const void *)record);
	case HPROF_RECORD_EXIT:
		replay_exit(tasks, (const void *)record);
		return NULL;
	case HPROF_RECORD_GAP:
		replay_gap(tasks, (const void *)record);
		return NULL;
	default:
		return NULL;
	}
}

void tasks_bury_the_gone(struct tasks *tasks, uint64_t now_ns)
{
	map_for_each(entry, &tasks->threads) {
		struct thread *thread = map_entry_pointer(entry);

		if (!thread->exit_ns && tgkill((pid_t)thread->pid, (pid_t)thread->tid, 0) &&
		    errno == ESRCH)
			bury(tasks, thread, now_ns);
	}
}

void tasks_expire(struct tasks *tasks, uint64_t time_ns)
{
	struct thread *thread;

	while ((thread = list_item(tasks->graveyard.first, struct thread, grave)) &&
	       thread->exit_ns + EXIT_GRACE_NS < time_ns) {
		struct process *process = thread->process;

		free_thread(tasks, thread);
		if (!process->threads.first)
			free_process(tasks, process);
	}
}

void tasks_free(struct tasks *tasks)
{
	struct map processes = tasks->processes;

	/* end_process() removes from the table, which must not be the one being walked. */
	tasks->processes = (struct map){ 0 };
	map_for_each(entry, &processes)
		end_process(tasks, map_entry_pointer(entry));
	map_free(&processes);
	map_free(&tasks->threads);
	map_free(&tasks->numbers);
}
