// SPDX-License-Identifier: GPL-2.0-only
/* The call tree. An only callee stands straight below its caller, so that deep stacks fit. */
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

struct printer {
	struct output *output;
	const struct section *section;
	struct tree_view view;
	struct buffer margin;
	VECTOR(size_t) margin_sizes; /* for the callees of the open node at each depth */
	bool hid_some;
};

static void printer_free(struct printer *printer)
{
	tree_view_free(&printer->view);
	buffer_free(&printer->margin);
	vector_free(&printer->margin_sizes);
}

static bool is_shown(const struct printer *printer, uint32_t node)
{
	return node &&
	       section_shows(printer->section, printer->view.nodes.items[node].total.weight);
}

static bool is_only_child(const struct printer *printer, uint32_t number)
{
	const struct tree_node *nodes = printer->view.nodes.items;

	return nodes[nodes[number].parent].first_child == number &&
	       !is_shown(printer, nodes[number].next_sibling);
}

/* Whether the node's one callee is itself again. */
static bool recurses(const struct printer *printer, uint32_t number)
{
	const struct tree_node *nodes = printer->view.nodes.items, *node = &nodes[number];
	const struct tree_node *child = &nodes[node->first_child];

	return is_shown(printer, node->first_child) && is_only_child(printer, node->first_child) &&
	       child->name == node->name && child->image == node->image &&
	       child->kind == node->kind && child->guessed == node->guessed;
}

static void print_figures(const struct printer *printer, const struct amount *total, uint64_t self)
{
	struct output *output = printer->output;

	output_percent(output, total->weight, printer->section->total.weight);
	output_spaces(output, GAP);
	output_percent(output, self, printer->section->total.weight);
	if (printer->section->event->off_cpu)
		output_printf(output, STYLE_PLAIN, "  %*s  %*s", TIME_WIDTH,
			      as_duration(amount_blocked_ns(total)).text, TIME_WIDTH,
			      as_duration(total->runnable_ns).text);
	output_spaces(output, GAP);
}

static void print_name(const struct printer *printer, const struct tree_node *node, size_t repeats)
{
	const struct profile *profile = printer->section->profile;
	struct output *output = printer->output;
	enum style style = node->kind == TREE_PROCESS ? STYLE_HEADING : STYLE_PLAIN;

	output_text(output, node->kind == TREE_CUT ? STYLE_WARNING : style, node->name);
	if (node->kind == TREE_PROCESS)
		output_text(output, STYLE_FAINT, " (process)");
	if (node->kind == TREE_INLINED)
		output_text(output, STYLE_FAINT, " (inlined)");
	if (node->guessed)
		output_text(output, STYLE_WARNING, " [guessed]");
	if (repeats > 1)
		output_printf(output, STYLE_FAINT, " (%zu deep)", repeats);
	if (node->image && *node->name != '[' &&
	    node->image != printer->view.nodes.items[node->parent].image)
		output_printf(output, STYLE_FAINT, "  in %s",
			      profile->images.items[node->image].name);
	output_end_line(output);
}

/* Moves `*at` to the last node of a run of recursion, which is one line. */
static struct error *print_node(struct printer *printer, uint32_t *at)
{
	const struct tree_node *nodes = printer->view.nodes.items, *node = &nodes[*at];
	const char *const *guide = guides[printer->output->unicode];
	bool branches = node->depth && !is_only_child(printer, *at);
	bool is_last = !is_shown(printer, node->next_sibling);
	uint64_t self = node->self.weight;
	size_t repeats = 1;

	for (; recurses(printer, *at); repeats++) {
		*at = nodes[*at].first_child;
		self += nodes[*at].self.weight;
		printer->hid_some |= nodes[*at].next_sibling;
	}
	if (!node->depth && node != &nodes[nodes[0].first_child])
		output_end_line(printer->output);
	print_figures(printer, &node->total, self);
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

struct error *tree_print(struct output *output, const struct section *section)
{
	SCOPED(printer_free) struct printer printer = { .output = output, .section = section };
	bool shown = true;

	TRY(tree_view_build(section->profile, &section->selection, TREE_KEEP_IMAGES,
			    &printer.view));
	output_printf(output, STYLE_HEADING, "  Total     Self%s  Calls",
		      section->event->off_cpu ? "   Blocked  Runnable" : "");
	output_end_line(output);
	for (uint32_t at = 0; (at = tree_view_next(&printer.view, at, shown));) {
		shown = is_shown(&printer, at) && !output_failed(output);
		printer.hid_some |= !shown;
		if (shown)
			TRY(print_node(&printer, &at));
	}
	if (printer.hid_some || !profile_has_stacks(section->profile))
		output_end_line(output);
	if (printer.hid_some)
		output_paragraph(output, STYLE_FAINT, 0,
				 "Calls below %g%% are left out; --percent-limit 0 shows all",
				 section->options->percent_limit);
	if (!profile_has_stacks(section->profile))
		output_paragraph(output, STYLE_WARNING, 0,
				 "The recording has no call stacks; record with -g to see callers");
	return NULL;
}

static json_t *node_json(const struct section *section, const struct tree_node *node)
{
	static const char *const kinds[] = { [TREE_PROCESS] = "process",
					     [TREE_CUT] = "cut",
					     [TREE_FUNCTION] = "function",
					     [TREE_INLINED] = "inlined",
					     [TREE_LOOP] = "loop" };
	const char *image = node->image ? section->profile->images.items[node->image].name : NULL;
	json_t *object = JSON_MEMBERS(
		{ "depth", json_figure(node->depth) }, { "kind", json_text(kinds[node->kind]) },
		{ "name", json_text(node->name) }, { "image", json_text(image) },
		{ "guessed", json_boolean(node->guessed) });

	object = json_with_self(object, &node->self, section->total.weight);
	object = json_with_total(object, node->total.weight, section->total.weight);
	return section_with_waiting(section, object, &node->total);
}

/* A list and not nested objects, as parsers refuse the depths that stacks reach. */
struct error *tree_put(struct json_stream *json, const struct section *section)
{
	SCOPED(tree_view_free) struct tree_view view = { 0 };
	bool shown = true;

	TRY(tree_view_build(section->profile, &section->selection, TREE_KEEP_IMAGES, &view));
	json_begin_array(json, "tree");
	for (uint32_t at = 0; (at = tree_view_next(&view, at, shown));) {
		shown = section_shows(section, view.nodes.items[at].total.weight) &&
			!output_failed(json->output);
		if (shown)
			json_put(json, NULL, node_json(section, &view.nodes.items[at]));
	}
	json_end(json);
	return NULL;
}
