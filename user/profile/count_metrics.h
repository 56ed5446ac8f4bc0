/* SPDX-License-Identifier: GPL-2.0-only */
/* What follows from counts: IPC, the clock's rate, miss rates and the like. */
#pragma once

#include "profile/counts.h"

struct count_metric {
	const char *key; /* for programs, such as "ipc"; NULL if the row has no metric */
	const char *unit;
	double value;
	bool is_rate; /* `value` is for each elapsed second, in `unit` or in events */
	bool scaled;  /* it rests on a scaled count */
};

/* The one that says most about the row at `index`. Several runs give the ratio of the means. */
struct count_metric count_metric_of(const struct counts *counts, const struct count_column *column,
				    size_t index);
