// SPDX-License-Identifier: GPL-2.0-only
/* Instructions in the order of their addresses, under their source lines and beside their loops. */
#include <inttypes.h>

#include "report/annotate.h"
#include "report/figures.h"

#define GAP 2
#define SAMPLES_WIDTH 7
#define FIGURES_WIDTH (PERCENT_WIDTH + GAP + SAMPLES_WIDTH + GAP)
#define MNEMONIC_WIDTH 7
#define TRAP_PERCENT 1.0
#define MAX_BARS 8

/* A longer function is shown only around its samples. */
#define MAX_UNFOLDED 120
#define CONTEXT 4
#define MIN_FOLD 4
#define FOLDED_PERCENT 0.1

struct lister {
	struct output *output;
	struct annotate_view *view;
	const struct annotation *annotation;
	struct source_place place; /* of the last source line printed */
	uint32_t loop;		   /* of the last row */
	struct map entered;	   /* the loops that have had a heading */
	int address_width;
	struct buffer text;
};

const char *listing_put_instruction(struct buffer *to,
				    const struct annotated_instruction *instruction)
{
	if (instruction->size)
		buffer_printf(to, "%-*s%s%s", *instruction->operands ? MNEMONIC_WIDTH : 0,
			      instruction->mnemonic, *instruction->operands ? " " : "",
			      instruction->operands);
	if (instruction->target)
		buffer_printf(to, " <%s>", instruction->target);
	return buffer_text(to);
}

const char *listing_put_inlining(struct buffer *to, const struct code_origin *origin)
{
	if (origin->inlined)
		buffer_printf(to, "[%s, inlined", origin->inlined);
	if (origin->call.file && origin->call.file == origin->place.file)
		buffer_printf(to, " at line %u", origin->call.line);
	else if (origin->call.file)
		buffer_printf(to, " at %s:%u", basename(origin->call.file), origin->call.line);
	if (origin->inlined)
		buffer_put_u8(to, ']');
	return buffer_text(to);
}

static uint32_t depth_of(const struct lister *lister, uint32_t loop)
{
	return loop ? annotation_loop(lister->annotation, loop)->depth : 0;
}

static uint32_t parent_of(const struct lister *lister, uint32_t loop)
{
	return annotation_loop(lister->annotation, loop)->parent;
}

static uint32_t loop_around_both(const struct lister *lister, uint32_t a, uint32_t b)
{
	while (a != b)
		if (depth_of(lister, a) > depth_of(lister, b))
			a = parent_of(lister, a);
		else
			b = parent_of(lister, b);
	return a;
}

static void print_bars(const struct lister *lister)
{
	for (uint32_t bar = 0; bar < MIN(depth_of(lister, lister->loop), MAX_BARS); bar++)
		output_text(lister->output, STYLE_FAINT, lister->output->unicode ? "│ " : "| ");
}

static void print_loop_heading(struct lister *lister, uint32_t number)
{
	const struct hot_loop *loop = annotation_loop(lister->annotation, number);
	struct output *output = lister->output;

	lister->text.size = 0;
	output_spaces(output, FIGURES_WIDTH);
	print_bars(lister);
	output_text(output, STYLE_FAINT, output->unicode ? "┌ " : ", ");
	output_text(output, STYLE_HEADING, structure_put_loop(&lister->text, loop));
	if (map_get(&lister->entered, number, 0))
		output_text(output, STYLE_FAINT, ", continued");
	else if (map_put(&lister->entered, number, 0, true) && loop->copies > 1)
		output_printf(output, STYLE_FAINT, ", compiled as %u loops", loop->copies);
	output_end_line(output);
	lister->place = (struct source_place){ 0 };
}

static void move_to_loop(struct lister *lister, uint32_t loop)
{
	lister->loop = loop_around_both(lister, lister->loop, loop);
	while (lister->loop != loop) {
		uint32_t next = loop;

		while (parent_of(lister, next) != lister->loop)
			next = parent_of(lister, next);
		print_loop_heading(lister, next);
		lister->loop = next;
	}
}

