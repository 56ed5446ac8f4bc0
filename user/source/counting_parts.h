/* SPDX-License-Identifier: GPL-2.0-only */
/* What counting.c and its two sources offer each other. */
#pragma once

#include "source/counting.h"

/* Each open takes some of the events that have no source yet. The rest may get a refusal. */
MUST_CHECK struct error *module_counting_open(struct counting *counting);
MUST_CHECK struct error *module_counting_start(struct counting *counting);
MUST_CHECK struct error *module_counting_drain(struct counting *counting);
MUST_CHECK struct error *module_counting_stop(struct counting *counting);
MUST_CHECK struct error *module_counting_read(struct counting *counting);
void module_counting_close(struct counting *counting);

MUST_CHECK struct error *perf_counting_open(struct counting *counting);
MUST_CHECK struct error *perf_counting_enable(struct counting *counting, bool enable);
MUST_CHECK struct error *perf_counting_drain(struct counting *counting);
MUST_CHECK struct error *perf_counting_read(struct counting *counting);
void perf_counting_close(struct counting *counting);

/* These are NULL if memory ran out. */
struct count_reading *counting_of_cpu(struct counting *counting, int cpu, size_t event);
struct count_reading *counting_of_thread(struct counting *counting, uint32_t pid, uint32_t tid,
					 size_t event);

MUST_CHECK struct error *counting_watch(struct counting *counting, int fd, uint32_t epoll_events);

PRINTF_LIKE(2, 3) void counting_note(struct counting *counting, const char *format, ...);

/* Consumes the error. The first reason holds. */
void counter_refuse(struct counter *counter, struct error *refusal);

/* Whether it takes one of a core's hardware counters. */
bool counting_needs_core(const struct event *event);

static inline bool counting_has_cpu(const struct counting *counting, int cpu)
{
	const struct count_request *request = &counting->request;

	return !request->cpus || CPU_ISSET_S(cpu, request->cpus_size, request->cpus);
}

static inline void count_reading_add(struct count_reading *to, const struct count_reading *reading)
{
	to->count += reading->count;
	to->enabled_ns += reading->enabled_ns;
	to->running_ns += reading->running_ns;
	to->exists = true;
}
