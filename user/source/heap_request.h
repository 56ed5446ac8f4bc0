/* SPDX-License-Identifier: GPL-2.0-only */
/* --heap, as a request to the signal source. */
#pragma once

#include "source/source.h"

/* Gives the request the heap's events. The period is in bytes, and 0 tracks every block. */
MUST_CHECK struct error *heap_request(struct source_request *request, uint64_t period);

static inline bool request_is_of_heap(const struct source_request *request)
{
	return request->event_count && request->events[0].kind == EVENT_HEAP;
}
