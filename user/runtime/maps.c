// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the table of executable ranges up to date. */
#include "runtime/maps.h"

#include "runtime/link.h"
#include "runtime/maps_scan.h"
#include "runtime/system.h"

/* A scan that may well find nothing waits for this many times the cost of the last one. */
#define SEARCH_SPACING 50
#define ROUTINE_SPACING 500
#define MIN_ROUTINE_NS (100 * NS_PER_MS)

#define LOCK_PAUSE_NS (50 * NS_PER_US)
#define LOCK_ATTEMPTS 20000

/*
 * The lowest bit of `generation` picks the table in use. A scan fills the other and then moves on,
 * so a reader needs no lock: it tries again if the generation has changed under it.
 */
static struct range_table tables[2];
static uint64_t generation = 2;

static bool scanning;
static bool has_loaded; /* the job has mapped code since it started */
static bool introduced; /* the recorder has had the table in use from this very process */
static uint64_t changes = 1, changes_seen, changes_under_way;
static uint64_t next_search_ns, next_routine_ns, last_cost_ns;
static __thread uint64_t own_cost_ns __attribute__((tls_model("initial-exec")));

uint64_t maps_generation(void)
{
	return load_acquire(&generation);
}

bool maps_find(uint64_t address, struct range *range)
{
	for (;;) {
		uint64_t seen = maps_generation();
		const struct range *found = range_table_find(&tables[seen & 1], address);

		if (found)
			*range = *found;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (maps_generation() == seen)
			return found;
	}
}

/* Its holder runs none of the job's code, but a debugger may have stopped it. */
static bool lock(void)
{
	for (unsigned int i = 0; i < LOCK_ATTEMPTS; i++) {
		if (!exchange(&scanning, true))
			return true;
		sys_sleep(LOCK_PAUSE_NS);
	}
	return false;
}

static void unlock(void)
{
	store_release(&scanning, false);
}

static bool is_suspect(void)
{
	return load_acquire(&changes_under_way) ||
	       load_acquire(&changes) != load_acquire(&changes_seen);
}

static bool scan(bool suspect)
{
	const struct range_table *old = &tables[generation & 1];
	struct range_table *new = &tables[~generation & 1];
	uint64_t changes_before = load_acquire(&changes);
	uint64_t start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	enum scan_depth depth = !introduced ? SCAN_EVERYTHING : suspect ? SCAN_FILES : SCAN_RANGES;
	enum scan_result result = maps_scan(old, new, depth);
	uint64_t cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns, now_ns = sys_now_ns();

	own_cost_ns += cost_ns;
	store_release(&next_routine_ns, now_ns + MAX(cost_ns * ROUTINE_SPACING, MIN_ROUTINE_NS));
	last_cost_ns = cost_ns;
	if (result == SCAN_FAILED) {
		link_report_own(SIGNAL_TROUBLE_NO_MAPS);
		if (!suspect)
			return false;
		new->count = 0;
	}
	if (result != SCAN_SAME)
		fetch_add(&generation, 1);
	if (suspect)
		store_release(&changes_seen, changes_before);
	introduced = true;
	return result != SCAN_FAILED;
}

/* The routine scan catches code that came without the C library's exported functions. */
bool maps_are_fresh(uint64_t now_ns)
{
	return !is_suspect() && now_ns < load_acquire(&next_routine_ns);
}

bool maps_refresh(uint64_t now_ns)
{
	if (maps_are_fresh(now_ns) || !lock())
		return true;

	bool suspect = is_suspect();
	bool failed = (suspect || now_ns >= next_routine_ns) && !scan(suspect);

	unlock();
	return !(failed && suspect);
}

bool maps_search(bool certain)
{
	uint64_t seen = maps_generation();

	if ((!certain || tables[seen & 1].count == MAX_RANGES) &&
	    sys_now_ns() < load_acquire(&next_search_ns))
		return false;
	if (!lock())
		return false;

	bool scanned = scan(false);

	if ((!certain && generation == seen) || tables[generation & 1].count == MAX_RANGES)
		store_release(&next_search_ns, sys_now_ns() + last_cost_ns * SEARCH_SPACING);
	unlock();
	return scanned;
}

/* Nothing tells when a dlopen() has finished, so no earlier scan can be known to have seen all. */
void maps_complete(void)
{
	if (load_acquire(&has_loaded))
		maps_search(true);
}

void maps_begin_unloading(void)
{
	fetch_add(&changes_under_way, 1);
}

void maps_end_unloading(void)
{
	fetch_add(&changes, 1);
	/* A fork in between has reset it. */
	if (load_acquire(&changes_under_way))
		fetch_add(&changes_under_way, -1);
}

void maps_loading(void)
{
	store_release(&has_loaded, true);
	store_release(&next_routine_ns, 0);
	store_release(&next_search_ns, 0);
}

/* Code in a new place is found when it runs, and generated code may replace its like. */
void maps_mapped(uint64_t start, uint64_t end, bool from_file)
{
	uint64_t seen = maps_generation();
	const struct range_table *table = &tables[seen & 1];
	bool replaces = load_acquire(&scanning);

	for (size_t i = range_table_rank(table, start);
	     !replaces && i < load_acquire(&table->count) && table->ranges[i].start < end; i++)
		replaces = from_file || table->ranges[i].key;
	if (replaces || maps_generation() != seen)
		fetch_add(&changes, 1);
	store_release(&has_loaded, true);
	store_release(&next_search_ns, 0);
}

uint64_t maps_take_cost(void)
{
	return exchange(&own_cost_ns, 0);
}

/* The parent may have gone, or changed its mappings, before the recorder hears of the child. */
void maps_after_fork(void)
{
	if (exchange(&changes_under_way, 0))
		changes++;
	scanning = false;
	introduced = false;
	next_routine_ns = 0;
}
