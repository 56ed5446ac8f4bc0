/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording session, and its state on each CPU. */
#ifndef HPROF_SESSION_H
#define HPROF_SESSION_H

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
	unsigned int offlinings;
	struct hprof_counter *counters; /* one for each event */
	struct hprof_walker *walker;	/* NULL without stacks */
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
	struct hprof_maps *maps;
	void (*settle)(void); /* see struct hprof_counter_ops */
	u32 event_count;
	struct hprof_event events[HPROF_MAX_EVENTS];

	struct kref references; /* the device's descriptor, and each ring's */
	struct mutex lock;	/* orders START, STOP and OPEN_RING */
	enum hprof_state state;
	bool ended; /* no record will be written any more */
	struct hrtimer flush_timer;
	struct irq_work flush_work;
	struct hlist_node hotplug;
	struct notifier_block module_notifier;
	void *probes[8]; /* by enum hprof_hook, while attached */
};

/*
 * Does the session describe and sample this task's process? Without a `pid` that is every task,
 * also the idle ones. Any context.
 */
static inline bool hprof_follows(const struct hprof_session *session,
				 const struct task_struct *task)
{
	return !session->followed || test_bit(task->tgid, session->followed);
}

/* Explains a refusal in @config, and returns @error. @event may be HPROF_NO_EVENT. */
__printf(4, 5) int hprof_refuse(struct hprof_config *config, int error, u32 event,
				const char *format, ...);

/* These sleep. */
struct hprof_session *hprof_session_create(struct hprof_config *config);
int hprof_session_start(struct hprof_session *session);
void hprof_session_stop(struct hprof_session *session);
/* Stops the session, gives back all that it holds but the rings, and drops a reference. */
void hprof_session_close(struct hprof_session *session);
void hprof_session_put(struct hprof_session *session);

/* The process that configured the present session, or 0. */
u32 hprof_session_owner(char name[HPROF_NAME_SIZE]);

#endif /* HPROF_SESSION_H */
