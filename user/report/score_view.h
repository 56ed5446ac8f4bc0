/* SPDX-License-Identifier: GPL-2.0-only */
/* A score, as text or JSON. */
#pragma once

#include "analysis/score.h"
#include "report/output.h"

struct score_view {
	const struct score *score;
	const char *path;
	const char *filter; /* the path of the one that was applied, or NULL */
	bool is_proposal;   /* that filter has just been written */
	size_t proposed;    /* rules */
	bool lists_regions;
};

MUST_CHECK struct error *score_view_print(struct output *output, const struct score_view *view);
MUST_CHECK struct error *score_view_put(struct output *output, const struct score_view *view);
