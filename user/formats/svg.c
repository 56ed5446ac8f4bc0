// SPDX-License-Identifier: GPL-2.0-only
/*
 * A flame graph in one file. Each frame is an inner <svg>, which clips its own label, and whose
 * place is a percentage. So it is whole without its script, which only moves and marks frames.
 */
#include <xxhash.h>

#include "base/text.h"
#include "formats/escape.h"
#include "formats/levels.h"
#include "profile/tree.h"

#define ROOT_NAME "all"

#define MAX_FRAMES 10000
#define MAX_LEVELS 1000
#define MAX_NAME 400 /* bytes */

#define WIDTH 1200
#define ROW 17
#define HEADER 36
#define FOOTER 76
#define LEAST_LABELLED_PERCENT 1.5
#define USER_SHADES 4

extern const char svg_script[];
__asm__(".pushsection .rodata\n"
	".global svg_script\n"
	".hidden svg_script\n"
	"svg_script: .incbin \"user/formats/svg.js\"\n"
	".byte 0\n"
	".popsection");

/* Tints of Okabe and Ito's colours. No kind differs from the others by its hue alone. */
static const char style[] =
	"text{font:12px sans-serif;fill:#111}\n"
	"#title{font-size:16px;font-weight:bold}\n"
	"#frames svg,.button{cursor:pointer}\n"
	".button{text-decoration:underline}\n"
	"rect{stroke:#fff;stroke-width:.5}\n"
	".user0 rect{fill:#efa92e}.user1 rect{fill:#f3b74d}\n"
	".user2 rect{fill:#ed9a45}.user3 rect{fill:#f2ad66}\n"
	".kernel rect{fill:#6cbcec}\n"
	".inlined rect{fill:#fbf0a8}.kernel.inlined rect{fill:#c9e6f8}\n"
	".inlined text{font-style:italic}\n"
	".loop rect{fill:#86d6bd}\n"
	".process rect{fill:#d0d0d0}\n"
	".cut rect{fill:#444}.cut text{fill:#fff}\n"
	".rest rect{fill:#f4f4f4;stroke:#888;stroke-width:1;stroke-dasharray:2}\n"
	"#frames .found rect{fill:#7b2d8e}#frames .found text{fill:#fff}\n"
	"#frames svg:hover rect{stroke:#000;stroke-width:2}\n"
	".below{opacity:.5}.hidden{display:none}\n";

struct graph {
	const struct profile *profile;
	const struct export_options *options;
	FILE *to;
	struct tree_view view;

	uint64_t total;
	uint64_t too_light;	/* the most that a frame can have and be left out */
	uint32_t levels;	/* with the one for all */
	uint32_t process_level; /* 0 if the one process has no name, and so stands for all */
	struct buffer text;
};

/* A box, for a node or for the callees of one that are left out. */
struct box {
	const char *name, *class, *about;
	uint32_t level;
	uint64_t start, value, own;
};

static void graph_free(struct graph *graph)
{
	tree_view_free(&graph->view);
	buffer_free(&graph->text);
}

static uint64_t total_of(const struct graph *graph, uint32_t node)
{
	return export_value(graph->options, &graph->view.nodes.items[node].total);
}

static bool is_drawn(const struct graph *graph, uint32_t node)
{
	return graph->view.nodes.items[node].depth < MAX_LEVELS &&
	       total_of(graph, node) > graph->too_light;
}

