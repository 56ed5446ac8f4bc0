/* SPDX-License-Identifier: GPL-2.0-only */
/* The minimum, mean, maximum and imbalance of a row over the ranks of a job. */
#pragma once

#include "profile/ranks.h"
#include "report/views.h"

void rank_columns_add(struct table *table);
void rank_columns_fill(struct table *table, const struct section *section,
		       const struct rank_spread *spread, uint32_t ranks);

/* Its members are null if no rank has any of it. */
json_t *rank_spread_json(const struct rank_spread *spread, uint32_t ranks);

/* The same figures for all of a section, as a paragraph or as `ranks` and `by_rank`. */
MUST_CHECK struct error *ranks_print_total(struct output *output, const struct section *section,
					   uint32_t ranks);
MUST_CHECK struct error *ranks_put_total(struct json_stream *json, const struct section *section,
					 uint32_t ranks);
