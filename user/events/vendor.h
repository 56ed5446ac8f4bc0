/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Vendors' names, through libpfm4. The first call of any of these loads it: its tables take some
 * 40,000 relocations, which a run that names no such event does not pay for. One thread at a time.
 */
#pragma once

#include "events/event.h"

/* Why this CPU has no vendors' names, as a clause; NULL if it has. */
const char *vendor_problem(void);

/* libpfm4's name for this CPU's core PMU, such as "skx"; NULL if it has none. */
const char *vendor_pmu(void);

/* The same, for the core PMU whose events it gives that type of perf's. */
const char *vendor_pmu_of_type(uint32_t type);

/* Whether a core's PMU has that event, whatever its unit masks. */
bool vendor_is_of_core(const char *name);

/*
 * Sets `type`, the configs, an uncore `pmu`, and any exclusions and precision that the name asks
 * for. The code is ENOENT for an unknown name, and EOPNOTSUPP for an event that needs more.
 */
MUST_CHECK struct error *vendor_encode(const char *name, struct event *event);

typedef struct error *vendor_visitor(void *context, const char *name, const char *description,
				     bool uncore);

/* Visits each event as EVENT:MASK for each unit mask; an uncore one after PMU::, in its first box.
 */
MUST_CHECK struct error *vendor_for_each(vendor_visitor *visit, void *context);
