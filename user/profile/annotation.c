// SPDX-License-Identifier: GPL-2.0-only
/* Joins a function's spots with its code and its lines. */
#include "profile/annotation.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "image/demangle.h"
#include "profile/sources.h"

/* Of a larger function, and of code with no known bounds, only what follows a sample is shown. */
#define MAX_FUNCTION_SIZE (16 * MIB)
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
	VECTOR(uint64_t) jump_targets;
};

static void builder_free(struct builder *builder)
{
	drop_disassembler(&builder->disassembler);
	vector_free(&builder->jump_targets);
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

static struct error *find_origin(const struct builder *builder, uint64_t offset,
				 struct code_origin *origin)
{
	const struct source_frame *frames;
	uint64_t address;
	size_t count;

	if (!locate(builder, offset, &address))
		return NULL;
	TRY(image_frames(builder->image, address, &frames, &count));
	if (count > 1) {
		TRY(keep(builder, frames[count - 1].function ?: "[inlined]", &origin->inlined));
		TRY(keep_place(builder, &frames[0], &origin->call));
	}
	return count ? keep_place(builder, &frames[count - 1], &origin->place) : NULL;
}

/* As it ran: the kernel patches its own code, and relocates that of modules. */
static bool embedded_stretch(const struct builder *builder, struct stretch *stretch)
{
	vector_for_each(code, &builder->annotation->image->code) {
		if (builder->spot->offset - code->offset >= code->size)
			continue;
		stretch->offset = code->offset;
		stretch->size = stretch->readable = code->size;
		stretch->bytes = code->bytes;
		locate(builder, code->offset, &stretch->address);
		return true;
	}
	return false;
}

/* The bounds of the function, as distances from the spot, which lies at `address`. */
static bool find_bounds(const struct builder *builder, uint64_t address, uint64_t *before,
			uint64_t *size)
{
	const struct profile_function *function = builder->annotation->function;
	uint64_t start, end;

	if (function->symbol) {
		*before = builder->spot->offset - function->offset;
		*size = function->size;
	} else if (image_function_bounds(builder->image, address, &start, &end)) {
		*before = address - start;
		*size = end - start;
	} else {
		return false;
	}
	return *before < *size && *before <= builder->spot->offset && *size <= MAX_FUNCTION_SIZE;
}

static bool file_stretch(const struct builder *builder, struct stretch *stretch)
{
	uint64_t address, before, size;

	if (!locate(builder, builder->spot->offset, &address))
		return false;
	if (find_bounds(builder, address, &before, &size)) {
		*stretch = (struct stretch){ builder->spot->offset - before, address - before, size,
					     size,
					     image_code(builder->image, address - before, size) };
		return stretch->bytes;
	}
	/* A sample marks the start of an instruction, which a caller's offset does not. */
	if (!builder->spot->self.samples)
		return false;
	*stretch = (struct stretch){ builder->spot->offset, address, 0, 0, NULL };
	for (size = WINDOW_SIZE + MAX_INSTRUCTION_SIZE; size && !stretch->bytes; size--) {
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
				 uint64_t target, const char **name)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	uint64_t distance = 0;
	struct symbol symbol;

	if (target - stretch->address < stretch->size) {
		TRY_ALLOC(vector_push(&builder->jump_targets, target));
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
	return keep(builder, buffer_text(&text), name);
}

/* Takes the spots that lie in it. */
static struct error *add_instruction(struct builder *builder, uint64_t offset,
				     struct annotated_instruction *instruction)
{
	struct annotation *annotation = builder->annotation;

	for (; builder->spot < builder->end_of_spots &&
	       builder->spot->offset - offset < MAX(instruction->size, 1);
	     builder->spot++) {
		amount_add(&instruction->self, &builder->spot->self);
		instruction->callee_weight += builder->spot->callee_weight;
	}
	instruction->follows_gap =
		annotation->instructions.count && instruction->size && offset != builder->done;
	builder->done = offset + instruction->size;
	TRY(find_origin(builder, offset, &instruction->origin));
	TRY_ALLOC(vector_push(&annotation->instructions, *instruction));
	return NULL;
}

static struct error *decode(struct builder *builder, const struct stretch *stretch)
{
	const struct profile_run *run =
		&builder->annotator->profile->runs.items[builder->annotation->image->run];

	if (!builder->disassembler)
		TRY(disassembler_open(builder->image
					      ? image_machine(builder->image)
					      : machine_of_architecture(run->about.architecture),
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
			TRY(name_target(builder, stretch, decoded.target, &instruction.target));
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

		if (embedded_stretch(builder, &stretch) || file_stretch(builder, &stretch))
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

static void mark_jump_targets(const struct builder *builder)
{
	struct annotation *annotation = builder->annotation;

	vector_for_each(target, &builder->jump_targets) {
		struct annotated_instruction *found =
			bsearch(target, annotation->instructions.items,
				annotation->instructions.count, sizeof(*found), compare_address);

		if (found)
			found->is_jump_target = true;
	}
}

static int heaviest_first(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;

	if (a->self.weight != b->self.weight)
		return COMPARE(b->self.weight, a->self.weight);
	return strcmp(a->origin.place.file, b->origin.place.file)
		       ?: COMPARE(a->origin.place.line, b->origin.place.line);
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
		.spot = spots,
		.end_of_spots = spots + count,
	};

	annotation->costs = row;
	annotation->function = &profile->functions.items[row->function];
	annotation->image = &profile->images.items[row->image];
	annotation->built_unix_ns = profile_built_unix_ns(profile, row->image);
	TRY(add_instructions(&builder));
	mark_jump_targets(&builder);
	TRY(sum_lines(annotation));
	return describe(&builder, spots->offset);
}

void annotation_free(struct annotation *annotation)
{
	vector_free(&annotation->instructions);
	vector_free(&annotation->lines);
}
