/* SPDX-License-Identifier: GPL-2.0-only */
/* The call stack of a sample. */
#ifndef HPROF_STACK_H
#define HPROF_STACK_H

#include "session.h"

struct pt_regs;

/* These sleep, and do nothing in a session without stacks. hprof_maps_create() calls them. */
int hprof_stacks_create(struct hprof_session *session);
void hprof_stacks_destroy(struct hprof_session *session);

/*
 * Writes the current task's frames into @sample, which has @room bytes, and sets its `stop`, its
 * counts of frames and HPROF_SAMPLE_COPY. Returns the record's size, which the caller must commit,
 * or 0 if it does not fit. @regs is NULL in the sched_switch hook.
 *
 * Interrupts are off, and calls do not nest on a CPU. It may be an NMI.
 */
u32 hprof_stack_write(struct hprof_cpu *cpu, struct hprof_sample *sample, u32 room,
		      struct pt_regs *regs, bool user_only);

#endif /* HPROF_STACK_H */
