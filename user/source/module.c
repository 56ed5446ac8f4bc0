// SPDX-License-Identifier: GPL-2.0-only
/* The kernel module as a source: a read is in flight on every CPU's ring. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "source/module_device.h"
#include "source/request.h"

struct module_ring {
	struct module_source *module;
	struct loop_request request;
	int fd;
	void *bytes;
	bool ended;
};

struct module_source {
	struct source source;
	int device;
	struct hprof_info info;
	struct hprof_config config;
	bool stopped;
	struct buffer note;

	struct loop *loop;
	struct source_sink *sink;
	struct module_ring *rings;
	unsigned int ring_count; /* that are open */
};

static struct module_source *module_of(struct source *source)
{
	return container_of(source, struct module_source, source);
}

static struct error *open_device(struct module_source *module)
{
	return module_device_open(&module->device, &module->info,
				  "do without it: hprof record -- COMMAND");
}

static struct hprof_event event_for_module(const struct source_request *request,
					   const struct event *event)
{
	if (event->kind == EVENT_OFF_CPU)
		return (struct hprof_event){ .type = HPROF_TYPE_OFF_CPU };

	struct hprof_event sampled = module_device_event(event);

	sampled.flags |= (event->period ? 0 : HPROF_EVENT_FREQUENCY) |
			 (request_wants_addresses(request, event) ? HPROF_EVENT_ADDRESS : 0) |
			 event->precise << HPROF_EVENT_PRECISE_SHIFT;
	sampled.rate = event->period ? event->period : event->frequency_hz;
	return sampled;
}

static struct hprof_config config_for(const struct source_request *request, int cgroup_fd)
{
	struct hprof_config config = {
		.size = sizeof(config),
		.flags = (request->stacks ? HPROF_CONFIG_STACKS : 0) |
			 (request->fixed_period ? HPROF_CONFIG_NO_JITTER : 0) |
			 (request->paused ? HPROF_CONFIG_PAUSED : 0) |
			 (request->cgroup ? HPROF_CONFIG_CGROUP : 0),
		.pid = request->system_wide ? 0 : request->pid,
		.ring_bytes =
			request->ring_bytes ? MAX(request->ring_bytes, HPROF_MIN_RING_BYTES) : 0,
		.event_count = request->event_count,
		.cpu_mask = (uintptr_t)request->cpus,
		.cpu_mask_size = request->cpus ? request->cpus_size : 0,
		.cgroup_fd = MAX(cgroup_fd, 0),
	};

	for (unsigned int i = 0; i < request->event_count; i++)
		config.events[i] = event_for_module(request, &request->events[i]);

	/* The command does not exist yet, so this process stands in for it until attach(). */
	if (!request->system_wide && !request->pid) {
		config.flags |= HPROF_CONFIG_FROM_EXEC;
		config.pid = getpid();
	}
	return config;
}

static bool is_shared(const struct module_source *module)
{
	return !strcmp(module->info.backend, "shared");
}

static struct error *check_event(const struct module_source *module, const struct event *event)
{
	if (event->kind == EVENT_WALL)
		return error_coded(
			EOPNOTSUPP,
			"the module does not sample wall; use --off-cpu, which times every wait exactly");
	if (event->config2)
		return error_coded(
			EOPNOTSUPP,
			"%s needs config2, which the module does not set; use hprof record --source perf",
			event->name);
	if (event->pmu && !is_shared(module))
		return error_coded(
			EOPNOTSUPP,
			"%s is for one kind of core, which the %s backend cannot tell from the others; load the module with backend=shared",
			event->name, module->info.backend);
	return NULL;
}

/* Asks for less of a refused event, if the user has left that to us. */
static bool give_way(struct source_request *asked, struct event *refused, int code)
{
	if (refused->or_less_precise && refused->precise &&
	    (code == EOPNOTSUPP || code == EINVAL)) {
		refused->precise--;
		return true;
	}
	if (code != EOPNOTSUPP || !refused->is_default)
		return false;
	for (unsigned int i = 0; i < asked->event_count; i++) {
		if (asked->events[i].is_default && !event_is_cpu_clock(&asked->events[i])) {
			event_become_clock(&asked->events[i]);
			return true;
		}
	}
	return false;
}

static struct error *configure_events(struct module_source *module, struct source_request *request)
{
	SCOPED(drop_fd) int cgroup_fd = -1;
	struct source_request asked = *request;

