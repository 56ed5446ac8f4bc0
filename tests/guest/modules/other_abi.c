// SPDX-License-Identifier: GPL-2.0-only
/* Stands in for an hprof.ko of another ABI version. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include <hprof/abi.h>

#define OTHER_VERSION 999

static long answer(struct file *file, unsigned int command, unsigned long argument)
{
	struct hprof_info __user *info = (void __user *)argument;

	return command == HPROF_IOC_INFO ? put_user(OTHER_VERSION, &info->abi_version) : -ENOTTY;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = answer,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hprof",
	.fops = &operations,
};

module_misc_device(device);
MODULE_DESCRIPTION("An hprof device of another ABI version");
MODULE_LICENSE("GPL");
