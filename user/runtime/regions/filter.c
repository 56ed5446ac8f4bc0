// SPDX-License-Identifier: GPL-2.0-only
/* Maps the recorder's compiled filter. It takes no lock: threads that race come to one result. */
#include "runtime/regions/filter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <hprof/emit.h>

#include "runtime/regions/process.h"

enum verdict {
	UNJUDGED,
	INCLUDED,
	EXCLUDED
};

static const struct filter_rules *rules;
static bool is_known;

static const struct filter_rules *map_rules(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	const struct filter_rules *block = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (!fstat(fd, &status) && status.st_size >= (off_t)sizeof(*block))
		block = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	return block != MAP_FAILED && block->magic == FILTER_MAGIC ? block : NULL;
}

/* Early, before the program changes its environment or its user. */
__attribute__((constructor)) static void find_rules(void)
{
	if (load_acquire(&is_known))
		return;

	SPARE_CALLER();
	const char *path = secure_getenv(FILTER_VARIABLE);
	const struct filter_rules *found = path ? map_rules(path) : NULL;

	store_relaxed(&rules, found);
	store_release(&is_known, true);
	if (path && !found)
		hprof_emit_note(
			"a process could not read the filter, and recorded everything; run it as the recorder's user, with the same /proc");
}

const struct filter_rules *filter_of_program(void)
{
	find_rules();
	return load_relaxed(&rules);
}

__attribute__((noinline)) static enum verdict judge(const char *name, size_t size, const char *file)
{
	char copy[BOARD_MAX_NAME + 1];

	*(char *)mempcpy(copy, name, MIN(size, BOARD_MAX_NAME)) = '\0';
	return filter_excludes(rules, &(struct filter_names){ copy, { copy }, file }) ? EXCLUDED
										      : INCLUDED;
}

uint32_t filter_user_region(uint32_t number, const char *name, size_t name_size, const char *file)
{
	static uint8_t verdicts[BOARD_MAX_REGIONS + 1];

	if (!number || !filter_of_program())
		return number;
	if (load_relaxed(&verdicts[number]) == UNJUDGED)
		store_relaxed(&verdicts[number], judge(name, name_size, file));
	return load_relaxed(&verdicts[number]) == EXCLUDED ? FILTERED_REGION : number;
}
