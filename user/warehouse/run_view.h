/* SPDX-License-Identifier: GPL-2.0-only */
/* Stored runs in a terminal. */
#pragma once

#include "report/figures.h"
#include "report/output.h"
#include "warehouse/sheet.h"

/* A hash is shortened, and other names are only cut to what a figure holds. */
struct figure as_commit(const char *commit);

/* Columns that are the same in all rows go to the heading. */
MUST_CHECK struct error *run_list_print(struct output *output, const struct run_list *list);
MUST_CHECK struct error *series_list_print(struct output *output, const struct series_list *list);

/* `limit` is 0 for all rows. */
MUST_CHECK struct error *run_sheet_print(struct output *output, const struct stored_run *run,
					 const struct run_sheet *sheet, size_t limit);
