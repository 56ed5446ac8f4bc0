// SPDX-License-Identifier: GPL-2.0-only
/* No probe may sleep, and those of the scheduler hold a run queue's lock. */
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "hooks.h"
#include "maps.h"
#include "sample.h"
#include "stream.h"
#include "switch.h"
#include "tasks.h"
#include "threads.h"

static_assert(TASK_COMM_LEN == HPROF_NAME_SIZE);

/*
 * A process's bit is written when it is born, and not when it ends. So the last samples of a dying
 * process still count, and a reused ID inherits nothing.
 */
static void inherit(struct hprof_session *session, struct task_struct *parent,
		    struct task_struct *child)
{
	if (child->tgid == session->pid)
		WRITE_ONCE(session->awaiting_exec, false);
	assign_bit(child->tgid, session->followed, test_bit(parent->tgid, session->followed));
}

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct hprof_session *session = data;
	struct hprof_fork fork = {
		.record = { .size = sizeof(fork), .type = HPROF_RECORD_FORK },
		.pid = child->tgid,
		.tid = child->pid,
		.parent_pid = parent->tgid,
		.parent_tid = parent->pid,
	};

	if (session->followed && child->tgid != parent->tgid)
		inherit(session, parent, child);
	if (!hprof_follows(session, child))
		return;
	hprof_emit(session, &fork.record);
	hprof_maps_fork(session, parent, child);
}

/*
 * An exec renames its task after dropping the old mappings and before making the new ones.
 * sched_process_exec comes after both, which is too late.
 */
static void on_rename(void *data, struct task_struct *task, const char *name)
{
	bool exec = task == current && task->in_execve;
	struct hprof_session *session = data;
	struct hprof_name rename = {
		.record.size = sizeof(rename),
		.record.type = exec ? HPROF_RECORD_EXEC : HPROF_RECORD_NAME,
		.pid = task->tgid,
		.tid = task->pid,
	};
	bool begins = exec && task->tgid == session->pid && READ_ONCE(session->awaiting_exec);

	if (!begins && !hprof_follows(session, task))
		return;
	strscpy_pad(rename.name, name, sizeof(rename.name));
	hprof_emit(session, &rename.record);
	/* Only now, so that no sample comes before the record. */
	if (begins) {
		WRITE_ONCE(session->awaiting_exec, false);
		set_bit(task->tgid, session->followed);
		hprof_switch_to_current(session);
	}
}

static void on_task_exit(HPROF_EXIT_PARAMETERS(data, task))
{
	struct hprof_task exit = {
		.record = { .size = sizeof(exit), .type = HPROF_RECORD_EXIT },
		.pid = task->tgid,
		.tid = task->pid,
	};

	if (hprof_follows(data, task))
		hprof_emit(data, &exit.record);
}

static bool has_waits(const struct hprof_session *session, struct task_struct *task)
{
	return task->pid && hprof_samples(session, task);
}

/* A task that is woken before it has left its CPU has not waited. */
static void on_wakeup(void *data, struct task_struct *task)
{
	if (has_waits(data, task) && !READ_ONCE(task->on_cpu))
		hprof_emit_switch(data, HPROF_RECORD_WAKEUP, task);
}

static void on_switch(HPROF_SWITCH_PARAMETERS(data, preempt, previous, next))
{
	struct hprof_session *session = data;
	struct hprof_cpu *cpu = this_cpu_ptr(session->cpus);
	bool last = hprof_task_is_dead(previous);

	hprof_switch_tasks(cpu, next);
	if (unlikely(last))
		hprof_thread_ended(cpu);
	if (session->off_cpu_event < 0)
		return;
	if (cpu->running && !last && has_waits(session, previous))
		hprof_sample_wait(&cpu->counters[session->off_cpu_event],
				  preempt || task_is_running(previous));
	if (has_waits(session, next))
		hprof_emit_switch(session, HPROF_RECORD_SWITCH_IN, next);
}

static int on_kernel_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct hprof_session *session = container_of(block, struct hprof_session, module_notifier);
	struct hprof_record record = { .size = sizeof(record), .type = HPROF_RECORD_KERNEL_CODE };

	if (state == MODULE_STATE_LIVE || state == MODULE_STATE_GOING) {
		hprof_emit(session, &record);
		hprof_streams_flush(session);
	}
	return NOTIFY_DONE;
}

/* The list of processes is in order of birth, so a parent comes before its children. */
static void follow_descendants(struct hprof_session *session)
{
	struct task_struct *process;

	if (!session->followed)
		return;
	rcu_read_lock();
	for_each_process(process) {
		if (hprof_follows(session, rcu_dereference(process->real_parent)))
			set_bit(process->tgid, session->followed);
	}
	rcu_read_unlock();
}

static u32 process_of(u32 tid)
{
	struct task_struct *task;
	u32 pid;

	rcu_read_lock();
	task = pid_task(find_vpid(tid), PIDTYPE_PID);
	pid = task ? task->tgid : 0;
	rcu_read_unlock();
	return pid;
}

int hprof_tasks_create(struct hprof_session *session, struct hprof_config *config)
{
	u32 pid;

	if (!config->pid)
		return 0;
	pid = process_of(config->pid);
	if (!pid)
		return hprof_refuse(config, -ESRCH, HPROF_NO_EVENT, "there is no process %u",
				    config->pid);
	if (pid != config->pid)
		return hprof_refuse(config, -ESRCH, HPROF_NO_EVENT,
				    "%u is a thread: ask for its process, %u", config->pid, pid);

	session->followed = vzalloc(BITS_TO_LONGS(PID_MAX_LIMIT) * sizeof(long));
	if (!session->followed)
		return -ENOMEM;
	if (config->flags & HPROF_CONFIG_FROM_EXEC)
		session->awaiting_exec = true;
	else
		set_bit(pid, session->followed);
	follow_descendants(session);
	return 0;
}

int hprof_tasks_attach(struct hprof_session *session)
{
	int error = hprof_hook_attach(session, sched_process_fork, on_fork);

	if (!error)
		error = hprof_hook_attach(session, task_rename, on_rename);
	if (!error)
		error = hprof_hook_attach(session, sched_process_exit, on_task_exit);
	if (error)
		return error;
	/* Once more, for those born before the hook was there. */
	follow_descendants(session);
	session->module_notifier.notifier_call = on_kernel_module;
	return register_module_notifier(&session->module_notifier);
}

int hprof_tasks_start(struct hprof_session *session)
{
	int error = 0;

	if (session->off_cpu_event >= 0)
		error = hprof_hook_attach(session, sched_wakeup, on_wakeup);
	return error ?: hprof_hook_attach(session, sched_switch, on_switch);
}

void hprof_tasks_detach(struct hprof_session *session)
{
	if (session->module_notifier.notifier_call)
		unregister_module_notifier(&session->module_notifier);
	hprof_hooks_detach(session);
}

void hprof_tasks_free(struct hprof_session *session)
{
	vfree(session->followed);
}
