/* SPDX-License-Identifier: GPL-2.0-only */
/* What stands between the slashes of PMU/term=value,.../, by that PMU's formats and events. */
#pragma once

#include "events/event.h"

/*
 * Sets the three configs and the scale, and after name= the name. The code is ENOENT for a term
 * that the PMU does not have.
 */
MUST_CHECK struct error *terms_encode(const struct pmu *pmu, const char *terms,
				      struct event *event);

/* Whether both PMUs list that code under one name, as they do an architecture's own events. */
bool terms_mean_the_same(const struct pmu *one, const struct pmu *other, uint64_t config);
