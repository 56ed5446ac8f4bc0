// SPDX-License-Identifier: GPL-2.0-only
/* Matches threads with lists of names and numbers. */
#include "profile/filter.h"

static bool lists_name(const char *list, const char *name)
{
	size_t length = strlen(name);

	for (const char *item = list;; item++) {
		/* The kernel cuts long names short. */
		if (!strncmp(item, name, length) &&
		    (!item[length] || item[length] == ',' || length == HPROF_NAME_SIZE - 1))
			return true;
		if (!(item = strchr(item, ',')))
			return false;
	}
}

static bool lists_number(const char *list, uint32_t number)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%u", number);
	return !list || lists_name(list, digits);
}

struct error *profile_filter_threads(const struct profile *profile,
				     const struct thread_filter *filter, bool **threads)
{
	bool any = false;

	*threads = NULL;
	if (!filter->commands && !filter->pids && !filter->tids)
		return NULL;

	SCOPED(drop_memory) bool *passes = calloc(profile->threads.count + 1, sizeof(*passes));

	TRY_ALLOC(passes);
	for (uint32_t number = 1; number < profile->threads.count; number++) {
		const struct profile_thread *thread = &profile->threads.items[number];
		const struct profile_process *process = profile_process_of(profile, number);

		passes[number] =
			lists_number(filter->pids, process->pid) &&
			lists_number(filter->tids, thread->tid) &&
			(!filter->commands || lists_name(filter->commands, process->name) ||
			 lists_name(filter->commands, thread->name));
		any |= passes[number];
	}
	if (!any)
		return error_new(
			"%s has no such process or thread; hprof report --sort thread lists "
			"those that it has",
			profile->path);
	*threads = take(passes);
	return NULL;
}
