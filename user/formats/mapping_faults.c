// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's list of mappings names the file, so those that libelf maps are covered too. */
#include "formats/mapping_faults.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "base/message.h"
#include "base/scoped.h"

/* The fault comes from reading a file's bytes, so never from within malloc() or fopen(). */
static void blame_file_at(uintptr_t address)
{
	SCOPED(drop_memory) char *line = NULL;
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t capacity = 0;

	if (!maps)
		return;
	while (getline(&line, &capacity, maps) > 0) {
		char *rest, *path = strchr(line, '/');
		uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		if (!path || address < start || address >= end)
			continue;
		message("cannot read %.*s at offset %ju: it was cut short while it was being read, or its disk failed; try again once nothing writes it",
			(int)strcspn(path, "\n"), path,
			(uintmax_t)strtoull(rest + strlen(" r--p "), NULL, 16) + (address - start));
		_exit(EXIT_FAILURE);
	}
	fclose(maps);
}

static void on_bus_error(int number, siginfo_t *info, UNUSED void *context)
{
	if (info->si_code == BUS_ADRERR)
		blame_file_at((uintptr_t)info->si_addr);
	raise(number);
}

void explain_mapping_faults(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error,
				    .sa_flags = SA_SIGINFO | SA_RESETHAND };

	sigaction(SIGBUS, &action, NULL);
}
