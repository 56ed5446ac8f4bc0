// SPDX-License-Identifier: GPL-2.0-only
/* JSON and CSV, from the same rows. */
#include <math.h>

#include "report/csv.h"
#include "report/json.h"
#include "report/waits_view.h"

static const char *const step_kinds[STEP_KINDS] = {
	[STEP_REGION] = "region", [STEP_INSTRUMENTED] = "function", [STEP_FUNCTION] = "function",
	[STEP_MPI] = "mpi",	  [STEP_CALLERS] = "unknown",	    [STEP_UNSAMPLED] = "unsampled",
};

static json_t *path_json(const struct steps *steps, uint32_t number)
{
	SCOPED(drop_vector) VECTOR(const char *) names = { 0 };
	json_t *path = NULL;

	for (; number; number = step_at(steps, number)->parent)
		if (!vector_push(&names, step_at(steps, number)->name))
			return NULL;
	for (path = json_array(); names.count;)
		path = json_with_item(path, json_text(names.items[--names.count]));
	return path;
}

/* An MPI call, or time before one, has the line of its caller. */
static json_t *place_json(const struct steps *steps, uint32_t number)
{
	const struct step *step = step_at(steps, number), *source = step_source(steps, number);

	return JSON_MEMBERS({ "name", json_text(step->name) },
			    { "kind", json_text(number ? step_kinds[step->kind] : NULL) },
			    { "file", json_text(source->line ? source->file : NULL) },
			    { "line", source->line ? json_figure(source->line) : json_null() },
			    { "offset", json_text(step_has_offset(source) ? source->file : NULL) },
			    { "path", path_json(steps, number) });
}

static json_t *site_json(const struct waits *waits, const struct wait_site *site)
{
	return JSON_MEMBERS({ "pattern", json_text(wait_patterns[site->pattern].key) },
			    { "call", place_json(&waits->trace.steps, site->path) });
}

static json_t *rank_wait_json(const struct rank_wait *wait)
{
	return JSON_MEMBERS({ "rank", json_figure(wait->rank) },
			    { "count", json_figure(wait->count) }, { "ns", json_figure(wait->ns) },
			    { "longest_ns", json_figure(wait->longest_ns) });
}

static json_t *cause_json(const struct waits *waits, const struct wait_cause *cause)
{
	const struct wait_cause *origin = cause->origin ?: cause;

	return JSON_MEMBERS({ "late_rank", json_figure(cause->late_rank) },
			    { "ns", json_figure(cause->ns) },
			    { "code", place_json(&waits->trace.steps, cause->place) },
			    { "origin_rank", json_figure(origin->late_rank) },
			    { "origin", place_json(&waits->trace.steps, origin->place) });
}

static json_t *critical_json(const struct waits *waits, const struct critical_part *part)
{
	return JSON_MEMBERS({ "ns", json_figure(part->ns) },
			    { "imbalance_ns", json_figure(critical_imbalance_ns(part)) },
			    { "rank", json_figure(part->rank) },
			    { "rank_ns", json_figure(part->rank_ns) },
			    { "code", place_json(&waits->trace.steps, part->place) });
}

static json_t *traced_figure(bool is_traced, uint64_t figure)
{
	return json_figure(is_traced ? figure : HPROF_UNKNOWN);
}

static json_t *patterns_json(const uint64_t ns[WAIT_PATTERNS], bool is_traced)
{
	json_t *object = json_object();

	for (int pattern = 0; pattern < WAIT_PATTERNS; pattern++)
		object = json_with_member(object, wait_patterns[pattern].key,
					  traced_figure(is_traced, ns[pattern]));
	return object;
}

static json_t *rank_json(const struct waits *waits, const struct rank_totals *rank)
{
	bool is_traced = trace_seat(&waits->trace, (int32_t)rank->rank);

	return JSON_MEMBERS({ "rank", json_figure(rank->rank) },
			    { "runtime_ns", json_figure(rank->runtime_ns) },
			    { "useful_ns", json_figure(rank->runtime_ns - rank->mpi_ns) },
			    { "mpi_ns", json_figure(rank->mpi_ns) },
			    { "waited_ns", patterns_json(rank->waited_ns, is_traced) },
			    { "caused_ns", traced_figure(is_traced, rank->caused_ns) },
			    { "critical_ns", traced_figure(is_traced, rank->critical_ns) });
}

static json_t *factor_json(double factor)
{
	return isnan(factor) ? json_null() : json_real(factor);
}

