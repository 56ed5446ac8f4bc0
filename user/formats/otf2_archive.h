/* SPDX-License-Identifier: GPL-2.0-only */
/* An OTF2 archive that is being read: its files and its global definitions. */
#pragma once

#include "base/strings.h"
#include "formats/builder.h"
#include "formats/otf2_library.h"

/* It uses libotf2 in this process, which a damaged archive may crash. */
MUST_CHECK struct error *otf2_read_archive(struct import *import);

RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *otf2_damaged(const struct import *import,
							   const char *cause, ...);

#if HAVE_OTF2

#define OTF2_MAX_COUNTERS 64

/* otf2_find() looks these up by the archive's references. An item's number is its index plus one.
 */
struct otf2_location {
	uint64_t reference;
	uint64_t event_count;
	const char *name;
	uint32_t process; /* a reference */
};

struct otf2_process {
	const char *name, *host;
	uint32_t pid; /* the number of its first location */
	int32_t rank; /* or HPROF_NO_RANK */
};

struct otf2_group {
	uint32_t size;
	size_t first; /* in `members` */
	bool is_self, has_world_ranks;
};

/* Only MPI's. */
struct otf2_communicator {
	const char *name;
	uint32_t groups[2]; /* numbers; the second only between two groups */
	uint64_t identity;
};

/* One that counts up, and is read at each ENTER and LEAVE. */
struct otf2_counter {
	const char *name, *unit;
	uint32_t number; /* in `counters`, or 0 */
};

struct otf2_archive {
	const struct import *import;
	OTF2_Reader *reader;
	struct error *error; /* of a callback */
	char *creator;

	uint64_t ticks_per_second, first_tick, ticks, wall_ns;
	uint32_t iteration_attribute, cut_attribute; /* or OTF2_UNDEFINED_ATTRIBUTE */
	uint32_t rank_count;
	size_t first_rank; /* in `members`, which there are locations */
	bool has_world;
	size_t metric_count; /* of which some are counters */
	uint64_t size;	     /* of the files that have been read */

	struct strings strings;
	struct map texts, hosts; /* to strings */
	struct map contexts;	 /* to the reference of a region, plus one */
	struct map metrics;	 /* from a class and a position in it, to a counter's number */
	VECTOR(struct otf2_location) locations;
	VECTOR(struct otf2_process) processes;
	VECTOR(struct recording_region) regions; /* without numbers */
	VECTOR(struct otf2_group) groups;
	VECTOR(struct otf2_communicator) communicators;
	VECTOR(struct otf2_counter) members_of_metrics;
	VECTOR(struct otf2_counter) counters;
	VECTOR(uint64_t) members;
	struct map numbers; /* from a table's address and a reference */
};

/* The item of a table that has this reference, or NULL. */
#define otf2_find(archive, table, wanted)                                                       \
	({                                                                                      \
		uint64_t number_ =                                                              \
			map_get(&(archive)->numbers, (wanted), (uintptr_t) & (archive)->table); \
		number_ ? &(archive)->table.items[number_ - 1] : NULL;                          \
	})

/* Set `import`, and zero the rest. */
MUST_CHECK struct error *otf2_archive_open(struct otf2_archive *archive);
void otf2_archive_free(struct otf2_archive *archive);

/* Gives the callbacks a location's events, with its own references and clock translated. */
MUST_CHECK struct error *otf2_archive_read_events(struct otf2_archive *archive,
						  const struct otf2_location *location,
						  const OTF2_EvtReaderCallbacks *callbacks,
						  void *context, uint64_t *count);

/* What a callback returns. The function that called libotf2 then returns the error. */
OTF2_CallbackCode otf2_outcome(struct otf2_archive *archive, struct error *error);

#endif
