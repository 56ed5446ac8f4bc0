// SPDX-License-Identifier: GPL-2.0-only
/* As in perf, 10m is a time and 10M a size. */
#include "cmd/record_rotation.h"

#include <strings.h>

#include "base/clock.h"
#include "cmd/option_values.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MIN_SIZE (4 * KIB)

/* So that deleting one file leaves most of the history. */
#define FILES_IN_BUDGET 4

static bool succeeds(struct error *error)
{
	bool success = !error;

	error_free(error);
	return success;
}

/* A bare number could be either. */
static bool parse_condition(const char *word, struct rotation *rotation)
{
	if (!strcasecmp(word, "signal"))
		return rotation->on_signal = true;
	return word[strspn(word, "0123456789.")] &&
	       (succeeds(option_duration("", word, &rotation->interval_ns)) ||
		succeeds(option_size("", word, &rotation->size)));
}

struct error *rotation_parse(const char *flag, const char *list, struct rotation *rotation)
{
	SCOPED(drop_memory) char *copy = strdup(list);
	char *rest = copy;

	TRY_ALLOC(copy);
	for (const char *word; (word = strsep(&rest, ","));)
		if (!parse_condition(word, rotation))
			return error_new(
				"%s takes a time such as 30s, 10m, 2h or 1d, a size such as 100M, or signal, not '%s'",
				flag, word);
	rotation->enabled = true;
	return NULL;
}

bool rotation_is_named(const char *word)
{
	return succeeds(rotation_parse("", word, &(struct rotation){ 0 }));
}

struct error *rotation_complete(struct rotation *rotation)
{
	const uint64_t budget = rotation->limits.bytes;

	if ((rotation->interval_ns && rotation->interval_ns < MIN_INTERVAL_NS) ||
	    (rotation->size && rotation->size < MIN_SIZE))
		return error_new("files cannot be that small; rotate after 100ms or 4K at least");
	if (budget && budget < FILES_IN_BUDGET * MIN_SIZE)
		return error_new("that budget holds no recording; give --disk-budget 16K at least");
	if (budget && rotation->size > budget / 2)
		return error_new(
			"the budget must hold two files; raise --disk-budget, or rotate at a smaller size");
	if (budget && !rotation->size)
		rotation->size = budget / FILES_IN_BUDGET;
	rotation->enabled |= budget != 0;
	if (rotation->limits.files && !rotation->enabled)
		return error_new("--switch-max-files counts rotated files; give --rotate too");
	return NULL;
}
