// SPDX-License-Identifier: GPL-2.0-only
/* Ratios of rows that count the same code on the same cores. */
#include "profile/count_metrics.h"

#include <strings.h>

#include "base/clock.h"
#include "profile/ratios.h"

static bool count_the_same(const struct counts *counts, size_t one, size_t other)
{
	const struct count_row *rows = counts->plan->rows.items;
	const struct event *a = count_row_event(counts->plan, &rows[one]);
	const struct event *b = count_row_event(counts->plan, &rows[other]);

	return rows[one].core == rows[other].core && !event_is_uncore(a) && !event_is_uncore(b) &&
	       a->exclude_user == b->exclude_user &&
	       (a->exclude_kernel || counts->facts[one].user_only) ==
		       (b->exclude_kernel || counts->facts[other].user_only);
}

static const struct count_value *find_partner(const struct counts *counts,
					      const struct count_column *column, size_t row,
					      const char *names)
{
	for (size_t other = 0; other < counts->plan->rows.count; other++) {
		const struct count_row *partner = &counts->plan->rows.items[other];
		const struct count_value *value = &column->values[other];

		if (partner->kind <= COUNT_ROW_CORE_TYPE && value->status == COUNT_COUNTED &&
		    value->value.mean > 0 && ratio_names(names, partner->base) &&
		    count_the_same(counts, row, other))
			return value;
	}
	return NULL;
}

struct count_metric count_metric_of(const struct counts *counts, const struct count_column *column,
				    size_t index)
{
	const struct count_row *row = &counts->plan->rows.items[index];
	const struct event *event = count_row_event(counts->plan, row);
	const struct count_value *value = &column->values[index];
	double mean = (double)value->value.mean, elapsed_ns = (double)counts->elapsed_ns.mean;

	if (value->status != COUNT_COUNTED || row->kind > COUNT_ROW_CORE_TYPE || elapsed_ns <= 0)
		return (struct count_metric){ 0 };
	if (event_is_cpu_clock(event))
		return (struct count_metric){ "cpus", "CPUs", mean / elapsed_ns, false,
					      value->scaled };
	for (const struct ratio *ratio = event_ratios; ratio->key; ratio++) {
		const struct count_value *partner =
			ratio_names(ratio->numerator, row->base)
				? find_partner(counts, column, index, ratio->denominator)
				: NULL;

		if (partner)
			return (struct count_metric){ ratio->key, ratio->unit,
						      ratio->times * mean /
							      (double)partner->value.mean,
						      false, value->scaled || partner->scaled };
	}

	double rate = mean / elapsed_ns * NS_PER_S;

	if (!strcasecmp(event->scale_unit ?: "", "Joules"))
		return (struct count_metric){ "watts", "W", rate, false, value->scaled };
	return (struct count_metric){ "per_second", event->scale_unit ?: "", rate, true,
				      value->scaled };
}
