// SPDX-License-Identifier: GPL-2.0-only
/*
 * Signals from a perf event. It counts only user mode, so its signal never meets a system call.
 * Its ring counts the overflows, and keeps it alive when the job closes the descriptor.
 */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "runtime/link.h"
#include "runtime/system.h"
#include "runtime/thread.h"

static size_t page_size;

bool event_sent(const siginfo_t *info)
{
	return info->si_code == POLL_IN;
}

static bool is_clock(void)
{
	return recorder.settings.driver == SIGNAL_DRIVER_CLOCK_EVENT;
}

/* The job may have closed the descriptor, and have something else under its number. */
static bool holds_descriptor(const struct event_state *event)
{
	uint64_t id = 0;

	return !sys(ioctl, event->fd, PERF_EVENT_IOC_ID, &id) && id == event->id;
}

/* Out of the way of the job's descriptors, of which it takes at most the last eighth or half. */
static long move_high(long fd)
{
	struct rlimit limit = { 0 };

	sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);

	rlim_t lowest =
		limit.rlim_cur >= (rlim_t)2 * FD_SETSIZE ? FD_SETSIZE : limit.rlim_cur / 8 * 7;

	return sys(fcntl, fd, F_DUPFD_CLOEXEC, lowest);
}

static void release(struct event_state *event)
{
	if (holds_descriptor(event)) {
		/* A child of a raw fork may hold the event too. */
		sys(ioctl, event->fd, PERF_EVENT_IOC_DISABLE);
		sys(close, event->fd);
	}
	if (event->page)
		sys(munmap, event->page, 2 * page_size);
	event->page = NULL;
}

static bool event_start(struct thread *thread)
{
	struct f_owner_ex owner = { F_OWNER_TID, thread->tid };
	struct perf_event_attr attr = recorder.settings.attr;
	struct event_state *event = &thread->event;

	page_size = page_size ?: getauxval(AT_PAGESZ);
	*event = (struct event_state){ .period = driver_next_period(thread) };
	if (event->period)
		attr.sample_period = event->period;

	SCOPED_FD low = sys(perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	long fd = low < 0 ? low : move_high(low);

	if (fd < 0)
		return false;
	event->fd = (int)fd;
	sys(ioctl, fd, PERF_EVENT_IOC_ID, &event->id);
	event->page = sys_map(2 * page_size, PROT_READ, MAP_SHARED, fd);
	if (event->page && !sys(fcntl, fd, F_SETOWN_EX, &owner) &&
	    !sys(fcntl, fd, F_SETSIG, SAMPLING_SIGNAL) && !sys(fcntl, fd, F_SETFL, O_ASYNC) &&
	    !sys(ioctl, fd, PERF_EVENT_IOC_ENABLE))
		return true;
	release(event);
	return false;
}

/* Since the last call. A sample is a bare header; the kernel overwrites what is not read. */
static uint64_t take_overflows(struct thread *thread)
{
	struct event_state *event = &thread->event;
	const uint8_t *ring = (const uint8_t *)event->page + page_size;
	uint64_t at = event->head, overflows = 0;

	event->head = load_acquire(&event->page->data_head);
	if (event->head - at >= page_size)
		return (event->head - at) / sizeof(struct perf_event_header);
	while (at < event->head) {
		const struct perf_event_header *header = (const void *)(ring + at % page_size);

		overflows += header->type == PERF_RECORD_SAMPLE;
		thread->channel.shared->counts.backoffs += header->type == PERF_RECORD_THROTTLE;
		at += MAX(header->size, sizeof(*header));
	}
	return overflows;
}

/* The clock runs on in the kernel, where it takes no samples, so its count is not their weight. */
static uint64_t take_weight(struct event_state *event, uint64_t overflows)
{
	uint64_t before = event->count;

	if (is_clock() || !holds_descriptor(event) ||
	    sys(read, event->fd, &event->count, sizeof(event->count)) != sizeof(event->count))
		return overflows * MAX(event->period, 1);
	return event->count - before;
}

/* What overflows while a sample is being taken is the sampler's doing, and none of the job's. */
static void skip_overflows(struct thread *thread)
{
	uint64_t overflows = take_overflows(thread);

	if (overflows)
		thread->channel.shared->counts.own_weight += take_weight(&thread->event, overflows);
}

static bool event_fired(struct thread *thread, UNUSED const siginfo_t *info,
			UNUSED const struct registers *at)
{
	thread->event.overflows = take_overflows(thread);
	return thread->event.overflows;
}

static struct overflow event_weigh(struct thread *thread)
{
	struct event_state *event = &thread->event;

	return (struct overflow){ take_weight(event, event->overflows),
				  signal_coalesced(event->overflows, 1) };
}

static bool event_rearm(struct thread *thread)
{
	struct event_state *event = &thread->event;
	uint64_t period = driver_next_period(thread);

	skip_overflows(thread);
	if (!holds_descriptor(event)) {
		release(event);
		return event_start(thread);
	}
	/* A new period makes any other software event overflow at once. */
	if (period != event->period &&
	    (is_clock() || recorder.settings.attr.type != PERF_TYPE_SOFTWARE) &&
	    !sys(ioctl, event->fd, PERF_EVENT_IOC_PERIOD, &period))
		event->period = period;
	return true;
}

static void event_stop(struct thread *thread)
{
	uint64_t overflows = take_overflows(thread);

	if (overflows)
		channel_lose(&thread->channel, HPROF_LOSS_STOPPED, overflows,
			     take_weight(&thread->event, overflows));
	release(&thread->event);
}

void event_disown(struct event_state *event)
{
	if (event->page && holds_descriptor(event))
		sys(close, event->fd);
	event->page = NULL;
}

const struct driver event_driver = { event_start, event_fired, event_weigh, event_rearm,
				     event_stop };
