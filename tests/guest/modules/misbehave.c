// SPDX-License-Identifier: GPL-2.0-only
/* Does what a guest must not get away with, to prove that scripts/vm notices. */
#include <linux/module.h>

static bool warn;
module_param(warn, bool, 0);
MODULE_PARM_DESC(warn, "Warn while loading");

static bool warn_on_exit;
module_param(warn_on_exit, bool, 0);
MODULE_PARM_DESC(warn_on_exit, "Warn while unloading");

static bool leak;
module_param(leak, bool, 0);
MODULE_PARM_DESC(leak, "Leak a reference to the module");

static int __init misbehave_init(void)
{
	WARN_ON(warn);
	if (leak)
		__module_get(THIS_MODULE);
	return 0;
}

static void __exit misbehave_exit(void)
{
	WARN_ON(warn_on_exit);
}

module_init(misbehave_init);
module_exit(misbehave_exit);
MODULE_DESCRIPTION("Deliberate faults for testing hprof's lab");
MODULE_LICENSE("GPL");
