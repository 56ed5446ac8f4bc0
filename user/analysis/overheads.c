// SPDX-License-Identifier: GPL-2.0-only
/* Time that goes to the allocator, to locks, to the kernel and the like. */
#include "analysis/analysis.h"

#define DOERS_SHOWN 3

static const struct overhead {
	const char *key, *title;
	double threshold_percent;
	const char *advice;
} overheads[ACTIVITIES] = {
	[ACTIVITY_ALLOCATOR] = { "allocator", "Allocating and freeing memory", 10,
				 "Allocate once, outside the loop, and reuse the memory; reserve() containers. "
				 "For malloc and new, preloading jemalloc or mimalloc may help too." },
	[ACTIVITY_COPIES] = { "copies", "Copying and clearing memory", 10,
			      "Pass references or pointers, swap or move buffers, and clear only what will be "
			      "read. In Fortran, -Warray-temporaries shows the hidden copies." },
	[ACTIVITY_MATHS] = { "maths", "The maths library", 15,
			     "Compute what does not change outside the loop, write x*x for pow(x, 2), or use a "
			     "table. -O3 -ffast-math lets gcc call vector versions, but changes the rounding." },
	[ACTIVITY_EXCEPTIONS] = { "exceptions", "Throwing exceptions", 5,
				  "A throw costs microseconds. Return a status for outcomes that are common, and "
				  "keep exceptions for rare ones." },
	[ACTIVITY_FORMATTING] = { "formatting", "Turning numbers into text, or back", 10,
				  "Print less often, or keep bulk data in a binary format. In C++, std::to_chars "
				  "and std::from_chars are much faster than streams." },
	[ACTIVITY_LOCKS] = { "locks", "Taking locks, or spinning on them", 10,
			     "Give each thread its own data or partial result and combine them at the end; "
			     "take the lock once for a batch of work, and hold it briefly." },
	[ACTIVITY_OPENMP] = { "openmp", "OpenMP threads wait for each other", 15,
			      "Try schedule(dynamic) if iterations differ in cost, make the outer loop the "
			      "parallel one, shorten the serial parts, and run no more threads than cores." },
	[ACTIVITY_MPI] = { "mpi", "Communicating or waiting in MPI", 20,
			   "Even out the work between ranks, send fewer and larger messages, or overlap them "
			   "with work by MPI_Isend and MPI_Irecv." },
	[ACTIVITY_LOADER] = { "loader", "Loading shared libraries", 10,
			      "Start fewer, longer processes, keep libraries open between uses, or link fewer "
			      "of them, or statically." },
	[ACTIVITY_KERNEL] = { "kernel", "Work in the kernel", 20,
			      "Find out what it does there. Its functions have names if the recorder could read "
			      "them, which may take root." },
	[ACTIVITY_SYSTEM_CALLS] = { "system_calls", "System calls", 15,
				    "Make fewer, larger calls: buffer reads and writes, keep files open, and do not "
				    "flush each line (std::endl does). strace -c counts them." },
	[ACTIVITY_PAGE_FAULTS] = { "page_faults", "Page faults: touching memory for the first time",
				   10,
				   "Reuse large buffers, as those that are freed go back to the kernel. For large "
				   "arrays, try huge pages: GLIBC_TUNABLES=glibc.malloc.hugetlb=1." },
};

/* The wall clock also samples threads that are blocked, which is most of a system call's time. */
static const struct overhead *overhead_of(const struct analysis *analysis, enum activity activity)
{
	static const struct overhead blocked = { "blocked", BLOCKED_TITLE, 20, BLOCKED_ADVICE };

	if (activity == ACTIVITY_SYSTEM_CALLS && event_is_called(analysis->event, "wall"))
		return &blocked;
	return &overheads[activity];
}

static void put_doers(struct draft *draft, const struct analysis *analysis, struct ranking *doers,
		      enum activity activity)
{
	const char *joint = activity >= ACTIVITY_KERNEL && profile_has_stacks(analysis->profile)
				    ? ", from"
				    : ", in";

	ranking_sort(doers);
	interned_for_each(row, &doers->rows) {
		const char *name = (const char *)(uintptr_t)row->key;
		double percent = percent_of(row->amount.weight, analysis->total.weight);

		if (row > doers->rows.items + DOERS_SHOWN || percent < 1)
			break;
		buffer_printf(&draft->evidence, "%s %s (%.0f%%)", joint, name, percent);
		joint = ",";
	}
	buffer_printf(&draft->evidence, ".");
}

/* malloc@plt is malloc to the user. */
static const char *without_suffix(struct profile *profile, const char *name)
{
	return strings_intern_bytes(&profile->strings, name, strcspn(name, "@"));
}

static struct error *report(struct analysis *analysis, enum activity activity,
			    const struct amount *amount)
{
	const struct overhead *overhead = overhead_of(analysis, activity);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = overhead->key, .kind = FINDING_WASTE } };
	SCOPED(ranking_free) struct ranking places = { 0 }, doers = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		const struct node_traits *node = &analysis->attribution.nodes[cost->node];

		if (node->activity != activity)
			continue;
		TRY(places_add(&places, analysis, cost));
		if (!node->doer)
			continue;

		const char *doer = without_suffix(analysis->profile, node->doer);

		TRY_ALLOC(doer);
		TRY(ranking_add(&doers, (uintptr_t)doer, 0, cost->node, &cost->amount));
	}
	buffer_printf(&draft.title, "%s", overhead->title);
	draft_share(&draft, analysis, amount, overhead->threshold_percent);
	put_doers(&draft, analysis, &doers, activity);
	draft_places(&draft, analysis, &places, analysis->total.weight);
	if (!profile_has_stacks(analysis->profile))
		buffer_printf(&draft.advice,
			      "Record with -g to see which of your lines lead here. ");
	buffer_printf(&draft.advice, "%s", overhead->advice);
	if (activity == ACTIVITY_KERNEL)
		draft.finding.look =
			(struct finding_look){ .what = "Its functions", .command = "hprof report" };
	return analysis_add(analysis, &draft);
}

struct error *find_overheads(struct analysis *analysis)
{
	struct amount amounts[ACTIVITIES] = { 0 };

	if (!analysis->measures_work)
		return NULL;
	analysis_for_each_cost(cost, analysis, &analysis->selection)
		amount_add(&amounts[analysis->attribution.nodes[cost->node].activity],
			   &cost->amount);
	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		if (overheads[activity].key &&
		    analysis_exceeds(analysis, amounts[activity].weight,
				     overhead_of(analysis, activity)->threshold_percent))
			TRY(report(analysis, activity, &amounts[activity]));
	return NULL;
}
