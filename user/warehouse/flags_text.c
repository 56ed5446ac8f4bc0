// SPDX-License-Identifier: GPL-2.0-only
/* Flags in a terminal. */
#include "warehouse/flags_text.h"

#include <inttypes.h>
#include <math.h>

#include "report/diff_words.h"

#define LONG_HASH 20 /* digits, which no one reads */
#define SHORT_HASH 10
#define DATE_LENGTH 10
#define DETAIL_INDENT 6

struct figure as_stored_cost(double cost, const char *unit, uint8_t decimals)
{
	const bool is_time = !strcmp(unit, "ns");
	struct figure figure;

	cost *= is_time ? 1 : exp10(-decimals);
	if (is_time || cost >= 100)
		return as_weight((uint64_t)fmin(round(cost), 0x1p63), unit);
	snprintf(figure.text, sizeof(figure.text), "%.3g", cost);
	return figure;
}

struct figure as_run_name(const char *commit, int64_t id)
{
	struct figure figure;

	if (commit && strspn(commit, "0123456789abcdef") >= LONG_HASH)
		snprintf(figure.text, sizeof(figure.text), "%.*s", SHORT_HASH, commit);
	else if (commit && strlen(commit) < sizeof(figure.text))
		snprintf(figure.text, sizeof(figure.text), "%s", commit);
	else
		snprintf(figure.text, sizeof(figure.text), "run %" PRId64, id);
	return figure;
}

struct figure as_date(int64_t time)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*s", DATE_LENGTH, as_iso_time(time).text);
	return figure;
}

const char *series_put_name(struct buffer *to, const struct series *series)
{
	if (strcmp(series->project, DEFAULT_PROJECT) != 0)
		buffer_printf(to, "%s/", series->project);
	buffer_printf(to, "%s", series->workload);
	if (strcmp(series->hardware, UNKNOWN_HARDWARE) != 0)
		buffer_printf(to, " on %s", series->hardware);
	return buffer_text(to);
}

static bool is_same_commit(const struct flag_run *a, const struct flag_run *b)
{
	return a->commit && a->commit == b->commit;
}

static void put_range(struct buffer *to, const struct flag_run *from, const struct flag_run *until)
{
	if (from->commit && until->commit && !is_same_commit(from, until))
		buffer_printf(to, "%s..%s", as_run_name(from->commit, from->id).text,
			      as_run_name(until->commit, until->id).text);
	else
		buffer_printf(to, "runs %" PRId64 " to %" PRId64, from->id, until->id);
}

static const char *put_place(struct buffer *to, const struct flag *flag)
{
	const struct flag_run *first = &flag->first_after;

	buffer_printf(to, flag->change.point.is_gradual ? "Over " : "In ");
	put_range(to, &flag->range_from, &flag->range_to);
	if (flag->change.point.is_gradual) {
		buffer_printf(to, ", from %s to %s", as_date(flag->range_from.time).text,
			      as_date(first->time).text);
		return buffer_text(to);
	}
	if (flag->change.point.earliest != flag->change.point.latest)
		buffer_printf(to, ", most likely at %s",
			      as_run_name(first->commit, first->id).text);
	buffer_printf(to, " (%s%s%s)", as_date(first->time).text, first->author ? ", " : "",
		      first->author ?: "");
	if (is_same_commit(&flag->last_before, first))
		buffer_printf(to, "; the commit stayed %s, so look at the machine or the input",
			      as_run_name(first->commit, first->id).text);
	return buffer_text(to);
}

static const char *label_of(const struct flag *flag)
{
	static const char *const fates[] = { [CHANGE_UNCONFIRMED] = "Unconfirmed",
					     [CHANGE_WENT_AWAY] = "Went away",
					     [CHANGE_MOVED] = "Moved" };

	if (flag->acknowledgement.time && flag->change.fate <= CHANGE_UNCONFIRMED)
		return "Acknowledged";
	return fates[flag->change.fate]
		       ?: change_size(&flag->change) > 0 ? "Regression"
							 : "Improvement";
}

static void print_detail(struct output *output, enum style style, const char *text)
{
	output_spaces(output, DETAIL_INDENT);
	output_text(output, style, text);
	output_end_line(output);
}

