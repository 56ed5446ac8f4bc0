// SPDX-License-Identifier: GPL-2.0-only
/* The kernel module as a source: a read is in flight on every CPU's ring. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include <hprof/abi.h>

#include "base/clock.h"
#include "source/source.h"

#define READ_BYTES (2 * (size_t)HPROF_MIN_READ)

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

	struct loop *loop;
	struct source_sink *sink;
	struct module_ring *rings;
	unsigned int ring_count; /* that are open */
};

static struct module_source *module_of(struct source *source)
{
	return container_of(source, struct module_source, source);
}

static struct error *cannot_open(int code)
{
	if (code == ENOENT && !access("/sys/module/hprof", F_OK))
		return error_coded(ENODEV, "the module is loaded but " HPROF_DEVICE
					   " does not exist; in a container, pass the device in");
	if (code == ENOENT || code == ENODEV || code == ENXIO)
		return error_coded(
			ENOENT,
			"the hprof module is not loaded; load it with `insmod hprof.ko`, or do without it: hprof record -- COMMAND");
	if (code == EACCES || code == EPERM)
		return error_coded(
			EACCES,
			"no permission to open " HPROF_DEVICE
			", which takes root's capabilities and a kernel that is not locked down; run as root, or do without it: hprof record -- COMMAND");
	return error_os(code, "cannot open " HPROF_DEVICE);
}

static struct error *open_device(struct module_source *module)
{
	module->device = open(HPROF_DEVICE, O_RDWR | O_CLOEXEC);
	if (module->device < 0)
		return cannot_open(errno);

	module->info = (struct hprof_info){ .size = sizeof(module->info) };
	if (ioctl(module->device, HPROF_IOC_INFO, &module->info))
		return error_coded(errno, HPROF_DEVICE
				   " does not answer as the hprof module does: %m; "
				   "load the hprof.ko that was built with this program");
	if (module->info.abi_version != HPROF_ABI_VERSION)
		return error_new(
			"the loaded module has ABI version %u and this program needs %u; run `rmmod hprof`, and load the hprof.ko that was built with this program",
			module->info.abi_version, HPROF_ABI_VERSION);
	module->info.backend[sizeof(module->info.backend) - 1] = '\0';
	return NULL;
}

static struct hprof_event event_for_module(const struct event *event)
{
	if (event->kind == EVENT_OFF_CPU)
		return (struct hprof_event){ .type = HPROF_TYPE_OFF_CPU };
	return (struct hprof_event){
		.type = event->type,
		.config = event->config,
		.flags = (event->exclude_user ? HPROF_EVENT_EXCLUDE_USER : 0) |
			 (event->exclude_kernel ? HPROF_EVENT_EXCLUDE_KERNEL : 0) |
			 (event->period ? 0 : HPROF_EVENT_FREQUENCY),
		.rate = event->period ? event->period : event->frequency_hz,
	};
}

static struct hprof_config config_for(const struct source_request *request)
{
	struct hprof_config config = {
		.size = sizeof(config),
		.flags = (request->stacks ? HPROF_CONFIG_STACKS : 0) |
			 (request->fixed_period ? HPROF_CONFIG_NO_JITTER : 0),
		.pid = request->system_wide ? 0 : request->pid,
		.ring_bytes =
			request->ring_bytes ? MAX(request->ring_bytes, HPROF_MIN_RING_BYTES) : 0,
		.event_count = request->event_count,
	};

	for (unsigned int i = 0; i < request->event_count; i++)
		config.events[i] = event_for_module(&request->events[i]);

	/* The command does not exist yet, so this process stands in for it until attach(). */
	if (!request->system_wide && !request->pid) {
		config.flags |= HPROF_CONFIG_FROM_EXEC;
		config.pid = getpid();
	}
	return config;
}

static struct error *configure(struct module_source *module)
{
	struct hprof_config *config = &module->config;

	config->refused_event = 0;
	if (!ioctl(module->device, HPROF_IOC_CONFIGURE, config))
		return NULL;
	if (!config->reason[0])
		return error_os(errno, "the module refused to record");
	return error_coded(errno, "%.*s", HPROF_TEXT_SIZE, config->reason);
}

static struct error *configure_events(struct module_source *module, struct source_request *request)
{
	for (;;) {
		module->config = config_for(request);

		struct error *error = configure(module);
		unsigned int refused = module->config.refused_event;

		if (!error || refused >= request->event_count || !module->config.reason[0])
			return error;

		struct event *event = &request->events[refused];

		if (error->code != EOPNOTSUPP || !event->is_default || event_is_cpu_clock(event))
			return error_wrap(error, "cannot sample %s", event->name);
		error_free(error);
		event_become_clock(event);
	}
}

static struct error *read_ring(struct module_ring *ring)
{
	struct module_source *module = ring->module;

	if (ring->ended || ring->request.in_flight || (module->sink->congested && !module->stopped))
		return NULL;
	return loop_read(module->loop, &ring->request, ring->fd, ring->bytes, READ_BYTES);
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
		struct hprof_open_ring request = { .size = sizeof(request), .cpu = cpu };
		int fd = ioctl(module->device, HPROF_IOC_OPEN_RING, &request);

		if (fd < 0)
			return error_os(errno, "cannot open the module's ring of CPU %u", cpu);
		module->rings[module->ring_count++] = (struct module_ring){
			.module = module,
			.request.done = ring_read,
			.fd = fd,
			.bytes = malloc(READ_BYTES),
		};
		TRY_ALLOC(module->rings[cpu].bytes);
	}
	return NULL;
}

static struct error *module_rescan(struct source *source, pid_t pid)
{
	struct module_source *module = module_of(source);
	SCOPED(drop_memory) void *records = malloc(READ_BYTES);
	struct hprof_scan scan = {
		.size = sizeof(scan),
		.pid = pid,
		.buffer = (uintptr_t)records,
		.capacity = READ_BYTES,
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
		TRY(configure(module));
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
	struct hprof_read_ledger request = { .size = sizeof(request), .cpu = cpu, .event = event };

	if (ioctl(module_of(source)->device, HPROF_IOC_LEDGER, &request))
		return error_os(errno, "cannot read the module's ledger");
	*ledger = request.ledger;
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
	free(module);
}

static const struct source_ops module_ops = {
	.attach = module_attach,
	.start = module_start,
	.tick = module_tick,
	.stop = module_stop,
	.rescan = module_rescan,
	.open_file = module_open_file,
	.release_file = module_release_file,
	.upload_table = module_upload_table,
	.read_ledger = module_read_ledger,
	.close = module_close,
};

static struct error *prepare(struct module_source *module, struct source_request *request)
{
	TRY(open_device(module));
	for (unsigned int i = 0; i < request->event_count; i++)
		if (request->events[i].kind == EVENT_WALL)
			return error_coded(
				EOPNOTSUPP,
				"the module does not sample wall; use --off-cpu, which times every wait exactly");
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
	for (unsigned int i = 0; i < request->event_count; i++)
		module->source.samples_kernel |= !request->events[i].exclude_kernel;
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
