/* SPDX-License-Identifier: GPL-2.0-only */
/* One event on one CPU. */
#ifndef HPROF_COUNTER_H
#define HPROF_COUNTER_H

#include <linux/types.h>

#include <hprof/period.h>

struct hprof_cpu;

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
	bool running;
	struct hprof_ledger ledger;
	unsigned long last_context; /* a digest of the registers at the last late interrupt */
	struct hprof_deferred deferred;
	const struct hprof_counter_ops *ops; /* NULL for the off-CPU event */
	void *driver;			     /* the state that `ops` keep */
};

#endif /* HPROF_COUNTER_H */
