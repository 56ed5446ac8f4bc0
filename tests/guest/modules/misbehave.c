// SPDX-License-Identifier: GPL-2.0-only
/* Does what a guest must not get away with, to prove that scripts/vm notices. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

static bool warn;
module_param(warn, bool, 0);
MODULE_PARM_DESC(warn, "Warn while loading");

static bool warn_on_exit;
module_param(warn_on_exit, bool, 0);
MODULE_PARM_DESC(warn_on_exit, "Warn while unloading");

static bool leak;
module_param(leak, bool, 0);
MODULE_PARM_DESC(leak, "Leak a reference to the module");

static bool lose_memory;
module_param(lose_memory, bool, 0);
MODULE_PARM_DESC(lose_memory, "Hold memory, and do not free it when unloading");

static bool use_after_free;
module_param(use_after_free, bool, 0);
MODULE_PARM_DESC(use_after_free, "Read memory that has been freed");

static bool invert_locks;
module_param(invert_locks, bool, 0);
MODULE_PARM_DESC(invert_locks, "Take two locks in both orders");

static DEFINE_MUTEX(one);
static DEFINE_MUTEX(other);
static char *memory;

static void nest(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static int __init misbehave_init(void)
{
	WARN_ON(warn);
	if (leak)
		__module_get(THIS_MODULE);
	if (lose_memory || use_after_free)
		WRITE_ONCE(memory, kzalloc(1000, GFP_KERNEL));
	if (use_after_free) {
		kfree(memory);
		pr_info("freed memory holds %d\n", *READ_ONCE(memory));
	}
	if (invert_locks) {
		nest(&one, &other);
		nest(&other, &one);
	}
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