static void print_origin(struct lister *lister, const struct code_origin *origin)
{
	struct source_place place = origin->place;
	const char *text = source_files_line(&lister->view->sources, lister->annotation, place);

	lister->text.size = 0;
	if (place.file)
		output_printf(lister->output, STYLE_SOURCE, "%s:%u%s%s", basename(place.file),
			      place.line, text && *text ? "  " : "", text ?: "");
	else
		output_text(lister->output, STYLE_FAINT, "[no line]");
	if (origin->inlined)
		output_printf(lister->output, STYLE_FAINT, "%*s%s", GAP, "",
			      listing_put_inlining(&lister->text, origin));
}

static void print_source_line(struct lister *lister, const struct code_origin *origin)
{
	if (same_place(origin->place, lister->place))
		return;
	lister->place = origin->place;
	output_spaces(lister->output, FIGURES_WIDTH);
	print_bars(lister);
	print_origin(lister, origin);
	output_end_line(lister->output);
}

static void print_figures(const struct lister *lister, const struct amount *self)
{
	output_percent(lister->output, self->weight, lister->annotation->costs->self.weight);
	output_spaces(lister->output, self->samples ? GAP : GAP + SAMPLES_WIDTH);
	if (self->samples)
		output_printf(lister->output, STYLE_PLAIN, "%*s", SAMPLES_WIDTH,
			      as_count(self->samples).text);
	output_spaces(lister->output, GAP);
}

/* Any instruction may lead elsewhere, by a fault, an interrupt or a signal. */
static void print_callees(const struct lister *lister,
			  const struct annotated_instruction *instruction)
{
	uint64_t weight = instruction->callee_weight,
		 whole = lister->view->annotator.code.total.weight;
	bool is_call = instruction->is_call || !instruction->size;

	if (is_call ? weight : percent_of(weight, whole) >= TRAP_PERCENT)
		output_printf(lister->output, STYLE_WARNING, "  [%s of the profile is in %s]",
			      as_percent(weight, whole).text,
			      is_call ? "this call" : "the kernel or a handler from here");
}

static const char *arrow(const struct output *output, bool is_backward)
{
	if (output->unicode)
		return is_backward ? "↑" : "↓";
	return is_backward ? "^" : "v";
}

static void print_instruction(struct lister *lister,
			      const struct annotated_instruction *instruction)
{
	struct output *output = lister->output;
	double percent =
		percent_of(instruction->self.weight, lister->annotation->costs->self.weight);

	if (instruction->follows_gap)
		output_end_line(output);
	move_to_loop(lister, instruction->loop);
	print_source_line(lister, &instruction->origin);
	print_figures(lister, &instruction->self);
	print_bars(lister);
	output_printf(output, STYLE_FAINT, "  %c %*" PRIx64,
		      instruction->is_jump_target ? '>' : ' ', lister->address_width,
		      instruction->address);
	output_printf(output, STYLE_PLAIN, " %s ",
		      instruction->jumps
			      ? arrow(output, instruction->jump_target <= instruction->address)
			      : " ");
	lister->text.size = 0;
	output_text(output, style_of_percent(percent),
		    listing_put_instruction(&lister->text, instruction));
	print_callees(lister, instruction);
	output_end_line(output);
}

static bool is_notable(const struct lister *lister, size_t at)
{
	const struct annotated_instruction *instruction =
		&lister->annotation->instructions.items[at];
	const struct flat_row *costs = lister->annotation->costs;

	return percent_of(instruction->self.weight, costs->self.weight) >= FOLDED_PERCENT ||
	       percent_of(instruction->callee_weight, costs->total_weight) >= FOLDED_PERCENT;
}

static void print_fold(struct lister *lister, size_t start, size_t end)
{
	struct amount self = { 0 };

	for (size_t at = start; at < end; at++) {
		const struct annotated_instruction *cold =
			&lister->annotation->instructions.items[at];

		amount_add(&self, &cold->self);
		lister->loop = loop_around_both(lister, lister->loop, cold->loop);
	}
	print_figures(lister, &self);
	print_bars(lister);
	output_printf(lister->output, STYLE_FAINT, "    ... %s",
		      as_count_of(end - start, "cold instruction").text);
	output_end_line(lister->output);
	lister->place = (struct source_place){ 0 };
}