static int greatest_first(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* A caller is never lighter than its callee, so the heaviest nodes make a tree. */
static struct error *choose_frames(struct graph *graph)
{
	SCOPED(drop_vector) VECTOR(uint64_t) totals = { 0 };
	const struct tree_node *nodes = graph->view.nodes.items;

	for (uint32_t node = 1; node < graph->view.nodes.count; node++)
		if (is_drawn(graph, node))
			TRY_ALLOC(vector_push(&totals, total_of(graph, node)));
	if (totals.count > MAX_FRAMES) {
		vector_sort(&totals, greatest_first);
		graph->too_light = totals.items[MAX_FRAMES];
	}
	graph->total = total_of(graph, 0);
	graph->process_level = profile_has_processes(graph->profile) || !graph->total;
	graph->levels = 1;
	for (uint32_t node = 1; node < graph->view.nodes.count; node++)
		if (!nodes[node].parent || is_drawn(graph, nodes[node].parent))
			graph->levels =
				MAX(graph->levels, nodes[node].depth + graph->process_level + 1);
	return NULL;
}

static struct error *put_value(struct graph *graph, uint64_t value)
{
	static const char *const units[] = { "ns", "\u00b5s", "ms", "s" };
	const struct profile_event *event =
		&graph->profile->events.items[graph->options->selection.event];
	double time = (double)value;
	size_t unit = 0;

	graph->text.size = 0;
	if (event->is_time && !graph->options->count_samples) {
		for (; time >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
			time /= 1000;
		buffer_printf(&graph->text, "%.*f %s", unit ? 3 : 0, time, units[unit]);
	} else {
		text_put_count(&graph->text, value);
		buffer_printf(&graph->text, " %.40s",
			      graph->options->count_samples ? "samples" : event->unit);
	}
	TRY_ALLOC(!graph->text.failed);
	return escape_xml(graph->to, buffer_text(&graph->text));
}

static struct error *put_name(struct graph *graph, const char *name)
{
	size_t length = strnlen(name, MAX_NAME);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	graph->text.size = 0;
	buffer_printf(&graph->text, "%.*s%s", (int)length, name, name[length] ? "\u2026" : "");
	TRY_ALLOC(!graph->text.failed);
	return escape_xml(graph->to, buffer_text(&graph->text));
}

/* The script takes the name from the tooltip's first line. */
static struct error *put_box(struct graph *graph, const struct box *box)
{
	double width = graph->total ? percent_of(box->value, graph->total) : 100;
	FILE *to = graph->to;

	fprintf(to,
		"<svg class=\"%s\" x=\"%.7f%%\" y=\"%u\" width=\"%.7f%%\" height=\"%d\"><title>",
		box->class, percent_of(box->start, graph->total),
		(graph->levels - 1 - box->level) * ROW, width, ROW);
	TRY(put_name(graph, box->name));
	fputc('\n', to);
	TRY(put_value(graph, box->value));
	fprintf(to, ", %.2f%%", percent_of(box->value, graph->total));
	if (box->own)
		fprintf(to, "; self %.2f%%", percent_of(box->own, graph->total));
	if (*box->about) {
		fputc('\n', to);
		TRY(put_name(graph, box->about));
	}
	fputs("</title><rect width=\"100%\" height=\"100%\"/><text x=\"3\" y=\"13\">", to);
	if (width >= LEAST_LABELLED_PERCENT)
		TRY(put_name(graph, box->name));
	fputs("</text></svg>\n", to);
	return NULL;
}

static bool is_in_kernel(const struct profile *profile, const struct tree_node *node)
{
	return node->image &&
	       profile_frame_in_kernel(profile, &(struct profile_frame){ .image = node->image });
}

static const char *class_of(const struct tree_node *node, bool in_kernel)
{
	static const char *const shades[USER_SHADES] = { "user0", "user1", "user2", "user3" };

	switch (node->kind) {
	case TREE_PROCESS:
		return "process";
	case TREE_CUT:
		return "cut";
	case TREE_LOOP:
		return "loop";
	case TREE_INLINED:
		return in_kernel ? "kernel inlined" : "inlined";
	default:
		return in_kernel
			       ? "kernel"
			       : shades[XXH3_64bits(node->name, strlen(node->name)) % USER_SHADES];
	}
}

static struct error *put_node(struct graph *graph, uint32_t number, uint64_t start)
{
	static const char *const kinds[] = {
		[TREE_PROCESS] = "process", [TREE_CUT] = "the callers of these stacks are unknown",
		[TREE_FUNCTION] = "in ",    [TREE_INLINED] = "inlined, in ",
		[TREE_LOOP] = "in ",
	};
	const struct tree_node *node = &graph->view.nodes.items[number];
	SCOPED(buffer_free) struct buffer name = { 0 };
	SCOPED(buffer_free) struct buffer about = { 0 };
	bool in_kernel = is_in_kernel(graph->profile, node);
	uint32_t level = graph->process_level + node->depth;

	export_put_name(&name, level ? node->name : ROOT_NAME, node->guessed);
	buffer_printf(&name, "%s", in_kernel ? " [k]" : "");
	buffer_printf(&about, "%s%s", level ? kinds[node->kind] : "",
		      node->image ? graph->profile->images.items[node->image].name : "");
	TRY_ALLOC(!name.failed && !about.failed);
	return put_box(graph,
		       &(struct box){ buffer_text(&name), class_of(node, in_kernel),
				      buffer_text(&about), level, start, total_of(graph, number),
				      export_value(graph->options, &node->self) });
}

/* Without this box, what is left out would look like its caller's own cost. */
static struct error *put_rest(struct graph *graph, uint32_t caller, uint64_t start)
{
	const struct tree_node *nodes = graph->view.nodes.items;
	char name[32];
	struct box rest = { .name = name,
			    .class = "rest",
			    .about = "too small or too deep to draw; hprof report has them",
			    .level = graph->process_level + (caller ? nodes[caller].depth + 1 : 0),
			    .start = start };
	size_t count = 0;

	for (uint32_t node = nodes[caller].first_child; node; node = nodes[node].next_sibling) {
		if (is_drawn(graph, node)) {
			rest.start += total_of(graph, node);
		} else {
			rest.value += total_of(graph, node);
			count++;
		}
	}
	snprintf(name, sizeof(name), "[%zu more]", count);
	return rest.value ? put_box(graph, &rest) : NULL;
}

/* Each box comes after its caller's, and before that of its caller's next sibling. */
static struct error *put_frames(struct graph *graph)
{
	uint64_t starts[MAX_LEVELS + 1] = { 0 }; /* of the next frame at each depth */
	bool drawn = true;

	if (graph->process_level)
		TRY(put_box(graph,
			    &(struct box){ ROOT_NAME, "process", "", .value = graph->total }));
	TRY(put_rest(graph, 0, 0));
	for (uint32_t at = 0;
	     (at = tree_view_next(&graph->view, at, drawn)) && !ferror(graph->to);) {
		uint32_t depth = graph->view.nodes.items[at].depth;

		drawn = is_drawn(graph, at);
		if (!drawn)
			continue;
		TRY(put_node(graph, at, starts[depth]));
		TRY(put_rest(graph, at, starts[depth]));
		starts[depth + 1] = starts[depth];
		starts[depth] += total_of(graph, at);
	}
	return NULL;
}

static void put_legend(FILE *to, uint32_t y)
{
	static const char *const kinds[][2] = {
		{ "user0", "function" },    { "inlined", "inlined" }, { "loop", "loop" },
		{ "kernel", "kernel [k]" }, { "cut", "cut stack" },   { "rest", "not drawn" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		fprintf(to,
			"<g class=\"%s\"><rect x=\"%zu\" y=\"%u\" width=\"76\" height=\"%d\"/>"
			"<text x=\"%zu\" y=\"%u\">%s</text></g>\n",
			kinds[i][0], 12 + 80 * i, y, ROW, 16 + 80 * i, y + 13, kinds[i][1]);
}

static struct error *put_title(struct graph *graph)
{
	const struct profile *profile = graph->profile;

	TRY(put_name(graph, profile->path));
	fputs(": ", graph->to);
	TRY(put_name(graph, profile->events.items[graph->options->selection.event].name));
	fputs(", ", graph->to);
	return put_value(graph, graph->total);
}

static struct error *write_svg(const struct profile *profile, const struct export_options *options,
			       FILE *to)
{
	SCOPED(graph_free)
	struct graph graph = { .profile = profile, .options = options, .to = to };

	TRY(tree_view_build(profile, &options->selection, TREE_KEEP_IMAGES, &graph.view));
	TRY(choose_frames(&graph));

	uint32_t bottom = HEADER + graph.levels * ROW;

	fprintf(to,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
		"<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text id=\"title\" x=\"12\" y=\"24\">",
		WIDTH, bottom + FOOTER, style);
	TRY(put_title(&graph));
	fputs("</text>\n", to);
	put_legend(to, bottom + 50);
	fprintf(to, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" height=\"%u\">\n", HEADER,
		graph.levels * ROW);
	TRY(put_frames(&graph));
	fprintf(to,
		"</svg>\n<text id=\"details\" x=\"12\" y=\"%u\"></text>\n"
		"<text id=\"controls\" class=\"hidden\" x=\"12\" y=\"%u\">"
		"<tspan id=\"search\" class=\"button\">Search (/)</tspan>"
		"<tspan id=\"reset\" class=\"button\" dx=\"20\">Reset (Esc)</tspan>"
		"<tspan id=\"status\" dx=\"20\"></tspan></text>\n"
		"<script><![CDATA[\n%s]]></script>\n</svg>\n",
		bottom + 20, bottom + 40, svg_script);
	return NULL;
}

const struct exporter svg_exporter = {
	.name = "svg",
	.write = write_svg,
};
