// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) "hprof: " format

#include <linux/tracepoint.h>

#include "hooks.h"

static_assert(HPROF_HOOKS <= ARRAY_SIZE(((struct hprof_session *)NULL)->probes));

static const char *const names[HPROF_HOOKS] = {
	[HPROF_HOOK_sched_process_fork] = "sched_process_fork",
	[HPROF_HOOK_sched_process_exit] = "sched_process_exit",
	[HPROF_HOOK_task_rename] = "task_rename",
	[HPROF_HOOK_sched_wakeup] = "sched_wakeup",
	[HPROF_HOOK_sched_switch] = "sched_switch",
};

static struct tracepoint *tracepoints[HPROF_HOOKS];

static void consider(struct tracepoint *tracepoint, void *unused)
{
	int hook = match_string(names, HPROF_HOOKS, tracepoint->name);

	if (hook >= 0)
		tracepoints[hook] = tracepoint;
}

int hprof_hooks_find(void)
{
	for_each_kernel_tracepoint(consider, NULL);
	for (int hook = 0; hook < HPROF_HOOKS; hook++) {
		if (!tracepoints[hook]) {
			pr_err("this kernel has no tracepoint %s\n", names[hook]);
			return -EOPNOTSUPP;
		}
	}
	return 0;
}

int hprof_hook_attach_untyped(struct hprof_session *session, enum hprof_hook hook, void *probe)
{
	int error;

	if (session->probes[hook])
		return 0;
	error = tracepoint_probe_register(tracepoints[hook], probe, session);
	if (!error)
		session->probes[hook] = probe;
	return error;
}

void hprof_hooks_detach(struct hprof_session *session)
{
	bool any = false;

	for (int hook = HPROF_HOOKS - 1; hook >= 0; hook--) {
		if (!session->probes[hook])
			continue;
		tracepoint_probe_unregister(tracepoints[hook], session->probes[hook], session);
		session->probes[hook] = NULL;
		any = true;
	}
	if (any)
		tracepoint_synchronize_unregister();
}
