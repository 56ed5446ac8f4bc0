// SPDX-License-Identifier: GPL-2.0-only
/* Shares out the memory that may be locked among the rings. */
#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/file.h"
#include "source/perf.h"

/* A sample takes its whole allowance of stack in the ring, however little of it is filled. */
#define MAX_STACK_BYTES (64 * KIB - 8)
#define MIN_STACK_BYTES (8 * KIB)
#define MIN_SAMPLES_IN_RING 32

#define FLAT_RING_BYTES (512 * KIB)
#define STACK_RING_BYTES (16 * MIB)
#define ALL_STACK_RINGS_BYTES (256 * MIB)
#define MIN_RING_BYTES (16 * KIB)
#define MIN_ASIDE_RING_BYTES (32 * KIB)
#define ALL_RANKS_BYTES GIB /* on one host */
#define MIN_RANK_BYTES (4 * MIB)
#define USUAL_SIDE_BAND_BYTES (256 * KIB)

/* The CPUs that the job is expected on. It may go elsewhere, so those aside get small rings. */
struct affinity {
	cpu_set_t mask[PERF_MAX_CPUS / CPU_SETSIZE];
	size_t aside;
};

uint64_t perf_limit_raise(int resource)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return limit.rlim_cur;
}

static void restore_limit(int resource, uint64_t soft)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	setrlimit(resource, &(struct rlimit){ soft, limit.rlim_max });
}

static bool is_aside(const struct affinity *affinity, const struct perf_cpu *cpu)
{
	return !CPU_ISSET_S(cpu->number, sizeof(affinity->mask), affinity->mask);
}

/* A command starts with our own. In a running process each thread may have another. */
static void find_affinity(const struct perf_source *perf, struct affinity *affinity)
{
	if (perf->request.system_wide || perf->request.pid ||
	    sched_getaffinity(0, sizeof(affinity->mask), affinity->mask))
		memset(affinity->mask, 0xff, sizeof(affinity->mask));
	affinity->aside = 0;
	vector_for_each(cpu, &perf->cpus) {
		if (!request_has_cpu(&perf->request, cpu->number))
			CPU_CLR_S(cpu->number, sizeof(affinity->mask), affinity->mask);
		affinity->aside += is_aside(affinity, cpu);
	}
}

static size_t least_ring_bytes(void)
{
	return MAX(MIN_RING_BYTES, (size_t)getpagesize());
}

static size_t ring_bytes_within(size_t size)
{
	return (size_t)1 << (63 - __builtin_clzll(MAX(size, least_ring_bytes())));
}

static size_t wanted_ring_bytes(const struct perf_source *perf, const struct affinity *affinity)
{
	size_t cpus = MAX(perf->cpus.count - affinity->aside, 1);

	if (perf->request.ring_bytes)
		return MIN(perf->request.ring_bytes, GIB);
	if (!perf->request.stacks)
		return FLAT_RING_BYTES;
	return MAX(MIN(STACK_RING_BYTES, ALL_STACK_RINGS_BYTES / cpus),
		   MIN_SAMPLES_IN_RING * PERF_MAX_RECORD);
}

/*
 * The kernel charges rings to an allowance that all of a user's processes share, and past that to
 * each one's own limit. A rank that took more than either its share or its limit would leave the
 * ranks that start later with smaller rings, or none.
 */
static size_t share_of_rank(const struct perf_source *perf)
{
	const size_t ranks = perf->request.job.ranks_here;
	const size_t allowance = file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 0) * KIB *
				 (perf->cpus.count + perf->cpus_left_out);
	struct rlimit own = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &own);

	const size_t lockable = geteuid() ? MAX(allowance / ranks, own.rlim_cur) : SIZE_MAX;

	return perf->request.ring_bytes
		       ? lockable
		       : MIN(lockable, MAX(ALL_RANKS_BYTES / ranks, MIN_RANK_BYTES));
}

