// SPDX-License-Identifier: GPL-2.0-only
/* Shares the events out between the two sources, and gathers what they count. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>

#include "base/cpu_list.h"
#include "base/file.h"
#include "base/formatted.h"
#include "source/counting_parts.h"
#include "source/procfs.h"

#define MAX_CPUS 65536

void counting_note(struct counting *counting, const char *format, ...)
{
	char *text = FORMATTED(format);

	buffer_put_string(&counting->notes, text ?: "out of memory");
	free(text);
}

void counter_refuse(struct counter *counter, struct error *refusal)
{
	if (counter->refusal)
		error_free(refusal);
	else
		counter->refusal = refusal;
}

bool counting_needs_core(const struct event *event)
{
	return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
	       (event->type == PERF_TYPE_RAW && !event_is_uncore(event)) ||
	       event_is_of_core_type(event);
}

struct error *counting_watch(struct counting *counting, int fd, uint32_t epoll_events)
{
	if (epoll_ctl(counting->fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = epoll_events }))
		return error_os(errno, "cannot wait for the counts of threads");
	return NULL;
}

static struct count_reading *reading_at(struct counting *counting, struct count_place place,
					size_t event)
{
	size_t number = map_get(&counting->place_numbers, place.cpu, place.tid);

	if (!number) {
		if (!vector_reserve(&counting->places, counting->places.count + 1) ||
		    !(place.readings =
			      calloc(counting->request.event_count, sizeof(*place.readings))))
			return NULL;
		counting->places.items[counting->places.count++] = place;
		number = counting->places.count;
		if (!map_put(&counting->place_numbers, place.cpu, place.tid, number))
			return NULL;
	}
	return &counting->places.items[number - 1].readings[event];
}

struct count_reading *counting_of_cpu(struct counting *counting, int cpu, size_t event)
{
	return reading_at(counting, (struct count_place){ .cpu = cpu }, event);
}

struct count_reading *counting_of_thread(struct counting *counting, uint32_t pid, uint32_t tid,
					 size_t event)
{
	return reading_at(counting, (struct count_place){ COUNT_NO_CPU, pid, tid, "", NULL },
			  event);
}

static struct error *learn_name(struct counting *counting, pid_t tid)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	struct count_naming naming = { .tid = tid };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	error_free(file_read(path, KIB, &name));
	if (!name.size)
		return NULL;
	memcpy(naming.name, name.bytes, MIN(name.size - 1, sizeof(naming.name) - 1));
	TRY_ALLOC(vector_push(&counting->namings, naming));
	return NULL;
}

/* Of the threads that are there already. */
static struct error *learn_names(struct counting *counting)
{
	SCOPED(drop_vector) pid_vector family = { 0 };
	SCOPED(drop_vector) pid_vector threads = { 0 };

	TRY_ALLOC(vector_push(&family, counting->request.pid));
	TRY(procfs_descendants(&family));
	vector_for_each(pid, &family)
		TRY(procfs_threads(*pid, &threads));
	vector_for_each(tid, &threads)
		TRY(learn_name(counting, *tid));
	return NULL;
}

static struct error *find_cpus(struct counting *counting)
{
	const size_t size = CPU_ALLOC_SIZE(MAX_CPUS);
	SCOPED(drop_memory) cpu_set_t *online = malloc(size);
	SCOPED(buffer_free) struct buffer list = { 0 };
	bool any = false;

	TRY_ALLOC(online);
	error_free(file_read("/sys/devices/system/cpu/online", MIB, &list));
	if (!list.size)
		buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	if (!cpu_list_parse(buffer_text(&list), online, size))
		return error_new("cannot tell which CPUs are online; mount /sys");
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (!CPU_ISSET_S(cpu, size, online))
			continue;
		TRY_ALLOC(vector_push(&counting->cpus, cpu));
		any |= counting_has_cpu(counting, cpu);
	}
	return any ? NULL : error_new("none of those CPUs is online; give -C another");
}

/* Most users have no module, or no right to it, and need not hear of that at every run. */
static struct error *try_module(struct counting *counting)
{
	SCOPED(drop_error) struct error *error = module_counting_open(counting);

	if (!error || counting->request.source == COUNT_BY_MODULE)
		return take(error);
	if (error->code != ENOENT && error->code != EACCES)
		counting_note(counting, "not using the module: %s", error->message);
	module_counting_close(counting);
	return NULL;
}

static struct error *check_any_counts(struct counting *counting)
{
	for (size_t i = 0; i < counting->request.event_count; i++)
		if (counting->counters[i].source)
			return NULL;
	if (counting->notes.size)
		return error_new("cannot count %s; %s",
				 event_whole_name(&counting->request.events[0]),
				 buffer_text(&counting->notes));
	return error_wrap(take(counting->counters[0].refusal), "cannot count %s",
			  event_whole_name(&counting->request.events[0]));
}

