// SPDX-License-Identifier: GPL-2.0-only
/* Matches threads and images with lists of names and numbers. */
#include "profile/filter.h"

#include "profile/ranks.h"

static bool lists(const char *list, const char *name, bool may_be_cut)
{
	size_t length = strlen(name);

	for (const char *item = list;; item++) {
		if (!strncmp(item, name, length) &&
		    (!item[length] || item[length] == ',' || may_be_cut))
			return true;
		if (!(item = strchr(item, ',')))
			return false;
	}
}

/* The kernel cuts long names short. */
static bool lists_name(const char *list, const char *name)
{
	return lists(list, name, strlen(name) == HPROF_NAME_SIZE - 1);
}

static bool lists_number(const char *list, uint32_t number)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%u", number);
	return !list || lists(list, digits, false);
}

static bool lists_run(const char *list, const struct profile *profile, uint32_t number)
{
	const char *name = profile->runs.items[number].name;

	return lists_number(list, number) || lists(list, name, false) ||
	       lists(list, basename(name), false);
}

static struct error *check_runs(const struct profile *profile, const char *list)
{
	for (uint32_t number = 0; number < profile->runs.count; number++)
		if (lists_run(list, profile, profile->runs.items[number].first_part))
			return NULL;
	return error_new("%s has no run '%s'; hprof report --sort run lists those that it has",
			 profile->path, list);
}

static bool has_rank(const cpu_set_t *ranks, const struct profile_process *process)
{
	return !ranks || (process->rank_plus_one &&
			  CPU_ISSET_S(process->rank_plus_one - 1, RANK_SET_BYTES, ranks));
}

static struct error *choose_ranks(const struct profile *profile, const char *list,
				  cpu_set_t **ranks)
{
	TRY(rank_list_parse(list, ranks));
	interned_for_each(process, &profile->processes)
		if (has_rank(*ranks, process))
			return NULL;
	if (!profile->rank_count)
		return error_new(
			"%s has no ranks; record a job with mpirun hprof record -- COMMAND",
			profile->path);
	return error_new(
		"%s has no samples of rank %s; hprof report --sort rank lists those that have",
		profile->path, list);
}

struct error *profile_filter_threads(const struct profile *profile,
				     const struct thread_filter *filter, bool **threads)
{
	SCOPED(drop_memory) cpu_set_t *ranks = NULL;
	bool any = false;

	*threads = NULL;
	if (!filter->commands && !filter->pids && !filter->tids && !filter->runs && !filter->ranks)
		return NULL;
	if (filter->runs)
		TRY(check_runs(profile, filter->runs));
	if (filter->ranks)
		TRY(choose_ranks(profile, filter->ranks, &ranks));

	SCOPED(drop_memory) bool *passes = calloc(profile->threads.count + 1, sizeof(*passes));

	TRY_ALLOC(passes);
	for (uint32_t number = 1; number < profile->threads.count; number++) {
		const struct profile_thread *thread = &profile->threads.items[number];
		const struct profile_process *process = profile_process_of(profile, number);

		passes[number] =
			has_rank(ranks, process) &&
			lists_run(filter->runs, profile, process->run) &&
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

bool profile_image_is_listed(const struct profile_image *image, const char *list)
{
	return !list || lists(list, image->name, false) || lists(list, image->path, false) ||
	       (image->id.size && lists(list, image_id_hex(&image->id).text, false));
}

struct error *profile_check_image_list(const struct profile *profile, const char *list)
{
	if (!list)
		return NULL;
	interned_for_each(image, &profile->images)
		if (profile_image_is_listed(image, list))
			return NULL;
	return error_new("%s has no image '%s'; hprof report --sort image lists those that it has",
			 profile->path, list);
}
