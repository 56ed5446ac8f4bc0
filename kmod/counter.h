/* SPDX-License-Identifier: GPL-2.0-only */
/* One event on one CPU. */
#ifndef HPROF_COUNTER_H
#define HPROF_COUNTER_H

#include <linux/types.h>

#include <hprof/period.h>

struct hprof_counter;
struct hprof_cpu;
struct hprof_session;

/* How one kind of counter is driven. All but settle() may sleep. */
struct hprof_counter_ops {
	size_t driver_size;
	/* Optional: refuses events that do not exist or do not fit. Has a bit for each of its own.
	 */
	int (*check)(struct hprof_config *config, unsigned long events);
	/* For every possible CPU, from any. close() follows even if open() fails. */
	int (*open)(struct hprof_counter *counter, struct hprof_config *config);
	void (*close)(struct hprof_counter *counter);
	/* On the counter's CPU, under the hotplug lock. */
	void (*start)(struct hprof_counter *counter);
	void (*stop)(struct hprof_counter *counter);
	/* Optional, in the context switch: gives this CPU's pending overflows to the outgoing task.
	 */
	void (*settle)(void);
};

/* A sample that an NMI has left for the writer that it interrupted. */
struct hprof_deferred {
	bool waiting;
	unsigned long address;
	struct hprof_overflow overflow;
	u64 lost_weight; /* of those that found one waiting */
};

struct hprof_counter {
	struct hprof_period period;
	struct hprof_cpu *cpu;
	u32 flags; /* HPROF_EVENT_ */
	u8 event;
	bool unfiltered; /* it counts in the modes that `flags` exclude */
	struct hprof_ledger ledger;
	unsigned long last_context; /* a digest of the registers at the last late interrupt */
	struct hprof_deferred deferred;
	const struct hprof_counter_ops *ops; /* NULL for the off-CPU event */
	void *driver;			     /* the state that `ops` keep */
};

/* These sleep. */
int hprof_hotplug_register(void);
void hprof_hotplug_unregister(void);

int hprof_counters_create(struct hprof_session *session, struct hprof_config *config);
/* These two change the session's state. */
void hprof_counters_start(struct hprof_session *session);
void hprof_counters_stop(struct hprof_session *session);
void hprof_counters_free(struct hprof_session *session);
int hprof_counter_read_ledger(struct hprof_session *session, struct hprof_read_ledger *request);

#endif /* HPROF_COUNTER_H */
