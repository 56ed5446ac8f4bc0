/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The model that every view reads: one tree of calling contexts, and what each thread spent in
 * them. It grows with distinct contexts, not with samples.
 *
 * Parts refer to each other by their numbers in the profile's tables, where 0 is none. Every string
 * is in the profile's pool, so equal strings are equal pointers.
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "profile/interned.h"
#include "profile/packed_sources.h"
#include "recording/model.h"

struct image;

/* A number of samples, and the events or nanoseconds that they stand for. */
struct amount {
	uint64_t samples, weight;
	uint64_t runnable_ns; /* off-CPU: the part of the weight that was not spent blocked */
};

/* One input file. Its events are the profile's. */
struct profile_run {
	const char *path;
	const char *name; /* of the file that it was merged or imported from, or else its path */
	struct recording_run about;
	uint32_t format_version;
	uint64_t file_size, duration_ns;
	uint64_t paused_ns; /* of its duration */
	bool finished;
	uint64_t skipped_bytes;

	/* Its own index, or in a rotation the first file's, which is then `run` in other tables. */
	uint32_t first_part;
};

static inline bool run_is_whole(const struct profile_run *run)
{
	return run->finished && !run->skipped_bytes;
}

struct profile_pause {
	uint32_t run;
	uint64_t begin_ns, end_ns;
};

/* The events of several runs are one event if their names are equal. */
struct profile_event {
	const char *name;

	const char *unit;
	uint64_t frequency_hz, period;
	bool off_cpu, is_time, data_addresses;
	bool summed, exact; /* in any run, and in all: see recording_event */
	uint8_t precise, decimals;
	struct amount busy, idle;

	uint32_t sum; /* 0, or an event that has copies of this one's costs */
	bool is_sum;

	/* Of the runs in which it took turns on a counter. Their weights have been scaled. */
	uint64_t enabled_ns, running_ns;
	uint32_t uncounted; /* such runs, or parts of a sum, that never got a turn */
};

/* Code as it was in memory during the run. */
struct profile_code {
	uint64_t offset;
	size_t size;
	uint8_t *bytes;
};

struct profile_image {
	const char *name; /* the path's last part */
	struct image_id id;
	uint16_t kind;	 /* enum image_kind */
	uint32_t serial; /* keeps images apart that have no identity */

	const char *path;
	const char *problem; /* the recorder's, or NULL */
	uint32_t run;	     /* the first that has it, as an index */
	bool embedded[RECORDING_BLOB_KINDS];
	int image_fd, debug_fd, companions_fd; /* embedded copies, or -1 */
	VECTOR(struct profile_code) code;
	struct buffer excerpts; /* from archives, end to end */

	/* What profile_open_image() found: after a search, one of the two is set. */
	struct image *found;
	struct error *not_found;
};

/*
 * A symbol of an image, a function that was inlined there, a loop, or all of the image's code
 * without a name.
 */
struct profile_function {
	const char *symbol; /* as the linker knows it; NULL for the others */
	const char *name;   /* as the source has it, or else the image's in brackets */
	uint64_t offset, size;
	uint32_t image;
	bool inlined; /* a loop is, too: it is a level inside its function */

	bool is_loop;
	bool superseded;   /* generated code: a later function of this name has its frames */
	const char *label; /* the name, with what it takes to tell it from others in its image */
};

/* A place in the source. */
struct profile_scope {
	const char *file; /* NULL if unknown */
	uint32_t line;	  /* 0 if unknown */
	uint32_t function;
};

struct profile_frame {
	uint64_t offset;
	uint32_t image;
	bool guessed;

	/* The function that holds the code, and then the inlined calls and loops around it. */
	uint32_t first_scope, scope_count;
};

/* A calling context. Its number is greater than its parent's, and node 0 is the root. */
struct profile_node {
	uint32_t parent, frame;
};

/* A process or a thread under all its names. A later owner of its ID has another life. */
struct profile_life {
	uint64_t start_ns; /* 0 if its fork was not seen */
	uint32_t run, id;
	uint32_t process; /* the life of a thread's process, and 0 in a process */

	uint32_t latest; /* the process or thread under its last name */
};

/* A process that execs, or a thread that is renamed, goes on as another one. */
struct profile_process {
	const char *name;
	uint32_t life, run, pid;

	uint32_t rank_plus_one;
};

struct profile_thread {
	const char *name;
	uint32_t life, process, tid;
	bool idle;

	uint64_t first_ns, last_ns; /* the time that its samples span; both 0 if it has none */
};