void flag_print(struct output *output, const struct flag_list *list, const struct flag *flag)
{
	const struct flag_history *history = &list->histories.items[flag->history];
	const struct acknowledgement *made = &flag->acknowledgement;
	const struct change *change = &flag->change;
	const bool is_open = flag_is_open_regression(flag);
	SCOPED(buffer_free) struct buffer text = { 0 };

	output_spaces(output, 2);
	output_printf(output, is_open ? STYLE_HOT : STYLE_HEADING, "%s: ", label_of(flag));
	output_text(output, STYLE_PLAIN, flag_put_summary(&text, list, flag));
	output_printf(output, STYLE_FAINT, "  [%s]", flag->id);
	output_end_line(output);

	text.size = 0;
	buffer_printf(&text, "From %s to %s a run",
		      as_stored_cost(change->point.before, history->unit, history->decimals).text,
		      as_stored_cost(change->point.after, history->unit, history->decimals).text);
	if (flag->name && change->total)
		buffer_printf(&text, ", or %s of the total",
			      as_change(change_size(change) / change->total).text);
	buffer_printf(&text, "; seen in %s", as_count_of(flag->runs_since, "run").text);
	print_detail(output, STYLE_PLAIN, buffer_text(&text));
	text.size = 0;
	print_detail(output, STYLE_PLAIN, put_place(&text, flag));
	if (made->time)
		output_paragraph(output, STYLE_FAINT, DETAIL_INDENT, "Acknowledged on %s%s%s%s%s",
				 as_date(made->time).text, made->by ? " by " : "", made->by ?: "",
				 made->note ? ": " : "", made->note ?: "");
	if (made->time || change->fate > CHANGE_UNCONFIRMED)
		return;
	text.size = 0;
	print_detail(output, STYLE_FAINT, flag_put_command(&text, list, flag));
	text.size = 0;
	print_detail(output, STYLE_FAINT, flag_put_url(&text, list, flag));
}

static void print_heading(struct output *output, const struct flag_history *history, bool has_flags)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	output_text(output, STYLE_HEADING, series_put_name(&name, &history->series));
	if (history->branch)
		output_printf(output, STYLE_PLAIN, ", branch %s", history->branch);
	output_printf(output, STYLE_PLAIN, ": %s%s of %s", history->has_earlier ? "the last " : "",
		      as_count_of(history->run_count, "run").text, history->event);
	if (history->run_count < CHANGES_MIN_RUNS)
		output_printf(output, STYLE_PLAIN, "; it takes %zu to tell a change",
			      CHANGES_MIN_RUNS);
	else if (!has_flags)
		output_printf(output, STYLE_PLAIN, "; no flags");
	output_end_line(output);
	if (history->left_out)
		output_paragraph(
			output, STYLE_FAINT, 2,
			"Left out as damaged, failed, or of a branch with under %zu runs: %s",
			CHANGES_MIN_RUNS, as_count_of(history->left_out, "run").text);
}

/* Open regressions come first. */
static void print_flags(struct output *output, const struct flag_list *list, size_t from, size_t to)
{
	for (int is_open = true; is_open >= false; is_open--) {
		for (size_t i = from; i < to; i++) {
			if (flag_is_open_regression(&list->items.items[i]) != is_open)
				continue;
			output_end_line(output);
			flag_print(output, list, &list->items.items[i]);
		}
	}
}

struct error *flag_list_print(struct output *output, const struct flag_list *list)
{
	size_t open = 0, from = 0, to = 0;

	if (!list->histories.count) {
		output_paragraph(output, STYLE_PLAIN, 0,
				 "There are no runs yet; hprof warehouse add stores one.");
		return NULL;
	}
	for (size_t history = 0; history < list->histories.count; history++) {
		const bool had_flags = to > from;

		for (from = to; to < list->items.count && list->items.items[to].history == history;
		     to++)
			open += flag_is_open_regression(&list->items.items[to]);
		if (had_flags || (history && to > from))
			output_end_line(output);
		print_heading(output, &list->histories.items[history], to > from);
		print_flags(output, list, from, to);
	}
	if (open || list->hidden)
		output_end_line(output);
	if (open)
		output_paragraph(output, STYLE_PLAIN, 0, "%s; --acknowledge ID accepts one.",
				 as_count_of(open, "open regression").text);
	if (list->hidden)
		output_paragraph(output, STYLE_FAINT, 0,
				 "--all also shows %s that went away or only moved.",
				 as_count_of(list->hidden, "change").text);
	return NULL;
}
