// SPDX-License-Identifier: GPL-2.0-only
/* A spread over ranks as cells, as a sentence and as JSON. */
#include "report/rank_columns.h"

#include <math.h>

static const char *const headings[] = { "Min", "Mean", "Max", "Imbalance", "Max rank" };

void rank_columns_add(struct table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(table, headings[i], ALIGN_RIGHT);
}

static struct figure as_mean(const struct rank_balance *balance, const struct section *section)
{
	return as_amount((uint64_t)round(balance->mean), section->event);
}

void rank_columns_fill(struct table *table, const struct section *section,
		       const struct rank_spread *spread, uint32_t ranks)
{
	const struct rank_balance balance = rank_balance_of(spread, ranks);

	if (!spread->count) {
		for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
			table_add(table, STYLE_PLAIN, "%s", "");
		return;
	}
	table_add(table, STYLE_PLAIN, "%s", as_amount(balance.least, section->event).text);
	table_add(table, STYLE_PLAIN, "%s", as_mean(&balance, section).text);
	table_add(table, STYLE_PLAIN, "%s", as_amount(balance.most, section->event).text);
	table_add(table, STYLE_PLAIN, "%.1f%%", 100 * balance.imbalance);
	table_add(table, STYLE_PLAIN, "%u", spread->most_at);
}

json_t *rank_spread_json(const struct rank_spread *spread, uint32_t ranks)
{
	const struct rank_balance balance = rank_balance_of(spread, ranks);
	const bool any = spread->count;

	return JSON_MEMBERS(
		{ "min", json_figure(any ? balance.least : HPROF_UNKNOWN) },
		{ "mean", any ? json_real(balance.mean) : json_null() },
		{ "max", json_figure(any ? balance.most : HPROF_UNKNOWN) },
		{ "imbalance_percent", any ? json_real(100 * balance.imbalance) : json_null() },
		{ "max_rank", json_figure(any ? spread->most_at : HPROF_UNKNOWN) });
}

static struct error *spread_of_all(const struct section *section, struct rank_spread *spread)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };

	TRY(flat_view_build(section->profile, &section->selection, FLAT_OVER_RANKS, FLAT_BY_SELF,
			    &view));
	*spread = view.rows.count ? view.rows.items->self_by_rank : (struct rank_spread){ 0 };
	return NULL;
}

struct error *ranks_print_total(struct output *output, const struct section *section,
				uint32_t ranks)
{
	struct rank_spread spread;

	TRY(spread_of_all(section, &spread));

	const struct rank_balance balance = rank_balance_of(&spread, ranks);

	output_paragraph(
		output, STYLE_PLAIN, 0,
		"Over %s: min %s, mean %s, max %s (rank %u), imbalance %.1f%%",
		as_count_of(ranks, "rank").text, as_amount(balance.least, section->event).text,
		as_mean(&balance, section).text, as_amount(balance.most, section->event).text,
		spread.most_at, 100 * balance.imbalance);
	output_end_line(output);
	return NULL;
}

struct error *ranks_put_total(struct json_stream *json, const struct section *section,
			      uint32_t ranks)
{
	struct rank_spread spread;

	TRY(spread_of_all(section, &spread));
	json_put(json, "ranks", json_figure(ranks));
	json_put(json, "by_rank", rank_spread_json(&spread, ranks));
	return NULL;
}
