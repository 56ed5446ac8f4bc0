// SPDX-License-Identifier: GPL-2.0-only
/*
 * The SCAN request. `next_pid` is the process to go on with. Its EXEC record comes first, while the
 * other two `next_` fields are 0; then its names from thread `next_thread`; then, once that is
 * NAMES_DONE, its mappings from `next_address`.
 */
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "compat/mm.h"
#include "compat/sched.h"
#include "mapping.h"
#include "maps.h"

#define NAMES_DONE U64_MAX
#define BATCH_BYTES HPROF_MIN_READ
#define BATCH_RANGES (BATCH_BYTES / sizeof(struct hprof_map))

/* Records are put together here, since a fault on the caller's buffer may need an mmap_lock. */
struct batch {
	struct hprof_maps *maps;
	struct hprof_scan *scan;
	u64 time_ns;
	u32 used;
	struct hprof_range ranges[BATCH_RANGES];
	u8 records[BATCH_BYTES] __aligned(8);
};

/* Where the next record goes, if one of @size fits. */
static void *next_record(struct batch *batch, size_t size)
{
	return BATCH_BYTES - batch->used >= size ? batch->records + batch->used : NULL;
}

static void add_record(struct batch *batch, struct hprof_record *record)
{
	record->flags = HPROF_RECORD_SCANNED;
	record->time_ns = batch->time_ns;
	batch->used += record->size;
}

static bool put_name(struct batch *batch, u16 type, struct task_struct *task)
{
	struct hprof_name *name = next_record(batch, sizeof(*name));

	if (!name)
		return false;
	*name = (struct hprof_name){
		.record = { .size = sizeof(*name), .type = type },
		.pid = task->tgid,
		.tid = task->pid,
	};
	get_task_comm(name->name, task);
	add_record(batch, &name->record);
	return true;
}

/* Under RCU. */
static struct task_struct *task_of(u32 id)
{
	return pid_task(find_pid_ns(id, &init_pid_ns), PIDTYPE_PID);
}

/* If the thread to go on with has ended, they all come again. */
static bool put_threads(struct batch *batch, struct task_struct *leader)
{
	struct hprof_scan *scan = batch->scan;
	struct task_struct *thread, *resume;
	bool done = true;

	rcu_read_lock();
	resume = task_of(scan->next_thread);
	if (resume && !same_thread_group(resume, leader))
		resume = NULL;
	/* The list of a process that has been reaped may be gone. */
	if (!pid_alive(leader))
		goto out;
	for_each_thread(leader, thread) {
		if (thread == resume)
			resume = NULL;
		if (resume || thread->flags & PF_EXITING ||
		    put_name(batch, HPROF_RECORD_NAME, thread))
			continue;
		scan->next_thread = thread->pid;
		done = false;
		break;
	}
out:
	rcu_read_unlock();
	return done;
}

static bool put_names(struct batch *batch, struct task_struct *leader)
{
	struct hprof_scan *scan = batch->scan;

	if (!scan->next_thread) {
		if (!put_name(batch, HPROF_RECORD_EXEC, leader))
			return false;
		scan->next_thread = leader->pid;
	}
	if (scan->next_thread != NAMES_DONE && !put_threads(batch, leader))
		return false;
	scan->next_thread = NAMES_DONE;
	return true;
}

/* Returns 1 after the last mapping, 0 if the batch is full, or an error. */
static int put_mappings(struct batch *batch, struct mm_struct *mm, u32 pid)
{
	struct hprof_maps *maps = batch->maps;
	u64 start = batch->scan->next_address, end = U64_MAX;
	struct vm_area_struct *vma;
	u32 count = 0;

	VMA_ITERATOR(iterator, mm, start);

	for_each_vma(iterator, vma) {
		struct hprof_map *map = next_record(batch, HPROF_MAX_MAP_SIZE);
		struct hprof_mapping mapping;

		if (!(vma->vm_flags & VM_EXEC))
			continue;
		if (!map) {
			end = max_t(u64, vma->vm_start, start);
			break;
		}
		mapping = hprof_mapping_describe(maps, vma, map, GFP_KERNEL);
		map->pid = pid;
		map->tid = pid;
		add_record(batch, &map->record);
		if (mapping.file)
			hprof_file_announced(&maps->files, mapping.file, batch->time_ns);
		batch->ranges[count++] = mapping.range;
	}
	batch->scan->next_address = end;
	if (hprof_maps_have_spaces(maps) &&
	    hprof_space_replace(&maps->spaces, mm, start, end, batch->ranges, count, GFP_KERNEL))
		return -ENOMEM;
	return end == U64_MAX;
}

