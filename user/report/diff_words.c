// SPDX-License-Identifier: GPL-2.0-only
/* Sentences and figures. */
#include "report/diff_words.h"

#include <math.h>

#define MOST 0.5

struct figure as_part(double part)
{
	double percent = 100 * fabs(part);
	struct figure figure;

	if (percent > 0 && percent < 0.005)
		return (struct figure){ "<0.01%" };
	snprintf(figure.text, sizeof(figure.text), "%.*f%%",
		 percent > 0 ? (percent < 99.95) + (percent < 0.995) : 0, percent);
	return figure;
}

struct figure as_change(double part)
{
	struct figure figure;

	if (fabs(part) < 0.00005)
		return (struct figure){ "0%" };
	snprintf(figure.text, sizeof(figure.text), "%c%.40s", part < 0 ? '-' : '+',
		 as_part(part).text);
	return figure;
}

struct figure as_cost(const struct diff *diff, double cost)
{
	const struct profile_event *event = diff->sides[DIFF_A].event;
	struct figure figure;

	if (diff->in_shares)
		snprintf(figure.text, sizeof(figure.text), "%.2f%%", cost);
	else if (!event->is_time && cost < 100 && cost > floor(cost))
		snprintf(figure.text, sizeof(figure.text), "%.3g", cost);
	else
		figure = as_weight((uint64_t)round(cost), event->unit);
	return figure;
}

const char *diff_put_place(struct buffer *to, const struct diff_row *row)
{
	buffer_printf(to, "%s", row->file ? basename(row->file) : "");
	if (row->line)
		buffer_printf(to, ":%u%s", row->line, row->is_gone ? " of A" : "");
	return buffer_text(to);
}

static void put_row_name(struct buffer *to, const struct diff *diff, const struct diff_row *row)
{
	/* A function that is gone has no line to look at. */
	const bool has_line = row->first_line && row->estimate.mean[DIFF_B] > 0;
	const struct diff_row *place = has_line ? &diff->lines.rows.items[row->first_line] : row;
	const char *name = row->function ?: row->line ? row->shown_as : NULL;

	if (row->relation == DIFF_CALLER)
		buffer_printf(to, "%s under ", diff->function);
	if (row->loop)
		buffer_printf(to, "the %s in ", row->loop);
	if (name || !place->file)
		buffer_printf(to, "%s", name ?: row->image ?: row->thread ?: row->command ?: "");
	if (place->file) {
		buffer_printf(to, "%s", name ? " at " : "");
		diff_put_place(to, place);
	} else if (!name && !row->image && !row->command) {
		if (diff->request.keys & FLAT_REGION)
			buffer_printf(to, "%s%s", row->region ? "the region " : "",
				      row->region ?: "what is outside of regions");
		else if (row->cpu_plus_one)
			buffer_printf(to, "CPU %u", row->cpu_plus_one - 1);
		else
			buffer_printf(to, "unknown code");
	}
}

/* As in "takes 12.3% more time". */
static void put_growth(struct buffer *to, const struct diff *diff, double part)
{
	const struct profile_event *event = diff->sides[DIFF_B].event;
	const char *size = part > 0 ? "more" : event->is_time ? "less" : "fewer";

	if (diff->in_shares)
		buffer_printf(to, "has a %s %s share", as_part(part).text,
			      part > 0 ? "larger" : "smaller");
	else if (event->is_time)
		buffer_printf(to, "takes %s %s time", as_part(part).text, size);
	else
		buffer_printf(to, "has %s %s %s", as_part(part).text, size, event->name);
}

static void put_row_change(struct buffer *to, const struct diff *diff, const struct diff_row *row)
{
	const struct diff_estimate *cost = &row->estimate;

	put_row_name(to, diff, row);
	buffer_put_u8(to, ' ');
	if (cost->mean[DIFF_A] > 0 && cost->mean[DIFF_B] > 0)
		put_growth(to, diff, cost->change / cost->mean[DIFF_A]);
	else
		buffer_printf(to, "is %s (%s of the total)", cost->change > 0 ? "new" : "gone",
			      as_part(diff_part_of_total(diff, cost->change)).text);
}

static void put_other_changes(struct buffer *to, const struct diff *diff)
{
	size_t others = diff_count_flagged(&diff->table) - 1;

	if (others && diff->request.view == DIFF_FLAT)
		buffer_printf(to, ", and %s changed", as_count_of(others, "other row").text);
}

const char *diff_put_verdict(struct buffer *to, const struct diff *diff)
{
	const struct diff_row *row = diff_main_change(diff);
	const double total = diff_part_of_total(diff, diff->total.change);
	const bool has_noise = diff->total.margin > 0 || diff->in_shares;

	if (diff->total.flagged) {
		bool is_throughout = (diff->shift - 1) / total >= MOST;

		buffer_printf(to, "B ");
		put_growth(to, diff, total);
		buffer_printf(to, " than A%s", is_throughout ? ", across the board" : "");
		if (row) {
			buffer_printf(to, is_throughout ? "; beyond that, " : ": ");
			put_row_change(to, diff, row);
			put_other_changes(to, diff);
		} else if (!is_throughout) {
			buffer_printf(to, ", but no row stands out");
		}
	} else if (row) {
		buffer_printf(to, "In B, ");
		put_row_change(to, diff, row);
		put_other_changes(to, diff);
		if (!diff->in_shares)
			buffer_printf(to, "; the total is %s",
				      has_noise ? "within noise" : "the same");
	} else if (has_noise) {
		buffer_printf(to, "No change beyond noise");
		if (!diff->in_shares)
			buffer_printf(to, ", which is %s of the total",
				      as_part(diff_part_of_total(diff, diff->total.margin)).text);
	} else {
		buffer_printf(to, "No change");
		if (diff->request.min_change > 0)
			buffer_printf(to, " of %g%% of the total or more",
				      100 * diff->request.min_change);
	}
	buffer_put_u8(to, '.');
	return buffer_text(to);
}

const char *diff_put_gate(struct buffer *to, const struct diff *diff, const struct diff_gate *gate)
{
	const struct figure growth = as_part(gate->growth);

	switch (gate->outcome) {
	case DIFF_GATE_PASSED:
		break;
	case DIFF_GATE_UNSURE:
		buffer_printf(
			to,
			"no regression was found, but one of up to %s could hide in the noise; give more runs",
			growth.text);
		break;
	case DIFF_GATE_TOTAL:
		buffer_printf(to, "the total grew by %s, more than --fail-above allows",
			      growth.text);
		break;
	case DIFF_GATE_FUNCTIONS:
		buffer_printf(to,
			      "functions grew by %s of the total, more than --fail-above allows",
			      growth.text);
		break;
	case DIFF_GATE_ONE_FUNCTION:
		buffer_printf(to, "%s grew by %s, more than --fail-function-above allows",
			      gate->row->function, growth.text);
		return buffer_text(to);
	}
	if (gate->row)
		buffer_printf(to, "; %s alone adds %s", gate->row->function,
			      as_part(diff_part_of_total(diff, gate->row->estimate.change)).text);
	return buffer_text(to);
}
