/* SPDX-License-Identifier: GPL-2.0-only */
/* The comparison of a served pair, as the routes under diff/ share it. */
#pragma once

#include "report/diff_sources.h"
#include "report/diff_view.h"
#include "web/route.h"

struct served_diff {
	struct diff diff;
	struct diff_sources reader;
	struct source_files *sources[DIFF_SIDES];
	uint32_t *jobs[DIFF_SIDES];
};

/* `function` is NULL unless the view is of one. The result lasts until the request ends. */
MUST_CHECK struct error *served_compare(const struct route_request *request, enum diff_view view,
					const char *function, bool by_total,
					const struct served_diff **found);

/* Adds `a`, `b`, `own_change`, `margin` and `flagged`, as hprof diff --json has them. */
json_t *json_with_estimate(json_t *object, const struct diff_estimate *estimate);

/* Puts `unit`, `in_shares` and `total`. */
void json_put_diff_scale(struct json_stream *json, const struct diff *diff);

MUST_CHECK struct error *answer_diff_source(const struct route_request *request,
					    struct json_stream *json);
