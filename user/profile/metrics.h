/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that a view shows side by side, and the metrics that are derived from them. */
#pragma once

#include "profile/expression.h"
#include "profile/tree.h"

#define METRICS_MAX_EVENTS TREE_MAX_EVENTS
#define METRICS_MAX_DERIVED 32

/* The sampling error of fewer is over a tenth. */
#define METRICS_ENOUGH_SAMPLES 100

struct derived_metric {
	const char *name;
	struct expression formula;
};

struct metric_set {
	const struct profile *profile;
	uint32_t events[METRICS_MAX_EVENTS];
	struct amount totals[METRICS_MAX_EVENTS];
	size_t event_count;
	size_t shown_count; /* the rest are there for the formulas */
	VECTOR(struct derived_metric) derived;
};

struct metric_request {
	const uint32_t *events; /* without any: those that the formulas name, or else all */
	const struct expression *formulas;
	size_t event_count, formula_count;
};

/* Fills the empty set. Without formulas, it gets the usual ratios of its events. */
MUST_CHECK struct error *metric_set_build(struct profile *profile,
					  const struct selection *selection,
					  const struct metric_request *request,
					  struct metric_set *set);

struct derived_value {
	double value;  /* NaN if it has none */
	bool is_rough; /* an event in it has too few samples */
};

/* `weights` has one for each of the set's events. */
struct derived_value metric_set_derive(const struct metric_set *set, size_t metric,
				       const uint64_t *weights);

/* Also serves as SCOPED(metric_set_free). */
void metric_set_free(struct metric_set *set);
