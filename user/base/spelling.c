// SPDX-License-Identifier: GPL-2.0-only
/* Edit distance, for very small distances. */
#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

#define LONG_WORD 8 /* from which two slips are forgiven */

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* A slip is a letter too many, too few or wrong, or two letters swapped. */
static bool is_within(const char *a, const char *b, int slips)
{
	for (; *a && same_letter(*a, *b); a++)
		b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= (size_t)slips;
	if (!slips--)
		return false;
	if (same_letter(a[0], b[1]) && same_letter(a[1], b[0]) && is_within(a + 2, b + 2, slips))
		return true;
	return is_within(a + 1, b, slips) || is_within(a, b + 1, slips) ||
	       is_within(a + 1, b + 1, slips);
}

bool spelling_is_near(const char *typed, const char *word)
{
	return is_within(typed, word, strlen(typed) < LONG_WORD ? 1 : 2);
}
