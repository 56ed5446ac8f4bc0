// SPDX-License-Identifier: GPL-2.0-only
/* --trace-buffer and --region-counters. */
#include "cmd/region_options.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "cmd/option_values.h"

struct error *region_option_buffer(const char *text, struct trace_request *request)
{
	uint64_t bytes;

	TRY(option_size("--trace-buffer", text, &bytes));
	if (bytes < TRACE_MIN_RING_BYTES || bytes > TRACE_MAX_RING_BYTES)
		return error_new("--trace-buffer takes a size from %zuK to %zuM, not '%s'",
				 TRACE_MIN_RING_BYTES / KIB, TRACE_MAX_RING_BYTES / MIB, text);
	request->ring_bytes = bytes;
	return NULL;
}

static struct error *try_counter(const struct event *event)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.config2 = event->config2,
		.disabled = true,
		.exclude_kernel = !event->exclude_user,
		.exclude_hv = !event->exclude_user,
	};

	if (event->kind != EVENT_COUNTER || event_is_uncore(event))
		return error_new(
			"--region-counters: %s is not counted for a thread; choose another",
			event->name);

	SCOPED(drop_fd)
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		return NULL;
	return error_new(
		"--region-counters: this machine cannot count %s through perf events (%s); see hprof doctor and hprof list",
		event->name, errno == ENOENT ? "no such counter" : strerror(errno));
}

static bool has_counter(const struct trace_request *request, const char *name)
{
	for (unsigned int i = 0; i < request->counter_count; i++)
		if (!strcmp(request->counters[i].name, name))
			return true;
	return false;
}

struct error *region_option_counters(const char *text, struct trace_request *request)
{
	SCOPED(drop_memory) char *list = strdup(text);
	SCOPED(drop_vector) event_vector events = { 0 };

	TRY_ALLOC(list);
	for (char *rest = list, *name; (name = event_list_next(&rest));)
		TRY(event_expand(name, EVENT_TO_SAMPLE, &events));
	vector_for_each(event, &events) {
		if (has_counter(request, event->name))
			continue;
		if (request->counter_count == HPROF_MAX_REGION_COUNTERS)
			return error_new("--region-counters takes up to %d events; give fewer",
					 HPROF_MAX_REGION_COUNTERS);
		TRY(try_counter(event));
		request->counters[request->counter_count++] = *event;
	}
	return NULL;
}
