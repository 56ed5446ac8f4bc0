/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives an event the encoding that it has on one kind of core. */
#pragma once

#include "events/event.h"

/* Whether it is a generic event or a raw code, which every kind of core can be asked for. */
bool core_event_is_portable(const struct event *event);

/* For an event whose config is that PMU's own code. */
void core_bind_code(const struct pmu *pmu, struct event *event);

/* For a portable event. */
void core_bind_portable(const struct pmu *core, struct event *event);

/* On a hybrid CPU, libpfm4's name for that kind of core. NULL if it has none. */
const char *core_own_vendor_pmu(const struct pmu *core);

/* That, or else its name for this CPU, if any. `core` may be NULL. */
const char *core_vendor_pmu(const struct pmu *core);

/* Encodes a vendor's name for it. The code is ENOENT if that kind of core has no such event. */
MUST_CHECK struct error *core_encode_vendors(const struct pmu *core, const char *name,
					     struct event *event);
