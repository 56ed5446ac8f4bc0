// SPDX-License-Identifier: GPL-2.0-only
/* The events of the heap, and what cannot be recorded with them. */
#include "source/heap_request.h"

#include "source/heap_protocol.h"

static const char *const names[HEAP_METRICS] = {
	[HEAP_ALLOCATED] = "allocated", [HEAP_ALLOCATIONS] = "allocations", [HEAP_PEAK] = "peak",
	[HEAP_LIVE] = "live",		[HEAP_LEAKED] = "leaked",
};

struct error *heap_request(struct source_request *request, uint64_t period)
{
	if (request->system_wide || request->pid || request->cpus)
		return error_new(
			"--heap must see a program from its start; leave out -p, -a, -C and -G, and give a command to hprof record");
	if (request->event_count || request->data_addresses)
		return error_new(
			"--heap records only the heap; record events such as time in another run");
	if (period > HEAP_MAX_PERIOD)
		return error_new("--heap takes a size of up to 1G; 512K suits most programs");
	request->stacks = true;
	for (; request->event_count < HEAP_METRICS; request->event_count++) {
		struct event *event = &request->events[request->event_count];

		*event = (struct event){
			.kind = EVENT_HEAP,
			.period = period,
			.scale = 1,
			.scale_unit = request->event_count == HEAP_ALLOCATIONS ? "blocks" : "bytes",
			.factor = 1,
		};
		snprintf(event->name, sizeof(event->name), "%s", names[request->event_count]);
	}
	return NULL;
}
