// SPDX-License-Identifier: GPL-2.0-only
/* Event names on a hybrid CPU. The name that an event is given must lead back to the same event. */
#include <string.h>

#include "events/event.h"

static void check_name(const struct event *event)
{
	SCOPED(drop_vector) event_vector again = { 0 };

	if (strlen(event->name) > EVENT_MAX_TYPED)
		return;
	if (event_expand(event->name, EVENT_TO_COUNT, &again) || again.count != 1 ||
	    again.items->type != event->type || again.items->config != event->config ||
	    again.items->config1 != event->config1 || again.items->pmu != event->pmu ||
	    again.items->exclude_user != event->exclude_user ||
	    again.items->exclude_kernel != event->exclude_kernel)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(drop_memory) char *list = strndup((const char *)data, size);
	char *rest = list;

	/* Every unknown name is held against all of its events, and this one has few. */
	setenv("LIBPFM_FORCE_PMU", "amd64_fam17h_zen1", false);
	setenv("SYSFS_PATH", "tests/fixtures/sysfs", false);
	if (!pmu_is_hybrid())
		abort();
	for (const char *name; (name = event_list_next(&rest));) {
		SCOPED(drop_vector) event_vector parts = { 0 };
		SCOPED(drop_error) struct error *error = event_expand(name, EVENT_TO_COUNT, &parts);

		if (error)
			break;
		/* A label leads nowhere. */
		vector_for_each(part, &parts)
			if (!strcasestr(name, "name"))
				check_name(part);
	}
	return 0;
}
