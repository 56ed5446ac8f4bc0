// SPDX-License-Identifier: GPL-2.0-only
/* Instructions in the order of their addresses, each run of them under its source line. */
#include <inttypes.h>

#include "report/annotate.h"
#include "report/figures.h"

#define GAP 2
#define SAMPLES_WIDTH 7
#define FIGURES_WIDTH (PERCENT_WIDTH + GAP + SAMPLES_WIDTH + GAP)
#define MNEMONIC_WIDTH 7
#define TRAP_PERCENT 1.0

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

static void print_source_line(struct lister *lister, const struct code_origin *origin)
{
	struct source_place place = origin->place;
	const char *text = source_files_line(&lister->view->sources, lister->annotation, place);

	if (same_place(place, lister->place))
		return;
	lister->place = place;
	lister->text.size = 0;
	output_spaces(lister->output, FIGURES_WIDTH);
	if (place.file)
		output_printf(lister->output, STYLE_SOURCE, "%s:%u%s%s", basename(place.file),
			      place.line, text && *text ? "  " : "", text ?: "");
	else
		output_text(lister->output, STYLE_FAINT, "[no line]");
	output_spaces(lister->output, GAP);
	output_text(lister->output, STYLE_FAINT, listing_put_inlining(&lister->text, origin));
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

static void print_instruction(struct lister *lister,
			      const struct annotated_instruction *instruction)
{
	struct output *output = lister->output;
	double percent =
		percent_of(instruction->self.weight, lister->annotation->costs->self.weight);

	if (instruction->follows_gap)
		output_end_line(output);
	print_source_line(lister, &instruction->origin);
	print_figures(lister, &instruction->self);
	output_printf(output, STYLE_FAINT, "  %c %*" PRIx64,
		      instruction->is_jump_target ? '>' : ' ', lister->address_width,
		      instruction->address);
	output_spaces(output, GAP);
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

	for (size_t at = start; at < end; at++)
		amount_add(&self, &lister->annotation->instructions.items[at].self);
	print_figures(lister, &self);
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

void listing_print(struct output *output, struct annotate_view *view,
		   const struct annotation *annotation)
{
	size_t count = annotation->instructions.count;
	struct lister lister = {
		.output = output,
		.view = view,
		.annotation = annotation,
		.address_width = snprintf(NULL, 0, "%" PRIx64,
					  annotation->instructions.items[count - 1].address),
	};
	bool folded = false;

	output_printf(output, STYLE_HEADING, "%*s  %*s  %s", PERCENT_WIDTH, "Share", SAMPLES_WIDTH,
		      "Samples", "Code (> marks where jumps land)");
	output_end_line(output);
	for (size_t at = 0; (at = print_cold_run(&lister, at, &folded)) < count; at++)
		print_instruction(&lister, &annotation->instructions.items[at]);
	if (folded) {
		output_end_line(output);
		output_paragraph(output, STYLE_FAINT, 0, "--all shows the cold instructions too");
	}
	buffer_free(&lister.text);
}
