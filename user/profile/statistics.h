/* SPDX-License-Identifier: GPL-2.0-only */
/* The few distributions and robust estimates that comparisons need. */
#pragma once

#include <stddef.h>

struct weighted {
	double value, weight;
};

void weighted_sort(struct weighted *items, size_t count);

/* Sorts the items. 0 if there are none. */
double weighted_median(struct weighted *items, size_t count);

/* Reorders the values, in linear time. `part` is 0.5 for the median. 0 if there are none. */
double quantile_of(double *values, size_t count, double part);

/* The chance that Student's |t| exceeds this. */
double student_chance_beyond(double t, double freedom);

/* What Student's |t| exceeds with this chance. INFINITY degrees of freedom give the normal's. */
double student_critical_value(double chance, double freedom);

/* The variance of the logarithm of a variance that was estimated with these degrees of freedom. */
double log_variance_spread(double freedom);