	TRY(request_open_cgroup(request, &cgroup_fd));
	if (is_shared(module))
		TRY(request_spread(request));
	for (;;) {
		module->config = config_for(request, cgroup_fd);

		struct error *error = module_device_configure(module->device, &module->config);
		unsigned int refused = module->config.refused_event;

		if (!error || refused >= request->event_count || !module->config.reason[0])
			return error;

		struct event *event = &request->events[refused];

		if (!give_way(&asked, event, error->code))
			return error_wrap(error, "cannot sample %s", event->name);
		error_free(error);
		if (!event->is_default)
			continue;
		*request = asked;
		if (is_shared(module))
			TRY(request_spread(request));
	}
}

static struct error *read_ring(struct module_ring *ring)
{
	struct module_source *module = ring->module;

	if (ring->ended || ring->request.in_flight || (module->sink->congested && !module->stopped))
		return NULL;
	return loop_read(module->loop, &ring->request, ring->fd, ring->bytes, MODULE_READ_BYTES);
}

static struct error *ring_read(struct loop_request *request, long result)
{
	struct module_ring *ring = container_of(request, struct module_ring, request);
	struct module_source *module = ring->module;
	unsigned int cpu = ring - module->rings;

	if (result == -EINTR || result == -EAGAIN)
		return read_ring(ring);
	ring->ended = result <= 0;
	if (result < 0)
		return error_os((int)-result, "cannot read the module's ring of CPU %u", cpu);
	TRY(module->sink->deliver(module->sink, cpu, ring->bytes, result));
	return read_ring(ring);
}

static struct error *open_rings(struct module_source *module)
{
	TRY_ALLOC(module->rings = calloc(module->info.cpu_count, sizeof(*module->rings)));
	for (unsigned int cpu = 0; cpu < module->info.cpu_count; cpu++) {
		int fd;

		TRY(module_device_open_ring(module->device, cpu, 0, &fd));
		module->rings[module->ring_count++] = (struct module_ring){
			.module = module,
			.request.done = ring_read,
			.fd = fd,
			.bytes = malloc(MODULE_READ_BYTES),
		};
		TRY_ALLOC(module->rings[cpu].bytes);
	}
	return NULL;
}

static struct error *module_rescan(struct source *source, pid_t pid)
{
	struct module_source *module = module_of(source);
	SCOPED(drop_memory) void *records = malloc(MODULE_READ_BYTES);
	struct hprof_scan scan = {
		.size = sizeof(scan),
		.pid = pid,
		.buffer = (uintptr_t)records,
		.capacity = MODULE_READ_BYTES,
	};

	TRY_ALLOC(records);
	while (!scan.done) {
		if (!ioctl(module->device, HPROF_IOC_SCAN, &scan))
			TRY(module->sink->deliver_scan(module->sink, records, scan.used));
		else if (errno != EINTR)
			return error_os(errno, "cannot scan the running processes");
	}
	return NULL;
}

static struct error *module_tick(struct source *source)
{
	struct module_source *module = module_of(source);

	for (unsigned int cpu = 0; cpu < module->ring_count; cpu++)
		TRY(read_ring(&module->rings[cpu]));
	return NULL;
}

static struct error *module_attach(struct source *source, struct loop *loop,
				   struct source_sink *sink, pid_t command)
{
	struct module_source *module = module_of(source);

	module->loop = loop;
	module->sink = sink;
	if (command) {
		module->config.pid = command;
		TRY(open_device(module));
		TRY(module_device_configure(module->device, &module->config));
	}
	TRY(open_rings(module));
	if (!command || module->config.flags & HPROF_CONFIG_STACKS)
		TRY(module_rescan(source, command));
	return module_tick(source);
}

static struct error *module_start(struct source *source)
{
	if (ioctl(module_of(source)->device, HPROF_IOC_START))
		return error_os(errno, "cannot start the module's counters");
	return NULL;
}

static struct error *module_set_paused(struct source *source, bool paused)
{
	if (ioctl(module_of(source)->device, paused ? HPROF_IOC_PAUSE : HPROF_IOC_RESUME))
		return error_os(errno, "cannot %s the module's counters",
				paused ? "pause" : "resume");
	return NULL;
}

static struct error *module_stop(struct source *source)
{
	struct module_source *module = module_of(source);

	module->stopped = true;
	if (ioctl(module->device, HPROF_IOC_STOP))
		return error_os(errno, "cannot stop the module's counters");
	TRY(module_tick(source));
	for (unsigned int cpu = 0; cpu < module->ring_count; cpu++)
		while (!module->rings[cpu].ended)
			TRY(loop_run(module->loop, monotonic_ns() + NS_PER_S));
	return NULL;
}

