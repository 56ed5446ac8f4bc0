// SPDX-License-Identifier: GPL-2.0-only
/* Flags as JSON. */
#include <math.h>

#include "warehouse/flags.h"
#include "warehouse/run_json.h"

#define MARGIN_ERRORS 2

static json_t *json_of_words(const char *(*put)(struct buffer *, const struct flag_list *,
						const struct flag *),
			     const struct flag_list *list, const struct flag *flag)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	put(&text, list, flag);
	return text.failed ? NULL : json_text(buffer_text(&text));
}

static json_t *json_of_run(const struct flag_run *run)
{
	return JSON_MEMBERS({ "run", json_integer(run->id) }, { "time", json_of_time(run->time) },
			    { "commit", json_text(run->commit) },
			    { "author", json_text(run->author) },
			    { "has_raw", json_boolean(run->has_raw) });
}

static json_t *json_of_side(const struct flag_run *runs, size_t count, bool *has_raw)
{
	json_t *ids = json_array();

	for (size_t i = 0; i < count; i++) {
		ids = json_with_item(ids, json_integer(runs[i].id));
		*has_raw &= runs[i].has_raw;
	}
	return ids;
}

static json_t *json_of_diff(const struct flag_list *list, const struct flag *flag)
{
	bool has_raw = true;
	json_t *a = json_of_side(flag->before.runs, flag->before.count, &has_raw);
	json_t *b = json_of_side(flag->after.runs, flag->after.count, &has_raw);

	return JSON_MEMBERS({ "a", a }, { "b", b }, { "has_raw", json_boolean(has_raw) },
			    { "command", json_of_words(flag_put_command, list, flag) },
			    { "url", json_of_words(flag_put_url, list, flag) });
}

static json_t *json_of_percent(double part, double whole)
{
	return whole > 0 ? json_real(100 * part / whole) : json_null();
}

static json_t *json_of_size(const struct change *change)
{
	const struct change_point *point = &change->point;
	const double size = change_size(change), own = change->appears ? 0 : point->before;

	return JSON_MEMBERS(
		{ "before", json_real(point->before) }, { "after", json_real(point->after) },
		{ "change", json_real(size) }, { "change_percent", json_of_percent(size, own) },
		{ "margin_percent",
		  json_of_percent(MARGIN_ERRORS * hypot(point->before_error, point->after_error),
				  own) },
		{ "percent_of_total", json_of_percent(size, change->total) });
}

static json_t *json_of_history_key(const struct flag_history *history)
{
	return JSON_MEMBERS({ "project", json_text(history->series.project) },
			    { "workload", json_text(history->series.workload) },
			    { "hardware", json_text(history->series.hardware) },
			    { "series", json_integer(history->series.id) },
			    { "branch", json_text(history->branch) },
			    { "event", json_text(history->event) },
			    { "unit", json_text(history->unit) });
}

static json_t *json_of_acknowledgement(const struct acknowledgement *made)
{
	if (!made->time)
		return json_null();
	return JSON_MEMBERS({ "by", json_text(made->by) }, { "note", json_text(made->note) },
			    { "time", json_of_time(made->time) });
}

static const char *shape_name(const struct change *change)
{
	if (change->point.is_gradual)
		return "drift";
	return change->appears ? "appeared" : change->vanishes ? "vanished" : "step";
}

json_t *json_of_flag(const struct flag_list *list, const struct flag *flag)
{
	const struct change *change = &flag->change;
	json_t *object = JSON_MEMBERS(
		{ "id", json_text(flag->id) }, { "state", json_text(flag_state_name(flag)) },
		{ "direction", json_text(change_size(change) > 0 ? "regression" : "improvement") },
		{ "scope", json_text(change_scope_name(change->scope)) },
		{ "name", json_text(flag->name) },
		{ "function", json_text(change->scope == SCOPE_FUNCTION ? flag->name : NULL) },
		{ "shape", json_text(shape_name(change)) },
		{ "summary", json_of_words(flag_put_summary, list, flag) });

	object = json_with_members(object,
				   json_of_history_key(&list->histories.items[flag->history]));
	object = json_with_members(object, json_of_size(change));
	return json_with_members(
		object,
		JSON_MEMBERS(
			{ "partner", json_text(flag->partner) },
			{ "commit", json_text(flag->first_after.commit) },
			{ "last_before", json_of_run(&flag->last_before) },
			{ "first_after", json_of_run(&flag->first_after) },
			{ "range", JSON_MEMBERS({ "from", json_of_run(&flag->range_from) },
						{ "to", json_of_run(&flag->range_to) }) },
			{ "runs_since", json_figure(flag->runs_since) },
			{ "diff", json_of_diff(list, flag) },
			{ "acknowledgement", json_of_acknowledgement(&flag->acknowledgement) }));
}

json_t *json_of_flag_list(const struct flag_list *list)
{
	json_t *workloads = json_array(), *flags = json_array(), *unconfirmed = json_array();
	size_t open = 0;

	vector_for_each(history, &list->histories)
		workloads = json_with_item(
			workloads,
			json_with_members(
				json_of_history_key(history),
				JSON_MEMBERS({ "runs", json_figure(history->run_count) },
					     { "left_out", json_figure(history->left_out) },
					     { "has_earlier", json_boolean(history->has_earlier) },
					     { "is_judged", json_boolean(history->run_count >=
									 CHANGES_MIN_RUNS) })));
	vector_for_each(flag, &list->items) {
		json_t **array = flag->change.fate == CHANGE_UNCONFIRMED ? &unconfirmed : &flags;

		*array = json_with_item(*array, json_of_flag(list, flag));
		open += flag_is_open_regression(flag);
	}
	return JSON_MEMBERS({ "open_regressions", json_figure(open) },
			    { "hidden", json_figure(list->hidden) }, { "workloads", workloads },
			    { "flags", flags }, { "unconfirmed", unconfirmed });
}
