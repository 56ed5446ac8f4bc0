/* SPDX-License-Identifier: GPL-2.0-only */
/* The scheduler's tracepoints, which are not exported and so are found by name. All these sleep. */
#ifndef HPROF_HOOKS_H
#define HPROF_HOOKS_H

#include "compat/tracepoints.h"
#include "session.h"

enum hprof_hook {
	HPROF_HOOK_sched_process_fork,
	HPROF_HOOK_sched_process_exit,
	HPROF_HOOK_task_rename,
	HPROF_HOOK_sched_wakeup,
	HPROF_HOOK_sched_switch,
	HPROF_HOOKS
};

int hprof_hooks_find(void);

/* The probe gets the session as its first argument. Its type is checked against the kernel's. */
#define hprof_hook_attach(session, name, probe)                               \
	({                                                                    \
		check_trace_callback_type_##name(probe);                      \
		hprof_hook_attach_untyped(session, HPROF_HOOK_##name, probe); \
	})

int hprof_hook_attach_untyped(struct hprof_session *session, enum hprof_hook hook, void *probe);

/* No probe runs once this has returned. */
void hprof_hooks_detach(struct hprof_session *session);

#endif /* HPROF_HOOKS_H */
