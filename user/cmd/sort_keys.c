// SPDX-License-Identifier: GPL-2.0-only
/* Names of keys. */
#include "cmd/sort_keys.h"

#include <strings.h>

/* hprof's names, each followed by perf's. */
static const struct {
	const char *name;
	enum flat_key key;
} key_names[] = {
	{ "command", FLAT_COMMAND },
	{ "comm", FLAT_COMMAND },
	{ "process", FLAT_PROCESS },
	{ "pid", FLAT_PROCESS },
	{ "tgid", FLAT_PROCESS },
	{ "thread", FLAT_THREAD },
	{ "tid", FLAT_THREAD },
	{ "image", FLAT_IMAGE },
	{ "dso", FLAT_IMAGE },
	{ "function", FLAT_FUNCTION },
	{ "symbol", FLAT_FUNCTION },
	{ "sym", FLAT_FUNCTION },
	{ "line", FLAT_LINE },
	{ "srcline", FLAT_LINE },
	{ "file", FLAT_FILE },
	{ "srcfile", FLAT_FILE },
	{ "instruction", FLAT_INSTRUCTION },
	{ "addr", FLAT_INSTRUCTION },
	{ "symoff", FLAT_INSTRUCTION },
	{ "loop", FLAT_LOOP },
	{ "cpu", FLAT_CPU },
	{ "run", FLAT_RUN },
	{ "rank", FLAT_RANK },
	{ "region", FLAT_REGION },
};

static struct error *add_key(const char *name, size_t length, enum flat_key *keys, size_t *count)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_names); i++) {
		size_t at = 0;

		if (strncasecmp(name, key_names[i].name, length) || key_names[i].name[length])
			continue;
		while (at < *count && keys[at] != key_names[i].key)
			at++;
		if (at == *count)
			keys[(*count)++] = key_names[i].key;
		return NULL;
	}
	return error_new("cannot sort by '%.*s' (there are: " SORT_KEY_NAMES ")", (int)length,
			 name);
}

struct error *sort_keys_parse(const char *list, enum flat_key keys[FLAT_MAX_KEYS], size_t *count)
{
	do {
		size_t length = strcspn(list, ", ");

		TRY(add_key(list, length, keys, count));
		list += length;
		list += strspn(list, ", ");
	} while (*list);
	return NULL;
}
