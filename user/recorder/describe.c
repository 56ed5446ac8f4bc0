// SPDX-License-Identifier: GPL-2.0-only
/* The description of a run. */
#include "recorder/describe.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/file.h"

/* The first processor's entry is all that is needed, and the rest is slow to produce. */
#define CPUINFO_BYTES (16 * KIB)

/* Appends the value of the first line "KEY : value". */
static bool put_field(const char *cpuinfo, const char *key, const char *label, struct buffer *to)
{
	for (const char *line = cpuinfo; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, strlen(key)) != 0)
			continue;

		const char *value = line + strlen(key);

		value += strspn(value, " \t");
		if (*value++ != ':')
			continue;
		value += strspn(value, " \t");
		buffer_printf(to, "%s%.*s", label, (int)strcspn(value, "\n"), value);
		return true;
	}
	return false;
}

void describe_cpu(const char *cpuinfo, struct buffer *to)
{
	if (put_field(cpuinfo, "CPU implementer", "Arm implementer ", to)) {
		put_field(cpuinfo, "CPU part", " part ", to);
		put_field(cpuinfo, "CPU variant", " variant ", to);
		put_field(cpuinfo, "CPU revision", " revision ", to);
	} else if (!put_field(cpuinfo, "model name", "", to)) {
		buffer_printf(to, "unknown");
	}
}

static uint32_t machine_size(int name)
{
	long size = sysconf(name);

	return MAX(size, 0);
}

bool describe_has_addresses(const struct source_request *request, unsigned int event)
{
	return request->data_addresses && request->events[event].kind == EVENT_COUNTER &&
	       !event_is_cpu_clock(&request->events[event]);
}

struct error *describe_run(const struct source *source, const struct source_request *request,
			   const struct run_labels *labels, struct writer **writer)
{
	SCOPED(buffer_free) struct buffer cpuinfo = { 0 };
	SCOPED(buffer_free) struct buffer cpu_model = { 0 };
	SCOPED(buffer_free) struct buffer recorder = { 0 };
	SCOPED(buffer_free) struct buffer cpus = { 0 };
	struct recording_event events[HPROF_MAX_EVENTS];
	struct utsname system;
	size_t words = 0;

	if (uname(&system))
		return error_os(errno, "cannot name this machine");
	error_free(file_read("/proc/cpuinfo", CPUINFO_BYTES, &cpuinfo));
	describe_cpu(buffer_text(&cpuinfo), &cpu_model);
	buffer_printf(&recorder, "%s %s", program_invocation_short_name, HPROF_VERSION);
	while (labels->command && labels->command[words])
		words++;
	for (unsigned int i = 0; i < request->event_count; i++) {
		const struct event *event = &request->events[i];

		events[i] = (struct recording_event){
			.name = event->name,
			.unit = event_unit(event),
			.frequency_hz = event->frequency_hz,
			.period = event->period,
			.precise = event->precise,
			.part_of = event->part_of,
			.factor = event->factor,
			.summed = event->kind == EVENT_HEAP,
			.exact = event->kind == EVENT_HEAP && !event->period,
			.off_cpu = event->kind == EVENT_OFF_CPU,
			.data_addresses = describe_has_addresses(request, i),
		};
	}

	const uint64_t now_ns = monotonic_ns(), start_ns = labels->start_ns ?: now_ns;
	const struct recording_run run = {
		.host = system.nodename,
		.cpu_model = buffer_text(&cpu_model),
		.kernel = system.release,
		.architecture = system.machine,
		.recorder = buffer_text(&recorder),
		.source = source->name,
		.backend = source->backend,
		.cpu_count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
		.stacks = request->stacks,
		.system_wide = request->system_wide,
		.start_ns = start_ns,
		.start_wall_ns = clock_ns(CLOCK_REALTIME) - (now_ns - start_ns),
		.events = events,
		.event_count = request->event_count,
		.command = (const char *const *)labels->command,
		.command_count = words,
		.tags = labels->tags,
		.tag_count = labels->tag_count,
		.cpus = cpu_list_put(&cpus, request->cpus, request->cpus_size),
		.cgroup = request->cgroup,
		.part = labels->part,
		.page_size = machine_size(_SC_PAGESIZE),
		.cache_line_size = machine_size(_SC_LEVEL1_DCACHE_LINESIZE),
	};

	TRY_ALLOC(!cpus.failed);
	return writer_open(&run, writer);
}
