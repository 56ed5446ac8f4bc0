// SPDX-License-Identifier: GPL-2.0-only
/* What every source does with a request's events. */
#include "source/request.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <sys/vfs.h>

/* An event has room for only one sum, so a term that two share is sampled for each. */
static bool can_merge(const struct event *known, const struct event *event)
{
	return !strcmp(known->name, event->name) &&
	       (!*known->part_of || !*event->part_of || !strcmp(known->part_of, event->part_of));
}

/* An event may be both asked for and a part of a sum. */
static struct error *merge(struct event *known, const struct event *event)
{
	if (!strcmp(known->part_of, event->part_of))
		return error_new("event %s is given twice; name it once", event_whole_name(event));
	if (*event->part_of)
		*known = *event;
	return NULL;
}

struct error *request_add_event(struct source_request *request, const struct event *event)
{
	for (unsigned int i = 0; i < request->event_count; i++)
		if (can_merge(&request->events[i], event))
			return merge(&request->events[i], event);
	if (request->event_count == HPROF_MAX_EVENTS)
		return error_new(
			"at most %d events can be sampled at once%s%s%s; record in several runs",
			HPROF_MAX_EVENTS, *event->part_of ? ", and " : "", event->part_of,
			*event->part_of ? " is several" : "");
	request->events[request->event_count++] = *event;
	return NULL;
}

struct error *request_add_names(struct source_request *request, const char *list)
{
	SCOPED(drop_vector) event_vector events = { 0 };
	SCOPED(drop_memory) char *copy = strdup(list);
	char *rest = copy;

	TRY_ALLOC(copy);
	for (const char *name; (name = event_list_next(&rest));)
		TRY(event_expand(name, EVENT_TO_SAMPLE, &events));
	if (!events.count)
		return error_new("-e needs the name of an event, such as cycles");
	vector_for_each(event, &events)
		TRY(request_add_event(request, event));
	return NULL;
}

static bool has_a_cpu(const struct source_request *request, const struct event *event)
{
	for (int cpu = 0; request->cpus && (size_t)cpu < CHAR_BIT * request->cpus_size; cpu++)
		if (request_has_cpu(request, cpu) && event_runs_on(event, cpu))
			return true;
	return !request->cpus;
}

/* A sum needs no part for a kind of core that is not sampled. */
static bool is_needless(const struct source_request *request, const event_vector *events,
			const struct event *event)
{
	if (!*event->part_of || has_a_cpu(request, event))
		return false;
	vector_for_each(other, events)
		if (!strcmp(other->part_of, event->part_of) && has_a_cpu(request, other))
			return true;
	return false;
}

struct error *request_spread(struct source_request *request)
{
	SCOPED(drop_vector) event_vector events = { 0 };

	if (!pmu_is_hybrid())
		return NULL;
	for (unsigned int i = 0; i < request->event_count; i++)
		TRY(event_spread(&request->events[i], &events));
	request->event_count = 0;
	vector_for_each(event, &events)
		if (!is_needless(request, &events, event))
			TRY(request_add_event(request, event));
	return NULL;
}

static bool is_of(const struct event *event, const char *whole)
{
	return !strcmp(event_whole_name(event), whole);
}

static bool reaches(const struct source_request *request, const char *whole, const struct pmu *core)
{
	for (unsigned int i = 0; i < request->event_count; i++)
		if (is_of(&request->events[i], whole) &&
		    (!request->events[i].pmu || request->events[i].pmu == core))
			return true;
	return false;
}

/* Whoever names a PMU knows that the other kinds of core are left out. */
static void explain_reach(const struct source_request *request, const char *whole,
			  struct buffer *to)
{
	pmu_for_each_core(core)
		if (!strchr(whole, '/') && !reaches(request, whole, core))
			buffer_printf(to, "%s%s has no %s, so it is not sampled on CPUs %s",
				      to->size ? ". " : "", core->name, whole, core->cpus ?: "");
}

static void explain_sum(const struct source_request *request, const char *whole, struct buffer *to)
{
	bool first = true;

	buffer_printf(to, "%s%s is sampled as its parts: ", to->size ? ". " : "", whole);
	for (unsigned int i = 0; i < request->event_count; i++) {
		const struct event *part = &request->events[i];

		if (!is_of(part, whole))
			continue;
		buffer_printf(to, "%s", part->factor < 0 ? " - " : first ? "" : " + ");
		if (abs(part->factor) != 1)
			buffer_printf(to, "%d*", abs(part->factor));
		buffer_printf(to, "%s", part->name);
		first = false;
	}
}

void request_explain(const struct source_request *request, struct buffer *to)
{
	for (unsigned int i = 0; i < request->event_count; i++) {
		const struct event *event = &request->events[i];
		bool explained = false;

		for (unsigned int earlier = 0; earlier < i; earlier++)
			explained |= is_of(&request->events[earlier], event_whole_name(event));
		if (!explained && *event->part_of)
			explain_sum(request, event->part_of, to);
		if (!explained && event->pmu)
			explain_reach(request, event_whole_name(event), to);
	}
}

/* A PMU that the kernel numbers, such as AMD's IBS, may have addresses without being asked. */
static bool may_have_addresses(const struct event *event)
{
	if (event->kind != EVENT_COUNTER)
		return false;
	if (event->type != PERF_TYPE_SOFTWARE)
		return event->precise || (event->type >= PERF_TYPE_MAX && !event->pmu);
	return event->config == PERF_COUNT_SW_PAGE_FAULTS ||
	       event->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	       event->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
	       event->config == PERF_COUNT_SW_ALIGNMENT_FAULTS;
}

struct error *request_check_addresses(const struct source_request *request)
{
	for (unsigned int i = 0; i < request->event_count; i++)
		if (may_have_addresses(&request->events[i]))
			return NULL;
	if (!request->data_addresses)
		return NULL;
	return error_coded(
		EOPNOTSUPP,
		"%s has no data addresses; use -e page-faults, or a precise event such as mem-loads:P",
		event_whole_name(&request->events[0]));
}

const char *request_drop_false_precision(struct event *event UNUSED)
{
#ifdef __aarch64__
	bool insisted = event->precise && !event->or_less_precise;

	event->precise = 0;
	if (insisted)
		return "is sampled with the usual skid, since Arm's counters are never precise";
#endif
	return NULL;
}

struct error *request_open_cgroup(const struct source_request *request, int *fd)
{
	struct statfs system;

	*fd = -1;
	if (!request->cgroup)
		return NULL;
	if (!request->system_wide)
		return error_coded(EINVAL, "a cgroup is sampled on the whole machine; add -a");
	*fd = open(request->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_os(errno, "cannot open the cgroup %s", request->cgroup);
	if (!fstatfs(*fd, &system) && system.f_type == CGROUP2_SUPER_MAGIC)
		return NULL;
	drop_fd(fd);
	return error_coded(EBADF, "%s is not in the cgroup2 file system; use a directory of that",
			   request->cgroup);
}
