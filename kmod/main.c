// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "counter.h"
#include "device.h"
#include "hooks.h"
#include "pmu/backend.h"

static char *backend = "auto";
module_param(backend, charp, 0444);
MODULE_PARM_DESC(backend, "auto, native (owns the PMU), shared (borrows from perf) or timer");

static int __init hprof_init(void)
{
	int error;

	error = hprof_hooks_find();
	if (error)
		return error;
	error = hprof_backend_choose(backend);
	if (error)
		return error;
	error = hprof_hotplug_register();
	if (error)
		goto release_backend;
	error = hprof_device_register();
	if (error)
		goto unregister_hotplug;
	return 0;

unregister_hotplug:
	hprof_hotplug_unregister();
release_backend:
	hprof_backend_release();
	return error;
}

/* Every descriptor holds the module, so no session is left. */
static void __exit hprof_exit(void)
{
	hprof_device_unregister();
	hprof_hotplug_unregister();
	hprof_backend_release();
	rcu_barrier();
}

module_init(hprof_init);
module_exit(hprof_exit);

MODULE_DESCRIPTION("Sampling profiler");
MODULE_LICENSE("GPL");