static json_t *efficiency_json(const struct efficiency *efficiency)
{
	return JSON_MEMBERS({ "from_sums", json_boolean(efficiency->is_from_sums) },
			    { "parallel", factor_json(efficiency->parallel) },
			    { "load_balance", factor_json(efficiency->load_balance) },
			    { "communication", factor_json(efficiency->communication) },
			    { "serialisation", factor_json(efficiency->serialisation) },
			    { "transfer", factor_json(efficiency->transfer) },
			    { "computation_scaling", factor_json(efficiency->scaling) },
			    { "global", factor_json(efficiency->global) });
}

static json_t *job_json(const struct waits *waits)
{
	const struct trace *trace = &waits->trace;
	const struct clock_report *clocks = &trace->clocks;
	bool is_traced = trace->traced_count;

	return JSON_MEMBERS(
		{ "size", json_figure(trace->seats.count) },
		{ "ranks_read", json_figure(trace->read_count) },
		{ "ranks_traced", json_figure(trace->traced_count) },
		{ "runtime_ns", json_figure(waits->efficiency.runtime_ns) },
		{ "messages", traced_figure(is_traced, trace->messages) },
		{ "collectives", traced_figure(is_traced, trace->collectives) },
		{ "unmatched_sends", traced_figure(is_traced, trace->unmatched_sends) },
		{ "unmatched_receives", traced_figure(is_traced, trace->unmatched_receives) },
		{ "clocks",
		  JSON_MEMBERS({ "measured_offset_ns", json_figure(clocks->measured_ns) },
			       { "estimated_offset_ns", json_figure(clocks->estimated_ns) },
			       { "violations", json_figure(clocks->early) },
			       { "worst_violation_ns", json_figure(clocks->worst_early_ns) },
			       { "violations_left", json_figure(clocks->still_early) }) },
		{ "efficiency", efficiency_json(&waits->efficiency) },
		{ "waited_ns", patterns_json(waits->pattern_ns, is_traced) },
		{ "critical_path_ns", traced_figure(is_traced, waits->critical_ns) });
}

static void put_site(struct json_stream *json, const struct waits *waits,
		     const struct wait_site *site)
{
	json_begin_object(json, NULL);
	json_put_members(json, site_json(waits, site));
	json_put(json, "count", json_figure(site->count));
	json_put(json, "ns", json_figure(site->ns));
	json_begin_array(json, "ranks");
	for (size_t i = 0; i < site->rank_count; i++)
		json_put(json, NULL, rank_wait_json(&site->ranks[i]));
	json_end(json);
	json_begin_array(json, "causes");
	for (size_t i = 0; i < site->cause_count; i++)
		json_put(json, NULL, cause_json(waits, &site->causes[i]));
	json_end(json);
	json_end(json);
}

void waits_view_put_json(struct output *output, const struct waits *waits)
{
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(waits->trace.profile.path));
	json_put_members(&json, job_json(waits));
	json_begin_array(&json, "waits");
	vector_for_each(site, &waits->sites)
		put_site(&json, waits, site);
	json_end(&json);
	json_begin_array(&json, "critical_path");
	vector_for_each(part, &waits->critical)
		json_put(&json, NULL, critical_json(waits, part));
	json_end(&json);
	json_begin_array(&json, "ranks");
	vector_for_each(rank, &waits->ranks)
		json_put(&json, NULL, rank_json(waits, rank));
	json_end(&json);
	json_begin_array(&json, "notes");
	interned_for_each(note, &waits->trace.profile.notes)
		json_put(&json, NULL, json_text(note->text));
	json_end(&json);
	json_begin_array(&json, "warnings");
	interned_for_each(warning, &waits->trace.profile.warnings)
		json_put(&json, NULL, json_text(warning->text));
	json_end(&json);
	json_end(&json);
}

void waits_view_put_csv(struct output *output, const struct waits *waits, enum waits_table table)
{
	struct csv_stream csv = { .output = output };

	if (table == WAITS_TABLE_RANKS)
		vector_for_each(rank, &waits->ranks)
			csv_put(&csv, rank_json(waits, rank));
	if (table == WAITS_TABLE_CRITICAL)
		vector_for_each(part, &waits->critical)
			csv_put(&csv, critical_json(waits, part));
	vector_for_each(site, &waits->sites) {
		for (size_t i = 0; table == WAITS_TABLE_WAITS && i < site->rank_count; i++)
			csv_put(&csv, json_with_members(site_json(waits, site),
							rank_wait_json(&site->ranks[i])));
		for (size_t i = 0; table == WAITS_TABLE_CAUSES && i < site->cause_count; i++)
			csv_put(&csv, json_with_members(site_json(waits, site),
							cause_json(waits, &site->causes[i])));
	}
}
