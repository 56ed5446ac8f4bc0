// SPDX-License-Identifier: GPL-2.0-only
/* Reads and writes lists of CPUs. */
#include "base/cpu_list.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

static bool take_number(const char **text, size_t limit, size_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, 10);
	*text = end;
	return *number < limit;
}

static bool take_range(const char **text, size_t limit, size_t *first, size_t *last)
{
	if (!take_number(text, limit, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return take_number(text, limit, last) && *first <= *last;
}

bool cpu_list_parse(const char *text, cpu_set_t *set, size_t set_size)
{
	size_t first, last;

	CPU_ZERO_S(set_size, set);
	while (*(text += strspn(text, SEPARATORS))) {
		if (!take_range(&text, set_size * CHAR_BIT, &first, &last))
			return false;
		for (size_t cpu = first; cpu <= last; cpu++)
			CPU_SET_S(cpu, set_size, set);
	}
	return CPU_COUNT_S(set_size, set);
}

const char *cpu_list_put(struct buffer *to, const cpu_set_t *set, size_t set_size)
{
	const char *separator = "";

	for (size_t cpu = 0; set && cpu < set_size * CHAR_BIT; cpu++) {
		size_t first = cpu;

		if (!CPU_ISSET_S(cpu, set_size, set))
			continue;
		while (CPU_ISSET_S(cpu + 1, set_size, set))
			cpu++;
		buffer_printf(to, "%s%zu", separator, first);
		if (cpu > first)
			buffer_printf(to, "-%zu", cpu);
		separator = ",";
	}
	return buffer_text(to);
}
