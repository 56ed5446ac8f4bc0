// SPDX-License-Identifier: GPL-2.0-only
/* The trees of calls. An only child stands straight below its parent, so that deep stacks fit. */
#include "profile/tree.h"
#include "report/figures.h"
#include "report/views.h"

#define GAP 2
#define TIME_WIDTH 8

enum guide {
	GUIDE_BRANCH,
	GUIDE_LAST_BRANCH,
	GUIDE_PASS,
	GUIDE_NONE
};

static const char *const guides[2][4] = {
	{ "|- ", "`- ", "|  ", "   " },
	{ "├─ ", "└─ ", "│  ", "   " },
};

/* One tree of a view. */
struct wing {
	const char *key, *heading;
	struct tree_request request;
};

struct printer {
	struct output *output;
	const struct section *section;
	const struct metric_set *group;
	const struct tree_request *request;
	struct tree_view view;
	size_t widths[METRICS_MAX_EVENTS + METRICS_MAX_DERIVED]; /* of a group's columns */
	struct buffer margin;
	VECTOR(size_t) margin_sizes; /* for the children of the open node at each depth */
};

static void printer_free(struct printer *printer)
{
	tree_view_free(&printer->view);
	buffer_free(&printer->margin);
	vector_free(&printer->margin_sizes);
}

static size_t find_wings(const struct report_options *options, struct wing wings[2])
{
	const struct metric_set *group = options->group;
	struct tree_request down = { TREE_KEEP_IMAGES, .by_total = true,
				     .percent_limit = options->percent_limit,
				     .other_events = group ? group->events + 1 : NULL,
				     .other_count = group ? group->event_count - 1 : 0 };
	struct tree_request up = down;
	size_t count = 0;

	up.bottom_up = true;
	up.by_total = options->callers_of || options->order == FLAT_BY_TOTAL;
	up.root = options->callers_of;
	down.root = options->callees_of;
	if (options->view == REPORT_TREE)
		wings[count++] = (struct wing){ "tree", "Calls", down };
	if (options->view == REPORT_BOTTOM_UP)
		wings[count++] = (struct wing){ "bottom_up", "Functions and their callers", up };
	if (up.root)
		wings[count++] = (struct wing){ "callers", "Called by", up };
	if (down.root)
		wings[count++] = (struct wing){ "callees", "Calls", down };
	return count;
}

static void get_weights(const struct tree_view *view, uint32_t node, struct tree_weights *row)
{
	for (size_t column = 0; column <= view->other_count; column++)
		row[column] = tree_view_weights(view, node, column);
}

static bool is_only_child(const struct tree_node *nodes, uint32_t number)
{
	return nodes[nodes[number].parent].first_child == number && !nodes[number].next_sibling;
}

/* Whether the node's one callee is itself again. */
static bool recurses(const struct tree_node *nodes, uint32_t number)
{
	const struct tree_node *node = &nodes[number], *child = &nodes[node->first_child];

	return node->first_child && !child->next_sibling && child->name == node->name &&
	       child->image == node->image && child->kind == node->kind &&
	       child->guessed == node->guessed;
}

static void print_group_cell(struct output *output, size_t width, enum style style,
			     const char *text)
{
	output_spaces(output, width - MIN(output_width(text), width));
	output_text(output, style, text);
	output_spaces(output, GAP);
}

/* Prints a group's cells, or with `measures` only widens their columns. */
static void visit_group_cells(struct printer *printer, uint32_t node, bool measures)
{
	struct tree_weights row[METRICS_MAX_EVENTS];

	get_weights(&printer->view, node, row);
	for (size_t i = 0; i < group_column_count(printer->group); i++) {
		struct group_cell cell =
			group_cell(printer->group, i, row, printer->request->by_total);

		if (measures)
			printer->widths[i] = MAX(printer->widths[i], strlen(cell.figure.text));
		else
			print_group_cell(printer->output, printer->widths[i], cell.style,
					 cell.figure.text);
	}
}

