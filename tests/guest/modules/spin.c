// SPDX-License-Identifier: GPL-2.0-only
/* Spins for a while when its parameter is read, so that samples land in a module. */
#include <linux/jiffies.h>
#include <linux/module.h>

static int spin_in_module(char *text, const struct kernel_param *parameter)
{
	unsigned long until = jiffies + HZ / 8;

	while (time_before(jiffies, until))
		barrier();
	return 0;
}

static const struct kernel_param_ops operations = { .get = spin_in_module };

module_param_cb(spin, &operations, NULL, 0400);
MODULE_DESCRIPTION("Burns time inside a module");
MODULE_LICENSE("GPL");
