/* SPDX-License-Identifier: GPL-2.0-only */
/* What the terminal views of flags and trends share. */
#pragma once

#include "report/figures.h"
#include "warehouse/flags.h"

/* A cost of one run. */
struct figure as_stored_cost(double cost, const char *unit, uint8_t decimals);

/* A commit as short as git shows it, or else "run 12". */
struct figure as_run_name(const char *commit, int64_t id);
struct figure as_date(int64_t time);

/* As "physics/heat on AMD EPYC". Returns the buffer's text. */
const char *series_put_name(struct buffer *to, const struct series *series);

void flag_print(struct output *output, const struct flag_list *list, const struct flag *flag);
