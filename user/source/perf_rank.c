// SPDX-License-Identifier: GPL-2.0-only
/*
 * A rank has rings on its own CPUs only, or a node's would grow as the square of its CPUs. The
 * kernel still tells how long it ran on the others.
 */
#include <errno.h>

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

/* A side band's own enabled time would do, but the kernel may not update that as a task exits. */
struct error *perf_watch_departure(struct perf_source *perf, pid_t command)
{
	struct perf_event_attr attributes = perf->attributes[PERF_STOPWATCH];

	if (!perf->cpus_left_out)
		return NULL;
	attributes.disabled = attributes.enable_on_exec = true;
	perf->anywhere_fd = perf_open(attributes, command, -1);
	return perf->anywhere_fd < 0 ? error_os(errno, "cannot open a perf event") : NULL;
}

/*
 * A side band runs while its tasks are on its CPU. These are read after the counter that runs
 * anywhere, so a task that stays never seems to have left.
 */
static void measure(struct perf_source *perf)
{
	struct perf_reading reading;
	uint64_t here_ns = 0;

	if (read(perf->anywhere_fd, &reading, sizeof(reading)) <= 0)
		return;

	const uint64_t anywhere_ns = reading.running_ns;

	vector_for_each(cpu, &perf->cpus) {
		if (read(cpu->counters.items->fd, &reading, sizeof(reading)) <= 0)
			return;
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

	if (perf->anywhere_fd < 0 ||
	    (!perf->stopped && perf->swept_ns < perf->checked_ns + CHECK_NS))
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
