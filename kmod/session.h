/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording session, and its state on each CPU. */
#ifndef HPROF_SESSION_H
#define HPROF_SESSION_H

#include <linux/cgroup.h>
#include <linux/cpumask.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include <hprof/abi.h>
#include <hprof/ring.h>
#include <hprof/schedule.h>

#include "compat/sched.h"
#include "counter.h"

/* One CPU's ring, and what its descriptor needs. */
struct hprof_stream {
	struct hprof_ring ring;
	bool filled;  /* readable, because it has reached a quarter */
	bool flushed; /* readable, because it is time */
	bool opened;
	struct irq_work wake;
	wait_queue_head_t readers;
	struct mutex read_lock; /* the ring has one reader */
	struct page **pages;
};

/* Every possible CPU has one, online or not. */
struct hprof_cpu {
	struct hprof_stream stream;
	struct hprof_session *session;
	unsigned int number;
	unsigned int hotplugs;
	struct hprof_counter *counters; /* one for each event */
	struct hprof_walker *walker;	/* NULL without stacks */

	/* Only the CPU itself changes these: see switch.c. */
	bool running, in_stint;
	bool crowded_out; /* the table has no room for this stint's thread */
	u8 turn;
	struct task_struct *task;    /* this stint's, in a session that follows a process */
	struct hprof_thread *thread; /* its entry */
	u64 stint_start_ns;
	u64 charged_ns; /* of the stints of tasks that are profiled */
	struct hrtimer turn_timer;
};

enum hprof_state {
	HPROF_CONFIGURED,
	HPROF_STARTED,
	HPROF_STOPPED
};

struct hprof_session {
	struct hprof_cpu __percpu *cpus;
	u32 flags;		 /* HPROF_CONFIG_ */
	u32 pid;		 /* 0 for every task */
	unsigned long *followed; /* with a `pid`: a bit for each process ID */
	bool awaiting_exec;	 /* of `pid`, which is not followed yet */
	int off_cpu_event;	 /* its index, or -1 */
	struct cgroup *cgroup;	 /* NULL for all */
	cpumask_var_t chosen_cpus;
	struct hprof_maps *maps; /* NULL if it only counts */
	struct hprof_threads *threads;
	u32 event_count;
	struct hprof_event events[HPROF_MAX_EVENTS];
	const struct hprof_counter_ops *hardware; /* NULL if no event needs the PMU */
	struct hprof_plan plan;
	u32 multiplexed;       /* events that take turns, by the plan or by perf's doing */
	unsigned long starved; /* events for which perf has had no counter on some CPU */

	struct list_head node; /* in hprof_sessions */
	u32 owner_pid;
	char owner_name[HPROF_NAME_SIZE];
	struct kref references; /* the device's descriptor, and each ring's */
	struct mutex lock;	/* orders STOP with OPEN_RING and LEDGER */
	enum hprof_state state; /* this and `running` change under the lock on hprof_sessions */
	bool running;		/* started, and not paused */
	bool ended;		/* no record will be written any more */
	struct hrtimer flush_timer;
	struct irq_work flush_work;
	struct hlist_node hotplug;
	struct notifier_block module_notifier;
	void *probes[8]; /* by enum hprof_hook, while attached */
};

/* The first event from @event on that has a counter on this CPU, or NULL. */
static inline struct hprof_counter *hprof_counter_from(struct hprof_cpu *cpu, u32 event)
{
	for (; event < cpu->session->event_count; event++)
		if (cpu->counters[event].ops)
			return &cpu->counters[event];
	return NULL;
}

#define hprof_for_each_counter(counter, cpu)                                      \
	for (struct hprof_counter *counter = hprof_counter_from(cpu, 0); counter; \
	     counter = hprof_counter_from(cpu, counter->event + 1))

/* The oldest first. Its lock is held while a session is configured. */
extern struct list_head hprof_sessions;

#define hprof_for_each_session(session) list_for_each_entry(session, &hprof_sessions, node)

/* Do its counts and samples depend on the task that runs? */
static inline bool hprof_is_selective(const struct hprof_session *session)
{
	return session->followed || session->cgroup;
}

/*
 * Does the session describe this task's process? Without a `pid` that is every task, also the idle
 * ones, since any may move into a cgroup. This and the next three work in any context.
 */
static inline bool hprof_follows(const struct hprof_session *session,
				 const struct task_struct *task)
{
	return !session->followed || test_bit(task->tgid, session->followed);
}

static inline bool hprof_in_cgroup(const struct hprof_session *session, struct task_struct *task)
{
	bool inside = true;

	if (session->cgroup) {
		rcu_read_lock();
		inside = task_under_cgroup_hierarchy(task, session->cgroup);
		rcu_read_unlock();
	}
	return inside;
}

static inline bool hprof_samples(const struct hprof_session *session, struct task_struct *task)
{
	return hprof_follows(session, task) && hprof_in_cgroup(session, task);
}

/* It has begun its last context switch. */
static inline bool hprof_task_is_dead(const struct task_struct *task)
{
	return hprof_task_state(task) == TASK_DEAD;
}

/* Explains a refusal in @config, and returns @error. @event may be HPROF_NO_EVENT. */
__printf(4, 5) int hprof_refuse(struct hprof_config *config, int error, u32 event,
				const char *format, ...);

/* These sleep. */
struct hprof_session *hprof_session_create(struct hprof_config *config);
int hprof_session_start(struct hprof_session *session);
int hprof_session_pause(struct hprof_session *session, bool paused);
void hprof_session_stop(struct hprof_session *session);
/* Stops the session, gives back all that it holds but the rings, and drops a reference. */
void hprof_session_close(struct hprof_session *session);
void hprof_session_put(struct hprof_session *session);

/* The process that configured the oldest session, or 0. */
u32 hprof_session_owner(char name[HPROF_NAME_SIZE]);

#endif /* HPROF_SESSION_H */
