// SPDX-License-Identifier: GPL-2.0-only
/* The routes that look at many runs: trends, comparisons and flags. */
#include <errno.h>

#include "warehouse/compare.h"
#include "warehouse/trend.h"
#include "web/warehouse_routes.h"

#define LIMIT_PARAMETERS "confidence min_change min_growth"
#define MAX_GROWTH_PERCENT 1e6

static struct error *query_percent(const struct query *query, const char *name, double least,
				   double most, double *part)
{
	double percent = -1;

	TRY(query_real(query, name, least, most, &percent));
	*part = percent < 0 ? *part : percent / 100;
	return NULL;
}

static struct error *query_noise(const struct query *query, double *confidence, double *min_change)
{
	TRY(query_percent(query, "confidence", 50, 99.9999, confidence));
	return query_percent(query, "min_change", 0, MAX_GROWTH_PERCENT, min_change);
}

static struct error *read_flags_request(const struct warehouse_request *request,
					struct flags_request *asked)
{
	const struct query *query = request->query;

	*asked = FLAGS_DEFAULT_REQUEST;
	asked->event = query_text(query, "event");
	asked->id = *request->id ? request->id : query_text(query, "id");
	TRY(query_run_filter(query, request->storage, &asked->runs));
	TRY(query_flag(query, "all", &asked->all));
	TRY(query_noise(query, &asked->limits.confidence, &asked->limits.min_change));
	return query_percent(query, "min_growth", 0, MAX_GROWTH_PERCENT, &asked->limits.min_growth);
}

static struct error *answer_flags(const struct warehouse_request *request, struct json_stream *json)
{
	SCOPED(flag_list_free) struct flag_list flags = { 0 };
	struct flags_request asked;

	TRY(read_flags_request(request, &asked));
	TRY(warehouse_find_flags(request->warehouse, &asked, &flags));
	return answer_with(json, json_of_flag_list(&flags));
}

static struct error *answer_acknowledgement(const struct warehouse_request *request,
					    struct json_stream *json)
{
	SCOPED(flag_list_free) struct flag_list flags = { 0 };
	struct flags_request asked;

	TRY(read_flags_request(request, &asked));
	TRY(warehouse_acknowledge(request->warehouse, &asked, request->undoes,
				  query_text(request->query, "by"),
				  query_text(request->query, "note"), &flags));
	return answer_with(json, json_of_flag_list(&flags));
}

static struct error *answer_trend(const struct warehouse_request *request, struct json_stream *json)
{
	SCOPED(trend_free) struct trend trend = { 0 };
	const struct query *query = request->query;
	const char *names[QUERY_MAX_PARAMETERS];
	struct trend_request asked = { .runs.last = TREND_DEFAULT_LAST,
				       .event = query_text(query, "event"),
				       .names = names };
	bool of_regions = query_text(query, "region");
	uint64_t top = TREND_DEFAULT_TOP;

	TRY(query_run_filter(query, request->storage, &asked.runs));
	TRY(query_flag(query, "regions", &of_regions));
	TRY(query_flag(query, "children", &asked.with_callees));
	TRY(query_flag(query, "flags", &asked.with_flags));
	TRY(query_count(query, "top", TREND_MAX_NAMES, &top));
	if (query_text(query, of_regions ? "function" : "region"))
		return error_coded(EINVAL,
				   "a trend is of functions or of regions, so name one kind");
	for (size_t i = 0; i < query->count; i++)
		if (!strcmp(query->parameters[i].name, of_regions ? "region" : "function") &&
		    *query->parameters[i].value)
			names[asked.name_count++] = query->parameters[i].value;
	asked.kind = of_regions ? SYMBOL_REGION : SYMBOL_FUNCTION;
	asked.top = top;
	TRY(warehouse_read_trend(request->warehouse, &asked, &trend));
	return answer_with(json, json_of_trend(&trend));
}

static struct error *answer_compare(const struct warehouse_request *request,
				    struct json_stream *json)
{
	SCOPED(stored_comparison_free) struct stored_comparison comparison = { 0 };
	const struct query *query = request->query;
	struct compare_request asked = COMPARE_DEFAULT_REQUEST;
	bool of_regions = false;

	TRY(query_required(query, "a", &asked.sides[DIFF_A]));
	TRY(query_required(query, "b", &asked.sides[DIFF_B]));
	TRY(query_run_filter(query, request->storage, &asked.runs));
	TRY(query_flag(query, "regions", &of_regions));
	TRY(query_noise(query, &asked.confidence, &asked.min_change));
	asked.event = query_text(query, "event");
	asked.runs.last = 0;
	asked.kind = of_regions ? SYMBOL_REGION : SYMBOL_FUNCTION;
	TRY(warehouse_choose_sides(request->warehouse, &asked, &comparison));
	TRY(warehouse_compare_summaries(request->warehouse, &asked, &comparison));
	return diff_print_json(json->output, &comparison.display);
}

const struct warehouse_route history_routes[] = {
	{ "trend", METHODS_READ,
	  FILTER_PARAMETERS " last event function region regions top children flags",
	  answer_trend },
	{ "compare", METHODS_READ, FILTER_PARAMETERS " a b event regions confidence min_change",
	  answer_compare },
	{ "flags", METHODS_READ, FILTER_PARAMETERS " last event id all " LIMIT_PARAMETERS,
	  answer_flags },
	{ "flags/*/acknowledgement", METHODS_CHANGE,
	  FILTER_PARAMETERS " last event " LIMIT_PARAMETERS " by note", answer_acknowledgement },
	{ 0 },
};
