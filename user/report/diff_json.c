// SPDX-License-Identifier: GPL-2.0-only
/* A comparison as JSON, and its rows as CSV. */
#include "report/csv.h"
#include "report/diff_view.h"
#include "report/diff_words.h"

static json_t *json_percent(double part, double whole)
{
	return whole > 0 ? json_real(100 * part / whole) : json_null();
}

static json_t *json_unless_zero(uint32_t number)
{
	return number ? json_integer(number) : json_null();
}

static json_t *with_members(json_t *object, json_t *more)
{
	if (json_object_update_new(object, more)) {
		json_decref(object);
		return NULL;
	}
	return object;
}

/* The keys are those of the change that was tested: as it is, in percent, and its bounds. */
static json_t *interval_json(const struct diff_estimate *cost, const char *const keys[4])
{
	const double a = cost->mean[DIFF_A];

	return JSON_MEMBERS(
		{ keys[0], json_real(cost->change) }, { keys[1], json_percent(cost->change, a) },
		{ keys[2], json_percent(cost->change - cost->margin, a) },
		{ keys[3], json_percent(cost->change + cost->margin, a) },
		{ "margin", json_real(cost->margin) }, { "flagged", json_boolean(cost->flagged) });
}

static json_t *means_json(const struct diff_estimate *cost)
{
	return JSON_MEMBERS({ "a", json_real(cost->mean[DIFF_A]) },
			    { "b", json_real(cost->mean[DIFF_B]) });
}

static json_t *figures_json(const struct diff *diff, const struct diff_row *row)
{
	static const char *const keys[] = { "own_change", "own_percent", "own_low_percent",
					    "own_high_percent" };
	const struct diff_estimate *cost = &row->estimate;
	const struct amount *amounts = diff->table.by_total ? row->total : row->self;
	const double a = cost->mean[DIFF_A], b = cost->mean[DIFF_B];
	json_t *object = with_members(
		means_json(cost),
		JSON_MEMBERS({ "a_samples", json_figure(amounts[DIFF_A].samples) },
			     { "b_samples", json_figure(amounts[DIFF_B].samples) },
			     { "change", json_real(b - a) },
			     { "change_percent", json_percent(b - a, a) },
			     { "percent_of_total",
			       json_percent(cost->change, diff->total.mean[DIFF_A]) }));

	return with_members(object, interval_json(cost, keys));
}

static json_t *place_json(const struct diff_row *row)
{
	return JSON_MEMBERS({ "file", json_text(row->file) },
			    { "line", json_unless_zero(row->is_gone ? 0 : row->line) },
			    { "line_in_a", json_unless_zero(row->line_in_a) });
}

static json_t *row_json(const struct diff_display *display, const struct diff_row *row)
{
	static const char *const relations[] = {
		[DIFF_CALLER] = "caller", [DIFF_ITSELF] = "itself", [DIFF_CALLEE] = "callee"
	};
	const struct diff_request *request = &display->diff->request;
	json_t *object = JSON_MEMBERS({ "function", json_text(row->function
								      ?: row->line ? row->shown_as
										   : NULL) },
				      { "image", json_text(row->image) });

	object = with_members(object, place_json(row));
	if (request->view == DIFF_TOP_DOWN || request->view == DIFF_BOTTOM_UP)
		object = json_with_member(object, "depth", json_integer(row->depth));
	if (request->view == DIFF_NEIGHBOURS)
		object = json_with_member(object, "relation", json_text(relations[row->relation]));
	if (request->view == DIFF_SOURCE)
		object = json_with_member(object, "text", json_text(diff_row_text(display, row)));
	if (request->keys & FLAT_LOOP)
		object = json_with_member(object, "loop", json_text(row->loop));
	if (request->keys & FLAT_INSTRUCTION)
		object = json_with_member(object, "offset", json_address(row->offset));
	if (request->keys & (FLAT_COMMAND | FLAT_PROCESS | FLAT_THREAD))
		object = json_with_member(object, "command", json_text(row->command));
	if (request->keys & FLAT_THREAD)
		object = json_with_member(object, "thread", json_text(row->thread));
	if (request->keys & FLAT_REGION)
		object = json_with_member(object, "region", json_text(row->region));
	if (request->keys & FLAT_CPU)
		object = json_with_member(object, "cpu",
					  json_figure((uint64_t)row->cpu_plus_one - 1));
	return with_members(object, figures_json(display->diff, row));
}

