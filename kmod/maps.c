// SPDX-License-Identifier: GPL-2.0-only
/* The mapping hook, and the upkeep of a session's files and address spaces. */
#include "maps.h"

#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/vmalloc.h>

#include "compat/workqueue.h"
#include "mapping.h"
#include "stack.h"
#include "stream.h"
#include "tables.h"

/* Each takes the VMA first, and is called with the mmap_lock held for writing. */
#define MAPPED_SYMBOL "perf_event_mmap" /* mmap, mprotect, exec and the vDSO */
#define MOVED_SYMBOL "mremap_userfaultfd_prep"

#define HOOK_GFP (GFP_NOWAIT | __GFP_NOWARN)
#define TIDY_DELAY (HZ / 10)
#define SWEEP_AT (HPROF_MAX_FILES / 4 * 3)

static void sweep_files(struct hprof_maps *maps)
{
	mutex_lock(&maps->sweep_lock);
	hprof_spaces_reap(&maps->spaces, false);
	hprof_files_begin_sweep(&maps->files);
	hprof_spaces_mark_files(&maps->spaces, &maps->files);
	hprof_files_end_sweep(&maps->files);
	mutex_unlock(&maps->sweep_lock);
}

static void tidy(struct work_struct *work)
{
	struct hprof_maps *maps = container_of(work, struct hprof_maps, tidying.work);

	hprof_files_drop_stray_pins(&maps->files);
	if (READ_ONCE(maps->files.count) >= SWEEP_AT)
		sweep_files(maps);
	else if (hprof_maps_have_spaces(maps))
		hprof_spaces_reap(&maps->spaces, false);
}

/* Whatever takes memory asks for this, so what is dead cannot pile up. */
static void tidy_soon(struct hprof_maps *maps)
{
	if (!delayed_work_pending(&maps->tidying))
		queue_delayed_work(system_dfl_wq, &maps->tidying, TIDY_DELAY);
}

static void log_mapping(struct hprof_maps *maps, struct vm_area_struct *vma)
{
	struct hprof_map *map = &this_cpu_ptr(maps->buffers)->map;
	struct hprof_mapping mapping = hprof_mapping_describe(maps, vma, map, HOOK_GFP);
	struct hprof_session *session = maps->session;
	bool logged;

	map->pid = current->tgid;
	map->tid = current->pid;
	logged = hprof_emit(session, &map->record);
	if (mapping.file)
		hprof_file_announced(&maps->files, mapping.file, logged ? map->record.time_ns : 0);
	if (hprof_maps_have_spaces(maps) &&
	    hprof_space_replace(&maps->spaces, vma->vm_mm, map->start, map->end, &mapping.range, 1,
				HOOK_GFP))
		hprof_emit_gap(session, current->tgid);
	if (mapping.first)
		hprof_streams_flush(session);
	tidy_soon(maps);
}

/* Cannot sleep, but has interrupted a task that could have: it may take spinlocks. */
static int mapping_hook(struct kprobe *kprobe, struct pt_regs *regs)
{
	struct hprof_maps *maps = container_of(kprobe, struct hprof_map_probe, kprobe)->maps;
	struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, 0);

	if (vma->vm_flags & VM_EXEC && vma->vm_mm == current->mm &&
	    hprof_follows(maps->session, current))
		log_mapping(maps, vma);
	return 0;
}

void hprof_maps_fork(struct hprof_session *session, struct task_struct *parent,
		     struct task_struct *child)
{
	struct hprof_maps *maps = session->maps;

	if (!maps || !hprof_maps_have_spaces(maps) || !child->mm || child->mm == parent->mm)
		return;
	if (hprof_space_fork(&maps->spaces, parent->mm, child->mm))
		hprof_emit_gap(session, child->tgid);
	tidy_soon(maps);
}

struct probe_change {
	struct work_struct work;
	int (*change)(struct kprobe **probes, int count);
	struct kprobe **probes;
	int count, error;
};

static void make_change(struct work_struct *work)
{
	struct probe_change *change = container_of(work, struct probe_change, work);

	change->error = change->change(change->probes, change->count);
}

/*
 * A kprobe on an ftrace site allocates even to go away, and silently stays if that fails. Small
 * allocations fail only in a task that the OOM killer has chosen, which a worker never is.
 */
