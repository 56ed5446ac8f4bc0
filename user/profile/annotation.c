// SPDX-License-Identifier: GPL-2.0-only
/* Joins a function's spots with its code and its lines. */
#include "profile/annotation.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "image/demangle.h"
#include "profile/annotation_levels.h"
#include "profile/sources.h"

/* Of code with no known bounds, or too much of it, only what follows a sample is shown. */
#define WINDOW_SIZE 32
#define MAX_INSTRUCTION_SIZE 15

/* Code to decode. Its last instruction may run on past `size`, as far as `readable`. */
struct stretch {
	uint64_t offset, address, size, readable;
	const uint8_t *bytes;
};

struct builder {
	const struct annotator *annotator;
	struct annotation *annotation;
	struct image *image; /* or NULL */
	struct disassembler *disassembler;
	const struct spot *spot, *end_of_spots;
	uint64_t done; /* the offset behind the last instruction */
	struct level_builder levels;
};

static void builder_free(struct builder *builder)
{
	drop_disassembler(&builder->disassembler);
	level_builder_free(&builder->levels);
}

static struct error *keep(const struct builder *builder, const char *text, const char **kept)
{
	*kept = text ? strings_intern(&builder->annotator->profile->strings, text) : NULL;
	TRY_ALLOC(*kept || !text);
	return NULL;
}

static struct error *keep_place(const struct builder *builder, const struct source_frame *frame,
				struct source_place *place)
{
	place->line = frame->file ? frame->line : 0;
	return keep(builder, place->line ? frame->file : NULL, &place->file);
}

/* Where that fails, the address is the offset. */
static bool locate(const struct builder *builder, uint64_t offset, uint64_t *address)
{
	if (profile_address(builder->annotator->profile, builder->annotation->costs->function,
			    offset, address))
		return true;
	*address = offset;
	return false;
}

static bool whole_stretch(const struct builder *builder, struct stretch *stretch)
{
	struct sampled_code code;

	if (!profile_function_code(builder->annotator->profile, builder->spot->function,
				   builder->spot->offset, &code))
		return false;
	*stretch = (struct stretch){ code.offset, code.range.address, code.range.size,
				     code.range.size, code.range.bytes };
	return true;
}

static bool window_stretch(const struct builder *builder, struct stretch *stretch)
{
	uint64_t address;

	/* A sample marks the start of an instruction, which a caller's offset does not. */
	if (!builder->spot->self.samples || !locate(builder, builder->spot->offset, &address))
		return false;
	*stretch = (struct stretch){ builder->spot->offset, address, 0, 0, NULL };
	for (uint64_t size = WINDOW_SIZE + MAX_INSTRUCTION_SIZE; size && !stretch->bytes; size--) {
		stretch->bytes = image_code(builder->image, address, size);
		stretch->readable = size;
	}
	stretch->size = MIN(stretch->readable, WINDOW_SIZE);
	return stretch->bytes;
}

static bool recorded_symbol_at(const struct builder *builder, uint64_t offset,
			       struct symbol *symbol)
{
	const struct profile *profile = builder->annotator->profile;
	uint64_t number =
		map_get(&profile->function_starts, builder->annotation->function->image, offset);

	if (number)
		*symbol = (struct symbol){ offset, 0, profile->functions.items[number].symbol };
	return number;
}

static struct error *name_target(struct builder *builder, const struct stretch *stretch,
				 uint64_t target, struct annotated_instruction *instruction)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	uint64_t distance = 0;
	struct symbol symbol;

	if (target - stretch->address < stretch->size) {
		instruction->jumps = !instruction->is_call;
		instruction->jump_target = target;
		if (target != stretch->address || !builder->annotation->function->symbol)
			return NULL;
	}
	if (!recorded_symbol_at(builder, stretch->offset + (target - stretch->address), &symbol)) {
		/* A module's file does not say where its other sections or the kernel lay. */
		if (!builder->image || builder->annotation->image->kind == IMAGE_MODULE ||
		    !image_symbol(builder->image, target, &symbol))
			return NULL;
		distance = target - symbol.offset;
	}
	demangle(&text, symbol.name, strstr(symbol.name, ".cold") ? NAME_FULL : NAME_SHORT);
	if (distance)
		buffer_printf(&text, "+0x%" PRIx64, distance);
	TRY_ALLOC(!text.failed);
	return keep(builder, buffer_text(&text), &instruction->target);
}

