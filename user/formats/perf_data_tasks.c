// SPDX-License-Identifier: GPL-2.0-only
/* Replays forks, execs, exits and mappings. */
#include "formats/perf_data_tasks.h"

#include "formats/perf_data_maps.h"

#define IDLE_PID 0

static struct perf_process *find_process(const struct perf_tasks *tasks, uint32_t pid)
{
	return map_get_pointer(&tasks->processes, pid, 0);
}

/* It takes the place of any earlier one with that ID. */
static struct perf_process *add_process(struct perf_tasks *tasks, uint32_t pid)
{
	struct perf_process *process = calloc(1, sizeof(*process));

	if (!process || !vector_push(&tasks->all_processes, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->name = pid == IDLE_PID ? "[idle]" : NULL;
	return map_put_pointer(&tasks->processes, pid, 0, process) ? process : NULL;
}

static struct perf_process *get_process(struct perf_tasks *tasks, uint32_t pid)
{
	return find_process(tasks, pid) ?: add_process(tasks, pid);
}

static struct perf_thread *get_thread(struct perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct perf_thread *thread = map_get_pointer(&tasks->threads, tid, pid);
	struct perf_process *process = get_process(tasks, pid);

	if (!process || (thread && thread->process == process))
		return process ? thread : NULL;
	if (!thread) {
		thread = malloc(sizeof(*thread));
		if (!thread || !map_put_pointer(&tasks->threads, tid, pid, thread)) {
			free(thread);
			return NULL;
		}
	}
	*thread = (struct perf_thread){ .process = process, .tid = tid, .name = process->name };
	process->live_threads++;
	return thread;
}

static struct perf_thread *get_live_thread(struct perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct perf_thread *thread = get_thread(tasks, pid, tid);

	if (thread && thread->has_exited) {
		thread->has_exited = false;
		thread->process->live_threads++;
	}
	return thread;
}

struct error *perf_tasks_sampled(struct perf_tasks *tasks, uint32_t pid, uint32_t tid,
				 struct perf_thread **sampled)
{
	struct perf_thread *thread = *sampled = get_thread(tasks, pid, tid);

	TRY_ALLOC(thread);

	const struct perf_process *process = thread->process;

	if (thread->number && thread->defined_name == thread->name &&
	    thread->defined_process_name == process->name)
		return NULL;
	thread->defined_name = thread->name;
	thread->defined_process_name = process->name;

	const struct recording_thread described = {
		.pid = pid,
		.tid = tid,
		.process_name = process->name ?: thread->name,
		.name = thread->name,
		.idle = pid == IDLE_PID,
		.start_ns = thread->start_ns,
		.process_start_ns = process->start_ns,
	};

	return builder_thread(tasks->images->builder, &described, &thread->number);
}

static void forget_mappings(struct perf_tasks *tasks, struct perf_process *process)
{
	space_leave(&process->space, NULL);
	tasks->mappings -= process->own_mappings;
	process->own_mappings = 0;
	process->generated = NULL;
}

static struct error *check_count(const struct import *import, uint64_t offset, size_t count,
				 int limit)
{
	if (count <= (size_t)limit)
		return NULL;
	return import_refused(
		import, offset,
		"it has more than the limit of %d mappings at once; record fewer processes", limit);
}

static struct error *count_mappings(struct perf_tasks *tasks, struct perf_process *process,
				    const struct import *import, uint64_t offset)
{
	tasks->mappings -= process->own_mappings;
	process->own_mappings = process->space ? process->space->mappings.count : 0;
	tasks->mappings += process->own_mappings;
	TRY(check_count(import, offset, process->own_mappings, PERF_DATA_MAX_MAPPINGS));
	return check_count(import, offset, tasks->mappings, PERF_DATA_MAX_ALL_MAPPINGS);
}

static struct error *need_generated(struct perf_tasks *tasks, struct perf_process *process)
{
	if (process->generated)
		return NULL;

	const struct perf_image like = {
		.base = { .kind = IMAGE_JIT,
			  .path = (char *)"[jit]",
			  .pid = (pid_t)process->pid,
			  .mapped_ns = process->start_ns },
	};

	return perf_images_get(tasks->images, &like, &process->generated);
}

static struct error *replay_map(struct perf_tasks *tasks, const struct import *import,
				struct perf_record *record)
{
	struct perf_mapping map;

	TRY(perf_mapping_read(tasks->images, record, &map));
	if (map.owner == PERF_MAPPING_IGNORED)
		return NULL;
	if (map.owner == PERF_MAPPING_KERNEL) {
		TRY(space_map(&tasks->kernel, NULL, &map.mapping));
		return check_count(import, record->offset,
				   tasks->kernel ? tasks->kernel->mappings.count : 0,
				   PERF_DATA_MAX_MAPPINGS);
	}

	struct perf_process *process = get_process(tasks, map.pid);

	TRY_ALLOC(process);
	if (!map.mapping.image) {
		TRY(need_generated(tasks, process));
		map.mapping.image = &process->generated->base;
	}
	TRY(space_map(&process->space, NULL, &map.mapping));
	return count_mappings(tasks, process, import, record->offset);
}

static struct error *replay_name(struct perf_tasks *tasks, struct perf_record *record)
{
	uint32_t pid = perf_u32(&record->body), tid = perf_u32(&record->body);

	if (pid == IDLE_PID)
		return NULL;

	struct perf_thread *thread = get_live_thread(tasks, pid, tid);

	TRY_ALLOC(thread &&
		  (thread->name = perf_header_string(tasks->images->header, &record->body)));
	if (pid == tid)
		thread->process->name = thread->name;
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		forget_mappings(tasks, thread->process);
	return NULL;
}

static struct error *inherit_mappings(struct perf_tasks *tasks, struct perf_process *child,
				      const struct perf_process *parent)
{
	child->space = space_share(parent->space);
	if (!parent->generated)
		return NULL;

	/* From here on the two generate different code at the same addresses. */
	TRY(need_generated(tasks, child));
	return space_replace_image(&child->space, NULL, &parent->generated->base,
				   &child->generated->base);
}

static struct error *replay_fork(struct perf_tasks *tasks, const struct import *import,
				 struct perf_record *record, uint64_t time_ns)
{
	uint32_t pid = perf_u32(&record->body), parent_pid = perf_u32(&record->body);
	uint32_t tid = perf_u32(&record->body), parent_tid = perf_u32(&record->body);
	const struct perf_thread *creator =
		map_get_pointer(&tasks->threads, parent_tid, parent_pid);
	const struct perf_process *parent = find_process(tasks, parent_pid);
	const char *name = creator ? creator->name : parent ? parent->name : NULL;
	struct perf_process *namesake = find_process(tasks, pid);
	bool is_process = pid == tid && pid != parent_pid;

	/* perf makes one up for each task that it finds, whose name and mappings then follow. */
	if (pid == IDLE_PID || record->misc & PERF_RECORD_MISC_FORK_EXEC ||
	    !perf_u64(&record->body))
		return NULL;
	if (is_process && namesake)
		forget_mappings(tasks, namesake);
	TRY_ALLOC(!is_process || add_process(tasks, pid));

	struct perf_thread *thread = get_live_thread(tasks, pid, tid);

	TRY_ALLOC(thread);
	thread->name = name;
	thread->start_ns = time_ns;
	thread->number = 0;
	if (!is_process)
		return NULL;
	thread->process->name = name;
	thread->process->start_ns = time_ns;
	if (!parent)
		return NULL;
	TRY(inherit_mappings(tasks, thread->process, parent));
	return parent->generated ? count_mappings(tasks, thread->process, import, record->offset)
				 : NULL;
}

static void replay_exit(struct perf_tasks *tasks, struct perf_record *record)
{
	uint32_t pid = perf_u32(&record->body);

	perf_u32(&record->body); /* the parent */

	struct perf_thread *thread = map_get_pointer(&tasks->threads, perf_u32(&record->body), pid);

	if (!thread || thread->has_exited)
		return;
	thread->has_exited = true;
	if (--thread->process->live_threads)
		return;

	struct perf_process **oldest = &tasks->lingering[tasks->ended++ % PERF_DATA_LINGERING];

	if (*oldest && !(*oldest)->live_threads)
		forget_mappings(tasks, *oldest);
	*oldest = thread->process;
}

struct error *perf_tasks_replay(struct perf_tasks *tasks, const struct import *import,
				struct perf_record *record, uint64_t time_ns)
{
	switch (record->type) {
	case PERF_RECORD_COMM:
		return replay_name(tasks, record);
	case PERF_RECORD_FORK:
		return replay_fork(tasks, import, record, time_ns);
	case PERF_RECORD_EXIT:
		replay_exit(tasks, record);
		return NULL;
	default:
		return replay_map(tasks, import, record);
	}
}

void perf_tasks_free(struct perf_tasks *tasks)
{
	map_for_each(entry, &tasks->threads)
		free(map_entry_pointer(entry));
	vector_for_each(process, &tasks->all_processes) {
		space_leave(&(*process)->space, NULL);
		free(*process);
	}
	space_leave(&tasks->kernel, NULL);
	vector_free(&tasks->all_processes);
	map_free(&tasks->threads);
	map_free(&tasks->processes);
}
