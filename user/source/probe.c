// SPDX-License-Identifier: GPL-2.0-only
/* Opens a source with small rings, and closes it before it has started. */
#include "source/probe.h"

#define PROBE_RING_BYTES (16 * KIB)

const struct source_kind source_kinds[SOURCE_KINDS] = {
	{ "module", module_source_open },
	{ "perf", perf_source_open },
	{ "signal", signal_source_open },
};

struct error *source_probe(const struct source_kind *kind, const struct event *event,
			   struct source_offer *offer)
{
	struct source_request request = {
		.events = { *event },
		.event_count = 1,
		.ring_bytes = PROBE_RING_BYTES,
		.program = "/proc/self/exe",
	};
	struct source *source;

	request.events[0].frequency_hz = EVENT_DEFAULT_HZ;
	TRY(kind->open(&request, &source));
	snprintf(offer->backend, sizeof(offer->backend), "%s", source->backend);
	offer->samples_kernel = source->samples_kernel;
	source->ops->close(source);
	return NULL;
}

struct error *source_probe_name(const struct source_kind *kind, const char *name,
				struct source_offer *offer)
{
	struct event event;

	TRY(event_parse(name, &event));
	return source_probe(kind, &event, offer);
}
