/* SPDX-License-Identifier: GPL-2.0-only */
/* How a recorder comes by boards and marks: through its sockets, or by a search of /proc. */
#pragma once

#include "recorder/regions.h"
#include "source/source.h"

struct region_inbox;

struct region_listener {
	struct loop_request request;
	struct region_inbox *inbox;
	struct link link;
	int fd;
};

/* Set the first group, and zero the rest. */
struct region_inbox {
	struct loop *loop;
	struct regions *regions;
	const struct source_request *request;
	struct error *(*set_paused)(struct region_inbox *inbox, bool paused);

	pid_t root; /* the process that is followed with its descendants, or 0 */
	struct list sockets, callers;
	size_t caller_count;
	struct map suspects; /* processes that have the library and no board yet: their misses */
	uint64_t search_ns;
};

/* A name that nobody can foresee. */
MUST_CHECK struct error *region_inbox_name(char name[BOARD_SOCKET_SIZE]);

/* Listens under the name in the regions' settings. `command` is as a source's attach() has it. */
MUST_CHECK struct error *region_inbox_open(struct region_inbox *inbox, pid_t command);

/* For each mapping, as it arrives. */
MUST_CHECK struct error *region_inbox_see_map(struct region_inbox *inbox,
					      const struct hprof_map *map);

/* Looks for the boards of suspects, each time less often. */
MUST_CHECK struct error *region_inbox_search(struct region_inbox *inbox, uint64_t now_ns);

/* Harmless on one that is zeroed or closed. */
void region_inbox_close(struct region_inbox *inbox);
