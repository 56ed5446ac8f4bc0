/* SPDX-License-Identifier: GPL-2.0-only */
/* Which tasks are followed, and the records of their births, names, waits and ends. */
#ifndef HPROF_TASKS_H
#define HPROF_TASKS_H

#include "session.h"

/* These sleep. The last two may follow any failure of the others. */
int hprof_tasks_create(struct hprof_session *session, struct hprof_config *config);
/* Task records flow from here on. */
int hprof_tasks_attach(struct hprof_session *session);
/* Hooks the context switch. */
int hprof_tasks_start(struct hprof_session *session);
void hprof_tasks_detach(struct hprof_session *session);
void hprof_tasks_free(struct hprof_session *session);

#endif /* HPROF_TASKS_H */
