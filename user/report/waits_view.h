/* SPDX-License-Identifier: GPL-2.0-only */
/* Wait states as text, JSON and CSV. */
#pragma once

#include "analysis/waits.h"
#include "report/output.h"

enum waits_table {
	WAITS_TABLE_WAITS,
	WAITS_TABLE_CAUSES,
	WAITS_TABLE_CRITICAL,
	WAITS_TABLE_RANKS,
	WAITS_TABLES
};

MUST_CHECK struct error *waits_view_print(struct output *output, const struct waits *waits,
					  bool shows_all);
void waits_view_put_json(struct output *output, const struct waits *waits);
void waits_view_put_csv(struct output *output, const struct waits *waits, enum waits_table table);
