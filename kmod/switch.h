/* SPDX-License-Identifier: GPL-2.0-only */
/* What a CPU's counters count from moment to moment: for which thread, and in whose turn. */
#ifndef HPROF_SWITCH_H
#define HPROF_SWITCH_H

#include "session.h"

void hprof_switch_init(struct hprof_cpu *cpu);

/* In a thread that is bound to the CPU. */
void hprof_switch_on(struct hprof_cpu *cpu);
void hprof_switch_off(struct hprof_cpu *cpu);

/* The current task gives way to @next. Interrupts are off. */
void hprof_switch_tasks(struct hprof_cpu *cpu, struct task_struct *next);

/* The current task is followed from now on. */
void hprof_switch_to_current(struct hprof_session *session);

#endif /* HPROF_SWITCH_H */
