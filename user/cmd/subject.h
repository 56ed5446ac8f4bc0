/* SPDX-License-Identifier: GPL-2.0-only */
/* What a command measures, in a few words for a title. */
#pragma once

#include <sched.h>

#include "base/buffer.h"

/* With none of the first three, it is the whole machine. */
struct subject {
	char **command;
	pid_t pid;
	const char *cgroup;
	const cpu_set_t *cpus;
	size_t cpus_size;
};

/* Returns the buffer's text. */
const char *subject_put(struct buffer *to, const struct subject *subject);
