// SPDX-License-Identifier: GPL-2.0-only
/* Counts in a session of the module that takes no samples. Its rings are read only for threads. */
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "source/counting_parts.h"
#include "source/module_device.h"

struct module_counting {
	int device;
	struct hprof_info info;
	struct hprof_config config;
	size_t events[HPROF_MAX_EVENTS]; /* the request's, by the session's */
	VECTOR(int) rings;
	bool running;
	uint64_t bytes[MODULE_READ_BYTES / sizeof(uint64_t)];
};

/*
 * The kernel counts its own events as well as the module could, but for a command's threads. It
 * raises those of the scheduler, which exclude user code, after the module has changed threads.
 */
static bool is_for_module(const struct counting *counting, const struct event *event)
{
	const struct count_request *request = &counting->request;
	bool insists = request->source == COUNT_BY_MODULE;

	if (event->config2)
		return false;
	if (counting_needs_core(event))
		return insists || counting->module->info.flags & HPROF_INFO_COUNTERS;
	if (event->type != PERF_TYPE_SOFTWARE || event->pmu || event->exclude_user)
		return false;
	return (insists && event_is_cpu_clock(event)) ||
	       (request->per_thread && request->from_exec);
}

/* Of the events that have not been refused yet. */
static void fill_config(struct counting *counting)
{
	const struct count_request *request = &counting->request;
	struct module_counting *module = counting->module;
	struct hprof_config *config = &module->config;

	*config = (struct hprof_config){
		.size = sizeof(*config),
		.flags = HPROF_CONFIG_COUNT | (request->from_exec ? HPROF_CONFIG_FROM_EXEC : 0) |
			 (request->cgroup ? HPROF_CONFIG_CGROUP : 0),
		.pid = request->pid,
		.ring_bytes = request->per_thread ? 0 : HPROF_MIN_RING_BYTES,
		.cpu_mask = (uintptr_t)request->cpus,
		.cpu_mask_size = request->cpus ? request->cpus_size : 0,
		.cgroup_fd = request->cgroup ? counting->cgroup_fd : 0,
	};
	for (size_t i = 0; i < request->event_count && config->event_count < HPROF_MAX_EVENTS;
	     i++) {
		const struct event *event = &request->events[i];

		if (counting->counters[i].refusal || !is_for_module(counting, event))
			continue;
		module->events[config->event_count] = i;
		config->events[config->event_count++] = module_device_event(event);
	}
}

static struct error *configure(struct counting *counting)
{
	struct module_counting *module = counting->module;
	struct hprof_config *config = &module->config;

	for (fill_config(counting); config->event_count; fill_config(counting)) {
		struct error *error = module_device_configure(module->device, config);

		if (!error || !config->reason[0] || error->code != EOPNOTSUPP ||
		    config->refused_event >= config->event_count)
			return error;
		counter_refuse(&counting->counters[module->events[config->refused_event]], error);
	}
	return NULL;
}

static struct error *take_record(struct counting *counting, const struct hprof_record *record)
{
	const struct module_counting *module = counting->module;
	const struct hprof_thread_ledger *ledger = (const void *)record;
	const struct hprof_name *name = (const void *)record;
	const struct hprof_fork *fork = (const void *)record;
	struct count_naming naming = { .time_ns = record->time_ns };

	if (record->type == HPROF_RECORD_THREAD_LEDGER && record->size >= sizeof(*ledger) &&
	    ledger->event < module->config.event_count && ledger->count != HPROF_UNKNOWN) {
		struct count_reading *reading = counting_of_thread(
			counting, ledger->pid, ledger->tid, module->events[ledger->event]);

		TRY_ALLOC(reading);
		count_reading_add(reading, &(struct count_reading){ .count = ledger->count });
	} else if (record->type == HPROF_RECORD_FORK && record->size >= sizeof(*fork)) {
		naming.tid = fork->tid;
		naming.parent_tid = fork->parent_tid;
	} else if ((record->type == HPROF_RECORD_NAME || record->type == HPROF_RECORD_EXEC) &&
		   record->size >= sizeof(*name)) {
		naming.tid = name->tid;
		memcpy(naming.name, name->name, sizeof(naming.name));
	}
	TRY_ALLOC(!naming.tid || vector_push(&counting->namings, naming));
	return NULL;
}

static struct error *take_records(struct counting *counting, size_t size)
{
	for (size_t at = 0; at < size;) {
		const struct hprof_record *record = (const void *)&counting->module->bytes[at / 8];

		if (size - at < sizeof(*record) || record->size < sizeof(*record) ||
		    record->size % 8 || record->size > size - at)
			return error_new(
				"the module gave a malformed record; check that it is of this version of hprof");
		TRY(take_record(counting, record));
		at += record->size;
	}
	return NULL;
}

static struct error *open_rings(struct counting *counting)
{
	struct module_counting *module = counting->module;