static size_t side_band_bytes(const struct perf_source *perf, size_t ring_bytes)
{
	/* -m is the remedy for lost mappings too. */
	return ring_bytes_within(
		MIN(ring_bytes / 4, perf->request.ring_bytes ? SIZE_MAX : USUAL_SIDE_BAND_BYTES));
}

static size_t within_share(struct perf_source *perf, size_t size)
{
	const size_t share = perf->request.job.ranks_here > 1 ? share_of_rank(perf) : SIZE_MAX;
	const size_t control_pages = 2 * (size_t)getpagesize();

	while (size > least_ring_bytes() &&
	       size + side_band_bytes(perf, size) + control_pages > share / perf->cpus.count) {
		size /= 2;
		perf->short_of_memory = true;
	}
	return size;
}

static size_t stack_bytes_for(size_t ring_bytes)
{
	return MIN(MAX(ring_bytes / MIN_SAMPLES_IN_RING, MIN_STACK_BYTES), MAX_STACK_BYTES);
}

/* The side band wakes us for each record: a file must be caught before it is deleted. */
static struct error *open_at_size(struct perf_source *perf, const struct affinity *affinity,
				  size_t size)
{
	size_t aside = MAX(size / MAX(affinity->aside, 1), MIN(size, MIN_ASIDE_RING_BYTES));

	vector_for_each(cpu, &perf->cpus) {
		size_t samples = ring_bytes_within(is_aside(affinity, cpu) ? aside : size);
		/* The job runs and maps files on the CPUs that it is not sampled on, too. */
		size_t usual = request_has_cpu(&perf->request, cpu->number) ? samples : size;
		size_t side_band = side_band_bytes(perf, usual);

		TRY(perf_ring_open(&cpu->samples.ring, cpu->number, samples, samples / 8));
		TRY(perf_ring_open(&cpu->side_band.ring, cpu->number, side_band, 1));
		cpu->stack_bytes = perf->request.stacks ? stack_bytes_for(samples) : 0;
	}
	return NULL;
}

/* What may be locked depends on the user's other processes too, so only trying tells. */
static struct error *open_largest(struct perf_source *perf, size_t *size)
{
	struct affinity affinity;

	find_affinity(perf, &affinity);
	*size = within_share(perf, ring_bytes_within(wanted_ring_bytes(perf, &affinity)));
	for (;; *size /= 2) {
		SCOPED(drop_error) struct error *error = open_at_size(perf, &affinity, *size);

		if (!error || (error->code != EPERM && error->code != ENOMEM))
			return take(error);
		vector_for_each(cpu, &perf->cpus) {
			perf_ring_close(&cpu->samples.ring);
			perf_ring_close(&cpu->side_band.ring);
		}
		perf->short_of_memory = true;
		if (*size == least_ring_bytes())
			return error_coded(error->code,
					   "no more memory may be locked for perf's rings; %s",
					   perf_ring_remedy(perf));
	}
}

const char *perf_ring_remedy(const struct perf_source *perf)
{
	if (perf->short_of_memory && perf->request.job.ranks_here > 1 && !perf->cpus_left_out)
		return "bind each rank to its CPUs, or raise ulimit -l";
	return perf->short_of_memory ? "raise ulimit -l or sysctl kernel.perf_event_mlock_kb"
				     : "raise -m";
}

struct error *perf_open_rings(struct perf_source *perf)
{
	/* The command is yet to be started, and is to have the user's own limits. */
	uint64_t memory = perf_limit_raise(RLIMIT_MEMLOCK), files = perf_limit_raise(RLIMIT_NOFILE);
	size_t size;
	struct error *error = open_largest(perf, &size);

	restore_limit(RLIMIT_MEMLOCK, memory);
	restore_limit(RLIMIT_NOFILE, files);
	if (!error && perf->request.stacks && stack_bytes_for(size) < MAX_STACK_BYTES)
		perf_note(
			perf,
			"the rings are small, so stacks are cut at %zu KiB; %s, or use --source signal",
			stack_bytes_for(size) / KIB, perf_ring_remedy(perf));
	return error;
}