/* The first address of some data, as large as the profile's `datum_size`. */
struct profile_datum {
	uint64_t address;
};

#define NO_REGION_NAME "[no region]"

/* A path of regions. Its number is greater than its parent's, and region 0 is outside of all. */
struct profile_region {
	const char *name;
	uint32_t parent;
	uint32_t kind; /* enum hprof_region_kind */

	const char *label; /* the path, with slashes */
	const char *file;  /* NULL if unknown */
	uint32_t line, depth;
};

struct profile_region_sum {
	uint32_t thread, region;

	uint64_t visits, time_ns;
	struct recording_spread spread;
};

#define PROFILE_MAX_REGION_COUNTERS 32

struct profile_region_count {
	uint32_t sum, counter;

	uint64_t value;
};

/* What one thread spent of one event with exactly this stack. */
struct profile_cost {
	uint32_t node, thread;
	union { /* whichever the load was asked for; 0 if neither, or if it is unknown */
		uint32_t datum;
		uint32_t cpu_plus_one;
	};
	uint32_t region; /* always a user's */
	uint16_t event;
	bool is_copy; /* another event has these samples too: this is a sum, or a further metric */
	uint8_t stop; /* enum hprof_stop */

	struct amount amount;
};

/* Summed over runs. `cpu` is RECORDING_ALL_CPUS where the source does not count by CPU. */
struct profile_ledger {
	uint32_t is_copy; /* as in a cost */
	uint32_t event, cpu;

	struct hprof_ledger totals;
};

/* One event in one run, on all CPUs. */
struct profile_run_event {
	uint32_t run, event;

	struct hprof_ledger totals;
	bool incomplete;     /* a file of the run is cut short or damaged */
	const char *part_of; /* NULL, or the metric to which it adds its weights times `factor` */
	int32_t factor;
	uint32_t sum; /* that metric's event. One that subtracts has none */
};

/* In a profile's ledgers, these follow the recorder's causes of loss. */
enum {
	LOSS_OTHER = HPROF_LOSS_CAUSES, /* unnamed causes, and those that a later version knows */
	LOSS_NOT_IN_FILE,		/* stored by the recorder's count, but not there to read */
	LOSS_KINDS
};

/* What costs do not tell of one thread's event. Any figure may be HPROF_UNKNOWN. */
struct tally {
	uint64_t coalesced, lost[LOSS_KINDS], lost_weight;
	uint64_t count, scaled_count;
};

struct profile_tally {
	uint32_t thread, event;

	bool has_count;
	struct tally tally;
};

/* The names of an offset in an IMAGE_NAMED, until frames have their scopes. */
struct profile_place {
	uint64_t offset;
	uint32_t image;

	uint32_t first_scope, scope_count; /* in `named_scopes` */
};

struct profile_note {
	const char *text;
};

/* Zeroed, it is empty. */
struct profile {
	const char *path; /* the file or directory, as the user named it */
	bool has_more_paths;
	VECTOR(struct profile_run) runs;
	VECTOR(struct profile_pause) pauses;
	INTERNED(struct profile_event) events;
	INTERNED(struct profile_image) images;
	INTERNED(struct profile_function) functions;
	struct map function_starts; /* from image and offset to a function that has a symbol */
	INTERNED(struct profile_frame) frames;
	VECTOR(struct profile_scope) scopes;
	INTERNED(struct profile_place) places;
	VECTOR(struct recording_scope) named_scopes;
	INTERNED(struct profile_node) nodes;
	size_t indexed_nodes; /* by profile_add_context() */
	INTERNED(struct profile_life) lives;
	INTERNED(struct profile_process) processes;
	INTERNED(struct profile_thread) threads;
	struct map ranks;	       /* from run and PID to a rank plus one */
	uint32_t rank_count, job_size; /* those that were read, and those that there were */
	INTERNED(struct profile_datum) data;
	uint64_t datum_size; /* a power of two, if there are data */
	INTERNED(struct profile_cost) costs;
	INTERNED(struct profile_ledger) ledgers;
	INTERNED(struct profile_run_event) run_events;
	INTERNED(struct profile_tally) tallies;
	INTERNED(struct profile_note) notes;	/* what the recorders want every reader to know */
	INTERNED(struct profile_note) warnings; /* about the files themselves */
	INTERNED(struct profile_region) regions;
	INTERNED(struct profile_region_sum) region_sums;
	INTERNED(struct profile_note) region_counters; /* their names */
	INTERNED(struct profile_region_count) region_counts;
	struct packed_sources packed_sources;
	uint8_t source_depth; /* what profile_find_sources() has done, counted from 1 */
	struct strings strings;
	bool is_excerpt;		     /* it was loaded for some times or CPUs only */
	uint64_t samples_left_out;	     /* by that */
	bool *chosen_threads, *chosen_nodes; /* what the filters gave, for selections to point to */
	bool *chosen_regions;
};