static json_t *lines_json(const struct diff *diff, const struct diff_row *row)
{
	const struct diff_row *lines = diff->lines.rows.items;
	json_t *array = json_array();

	for (uint32_t line = row->first_line; line; line = lines[line].next_line)
		array = json_with_item(array, with_members(place_json(&lines[line]),
							   figures_json(diff, &lines[line])));
	return array;
}

static json_t *side_json(const struct diff_display *display, int index)
{
	const struct diff_side *side = &display->diff->sides[index];
	json_t *runs = json_array(), *notes = json_array(), *warnings = json_array();

	vector_for_each(repeat, &display->diff->repeats)
		if (repeat->side == index)
			runs = json_with_item(
				runs,
				JSON_MEMBERS({ "path", json_text(repeat->path) },
					     { "samples", json_figure(repeat->total.samples) },
					     { "weight", json_figure(repeat->total.weight) },
					     { "scale", json_real(repeat->scale) }));
	interned_for_each(note, &side->profile->notes)
		notes = json_with_item(notes, json_text(note->text));
	interned_for_each(warning, &side->profile->warnings)
		warnings = json_with_item(warnings, json_text(warning->text));
	return JSON_MEMBERS({ "path", json_text(side->profile->path) },
			    { "event", json_text(side->event->name) },
			    { "unit", json_text(side->event->unit) },
			    { "exact", json_boolean(side->event->exact) }, { "runs", runs },
			    { "notes", notes }, { "warnings", warnings });
}

static json_t *shift_json(const struct diff *diff)
{
	const double change = diff->shift - 1;

	if (!diff->has_shift)
		return json_null();
	return JSON_MEMBERS({ "percent", json_percent(change, 1) },
			    { "low_percent", json_percent(change - diff->shift_margin, 1) },
			    { "high_percent", json_percent(change + diff->shift_margin, 1) });
}

static json_t *gate_json(const struct diff *diff, const struct diff_gate *gate)
{
	SCOPED(buffer_free) struct buffer reason = { 0 };

	if (!gate)
		return json_null();
	return JSON_MEMBERS({ "failed", json_boolean(diff_gate_failed(gate)) },
			    { "reason", json_text(gate->outcome == DIFF_GATE_PASSED
							  ? NULL
							  : diff_put_gate(&reason, diff, gate)) });
}

struct error *diff_print_json(struct output *output, const struct diff_display *display)
{
	static const char *const keys[] = { "change", "change_percent", "low_percent",
					    "high_percent" };
	const struct diff *diff = display->diff;
	SCOPED(drop_memory) bool *shown = diff_choose_rows(display);
	SCOPED(buffer_free) struct buffer verdict = { 0 };
	struct json_stream json = { .output = output };

	TRY_ALLOC(shown);
	json_begin_object(&json, NULL);
	json_put(&json, "verdict", json_text(diff_put_verdict(&verdict, diff)));
	json_put(&json, "changed",
		 json_boolean(diff->total.flagged || diff_count_flagged(&diff->table)));
	json_put(&json, "gate", gate_json(diff, display->gate));
	json_put(&json, "confidence_percent", json_percent(diff->request.confidence, 1));
	json_put(&json, "knows_run_noise", json_boolean(diff_knows_run_noise(diff)));
	json_put(&json, "in_shares", json_boolean(diff->in_shares));
	json_put(&json, "with_callees", json_boolean(diff->table.by_total));
	for_each_side(side)
		json_put(&json, side == DIFF_A ? "a" : "b", side_json(display, side));
	json_put_precise(&json, "total",
			 with_members(means_json(&diff->total), interval_json(&diff->total, keys)));
	json_put(&json, "shift", shift_json(diff));
	json_begin_array(&json, "notes");
	vector_for_each(note, &diff->notes)
		json_put(&json, NULL, json_text(*note));
	json_end(&json);
	json_begin_array(&json, "rows");
	vector_for_each(number, &diff->table.order) {
		const struct diff_row *row = &diff->table.rows.items[*number];

		if (shown[*number] && !output_failed(output))
			json_put_precise(&json, NULL,
					 json_with_member(row_json(display, row), "lines",
							  lines_json(diff, row)));
	}
	json_end(&json);
	json_end(&json);
	return NULL;
}

struct error *diff_print_csv(struct output *output, const struct diff_display *display)
{
	const struct diff_table *table = &display->diff->table;
	SCOPED(drop_memory) bool *shown = diff_choose_rows(display);
	struct csv_stream csv = { .output = output };

	TRY_ALLOC(shown);
	vector_for_each(number, &table->order)
		if (shown[*number] && !output_failed(output))
			csv_put(&csv, row_json(display, &table->rows.items[*number]));
	return NULL;
}
