// SPDX-License-Identifier: GPL-2.0-only
/* Event names. The name that an event is given must lead back to the same event. */
#include <string.h>

#include "events/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *text = strndup((const char *)data, size);
	struct event event, again;

	setenv("LIBPFM_FORCE_PMU", "skx", false);

	SCOPED(drop_error) struct error *error = event_parse(text, &event);

	if (error || strlen(event.name) > EVENT_NAME_SIZE - sizeof(":u"))
		return 0;
	error = event_parse(event.name, &again);
	if (error || again.type != event.type || again.config != event.config ||
	    again.exclude_user != event.exclude_user ||
	    again.exclude_kernel != event.exclude_kernel)
		abort();
	return 0;
}
