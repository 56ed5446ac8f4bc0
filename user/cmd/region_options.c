// SPDX-License-Identifier: GPL-2.0-only
/* --trace-buffer and --region-counters. */
#include "cmd/region_options.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/message.h"
#include "cmd/option_values.h"

#define TRIAL_READS 64

/* Times the cost of reading a counter of nothing, as where a hypervisor traps each read. */
#define COSTLY_FACTOR 3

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

/* The quickest, which neither an interrupt nor another task has lengthened. */
static uint64_t time_reading(int fd)
{
	uint64_t least_ns = UINT64_MAX, count;

	for (int i = 0; i < TRIAL_READS; i++) {
		const uint64_t before_ns = monotonic_ns();

		if (read(fd, &count, sizeof(count)) < 0)
			return 0;

		const uint64_t taken_ns = monotonic_ns() - before_ns;

		least_ns = MIN(least_ns, taken_ns);
	}
	return least_ns;
}

static uint64_t time_plain_reading(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = true };
	SCOPED(drop_fd)
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return time_reading(fd);
}

void region_options_warn_of_costs(const struct trace_request *request)
{
	const uint64_t plain_ns = request->counter_count ? time_plain_reading() : 0;

	for (unsigned int i = 0; i < request->counter_count; i++) {
		const double read_us = (double)request->read_ns[i] / NS_PER_US;

		if (request->read_ns[i] >= MAX(COSTLY_FACTOR * plain_ns, NS_PER_US))
			message("warning: reading %s takes %.1f us here, twice in each visit, so visits under %.0f us grow by a tenth or more; filter those out, or sample it with -e instead",
				request->counters[i].name, read_us, 20 * read_us);
	}
}

static struct error *try_counter(const struct event *event, uint64_t *read_ns)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.config2 = event->config2,
		.exclude_kernel = !event->exclude_user,
		.exclude_hv = !event->exclude_user,
	};

	if (event->kind != EVENT_COUNTER || event_is_uncore(event))
		return error_new(
			"--region-counters: %s is not counted for a thread; choose another",
			event->name);

	SCOPED(drop_fd)
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0) {
		*read_ns = time_reading(fd);
		return NULL;
	}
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
		TRY(try_counter(event, &request->read_ns[request->counter_count]));
		request->counters[request->counter_count++] = *event;
	}
	return NULL;
}