static int change_in_worker(int (*function)(struct kprobe **, int), struct kprobe **probes,
			    int count)
{
	struct probe_change change = { .change = function, .probes = probes, .count = count };

	INIT_WORK_ONSTACK(&change.work, make_change);
	queue_work(system_dfl_wq, &change.work);
	flush_work(&change.work);
	destroy_work_on_stack(&change.work);
	return change.error;
}

static int remove_probes(struct kprobe **probes, int count)
{
	unregister_kprobes(probes, count);
	return 0;
}

static int attach(struct hprof_maps *maps, struct hprof_map_probe *probe, const char *symbol)
{
	struct kprobe *kprobe = &probe->kprobe;
	int error;

	kprobe->symbol_name = symbol;
	kprobe->pre_handler = mapping_hook;
	probe->maps = maps;
	error = change_in_worker(register_kprobes, &kprobe, 1);
	if (error)
		probe->maps = NULL;
	return error;
}

int hprof_maps_create(struct hprof_session *session, struct hprof_config *config)
{
	struct hprof_maps *maps = vzalloc(sizeof(*maps));
	int error;

	if (!maps)
		return hprof_refuse(config, -ENOMEM, HPROF_NO_EVENT, "no memory to track mappings");
	hprof_files_init(&maps->files);
	hprof_spaces_init(&maps->spaces);
	mutex_init(&maps->scan_lock);
	mutex_init(&maps->sweep_lock);
	INIT_DELAYED_WORK(&maps->tidying, tidy);
	maps->session = session;
	maps->buffers = alloc_percpu(struct hprof_map_buffer);
	session->maps = maps;
	if (!maps->buffers || hprof_stacks_create(session))
		return hprof_refuse(config, -ENOMEM, HPROF_NO_EVENT, "no memory to track mappings");

	error = attach(maps, &maps->mapped, MAPPED_SYMBOL);
	if (error)
		return hprof_refuse(
			config, -EOPNOTSUPP, HPROF_NO_EVENT,
			"this kernel allows no kprobe on %s (error %d), so the module cannot see mappings; record with --source perf",
			MAPPED_SYMBOL, error);
	/* Without this one, code that has moved is found by its first stack, which is cut. */
	attach(maps, &maps->moved, MOVED_SYMBOL);
	return 0;
}

void hprof_maps_stop(struct hprof_session *session)
{
	struct hprof_maps *maps = session->maps;
	struct kprobe *attached[2];
	int count = 0;

	if (!maps || maps->stopped)
		return;
	WRITE_ONCE(maps->stopped, true);
	if (maps->mapped.maps)
		attached[count++] = &maps->mapped.kprobe;
	if (maps->moved.maps)
		attached[count++] = &maps->moved.kprobe;
	/* This waits for RCU, and so for all that runs with interrupts off. */
	change_in_worker(remove_probes, attached, count);
}

void hprof_maps_destroy(struct hprof_session *session)
{
	struct hprof_maps *maps = session->maps;

	if (!maps)
		return;
	hprof_maps_stop(session);
	hprof_stacks_destroy(session);
	cancel_delayed_work_sync(&maps->tidying);
	hprof_spaces_reap(&maps->spaces, true);
	hprof_files_destroy(&maps->files);
	free_percpu(maps->buffers);
	vfree(maps);
	session->maps = NULL;
}

int hprof_maps_open_file(struct hprof_session *session, const struct hprof_file_request *request)
{
	return request->as_of_ns ? -EINVAL : hprof_file_open(&session->maps->files, request->file);
}

int hprof_maps_release_file(struct hprof_session *session, const struct hprof_file_request *request)
{
	return hprof_file_release(&session->maps->files, request->file, request->as_of_ns);
}

int hprof_maps_upload_table(struct hprof_session *session, const struct hprof_upload *upload)
{
	struct hprof_maps *maps = session->maps;
	int error;

	if (!hprof_maps_have_spaces(maps))
		return -EINVAL;
	error = hprof_table_upload(&maps->files, upload);
	if (error != -ENOSPC)
		return error;
	sweep_files(maps);
	return hprof_table_upload(&maps->files, upload);
}
