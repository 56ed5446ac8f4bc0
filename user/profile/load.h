/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads recordings into the model. */
#pragma once

#include <sched.h>

#include "profile/inputs.h"
#include "profile/profile.h"
#include "profile/time_spans.h"

/* Those of the recorded machine. */
#define DATUM_CACHE_LINE (UINT64_MAX - 1)
#define DATUM_PAGE UINT64_MAX

#define LOAD_MAX_CPUS 8192
#define CPU_UNKNOWN UINT16_MAX /* of a sample */

/* Is told of what the model does not keep: when things happened. Numbers are the profile's. */
struct load_listener {
	struct error *(*sample)(void *context, const struct profile_cost *cost, uint64_t time_ns);

	/* `region` is NULL unless the event enters or leaves one. Its name is the profile's. */
	struct error *(*trace)(void *context, uint32_t thread,
			       const struct recording_trace_event *event,
			       const struct recording_region *region);
	struct error *(*clock_offset)(void *context, uint32_t run,
				      const struct recording_clock_offset *offset);
	void *context;
};

struct load_options {
	bool keep_embedded; /* for lines and code; else only their presence is noted */

	/* 0 ignores data addresses. Else they are grouped by a power of two, or one of the above.
	 */
	uint64_t datum_size;
	bool merges_threads; /* gives a process's costs to one of its threads, to have fewer */
	bool by_cpu;	     /* keeps the costs of CPUs apart; not with a datum_size */

	bool by_region;	  /* regions become the outermost frames of stacks */
	bool all_regions; /* functions and MPI calls count among them too */

	const struct input_formats *formats; /* NULL reads only recordings */
	const int *fd;			     /* NULL, or the one input, which its path only names */
	bool with_loops;		     /* keeps those that another tool found */

	/* Each is NULL for all. The model keeps no times, so samples are chosen as they are read.
	 */
	const struct time_spans *times;
	const cpu_set_t *cpus;	     /* of CPU_ALLOC_SIZE(LOAD_MAX_CPUS) bytes */
	uint64_t times_from_wall_ns; /* 0, or whence `times` count in place of each run's start */

	const struct load_listener *listener; /* or NULL. Its regions need `all_regions` */

	/* For profile_load() itself: percentages take a first reading, of the runs' times alone. */
	bool only_times;
	const struct profile *first_reading;
};

/*
 * Fills the empty `profile` from a recording, from a directory of them, or for "-" from standard
 * input. Its frames have their functions, but no lines yet. Damage is among its warnings.
 */
MUST_CHECK struct error *profile_load(struct profile *profile, const char *path,
				      const struct load_options *options);

/* The same for one or more paths, whose runs are added up. */
MUST_CHECK struct error *profile_load_all(struct profile *profile, const char *const *paths,
					  size_t count, const struct load_options *options);

/* Where scratch files take memory: loads fail with ENOMEM once they have kept this much more. */
void profile_limit_embedded(uint64_t bytes);

/* For profile_load(): adds a file's runs, and leaves their frames without functions. */
MUST_CHECK struct error *profile_read_recording(struct profile *profile, int fd, const char *path,
						const struct load_options *options);

/* What follows the last profile_read_recording(). */
MUST_CHECK struct error *profile_complete(struct profile *profile,
					  const struct load_options *options);
