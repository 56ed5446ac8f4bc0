// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "filter.h"

#define MAX_MASK_BYTES 8192

static int choose_cpus(struct hprof_session *session, struct hprof_config *config)
{
	unsigned long *mask;
	unsigned int number;
	int error = 0;

	if (!zalloc_cpumask_var(&session->chosen_cpus, GFP_KERNEL))
		return -ENOMEM;
	if (!config->cpu_mask) {
		cpumask_copy(session->chosen_cpus, cpu_possible_mask);
		return 0;
	}
	if (config->cpu_mask_size > MAX_MASK_BYTES)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "a mask of CPUs has at most %u bytes", MAX_MASK_BYTES);
	mask = kzalloc(MAX_MASK_BYTES, GFP_KERNEL);
	if (!mask)
		return -ENOMEM;
	if (copy_from_user(mask, u64_to_user_ptr(config->cpu_mask), config->cpu_mask_size))
		error = -EFAULT;
	for_each_set_bit(number, mask, MAX_MASK_BYTES * BITS_PER_BYTE) {
		if (number >= nr_cpu_ids || !cpu_possible(number)) {
			error = hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
					     "there is no CPU %u: this machine has %*pbl", number,
					     cpumask_pr_args(cpu_possible_mask));
			break;
		}
		cpumask_set_cpu(number, session->chosen_cpus);
	}
	kfree(mask);
	if (!error && cpumask_empty(session->chosen_cpus))
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT, "the mask has no CPU");
	return error;
}

#ifdef CONFIG_CGROUPS
static int hold_cgroup(struct hprof_session *session, struct hprof_config *config)
{
	struct cgroup *cgroup = cgroup_get_from_fd(config->cgroup_fd);

	if (IS_ERR(cgroup))
		return hprof_refuse(config, -EBADF, HPROF_NO_EVENT,
				    "the cgroup must be a directory of the cgroup2 file system");
	session->cgroup = cgroup;
	return 0;
}

static void drop_cgroup(struct hprof_session *session)
{
	if (session->cgroup)
		cgroup_put(session->cgroup);
}
#else
static int hold_cgroup(struct hprof_session *session, struct hprof_config *config)
{
	return hprof_refuse(config, -EOPNOTSUPP, HPROF_NO_EVENT, "this kernel has no cgroups");
}

static void drop_cgroup(struct hprof_session *session)
{
}
#endif

int hprof_filter_create(struct hprof_session *session, struct hprof_config *config)
{
	int error = choose_cpus(session, config);

	if (error || !(config->flags & HPROF_CONFIG_CGROUP))
		return error;
	if (config->pid)
		return hprof_refuse(config, -EINVAL, HPROF_NO_EVENT,
				    "a session follows a process or a cgroup, and not both");
	return hold_cgroup(session, config);
}

void hprof_filter_free(struct hprof_session *session)
{
	drop_cgroup(session);
	free_cpumask_var(session->chosen_cpus);
}
