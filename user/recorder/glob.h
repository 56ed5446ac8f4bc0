/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * fnmatch() with no flags, as in the C locale. The C library's follows the program's locale, and
 * may call malloc(), which may be the very function that is being entered.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

/* Returns the end of a class such as [:digit:], or NULL if none begins at `at`. */
static inline const char *glob_class(const char *at, unsigned char byte, bool *found)
{
	static const struct {
		const char *name, *ranges;
	} classes[] = {
		{ "[:alnum:]", "09AZaz" },   { "[:alpha:]", "AZaz" },
		{ "[:blank:]", "\t\t  " },   { "[:cntrl:]", "\1\37\177\177" },
		{ "[:digit:]", "09" },	     { "[:graph:]", "!~" },
		{ "[:lower:]", "az" },	     { "[:print:]", " ~" },
		{ "[:punct:]", "!/:@[`{~" }, { "[:space:]", "\t\r  " },
		{ "[:upper:]", "AZ" },	     { "[:xdigit:]", "09AFaf" },
	};

	for (size_t i = 0; *at == '[' && i < ARRAY_SIZE(classes); i++) {
		if (strncmp(at, classes[i].name, strlen(classes[i].name)) != 0)
			continue;
		for (const char *range = classes[i].ranges; *range; range += 2)
			*found |= byte >= range[0] && byte <= range[1];
		return at + strlen(classes[i].name);
	}
	return NULL;
}

static inline unsigned char glob_take(const char **at)
{
	*at += **at == '\\' && (*at)[1];
	return *(*at)++;
}

/* `at` is behind a [. Returns the end of the set, or NULL if it has none. */
static inline const char *glob_set(const char *at, unsigned char byte, bool *found)
{
	const bool is_negated = *at == '!' || *at == '^';

	*found = false;
	at += is_negated;
	for (const char *first = at, *end; *at && (*at != ']' || at == first);) {
		if ((end = glob_class(at, byte, found))) {
			at = end;
			continue;
		}

		unsigned char low = glob_take(&at), high = low;

		if (*at == '-' && at[1] && at[1] != ']') {
			at++;
			high = glob_take(&at);
		}
		*found |= byte >= low && byte <= high;
	}
	*found ^= is_negated;
	return *at ? at + 1 : NULL;
}

/* The pattern behind its first item if that matches `byte`, or else NULL. */
static inline const char *glob_step(const char *pattern, unsigned char byte)
{
	bool found;
	const char *end = *pattern == '[' ? glob_set(pattern + 1, byte, &found) : NULL;

	if (end)
		return found ? end : NULL;
	if (*pattern == '?')
		return pattern + 1;
	return *pattern && glob_take(&pattern) == byte ? pattern : NULL;
}

/* Only the last star is ever tried again. */
static inline bool glob_matches(const char *pattern, const char *text)
{
	const char *behind_star = NULL, *resume = NULL, *next;

	while (*text) {
		if (*pattern == '*') {
			behind_star = ++pattern;
			resume = text;
		} else if ((next = glob_step(pattern, *text))) {
			pattern = next;
			text++;
		} else if (behind_star) {
			pattern = behind_star;
			text = ++resume;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}