static void print_headings(struct printer *printer, const struct wing *wing)
{
	struct output *output = printer->output;
	const struct metric_set *group = printer->group;

	if (!group) {
		output_printf(output, STYLE_HEADING, "%s%s  %s",
			      wing->request.by_total ? "  Total     Self" : "   Self    Total",
			      printer->section->event->off_cpu ? "   Blocked  Runnable" : "",
			      wing->heading);
		output_end_line(output);
		return;
	}
	for (uint32_t at = 0; (at = tree_view_next(&printer->view, at, true));)
		visit_group_cells(printer, at, true);
	for (size_t i = 0; i < group_column_count(group); i++) {
		printer->widths[i] = MAX(printer->widths[i], output_width(group_heading(group, i)));
		print_group_cell(output, printer->widths[i], STYLE_HEADING,
				 group_heading(group, i));
	}
	output_printf(output, STYLE_HEADING, "%s, by %s", wing->heading,
		      wing->request.by_total ? "Total" : "Self");
	output_end_line(output);
}

static void print_figures(const struct printer *printer, const struct tree_node *node,
			  uint64_t self)
{
	struct output *output = printer->output;
	bool by_total = printer->request->by_total;
	const struct amount *first = by_total ? &node->total : &node->self;

	output_percent(output, first->weight, printer->section->total.weight);
	output_spaces(output, GAP);
	output_percent(output, by_total ? self : node->total.weight,
		       printer->section->total.weight);
	if (printer->section->event->off_cpu)
		output_printf(output, STYLE_PLAIN, "  %*s  %*s", TIME_WIDTH,
			      as_duration(amount_blocked_ns(first)).text, TIME_WIDTH,
			      as_duration(first->runnable_ns).text);
	output_spaces(output, GAP);
}

static enum style style_of(const struct tree_node *node)
{
	if (node->kind == TREE_CUT)
		return STYLE_WARNING;
	if (!node->depth)
		return STYLE_HEADING;
	return node->kind == TREE_LOOP ? STYLE_SOURCE : STYLE_PLAIN;
}

static void print_name(const struct printer *printer, const struct tree_node *node, size_t repeats)
{
	const struct profile *profile = printer->section->profile;
	struct output *output = printer->output;
	const char *image = node->image ? profile->images.items[node->image].name : "";

	output_text(output, style_of(node), node->name);
	if (node->kind == TREE_PROCESS)
		output_text(output, STYLE_FAINT, " (process)");
	if (node->kind == TREE_INLINED)
		output_text(output, STYLE_FAINT, " (inlined)");
	if (node->guessed)
		output_text(output, STYLE_WARNING, " [guessed]");
	if (repeats > 1)
		output_printf(output, STYLE_FAINT, " (%zu deep)", repeats);
	if (node->image && *node->name != '[' && strcmp(image, "[unknown]") &&
	    node->image != printer->view.nodes.items[node->parent].image)
		output_printf(output, STYLE_FAINT, "  in %s", image);
	output_end_line(output);
}

/* Moves `*at` to the last node of a run of recursion, which is one line. */
static struct error *print_node(struct printer *printer, uint32_t *at)
{
	const struct tree_node *nodes = printer->view.nodes.items, *node = &nodes[*at];
	const char *const *guide = guides[printer->output->unicode];
	bool begins_callers = printer->request->bottom_up && node->depth == 1;
	bool branches = begins_callers || (node->depth && !is_only_child(nodes, *at));
	bool is_last = !node->next_sibling;
	uint64_t self = node->self.weight;
	size_t repeats = 1;

	for (; recurses(nodes, *at); repeats++) {
		*at = nodes[*at].first_child;
		self += nodes[*at].self.weight;
	}
	if (!node->depth && node != &nodes[nodes[0].first_child])
		output_end_line(printer->output);
	if (printer->group)
		visit_group_cells(printer, node - nodes, false);
	else
		print_figures(printer, node, self);
	printer->margin.size = node->depth ? printer->margin_sizes.items[node->depth - 1] : 0;
	output_text(printer->output, STYLE_FAINT, buffer_text(&printer->margin));
	if (branches) {
		output_text(printer->output, STYLE_FAINT,
			    guide[is_last ? GUIDE_LAST_BRANCH : GUIDE_BRANCH]);
		buffer_printf(&printer->margin, "%s", guide[is_last ? GUIDE_NONE : GUIDE_PASS]);
	}
	print_name(printer, node, repeats);
	TRY_ALLOC(!printer->margin.failed &&
		  vector_reserve(&printer->margin_sizes, nodes[*at].depth + 1));
	printer->margin_sizes.items[nodes[*at].depth] = printer->margin.size;
	return NULL;
}

