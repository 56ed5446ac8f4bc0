// SPDX-License-Identifier: GPL-2.0-only
/* A function's loops and inlined calls, with their shares. */
#include <inttypes.h>

#include "report/annotate.h"
#include "report/figures.h"

#define MIN_LEVEL_PERCENT 1.0
#define MIN_HOT_PERCENT 5.0
#define MAX_HOT_LOOPS 3
#define MAX_INDENTED_DEPTH 24

double structure_vector_percent(const struct hot_loop *loop)
{
	const struct instruction_mix *mix = loop->sampled.all > 0 ? &loop->sampled : &loop->code;

	return mix->all > 0 ? 100 * mix->vector / mix->all : 0;
}

const char *structure_put_loop(struct buffer *to, const struct hot_loop *loop)
{
	if (loop->place.file)
		buffer_printf(to, "loop at %s:%u", basename(loop->place.file), loop->place.line);
	else
		buffer_printf(to, "loop at 0x%" PRIx64, loop->address);
	return buffer_text(to);
}

/* Only a loop without any is 0%. */
static struct figure as_vector_percent(const struct hot_loop *loop)
{
	double percent = structure_vector_percent(loop);
	struct figure figure = { "<1%" };

	if (percent >= 1 || !loop->vector_bits)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%", percent);
	return figure;
}

static bool is_hotter(const struct hot_loop *a, const struct hot_loop *b)
{
	return a->own_weight != b->own_weight ? a->own_weight > b->own_weight : a < b;
}

/* By their own weight, as an outer loop is hot merely through those in it. */
void structure_add_hot_loops(struct table *table, const struct annotate_view *view,
			     const struct annotation *annotation)
{
	uint64_t whole = annotation->costs->self.weight;
	const struct hot_loop *last = NULL;

	for (int row = 0; row < (view->whole ? 100 / MIN_HOT_PERCENT : MAX_HOT_LOOPS); row++) {
		SCOPED(buffer_free) struct buffer name = { 0 };
		const struct hot_loop *next = NULL;

		vector_for_each(loop, &annotation->hot_loops.loops)
			if (percent_of(loop->own_weight, whole) >= MIN_HOT_PERCENT &&
			    (!last || is_hotter(last, loop)) && (!next || is_hotter(loop, next)))
				next = loop;
		if (!next)
			return;
		table_add_percent(table, next->self.weight, whole);
		table_add(table, STYLE_HEADING, "%s", structure_put_loop(&name, next));
		if (next->vector_bits)
			table_add(table, STYLE_PLAIN, "%s vector instructions, of up to %u bits",
				  as_vector_percent(next).text, next->vector_bits);
		else
			table_add(table, STYLE_PLAIN, "no vector instructions");
		last = next;
	}
}

static bool is_shown(const struct annotate_view *view, const struct annotation *annotation,
		     const struct annotated_level *level)
{
	const struct hot_loop *loop = annotation_loop(annotation, level->loop);

	if (view->whole)
		return level->self.samples || level->calls;
	return percent_of(level->self.weight, annotation->costs->self.weight) >=
		       MIN_LEVEL_PERCENT ||
	       (level->calls && !level->inlined &&
		(!loop || percent_of(loop->total_weight - loop->self.weight,
				     annotation->costs->total_weight) >= MIN_LEVEL_PERCENT));
}

static void put_level(struct buffer *to, struct annotate_view *view,
		      const struct annotation *annotation, const struct annotated_level *level)
{
	const struct hot_loop *loop = annotation_loop(annotation, level->loop);
	const char *text =
		level->inlined ? NULL : source_files_line(&view->sources, annotation, level->place);

	buffer_printf(to, "%*s", 2 * (int)MIN(level->depth - 1, MAX_INDENTED_DEPTH), "");
	if (loop)
		structure_put_loop(to, loop);
	else
		buffer_printf(to, "%s%s", level->inlined ?: "loop",
			      level->inlined ? ", inlined" : "");
	if (!loop && level->place.file)
		buffer_printf(to, " at %s:%u", basename(level->place.file), level->place.line);
	if (text && *text)
		buffer_printf(to, "  %s", text);
	if (loop && level->calls && loop->total_weight > loop->self.weight)
		buffer_printf(
			to, "  [%s of the profile with its calls]",
			as_percent(loop->total_weight, view->annotator.code.total.weight).text);
}

struct error *structure_print(struct output *output, struct annotate_view *view,
			      const struct annotation *annotation)
{
	size_t count = annotation->levels.count;
	SCOPED(drop_memory) bool *shown = calloc(count + 1, sizeof(*shown));
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };

	TRY_ALLOC(shown);
	for (size_t number = count; number; number--) {
		const struct annotated_level *level = &annotation->levels.items[number - 1];

		shown[number] |= is_shown(view, annotation, level);
		shown[level->parent] |= shown[number];
	}
	if (!shown[0])
		return NULL;
	table_add_column(&table, "Share", ALIGN_RIGHT);
	if (annotation->hot_loops.loops.count)
		table_add_column(&table, "Vector", ALIGN_RIGHT);
	table_add_column(&table, "Loops and inlined calls", ALIGN_LEFT);
	vector_for_each(level, &annotation->levels) {
		const struct hot_loop *loop = annotation_loop(annotation, level->loop);

		if (!shown[level - annotation->levels.items + 1])
			continue;
		text.size = 0;
		put_level(&text, view, annotation, level);
		table_add_percent(&table, level->self.weight, annotation->costs->self.weight);
		if (annotation->hot_loops.loops.count)
			table_add(&table, STYLE_PLAIN, "%s",
				  loop ? as_vector_percent(loop).text : "");
		table_add(&table, STYLE_PLAIN, "%s", buffer_text(&text));
	}
	TRY_ALLOC(!text.failed);
	TRY(table_print(&table, output, 0));
	output_end_line(output);
	return NULL;
}
