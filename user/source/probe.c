// SPDX-License-Identifier: GPL-2.0-only
/* Opens a source with small rings, and closes it before it has started. */
#include "source/probe.h"

#include "source/request.h"

#define PROBE_RING_BYTES (16 * KIB)

const struct source_kind source_kinds[SOURCE_KINDS] = {
	{ "module", module_source_open },
	{ "perf", perf_source_open },
	{ "signal", signal_source_open },
};

struct error *source_probe(const struct source_kind *kind, const char *name,
			   struct source_offer *offer)
{
	struct source_request request = {
		.ring_bytes = PROBE_RING_BYTES,
		.program = "/proc/self/exe",
	};
	struct source *source;

	TRY(request_add_names(&request, name));
	for (unsigned int i = 0; i < request.event_count; i++)
		request.events[i].frequency_hz = EVENT_DEFAULT_HZ;
	TRY(kind->open(&request, &source));
	snprintf(offer->backend, sizeof(offer->backend), "%s", source->backend);
	offer->samples_kernel = source->samples_kernel;
	offer->precise = EVENT_MAX_PRECISE;
	for (unsigned int i = 0; i < request.event_count; i++)
		offer->precise = MIN(offer->precise, request.events[i].precise);
	source->ops->close(source);
	return NULL;
}