struct omissions {
	bool light, deep;
};

static struct error *print_wing(struct output *output, const struct section *section,
				const struct wing *wing, struct omissions *omissions)
{
	SCOPED(printer_free)
	struct printer printer = { output, section, section->options->group,
				   .request = &wing->request };

	TRY(tree_view_build_as(section->profile, &section->selection, &wing->request,
			       &printer.view));
	omissions->light |= printer.view.left_out_light;
	omissions->deep |= printer.view.left_out_deep;
	print_headings(&printer, wing);
	for (uint32_t at = 0;
	     (at = tree_view_next(&printer.view, at, true)) && !output_failed(output);)
		TRY(print_node(&printer, &at));
	if (wing->request.root && !printer.view.nodes.items[0].first_child &&
	    !printer.view.left_out_light)
		output_paragraph(output, STYLE_PLAIN, 0, "%s is on none of these stacks",
				 wing->request.root);
	return NULL;
}

struct error *tree_print(struct output *output, const struct section *section)
{
	struct omissions omissions = { 0 };
	struct wing wings[2];

	for (size_t i = 0, count = find_wings(section->options, wings); i < count; i++) {
		if (i)
			output_end_line(output);
		TRY(print_wing(output, section, &wings[i], &omissions));
	}
	if (omissions.light || omissions.deep || !profile_has_stacks(section->profile))
		output_end_line(output);
	if (omissions.light)
		output_paragraph(output, STYLE_FAINT, 0,
				 "Calls below %g%%%s are left out; --percent-limit 0 shows all",
				 section->options->percent_limit,
				 section->options->view == REPORT_BUTTERFLY
					 ? " of the function's Total"
					 : "");
	if (omissions.deep)
		output_paragraph(output, STYLE_FAINT, 0,
				 "Chains end after %d callers; -g shows whole stacks",
				 TREE_MAX_CALLERS);
	if (!profile_has_stacks(section->profile))
		output_paragraph(
			output, STYLE_WARNING, 0,
			section->event->summed
				? "The profile has no call stacks, so callers are unknown"
				: "The recording has no call stacks; record with -g to see callers");
	return NULL;
}

static json_t *node_json(const struct section *section, const struct tree_view *view,
			 uint32_t number)
{
	static const char *const kinds[] = { [TREE_PROCESS] = "process",
					     [TREE_CUT] = "cut",
					     [TREE_FUNCTION] = "function",
					     [TREE_INLINED] = "inlined",
					     [TREE_LOOP] = "loop" };
	const struct tree_node *node = &view->nodes.items[number];
	const char *image = node->image ? section->profile->images.items[node->image].name : NULL;
	struct tree_weights row[METRICS_MAX_EVENTS];
	json_t *object = JSON_MEMBERS(
		{ "depth", json_figure(node->depth) }, { "kind", json_text(kinds[node->kind]) },
		{ "name", json_text(node->name) }, { "image", json_text(image) },
		{ "guessed", json_boolean(node->guessed) });

	if (section->options->group) {
		get_weights(view, number, row);
		return group_with_figures(object, section->options->group, row);
	}
	object = json_with_self(object, &node->self, section->total.weight);
	object = json_with_total(object, node->total.weight, section->total.weight);
	return section_with_waiting(section, object, &node->total);
}

/* A list and not nested objects, as parsers refuse the depths that stacks reach. */
struct error *tree_put(struct rows *rows, const struct section *section)
{
	struct wing wings[2];

	for (size_t i = 0, count = find_wings(section->options, wings); i < count; i++) {
		SCOPED(tree_view_free) struct tree_view view = { 0 };

		TRY(tree_view_build_as(section->profile, &section->selection, &wings[i].request,
				       &view));
		rows->part = wings[i].request.root ? wings[i].key : NULL;
		rows_begin(rows, wings[i].key);
		for (uint32_t at = 0;
		     (at = tree_view_next(&view, at, true)) && !output_failed(rows->output);)
			rows_put(rows, node_json(section, &view, at));
		rows_end(rows);
		if (rows->json && wings[i].request.bottom_up)
			json_put(rows->json, "callers_cut", json_boolean(view.left_out_deep));
	}
	return NULL;
}