/* Which costs a view counts. */
struct selection {
	uint32_t event; /* 0 for all: their samples add up, but their weights do not */
	bool with_idle;
	const bool *threads, *nodes, *regions; /* by number, or NULL for all */
};

/* Narrows `*selection` into `*one` for each of its events. */
#define selection_for_each_event(one, selection, profile)                                \
	for (*(one) = *(selection), (one)->event = (selection)->event ?: 1;              \
	     (one)->event <= ((selection)->event ?: interned_count(&(profile)->events)); \
	     (one)->event++)

/* Also serves as SCOPED(profile_free). */
void profile_free(struct profile *profile);

/* Adds to the cost with this key, and to its event's total. */
MUST_CHECK struct error *profile_add_cost(struct profile *profile, const struct profile_cost *cost);

MUST_CHECK PRINTF_LIKE(2, 3) struct error *profile_warn(struct profile *profile, const char *format,
							...);

/* Each adds it if it is new, and fails only if memory runs out: then with 0 or NULL. */
uint32_t profile_add_thread(struct profile *profile, uint32_t run,
			    const struct recording_thread *recorded);
struct profile_run_event *profile_run_event(struct profile *profile, uint32_t run, uint32_t event);
struct profile_tally *profile_tally(struct profile *profile, uint32_t thread, uint32_t event);

/* The event with this name, or for NULL the first with samples. The error lists the events. */
MUST_CHECK struct error *profile_find_event(const struct profile *profile, const char *name,
					    uint32_t *event);

struct amount profile_total(const struct profile *profile, const struct selection *selection);

/* The files of a rotation count as one. */
size_t profile_count_runs(const struct profile *profile);
uint64_t profile_run_duration_ns(const struct profile *profile, uint32_t run); /* 0 for no run */

bool profile_knows_images(const struct profile *profile); /* one of names alone may not */
bool profile_has_stacks(const struct profile *profile);
bool profile_frame_in_kernel(const struct profile *profile, const struct profile_frame *frame);

static inline bool selection_includes_thread(const struct selection *selection,
					     const struct profile *profile, uint32_t thread)
{
	return (!selection->threads || selection->threads[thread]) &&
	       (selection->with_idle || !profile->threads.items[thread].idle);
}

static inline bool selection_includes(const struct selection *selection,
				      const struct profile *profile,
				      const struct profile_cost *cost)
{
	return (selection->event ? cost->event == selection->event : !cost->is_copy) &&
	       (!selection->nodes || selection->nodes[cost->node]) &&
	       (!selection->regions || selection->regions[cost->region]) &&
	       selection_includes_thread(selection, profile, cost->thread);
}

/* Whether it takes only some samples of a thread, which ledgers and counts cannot follow. */
static inline bool selection_splits_threads(const struct selection *selection,
					    const struct profile *profile)
{
	return selection->nodes || selection->regions || profile->is_excerpt;
}

/* Whether another tool measured it, so that advice on hprof record does not apply. */
static inline bool run_is_imported(const struct profile_run *run)
{
	return !strcmp(run->about.source, "import");
}

static inline bool event_has_samples(const struct profile_event *event)
{
	return event->busy.samples || event->idle.samples;
}

static inline bool event_is_scaled(const struct profile_event *event)
{
	return event->running_ns;
}

static inline bool event_is_uncounted(const struct profile_event *event)
{
	return event->uncounted && !event->running_ns && !event_has_samples(event);
}

static inline const struct profile_process *profile_process_of(const struct profile *profile,
							       uint32_t thread)
{
	return &profile->processes.items[profile->threads.items[thread].process];
}

static inline const struct profile_scope *profile_scopes_of(const struct profile *profile,
							    const struct profile_frame *frame)
{
	return &profile->scopes.items[frame->first_scope];
}

static inline bool stop_is_cut(enum hprof_stop stop)
{
	return stop != HPROF_STOP_ROOT && stop != HPROF_STOP_NOT_WALKED;
}

static inline void amount_add(struct amount *to, const struct amount *amount)
{
	to->samples += amount->samples;
	to->weight += amount->weight;
	to->runnable_ns += amount->runnable_ns;
}

static inline uint64_t amount_blocked_ns(const struct amount *amount)
{
	return amount->weight - amount->runnable_ns;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