static struct error *module_open_file(struct source *source, uint32_t file, int *fd)
{
	struct hprof_file_request request = { .size = sizeof(request), .file = file };

	*fd = ioctl(module_of(source)->device, HPROF_IOC_OPEN_FILE, &request);
	return *fd < 0 ? error_os(errno, "the module cannot open it") : NULL;
}

static void module_release_file(struct source *source, uint32_t file, uint64_t as_of_ns)
{
	struct hprof_file_request request = { sizeof(request), file, as_of_ns };

	ioctl(module_of(source)->device, HPROF_IOC_RELEASE_FILE, &request);
}

static struct error *module_upload_table(struct source *source, uint32_t file, const void *table,
					 size_t size)
{
	struct hprof_upload upload = { sizeof(upload), file, (uintptr_t)table, size };

	/* A file that the recorder has forgotten and read again still has its table. */
	if (ioctl(module_of(source)->device, HPROF_IOC_UPLOAD_TABLE, &upload) && errno != EEXIST)
		return error_os(errno, "the module refused its unwind table");
	return NULL;
}

static struct error *module_read_ledger(struct source *source, unsigned int cpu, unsigned int event,
					struct hprof_ledger *ledger)
{
	bool disturbed = false;

	TRY(module_device_read_ledger(module_of(source)->device, cpu, event, ledger, &disturbed));
	if (disturbed)
		source->note =
			"another program took or changed the counters, so their figures are wrong; stop it, or load the module with backend=shared";
	return NULL;
}

static struct error *module_collect_threads(struct source *source)
{
	struct module_source *module = module_of(source);
	SCOPED(drop_memory) void *records = malloc(MODULE_READ_BYTES);
	struct hprof_read_threads threads = {
		.size = sizeof(threads),
		.capacity = MODULE_READ_BYTES,
		.buffer = (uintptr_t)records,
	};

	TRY_ALLOC(records);
	while (!threads.done) {
		if (!ioctl(module->device, HPROF_IOC_THREADS, &threads))
			TRY(module->sink->deliver_scan(module->sink, records, threads.used));
		else if (errno != EINTR)
			return error_os(errno, "cannot read the module's ledgers of threads");
	}
	return NULL;
}

static void module_close(struct source *source)
{
	struct module_source *module = module_of(source);

	for (unsigned int cpu = 0; cpu < module->ring_count; cpu++) {
		loop_cancel(module->loop, &module->rings[cpu].request);
		close(module->rings[cpu].fd);
		free(module->rings[cpu].bytes);
	}
	free(module->rings);
	drop_fd(&module->device);
	buffer_free(&module->note);
	free(module);
}

static const struct source_ops module_ops = {
	.attach = module_attach,
	.start = module_start,
	.set_paused = module_set_paused,
	.tick = module_tick,
	.stop = module_stop,
	.rescan = module_rescan,
	.open_file = module_open_file,
	.release_file = module_release_file,
	.upload_table = module_upload_table,
	.read_ledger = module_read_ledger,
	.collect_threads = module_collect_threads,
	.close = module_close,
};

static struct error *prepare(struct module_source *module, struct source_request *request)
{
	TRY(open_device(module));
	for (unsigned int i = 0; i < request->event_count; i++)
		TRY(check_event(module, &request->events[i]));
	TRY(request_check_addresses(request));
	TRY(configure_events(module, request));
	if (module->config.flags & HPROF_CONFIG_FROM_EXEC)
		drop_fd(&module->device);

	module->source = (struct source){
		.ops = &module_ops,
		.name = "module",
		.backend = module->info.backend,
		.stream_count = module->info.cpu_count,
		.ledger_parts = module->info.cpu_count,
		.ledger_by_cpu = true,
	};
	for (unsigned int i = 0; i < request->event_count; i++) {
		struct event *event = &request->events[i];
		const char *shortfall = request_drop_false_precision(event);

		module->source.samples_kernel |= !event->exclude_kernel;
		if (shortfall && !module->source.note) {
			buffer_printf(&module->note, "%s %s", event->name, shortfall);
			module->source.note = buffer_text(&module->note);
		}
	}
	return NULL;
}

struct error *module_source_open(struct source_request *request, struct source **source)
{
	struct module_source *module = calloc(1, sizeof(*module));
	struct source_request served = *request;

	TRY_ALLOC(module);
	module->device = -1;

	struct error *error = prepare(module, &served);

	if (error) {
		module_close(&module->source);
		return error;
	}
	*request = served;
	*source = &module->source;
	return NULL;
}