struct error *counting_open(struct counting *counting, const struct count_request *request)
{
	*counting = (struct counting){ .request = *request, .cgroup_fd = -1 };
	counting->fd = epoll_create1(EPOLL_CLOEXEC);
	if (counting->fd < 0)
		return error_os(errno, "cannot wait for the counters");
	TRY_ALLOC(counting->counters = calloc(request->event_count, sizeof(*counting->counters)));
	TRY_ALLOC(counting->totals = calloc(request->event_count, sizeof(*counting->totals)));
	TRY(find_cpus(counting));
	if (request->cgroup &&
	    (counting->cgroup_fd = open(request->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_os(errno, "cannot open cgroup %s", request->cgroup);
	if (request->source != COUNT_BY_PERF)
		TRY(try_module(counting));
	TRY(perf_counting_open(counting));
	if (request->per_thread && !request->from_exec)
		TRY(learn_names(counting));
	return check_any_counts(counting);
}

/* The module takes the longer, and so goes around the outside. */
struct error *counting_start(struct counting *counting)
{
	if (counting->module)
		TRY(module_counting_start(counting));
	return perf_counting_enable(counting, true);
}

struct error *counting_stop(struct counting *counting)
{
	TRY(perf_counting_enable(counting, false));
	if (counting->module)
		TRY(module_counting_stop(counting));
	return counting_drain(counting);
}

struct error *counting_drain(struct counting *counting)
{
	struct epoll_event ready[256];

	/* This takes the edges off. Every ring is read, whichever they were. */
	epoll_wait(counting->fd, ready, ARRAY_SIZE(ready), 0);
	if (counting->module)
		TRY(module_counting_drain(counting));
	return perf_counting_drain(counting);
}

static int by_time(const void *left, const void *right)
{
	const struct count_naming *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->parent_tid, a->parent_tid);
}

static struct error *name_threads(struct counting *counting)
{
	SCOPED(map_free) struct map names = { 0 };

	vector_sort(&counting->namings, by_time);
	vector_for_each(naming, &counting->namings) {
		const char *name = naming->parent_tid
					   ? map_get_pointer(&names, naming->parent_tid, 0)
					   : naming->name;

		TRY_ALLOC(map_put_pointer(&names, naming->tid, 0, name ?: ""));
	}
	vector_for_each(place, &counting->places)
		snprintf(place->name, sizeof(place->name), "%.*s", HPROF_NAME_SIZE - 1,
			 (const char *)map_get_pointer(&names, place->tid, 0) ?: "");
	return NULL;
}

/* What no thread has claimed goes to thread 0, so that the threads always add up. */
static struct error *settle_threads(struct counting *counting, size_t event)
{
	uint64_t rest = counting->totals[event].count;

	if (!counting->counters[event].source || event_is_uncore(&counting->request.events[event]))
		return NULL;
	vector_for_each(place, &counting->places)
		rest -= MIN(place->readings[event].count, rest);
	if (!rest)
		return NULL;

	struct count_reading *others = counting_of_thread(counting, 0, 0, event);

	TRY_ALLOC(others);
	count_reading_add(others, &(struct count_reading){ .count = rest });
	return NULL;
}

/* A thread that was not heard of has counted nothing only if no count is left over. */
static void give_threads_times(struct counting *counting, size_t event)
{
	const struct count_reading *total = &counting->totals[event];
	bool all_known = total->exists && !event_is_uncore(&counting->request.events[event]);

	vector_for_each(place, &counting->places)
		all_known &= place->tid || !place->readings[event].exists;
	vector_for_each(place, &counting->places) {
		struct count_reading *reading = &place->readings[event];

		reading->enabled_ns = total->enabled_ns;
		reading->running_ns = total->running_ns;
		reading->exists |= all_known && place->tid;
	}
}

struct error *counting_read(struct counting *counting)
{
	const struct count_request *request = &counting->request;
	size_t size = request->event_count * sizeof(*counting->totals);

	memset(counting->totals, 0, size);
	vector_for_each(place, &counting->places)
		if (request->per_cpu)
			memset(place->readings, 0, size);
	if (counting->module)
		TRY(module_counting_read(counting));
	TRY(perf_counting_read(counting));
	if (!request->per_thread)
		return NULL;
	for (size_t event = 0; event < request->event_count; event++)
		TRY(settle_threads(counting, event));
	for (size_t event = 0; event < request->event_count; event++)
		give_threads_times(counting, event);
	return name_threads(counting);
}

void counting_close(struct counting *counting)
{
	if (!counting->request.events)
		return;
	module_counting_close(counting);
	perf_counting_close(counting);
	for (size_t i = 0; counting->counters && i < counting->request.event_count; i++)
		error_free(counting->counters[i].refusal);
	vector_for_each(place, &counting->places)
		free(place->readings);
	free(counting->counters);
	free(counting->totals);
	buffer_free(&counting->notes);
	vector_free(&counting->places);
	vector_free(&counting->cpus);
	vector_free(&counting->namings);
	map_free(&counting->place_numbers);
	drop_fd(&counting->cgroup_fd);
	drop_fd(&counting->fd);
	*counting = (struct counting){ 0 };
}