/* Takes the spots that lie in it. */
static struct error *add_instruction(struct builder *builder, uint64_t offset,
				     struct annotated_instruction *instruction)
{
	struct annotation *annotation = builder->annotation;
	uint32_t frame = builder->spot < builder->end_of_spots ? builder->spot->frame : 0;

	for (; builder->spot < builder->end_of_spots &&
	       builder->spot->offset - offset < MAX(instruction->size, 1);
	     builder->spot++) {
		amount_add(&instruction->self, &builder->spot->self);
		instruction->callee_weight += builder->spot->callee_weight;
	}
	instruction->follows_gap =
		annotation->instructions.count && instruction->size && offset != builder->done;
	builder->done = offset + instruction->size;
	TRY(annotation_is_imported(annotation)
		    ? level_builder_place_by_frame(&builder->levels, frame, instruction)
		    : level_builder_place_by_code(&builder->levels, offset, instruction));
	TRY_ALLOC(vector_push(&annotation->instructions, *instruction));
	return NULL;
}

static struct error *decode(struct builder *builder, const struct stretch *stretch)
{
	if (!builder->disassembler)
		TRY(disassembler_open(profile_image_machine(builder->annotator->profile,
							    builder->annotation->function->image),
				      builder->annotator->syntax, &builder->disassembler));
	builder->annotation->has_code = true;
	for (uint64_t at = builder->done - MIN(builder->done, stretch->offset);
	     at < stretch->size;) {
		struct instruction decoded =
			disassembler_decode(builder->disassembler, stretch->bytes + at,
					    stretch->readable - at, stretch->address + at);
		struct annotated_instruction instruction = { .address = stretch->address + at,
							     .size = decoded.size,
							     .is_call = decoded.is_call };

		TRY(keep(builder, decoded.mnemonic, &instruction.mnemonic));
		TRY(keep(builder, decoded.operands, &instruction.operands));
		if (decoded.has_target)
			TRY(name_target(builder, stretch, decoded.target, &instruction));
		instruction.is_vector = operation_decode(builder->disassembler, stretch->bytes + at,
							 decoded.size, instruction.address)
						.traits &
					OPERATION_VECTOR;
		TRY(add_instruction(builder, stretch->offset + at, &instruction));
		at += decoded.size;
	}
	return NULL;
}

static struct error *add_instructions(struct builder *builder)
{
	while (builder->spot < builder->end_of_spots) {
		const struct spot *spot = builder->spot;
		struct annotated_instruction bare = { 0 };
		struct stretch stretch;

		if (whole_stretch(builder, &stretch) || window_stretch(builder, &stretch))
			TRY(decode(builder, &stretch));
		if (builder->spot != spot)
			continue;
		locate(builder, spot->offset, &bare.address);
		TRY(add_instruction(builder, spot->offset, &bare));
	}
	return NULL;
}

static int compare_address(const void *address, const void *instruction)
{
	return COMPARE(*(const uint64_t *)address,
		       ((const struct annotated_instruction *)instruction)->address);
}

static void mark_jump_targets(struct annotation *annotation)
{
	vector_for_each(jump, &annotation->instructions) {
		struct annotated_instruction *found =
			jump->jumps ? bsearch(&jump->jump_target, annotation->instructions.items,
					      annotation->instructions.count, sizeof(*found),
					      compare_address)
				    : NULL;

		if (found)
			found->is_jump_target = true;
	}
}

static int compare_places(struct source_place a, struct source_place b)
{
	return strcmp(a.file ?: "", b.file ?: "") ?: COMPARE(a.line, b.line);
}

/* An inlined line stands where its call does. */
static int in_source_order(const void *left, const void *right)
{
	const struct annotated_instruction *a = left, *b = right;

	return compare_places(a->origin.inlined ? a->origin.call : a->origin.place,
			      b->origin.inlined ? b->origin.call : b->origin.place)
		       ?: strcmp(a->origin.inlined ?: "", b->origin.inlined ?: "")
		       ?: compare_places(a->origin.place, b->origin.place)
		       ?: COMPARE(a->address, b->address);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;

	return COMPARE(b->self.weight, a->self.weight)
		       ?: compare_places(a->origin.place, b->origin.place);
}

