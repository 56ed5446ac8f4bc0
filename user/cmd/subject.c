// SPDX-License-Identifier: GPL-2.0-only
/* Titles. */
#include "cmd/subject.h"

#include "base/cpu_list.h"
#include "base/text.h"

const char *subject_put(struct buffer *to, const struct subject *subject)
{
	if (subject->cgroup)
		buffer_printf(to, "cgroup %s", subject->cgroup);
	else if (subject->pid)
		buffer_printf(to, "process %d", subject->pid);
	else if (!subject->command)
		buffer_printf(to, "the whole machine");
	for (char **word = subject->command; word && *word; word++) {
		buffer_printf(to, "%s", word == subject->command ? "" : " ");
		text_put_shell_word(to, *word);
	}
	buffer_printf(to, "%s", subject->cpus ? ", on CPU " : "");
	return cpu_list_put(to, subject->cpus, subject->cpus_size);
}