/* The first thread may have ended before the others. */
static struct mm_struct *get_process_mm(struct task_struct *leader)
{
	struct task_struct *thread;
	struct mm_struct *mm = NULL;

	rcu_read_lock();
	if (pid_alive(leader)) {
		for_each_thread(leader, thread) {
			mm = get_task_mm(thread);
			if (mm)
				break;
		}
	}
	rcu_read_unlock();
	return mm;
}

static bool still_uses(struct task_struct *leader, const struct mm_struct *mm)
{
	struct mm_struct *now = get_process_mm(leader);

	if (now)
		mmput_async(now);
	return now == mm;
}

/* Returns as put_mappings() does. */
static int put_process(struct batch *batch, struct task_struct *leader)
{
	struct mm_struct *mm = get_process_mm(leader);
	int result;

	if (!mm) {
		batch->time_ns = ktime_get_ns();
		return leader->flags & PF_KTHREAD ? put_names(batch, leader) : 1;
	}
	if (mmap_read_lock_killable(mm)) {
		mmput(mm);
		return -EINTR;
	}
	/* The lock orders this time with those of the hook's records. */
	batch->time_ns = ktime_get_ns();
	if (!still_uses(leader, mm))
		result = 1; /* the hooks tell of its exec or exit, which may be older than that time
			     */
	else
		result = put_names(batch, leader) ? put_mappings(batch, mm, leader->tgid) : 0;
	mmap_read_unlock(mm);
	mmput(mm);
	return result;
}

static void go_to(struct hprof_scan *scan, u32 pid)
{
	scan->next_pid = pid;
	scan->next_thread = 0;
	scan->next_address = 0;
}

static bool is_awaited(const struct hprof_session *session, const struct hprof_scan *scan)
{
	return scan->pid == session->pid && READ_ONCE(session->awaiting_exec);
}

/* Moves to the first followed process from `next_pid` on, and returns its leader, or NULL. */
static struct task_struct *get_next_process(struct hprof_session *session, struct hprof_scan *scan)
{
	u32 last = scan->pid ?: PID_MAX_LIMIT, number = max(scan->next_pid, scan->pid);
	struct task_struct *leader = NULL;

	for (; !leader && number <= min_t(u32, last, PID_MAX_LIMIT); number++) {
		struct pid *pid;

		rcu_read_lock();
		pid = find_ge_pid(number, &init_pid_ns);
		number = pid ? pid_nr(pid) : PID_MAX_LIMIT;
		leader = number <= last ? pid_task(pid, PIDTYPE_TGID) : NULL;
		if (leader && (hprof_follows(session, leader) || is_awaited(session, scan)))
			get_task_struct(leader);
		else
			leader = NULL;
		rcu_read_unlock();
		if (number != scan->next_pid)
			go_to(scan, number);
		cond_resched();
	}
	return leader;
}

static int fill(struct hprof_session *session, struct batch *batch)
{
	struct hprof_scan *scan = batch->scan;
	struct task_struct *leader;

	while ((leader = get_next_process(session, scan))) {
		int result = put_process(batch, leader);

		put_task_struct(leader);
		if (result <= 0)
			return result;
		go_to(scan, scan->next_pid + 1);
	}
	scan->done = 1;
	return 0;
}

int hprof_maps_scan(struct hprof_session *session, struct hprof_scan *scan)
{
	struct hprof_maps *maps = session->maps;
	struct batch *batch;
	int error;

	if (scan->capacity < HPROF_MIN_READ)
		return -EINVAL;
	batch = kvmalloc(sizeof(*batch), GFP_KERNEL | __GFP_NOWARN);
	if (!batch)
		return -ENOMEM;
	batch->maps = maps;
	batch->scan = scan;
	batch->used = 0;
	scan->done = 0;

	error = mutex_lock_killable(&maps->scan_lock);
	if (!error) {
		error = fill(session, batch);
		mutex_unlock(&maps->scan_lock);
	}
	if (!error && copy_to_user(u64_to_user_ptr(scan->buffer), batch->records, batch->used))
		error = -EFAULT;
	scan->used = batch->used;
	kvfree(batch);
	return error;
}
