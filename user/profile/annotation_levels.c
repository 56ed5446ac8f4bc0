// SPDX-License-Identifier: GPL-2.0-only
/* Goes from the function inwards, one level at a time. */
#include "profile/annotation_levels.h"

#include "profile/depth_first.h"

/* A place that is not known has neither file nor line. */
static struct error *keep_place(struct level_builder *builder, const struct source_frame *frame,
				struct source_place *place)
{
	*place = (struct source_place){ 0 };
	if (!frame->file || !frame->line)
		return NULL;
	place->line = frame->line;
	TRY_ALLOC(place->file = strings_intern(&builder->finder.profile->strings, frame->file));
	return NULL;
}

/* Enters an inlined function or else a loop, from the place that the instruction has so far. */
static struct error *enter(struct level_builder *builder, const char *inlined, uint32_t loop,
			   struct annotated_instruction *instruction)
{
	struct code_origin *origin = &instruction->origin;
	struct annotated_level level;

	memset(&level, 0, sizeof(level)); /* the key has padding */
	level.inlined = inlined;
	level.place.file = origin->place.file;
	level.place.line = origin->place.line;
	level.loop = loop;
	level.parent = instruction->level;
	level.depth = level.parent ? builder->levels.items[level.parent].depth + 1 : 1;
	TRY_ALLOC(instruction->level = intern(&builder->levels, &level, parent));
	amount_add(&builder->levels.items[instruction->level].self, &instruction->self);
	builder->levels.items[instruction->level].calls |= instruction->callee_weight > 0;
	if (inlined && !origin->inlined)
		origin->call = origin->place;
	origin->inlined = inlined ?: origin->inlined;
	instruction->loop = loop ?: instruction->loop;
	return NULL;
}

static struct error *number_loops(struct level_builder *builder)
{
	const struct hot_loops *hot = &builder->annotation->hot_loops;

	vector_for_each(loop, &hot->loops)
		TRY_ALLOC(map_put(&builder->loop_numbers, loop->address, loop->depth,
				  loop - hot->loops.items + 1));
	return NULL;
}

struct error *level_builder_place_by_code(struct level_builder *builder, uint64_t offset,
					  struct annotated_instruction *instruction)
{
	const struct function_loops *loops = &builder->finder.loops;

	if (!builder->loop_numbers.count)
		TRY(number_loops(builder));
	TRY(loop_finder_nest(&builder->finder, builder->annotation->costs->function, offset));
	vector_for_each(level, &loops->levels) {
		if (level->loop) {
			const struct source_loop *loop = function_loop(loops, level->loop);

			TRY(enter(builder, NULL,
				  map_get(&builder->loop_numbers, loop->address, loop->depth),
				  instruction));
		} else if (level != loops->levels.items) {
			const char *name = strings_intern(&builder->finder.profile->strings,
							  level->frame.function ?: "[inlined]");

			TRY_ALLOC(name);
			TRY(enter(builder, name, 0, instruction));
		}
		TRY(keep_place(builder, &level->frame, &instruction->origin.place));
	}
	return NULL;
}

struct error *level_builder_place_by_frame(struct level_builder *builder, uint32_t frame,
					   struct annotated_instruction *instruction)
{
	const struct profile *profile = builder->finder.profile;
	const struct profile_scope *scopes =
		profile_scopes_of(profile, &profile->frames.items[frame]);

	for (uint32_t i = 0; i < profile->frames.items[frame].scope_count; i++) {
		const struct profile_function *function =
			&profile->functions.items[scopes[i].function];

		if (i)
			TRY(enter(builder, function->is_loop ? NULL : function->name, 0,
				  instruction));
		TRY(keep_place(builder,
			       &(struct source_frame){ NULL, scopes[i].file, scopes[i].line },
			       &instruction->origin.place));
	}
	return NULL;
}

struct error *level_builder_finish(struct level_builder *builder)
{
	struct annotation *annotation = builder->annotation;
	size_t count = interned_count(&builder->levels);

	if (!count)
		return NULL;

	struct annotated_level *levels = builder->levels.items;
	SCOPED(drop_memory)
	uint32_t *places = depth_first_places(&levels[1].parent, sizeof(*levels), count);

	TRY_ALLOC(places && vector_reserve(&annotation->levels, count));
	annotation->levels.count = count;
	for (size_t number = 1; number <= count; number++) {
		levels[number].parent = places[levels[number].parent];
		annotation->levels.items[places[number] - 1] = levels[number];
	}
	vector_for_each(instruction, &annotation->instructions)
		instruction->level = places[instruction->level];
	return NULL;
}

void level_builder_free(struct level_builder *builder)
{
	loop_finder_free(&builder->finder);
	map_free(&builder->loop_numbers);
	interned_free(&builder->levels);
}