static struct error *sum_lines(struct annotation *annotation)
{
	SCOPED(map_free) struct map places = { 0 }; /* in `lines`, counted from 1 */

	vector_for_each(instruction, &annotation->instructions) {
		struct source_place place = instruction->origin.place;
		uint64_t number = map_get(&places, (uintptr_t)place.file, place.line);

		if (!place.file || !instruction->self.samples)
			continue;
		if (!number) {
			number = annotation->lines.count + 1;
			TRY_ALLOC(vector_push(&annotation->lines,
					      (struct annotated_line){
						      .origin = instruction->origin }) &&
				  map_put(&places, (uintptr_t)place.file, place.line, number));
		}

		struct annotated_line *line = &annotation->lines.items[number - 1];

		amount_add(&line->self, &instruction->self);
		if (!same_place(line->origin.call, instruction->origin.call))
			line->origin.call = (struct source_place){ 0 };
	}
	vector_sort(&annotation->lines, heaviest_first);
	return NULL;
}

static const char *why_no_code(const struct builder *builder)
{
	const struct profile_image *image = builder->annotation->image;

	if (image->kind == IMAGE_JIT)
		return "it was generated at run time, and recordings do not keep such code";
	if (image->kind == IMAGE_UNKNOWN)
		return "its addresses were in no known mapping";
	if (image->kind == IMAGE_NAMED)
		return "the tool that wrote this profile kept no addresses";
	if (image->not_found)
		return image->not_found->message;
	return image_code_problem(builder->image) ?: "its image has no code at these addresses";
}

static struct error *describe(const struct builder *builder, uint64_t offset)
{
	struct annotation *annotation = builder->annotation;
	const struct profile *profile = builder->annotator->profile;
	struct source_frame declared;
	uint64_t address;

	if (annotation->function->symbol && locate(builder, offset, &address)) {
		TRY(image_function(builder->image, address, &declared));
		TRY(keep_place(builder, &declared, &annotation->declaration));
	}
	if (!annotation->has_code)
		TRY(keep(builder, why_no_code(builder), &annotation->code_problem));
	vector_for_each(instruction, &annotation->instructions)
		if (instruction->origin.place.file)
			return NULL;

	const char *otherwise = builder->image
					? "this code has no debug information; build it with -g"
					: why_no_code(builder);

	return keep(builder,
		    profile_lines_problem(profile, annotation->function->image) ?: otherwise,
		    &annotation->lines_problem);
}

struct error *annotation_build(const struct annotator *annotator, const struct flat_row *row,
			       struct annotation *annotation)
{
	struct profile *profile = annotator->profile;
	size_t count;
	const struct spot *spots = hot_code_spots(&annotator->code, row->function, &count);
	SCOPED(builder_free)
	struct builder builder = {
		.annotator = annotator,
		.annotation = annotation,
		.image = profile_open_image(profile, row->image, annotator->search),
		.levels = { .annotation = annotation, .finder.profile = profile },
		.spot = spots,
		.end_of_spots = spots + count,
	};

	annotation->costs = row;
	annotation->function = &profile->functions.items[row->function];
	annotation->image = &profile->images.items[row->image];
	annotation->built_unix_ns = profile_built_unix_ns(profile, row->image);
	TRY(hot_loops_find(profile, annotator->search, &annotator->code, row->function,
			   &annotation->hot_loops));
	TRY(add_instructions(&builder));
	TRY(level_builder_finish(&builder.levels));
	mark_jump_targets(annotation);
	if (annotation_is_imported(annotation))
		vector_sort(&annotation->instructions, in_source_order);
	TRY(sum_lines(annotation));
	return describe(&builder, spots->offset);
}

void annotation_free(struct annotation *annotation)
{
	vector_free(&annotation->instructions);
	vector_free(&annotation->lines);
	vector_free(&annotation->levels);
	hot_loops_free(&annotation->hot_loops);
}