	for (unsigned int cpu = 0; cpu < module->info.cpu_count; cpu++) {
		SCOPED(drop_fd) int fd = -1;

		TRY(module_device_open_ring(module->device, cpu, HPROF_RING_NONBLOCK, &fd));
		TRY(counting_watch(counting, fd, EPOLLIN));
		TRY_ALLOC(vector_push(&module->rings, fd));
		take_fd(&fd);
	}
	return NULL;
}

struct error *module_counting_open(struct counting *counting)
{
	const struct count_request *request = &counting->request;
	struct module_counting *module = counting->module = calloc(1, sizeof(*module));

	TRY_ALLOC(module);
	TRY(module_device_open(&module->device, &module->info, "count with --source perf"));
	TRY(configure(counting));
	if (!module->config.event_count) {
		module_counting_close(counting);
		return NULL;
	}
	if (request->per_thread)
		TRY(open_rings(counting));
	for (unsigned int i = 0; i < module->config.event_count; i++)
		counting->counters[module->events[i]].source = "module";
	for (size_t i = 0; i < request->event_count; i++)
		if (!counting->counters[i].source && is_for_module(counting, &request->events[i]))
			counter_refuse(
				&counting->counters[i],
				error_new(
					"the module counts %d events at once; count the rest in another run",
					HPROF_MAX_EVENTS));
	snprintf(counting->backend, sizeof(counting->backend), "%.*s", HPROF_NAME_SIZE - 1,
		 module->info.backend);
	return NULL;
}

struct error *module_counting_start(struct counting *counting)
{
	if (ioctl(counting->module->device, HPROF_IOC_START))
		return error_os(errno, "cannot start the module's counters");
	counting->module->running = true;
	return NULL;
}

struct error *module_counting_drain(struct counting *counting)
{
	struct module_counting *module = counting->module;

	vector_for_each(ring, &module->rings) {
		ssize_t got;

		/* While the session runs, an empty ring still reads as a watermark. */
		do {
			got = read(*ring, module->bytes, MODULE_READ_BYTES);
			if (got < 0 && errno != EAGAIN)
				return error_os(errno, "cannot read the module's rings");
			TRY(take_records(counting, MAX(got, 0)));
		} while (got >
			 (module->running ? (ssize_t)(MODULE_READ_BYTES - HPROF_MIN_READ) : 0));
	}
	return NULL;
}

struct error *module_counting_stop(struct counting *counting)
{
	struct module_counting *module = counting->module;
	struct hprof_read_threads threads = { .size = sizeof(threads),
					      .capacity = MODULE_READ_BYTES,
					      .buffer = (uintptr_t)module->bytes };

	if (ioctl(module->device, HPROF_IOC_STOP))
		return error_os(errno, "cannot stop the module's counters");
	module->running = false;
	while (counting->request.per_thread && !threads.done) {
		if (ioctl(module->device, HPROF_IOC_THREADS, &threads))
			return error_os(errno, "cannot read the counts of the threads");
		TRY(take_records(counting, threads.used));
	}
	return NULL;
}

static struct error *read_ledger(struct counting *counting, unsigned int cpu, unsigned int index)
{
	size_t event = counting->module->events[index];
	bool is_online = false, disturbed = false;
	struct hprof_ledger ledger = { 0 };

	TRY(module_device_read_ledger(counting->module->device, cpu, index, &ledger, &disturbed));
	if (disturbed)
		return error_new(
			"another program took or changed the counters of CPU %u; stop it, or load the module with backend=shared",
			cpu);

	struct count_reading reading = { ledger.count, ledger.enabled_ns, ledger.running_ns, true };

	if (!counting_has_cpu(counting, (int)cpu) ||
	    !event_runs_on(&counting->request.events[event], (int)cpu))
		return NULL;
	count_reading_add(&counting->totals[event], &reading);
	vector_for_each(online, &counting->cpus)
		is_online |= *online == (int)cpu;
	if (!counting->request.per_cpu || !(is_online || reading.count))
		return NULL;

	struct count_reading *own = counting_of_cpu(counting, (int)cpu, event);

	TRY_ALLOC(own);
	*own = reading;
	return NULL;
}

struct error *module_counting_read(struct counting *counting)
{
	struct module_counting *module = counting->module;
	const bool catches_up = counting->request.pid || counting->request.cgroup;

	/* The ledger of a counter that serves every task lags, and a pause brings it up to date. */
	if (module->running && !catches_up &&
	    (ioctl(module->device, HPROF_IOC_PAUSE) || ioctl(module->device, HPROF_IOC_RESUME)))
		return error_os(errno, "cannot read the module's counters");
	for (unsigned int cpu = 0; cpu < module->info.cpu_count; cpu++)
		for (unsigned int i = 0; i < module->config.event_count; i++)
			TRY(read_ledger(counting, cpu, i));
	return NULL;
}

void module_counting_close(struct counting *counting)
{
	struct module_counting *module = take(counting->module);

	if (!module)
		return;
	vector_for_each(ring, &module->rings)
		close(*ring);
	vector_free(&module->rings);
	drop_fd(&module->device);
	free(module);
}
