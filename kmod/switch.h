/* SPDX-License-Identifier: GPL-2.0-only */
/* What a CPU's counters count from moment to moment: for which thread, and in whose turn. */
#ifndef HPROF_SWITCH_H
#define HPROF_SWITCH_H

#include "session.h"

void hprof_switch_init(struct hprof_cpu *cpu);

/* Starts or stops those of @cpus that are online. This and the next need interrupts on. */
void hprof_switch_cpus(struct hprof_session *session, const struct cpumask *cpus, bool on);

/* Charges what has been counted for a task that is still running there. */
void hprof_switch_catch_up(struct hprof_cpu *cpu);

/* The current task gives way to @next. Interrupts are off. */
void hprof_switch_tasks(struct hprof_cpu *cpu, struct task_struct *next);

/* The current task is followed from now on. */
void hprof_switch_to_current(struct hprof_session *session);

#endif /* HPROF_SWITCH_H */