/* Prints cold instructions up to the next notable one, and returns that. Sets `folded`. */
static size_t print_cold_run(struct lister *lister, size_t start, bool *folded)
{
	size_t count = lister->annotation->instructions.count, end = start;

	while (end < count && !is_notable(lister, end))
		end++;

	size_t head = start ? CONTEXT : 0, tail = end < count ? CONTEXT : 0;
	bool folds = !lister->view->whole && count > MAX_UNFOLDED &&
		     end - start >= head + MIN_FOLD + tail;

	for (size_t at = start; at < end; at++)
		if (!folds || at < start + head || at >= end - tail)
			print_instruction(lister, &lister->annotation->instructions.items[at]);
		else if (at == start + head)
			print_fold(lister, at, end - tail);
	*folded |= folds;
	return end;
}

static void print_heading(struct output *output)
{
	output_printf(output, STYLE_HEADING, "%*s  %*s  ", PERCENT_WIDTH, "Share", SAMPLES_WIDTH,
		      "Samples");
}

static void print_code(struct lister *lister)
{
	struct output *output = lister->output;
	const struct annotated_instruction *instructions = lister->annotation->instructions.items;
	size_t count = lister->annotation->instructions.count;
	bool folded = false;

	lister->address_width = snprintf(NULL, 0, "%" PRIx64, instructions[count - 1].address);
	print_heading(output);
	output_printf(output, STYLE_HEADING, "Code (%s jumps back, %s jumps ahead, > is a target)",
		      arrow(output, true), arrow(output, false));
	output_end_line(output);
	for (size_t at = 0; (at = print_cold_run(lister, at, &folded)) < count; at++)
		print_instruction(lister, &instructions[at]);
	if (folded) {
		output_end_line(output);
		output_paragraph(output, STYLE_FAINT, 0, "--all shows the cold instructions too");
	}
}

static bool same_origin(const struct code_origin *a, const struct code_origin *b)
{
	return same_place(a->place, b->place) && a->inlined == b->inlined &&
	       same_place(a->call, b->call);
}

/* A few lines without samples between two that have some are shown too. */
static void print_lines_between(struct lister *lister, const struct code_origin *last,
				const struct code_origin *next)
{
	struct code_origin origin = *last;

	if (last->inlined || next->inlined || !last->place.file)
		return;
	if (last->place.file != next->place.file ||
	    next->place.line - last->place.line > CONTEXT + 1) {
		output_end_line(lister->output);
		return;
	}
	while (++origin.place.line < next->place.line &&
	       source_files_line(&lister->view->sources, lister->annotation, origin.place))
		print_source_line(lister, &origin);
}

static void print_imported_lines(struct lister *lister)
{
	const struct annotated_instruction *first = lister->annotation->instructions.items;
	const struct annotated_instruction *end = first + lister->annotation->instructions.count;

	print_heading(lister->output);
	output_text(lister->output, STYLE_HEADING, "Source");
	output_end_line(lister->output);
	for (const struct annotated_instruction *at = first; at < end;) {
		struct annotated_instruction line = { .origin = at->origin };

		if (at > first)
			print_lines_between(lister, &at[-1].origin, &at->origin);
		for (; at < end && same_origin(&at->origin, &line.origin); at++) {
			amount_add(&line.self, &at->self);
			line.callee_weight += at->callee_weight;
		}
		print_figures(lister, &line.self);
		print_origin(lister, &line.origin);
		print_callees(lister, &line);
		output_end_line(lister->output);
	}
}

void listing_print(struct output *output, struct annotate_view *view,
		   const struct annotation *annotation)
{
	struct lister lister = { .output = output, .view = view, .annotation = annotation };

	if (annotation_is_imported(annotation))
		print_imported_lines(&lister);
	else
		print_code(&lister);
	map_free(&lister.entered);
	buffer_free(&lister.text);
}
