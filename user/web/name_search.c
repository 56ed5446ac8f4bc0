// SPDX-License-Identifier: GPL-2.0-only
#include "web/name_search.h"

#include <string.h>
#include <strings.h>

static bool contains(const char *name, const char *text, size_t length)
{
	bool at_start = length && *text == '^';
	bool at_end = length > at_start && text[length - 1] == '$';
	size_t size = strlen(name);

	text += at_start;
	length -= at_start + at_end;
	if (!length || length > size)
		return false;
	for (size_t at = at_end ? size - length : 0; at <= (at_start ? 0 : size - length); at++)
		if (!strncasecmp(name + at, text, length))
			return true;
	return false;
}

bool name_matches(const char *name, const char *search)
{
	for (;;) {
		size_t length = strcspn(search, "|");

		if (contains(name, search, length))
			return true;
		if (!search[length])
			return false;
		search += length + 1;
	}
}
