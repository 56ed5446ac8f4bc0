// SPDX-License-Identifier: GPL-2.0-only
/*
 * A rank has rings on its own CPUs only, or a node's would grow as the square of its CPUs. The
 * kernel still tells how long it ran on the others.
 */
#include "base/clock.h"
#include "source/perf.h"

/* Less is no departure: MPI libraries visit each CPU once, to learn what it is. */
#define NOTABLE_NS (2 * NS_PER_MS)
#define NOTABLE_PER_MILLE 1

#define CHECK_NS NS_PER_S

void perf_keep_own_cpus(struct perf_source *perf)
{
	const struct source_request *request = &perf->request;
	cpu_set_t own[PERF_MAX_CPUS / CPU_SETSIZE];
	size_t kept = 0;

	if (request->job.size < 2 || request->system_wide || request->pid ||
	    sched_getaffinity(0, sizeof(own), own))
		return;
	vector_for_each(cpu, &perf->cpus)
		if (CPU_ISSET_S(cpu->number, sizeof(own), own))
			perf->cpus.items[kept++] = *cpu;
	if (!kept)
		return;
	perf->cpus_left_out = perf->cpus.count - kept;
	perf->cpus.count = kept;
}

/*
 * A side band is enabled wherever its tasks run, and runs only on its CPU. Those that are read
 * later than the first have run for longer, so a task that stays never seems to have left.
 */
static void measure(struct perf_source *perf)
{
	uint64_t anywhere_ns = 0, here_ns = 0;

	vector_for_each(cpu, &perf->cpus) {
		struct perf_reading reading;

		if (!cpu->counters.count || read(cpu->counters.items->fd, &reading, sizeof(reading)) <= 0)
			return;
		if (cpu == perf->cpus.items)
			anywhere_ns = reading.enabled_ns;
		here_ns += reading.running_ns;
	}

	const uint64_t away_ns = anywhere_ns - MIN(here_ns, anywhere_ns);

	if (away_ns < MAX(perf->away_ns + NOTABLE_NS, anywhere_ns / 1000 * NOTABLE_PER_MILLE))
		return;
	perf->away_ns = away_ns;
}

struct error *perf_check_departure(struct perf_source *perf)
{
	const uint64_t before_ns = perf->away_ns;

	if (!perf->cpus_left_out || (!perf->stopped && perf->swept_ns < perf->checked_ns + CHECK_NS))
		return NULL;
	perf->checked_ns = perf->swept_ns;
	measure(perf);

	/* What it mapped and forked there is in no ring either. */
	return perf->away_ns > before_ns && !perf->stopped ? perf_scan(perf) : NULL;
}

void perf_note_departure(struct perf_source *perf)
{
	if (perf->away_ns)
		perf_note(
			perf,
			"rank %u ran for %.3f s on CPUs that it was not started on, where it has no samples and its mappings were missed; bind it in the launcher or before hprof record, or use --source signal",
			perf->request.job.rank, (double)perf->away_ns / NS_PER_S);
	perf->source.note_is_urgent = perf->away_ns;
}
