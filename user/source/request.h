/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts events into a request. */
#pragma once

#include "base/buffer.h"
#include "source/source.h"

MUST_CHECK struct error *request_add_event(struct source_request *request,
					   const struct event *event);

/* Adds the events that the names in a value of -e stand for. */
MUST_CHECK struct error *request_add_names(struct source_request *request, const char *list);

/* Appends a line on the names that are sampled otherwise than they read, if there are any. */
void request_explain(const struct source_request *request, struct buffer *to);

/* For a source that borrows perf's counters: gives each kind of core its own events. */
MUST_CHECK struct error *request_spread(struct source_request *request);

/* Whether it asks for samples on that CPU. */
static inline bool request_has_cpu(const struct source_request *request, int cpu)
{
	return !request->cpus || CPU_ISSET_S(cpu, request->cpus_size, request->cpus);
}

/* Whether that event's samples are to carry data addresses. The clocks have none. */
static inline bool request_wants_addresses(const struct source_request *request,
					   const struct event *event)
{
	return request->data_addresses && event->kind == EVENT_COUNTER &&
	       !event_is_cpu_clock(event);
}

/* Refuses data addresses if none of the events can have any. */
MUST_CHECK struct error *request_check_addresses(const struct source_request *request);

/*
 * Arm's driver accepts any precision and has none. Takes it from the event, and returns what the
 * user is to hear after the event's name; else NULL.
 */
const char *request_drop_false_precision(struct event *event);

/* Opens `cgroup`. The descriptor is -1 if there is none. */
MUST_CHECK struct error *request_open_cgroup(const struct source_request *request, int *fd);
