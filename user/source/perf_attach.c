// SPDX-License-Identifier: GPL-2.0-only
/* Puts counters on a command, on running processes or on every CPU. */
#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "source/perf.h"

#define MAX_ROUNDS 16

/* Ample for a clone() to get from copying its parent's counters to showing in /proc. */
#define CLONE_US 5000

#define EVERY_TASK (-1)

static struct error *open_counter(struct perf_source *perf, struct perf_cpu *cpu,
				  unsigned int event, pid_t task, bool on_exec)
{
	struct perf_event_attr attributes = perf->attributes[event];
	bool side_band = event == PERF_SIDE_BAND, samples = event < HPROF_MAX_EVENTS;
	const struct perf_ring *ring = side_band ? &cpu->side_band.ring : &cpu->samples.ring;
	uint64_t id;

	attributes.sample_period = samples ? cpu->rates[event] : 0;
	attributes.sample_stack_user = samples ? cpu->stack_bytes : 0;
	attributes.disabled = on_exec || !side_band;
	attributes.enable_on_exec = on_exec && (side_band || !perf->request.paused);

	/* The side band is of every task, since one may be moved into the cgroup later. */
	SCOPED(drop_fd)
	int fd = samples && perf->request.cgroup
			 ? perf_open_in_cgroup(attributes, perf->cgroup_fd, cpu->number)
			 : perf_open(attributes, task, cpu->number);

	if (fd < 0 && errno == EMFILE)
		return error_coded(
			EMFILE,
			"each thread takes %zu descriptors, and there are no more; raise "
			"ulimit -Hn, or start the program under hprof record",
			perf->cpus.count * (perf->request.event_count + 1 + perf->has_stopwatch));
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return error_os(errno, "cannot open a perf event on CPU %d", cpu->number);
	if (samples)
		TRY_ALLOC(map_put(&perf->decoder.events, id, 0, event + 1));
	TRY_ALLOC(vector_push(&cpu->counters, (struct perf_counter){ fd, event }));
	take_fd(&fd);
	return NULL;
}

static struct error *open_counters(struct perf_source *perf, pid_t task, bool on_exec)
{
	vector_for_each(cpu, &perf->cpus) {
		TRY(open_counter(perf, cpu, PERF_SIDE_BAND, task, on_exec));
		for (unsigned int event = 0; event < perf->request.event_count; event++)
			if (perf_samples_on(perf, &perf->request.events[event], cpu))
				TRY(open_counter(perf, cpu, event, task, on_exec));
		if (perf->has_stopwatch && request_has_cpu(&perf->request, cpu->number))
			TRY(open_counter(perf, cpu, PERF_STOPWATCH, task, on_exec));
	}
	return NULL;
}

/* Adds the descendants, but not the profiler and its children, which may be among them. */
static struct error *complete_family(pid_vector *family)
{
	SCOPED(drop_vector) pid_vector own = { 0 };
	size_t given = family->count;

	TRY_ALLOC(vector_push(&own, getpid()));
	TRY(procfs_descendants(&own));
	TRY(procfs_descendants(family));
	vector_for_each(pid, &own)
		for (size_t i = given; i < family->count; i++)
			if (family->items[i] == *pid && family->items[0] != getpid())
				family->items[i] = family->items[--family->count];
	return NULL;
}

struct pursuit {
	struct map seen;
	size_t attached, forbidden;
};

static void pursuit_free(struct pursuit *pursuit)
{
	map_free(&pursuit->seen);
}

static struct error *attach_new_threads(struct perf_source *perf, struct pursuit *pursuit)
{
	SCOPED(drop_vector) pid_vector family = { 0 };
	SCOPED(drop_vector) pid_vector threads = { 0 };

	TRY_ALLOC(vector_push(&family, perf->root));
	TRY(complete_family(&family));
	vector_for_each(pid, &family)
		TRY(procfs_threads(*pid, &threads));
	vector_for_each(tid, &threads) {
		if (map_get(&pursuit->seen, *tid, 0))
			continue;
		TRY_ALLOC(map_put(&pursuit->seen, *tid, 0, true));

		SCOPED(drop_error) struct error *error = open_counters(perf, *tid, false);

		if (!error)
			pursuit->attached++;
		else if (error->code == EACCES || error->code == EPERM)
			pursuit->forbidden++;
		else if (error->code != ESRCH)
			return take(error);
	}
	return NULL;
}

/*
 * A thread that starts meanwhile has inherited all, some or none of its creator's counters, and
 * nothing tells which. So it gets its own until a look finds no new thread, and the decoder drops
 * the samples of a second counter.
 */
static struct error *attach_family(struct perf_source *perf)
{
	SCOPED(pursuit_free) struct pursuit pursuit = { 0 };

	TRY(attach_new_threads(perf, &pursuit));

	size_t at_first = pursuit.attached, known = 0;

	if (!at_first)
		return error_coded(ESRCH, "process %d has ended", perf->request.pid);
	for (unsigned int round = 1; round < MAX_ROUNDS && known != pursuit.seen.count; round++) {
		known = pursuit.seen.count;
		usleep(CLONE_US);
		TRY(attach_new_threads(perf, &pursuit));
	}
	perf->decoder.twins = pursuit.attached > at_first;
	if (pursuit.forbidden)
		perf_note(perf, "%zu threads among its descendants may be profiled only by root",
			  pursuit.forbidden);
	return NULL;
}

struct error *perf_attach(struct perf_source *perf, pid_t command)
{
	if (perf->request.system_wide) {
		TRY(open_counters(perf, EVERY_TASK, false));
	} else if (perf->request.pid) {
		perf->root = (pid_t)procfs_status(perf->request.pid, "Tgid");
		TRY(attach_family(perf));
	} else {
		perf->root = command;
		TRY(open_counters(perf, command, true));
		return perf_watch_departure(perf, command);
	}
	/* The side band is running by now, so no mapping falls between it and the scan. */
	return perf_scan(perf);
}

/* Stopping goes backwards, so that a stopwatch never runs for longer than its events. */
struct error *perf_enable(struct perf_source *perf, bool enable)
{
	unsigned long operation = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	vector_for_each(cpu, &perf->cpus) {
		for (size_t i = 0, count = cpu->counters.count; i < count; i++) {
			const struct perf_counter *counter =
				&cpu->counters.items[enable ? i : count - 1 - i];

			if ((counter->event != PERF_SIDE_BAND || perf->stopped) &&
			    ioctl(counter->fd, operation, 0))
				return error_os(errno, "cannot %s the perf events of CPU %d",
						enable ? "start" : "stop", cpu->number);
		}
	}
	return NULL;
}

struct error *perf_scan(struct perf_source *perf)
{
	SCOPED(drop_vector) pid_vector family = { 0 };

	if (!perf->root)
		return procfs_scan(0, perf->decoder.files, perf->sink);
	TRY_ALLOC(vector_push(&family, perf->root));
	/* An orphan is nobody's descendant, but it is still sampled. */
	map_for_each(entry, &perf->decoder.sampled)
		if ((pid_t)entry->key != perf->root)
			TRY_ALLOC(vector_push(&family, (pid_t)entry->key));
	map_clear(&perf->decoder.sampled);
	TRY(complete_family(&family));
	vector_for_each(pid, &family)
		TRY(procfs_scan(*pid, perf->decoder.files, perf->sink));
	return NULL;
}
