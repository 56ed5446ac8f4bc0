/* SPDX-License-Identifier: GPL-2.0-only */
/* One event on one CPU. */
#ifndef HPROF_COUNTER_H
#define HPROF_COUNTER_H

#include <linux/types.h>

#include <hprof/period.h>

struct hprof_counter;
struct hprof_cpu;
struct hprof_session;
struct task_struct;

/*
 * How one kind of counter is driven. One that the module owns has load() and unload(), and can so
 * be saved and restored for each thread. A borrowed one runs on, and has read() instead.
 */
struct hprof_counter_ops {
	size_t driver_size;

	/* These sleep, and all but open() are optional. */

	/* Refuses events that it cannot have. @events has a bit for each of its own. */
	int (*check)(struct hprof_session *session, struct hprof_config *config,
		     unsigned long events);
	/* For an event that needs a hardware counter: a bit for each that can take it. */
	int (*find_slots)(struct hprof_config *config, u32 event, u32 *slots);
	/* For every possible CPU, from any. close() follows even if open() fails. */
	int (*open)(struct hprof_counter *counter, struct hprof_config *config);
	void (*close)(struct hprof_counter *counter);
	/* Under the hotplug lock, before and after the CPU makes the calls further down. */
	void (*start)(struct hprof_counter *counter);
	void (*stop)(struct hprof_counter *counter);
	/* Fills in `enabled_ns` and `running_ns`, for a counter whose turns another arranges. */
	void (*read_turns)(struct hprof_counter *counter, struct hprof_ledger *ledger);
	/* How often another program has taken this CPU's counters, or written to them. */
	u32 (*disturbances)(unsigned int cpu);

	/* These run on the counter's CPU with interrupts off, also in the scheduler. */

	/* Counts on `slot` from now on, with @left events, at least one, to the overflow. */
	void (*load)(struct hprof_counter *counter, s64 left, u64 now_ns);
	/* Returns the events that were left. It may be overdue. */
	s64 (*unload)(struct hprof_counter *counter, u64 now_ns);
	/* Optional: around several loads and unloads, to make them cheaper. */
	void (*freeze)(u64 now_ns);
	void (*thaw)(void);
	/* Events since it was opened. */
	u64 (*read)(struct hprof_counter *counter);
	/* Gives an overflow whose interrupt has not come yet to the current task. */
	void (*settle)(struct hprof_counter *counter);
};

/* Where a thread, or a CPU, stands in its period while it is not on the counter. */
struct hprof_place {
	u64 armed; /* 0 before the first period */
	s64 left;
};

/* A sample that an NMI has left for the writer that it interrupted. */
struct hprof_deferred {
	bool waiting;
	unsigned long address;
	struct task_struct *arriving;
	struct hprof_overflow overflow;
	u64 lost_weight; /* of those that found one waiting */
};

struct hprof_counter {
	struct hprof_period period;
	struct hprof_cpu *cpu;
	u32 flags; /* HPROF_EVENT_ */
	u8 event;
	bool screened;	 /* not every overflow is to be sampled */
	bool unfiltered; /* it counts in the modes that `flags` exclude */
	struct hprof_ledger ledger;
	unsigned long last_context; /* a digest of the registers at the last late interrupt */
	struct hprof_deferred deferred;
	const struct hprof_counter_ops *ops; /* NULL for the off-CPU event, and once closed */
	void *driver;			     /* the state that `ops` keep */

	bool counting; /* for the task that runs */
	u8 slot;
	u64 mark; /* what it read when it began to */
	u64 unloaded_ns;
	u32 disturbances; /* when it was opened */
	bool disturbed;
	struct hprof_place place; /* unless a thread brings its own */
};

/* These sleep. */
int hprof_hotplug_register(void);
void hprof_hotplug_unregister(void);

int hprof_counters_create(struct hprof_session *session, struct hprof_config *config);
void hprof_counters_run(struct hprof_session *session, bool run);
/* Stops them for good. */
void hprof_counters_close(struct hprof_session *session);
void hprof_counters_free(struct hprof_session *session);
int hprof_counter_read_ledger(struct hprof_session *session, struct hprof_read_ledger *request);

#endif /* HPROF_COUNTER_H */
