// SPDX-License-Identifier: GPL-2.0-only
/* One pinned group, so that its counts are whole and of one moment. */
#include "runtime/regions/counters.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>

#include "runtime/regions/process.h"

/* The program may have closed it, and a read() from its own file would take its data. */
static bool holds(const struct counters *counters, uint32_t index)
{
	uint64_t id = 0;

	return !sys(ioctl, counters->fds[index], PERF_EVENT_IOC_ID, &id) &&
	       id == counters->ids[index];
}

void counters_close(struct counters *counters)
{
	while (counters->count)
		if (holds(counters, --counters->count))
			sys(close, counters->fds[counters->count]);
	counters->session = 0;
}

static void fail(struct counters *counters, int code)
{
	store_relaxed(&board->counter_error, code);
	counters_close(counters);
}

/* Returns a descriptor, or a negative errno. Like perf, it settles for user mode if it must. */
static long open_one(const struct board_counter *counter, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = counter->type,
		.config = counter->config,
		.config1 = counter->config1,
		.config2 = counter->config2,
		.read_format = PERF_FORMAT_GROUP,
		.pinned = leader < 0,
		.disabled = leader < 0,
		.exclude_user = !!counter->exclude_user,
		.exclude_kernel = !!counter->exclude_kernel,
	};
	long fd = sys(perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);

	if (fd != -EACCES || attr.exclude_user)
		return fd;
	attr.exclude_kernel = attr.exclude_hv = true;
	return sys(perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

void counters_open(struct counters *counters, uint32_t session)
{
	const uint32_t wanted = MIN(board->settings.counter_count, HPROF_MAX_REGION_COUNTERS);

	if (counters->session == session)
		return;

	SPARE_CALLER();

	counters_close(counters);
	for (uint32_t i = 0; i < wanted; i++) {
		const long fd = open_one(&board->settings.counters[i], i ? counters->fds[0] : -1);

		if (fd < 0) {
			fail(counters, (int)-fd);
			break;
		}
		counters->fds[i] = process_hide_fd((int)fd);
		sys(ioctl, counters->fds[i], PERF_EVENT_IOC_ID, &counters->ids[i]);
		counters->count++;
	}
	if (counters->count)
		sys(ioctl, counters->fds[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
	counters->session = session;
}

bool counters_read(struct counters *counters, uint64_t *values)
{
	uint64_t group[1 + HPROF_MAX_REGION_COUNTERS] = { 0 };
	const long size = (long)((1 + counters->count) * sizeof(uint64_t));
	const long got = holds(counters, 0) ? sys(read, counters->fds[0], group, size) : -EBADF;

	if (got != size) {
		fail(counters, got < 0 ? (int)-got : EBUSY);
		return false;
	}
	memcpy(values, group + 1, counters->count * sizeof(uint64_t));
	return true;
}
