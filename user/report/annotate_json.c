// SPDX-License-Identifier: GPL-2.0-only
/* Annotations as JSON. */
#include <math.h>

#include "report/annotate.h"
#include "report/quality.h"

static json_t *with_place(json_t *object, struct source_place place)
{
	object = json_with_member(object, "file", json_text(place.file));
	return json_with_member(object, "line", json_figure(place.line ?: HPROF_UNKNOWN));
}

static json_t *with_origin(json_t *object, const struct code_origin *origin)
{
	json_t *inlined =
		origin->inlined
			? with_place(JSON_MEMBERS({ "function", json_text(origin->inlined) }),
				     origin->call)
			: json_null();

	return json_with_member(with_place(object, origin->place), "inlined", inlined);
}

static void put_lines(struct json_stream *json, struct annotate_view *view,
		      const struct annotation *annotation)
{
	json_begin_array(json, "lines");
	vector_for_each(line, &annotation->lines) {
		struct source_place place = line->origin.place;
		json_t *object = with_origin(json_object(), &line->origin);

		object = json_with_self(object, &line->self, annotation->costs->self.weight);
		json_put(json, NULL,
			 json_with_member(
				 object, "text",
				 json_text(source_files_line(&view->sources, annotation, place))));
	}
	json_end(json);
}

/* For a number that counts from 1. */
static json_t *json_index(uint32_t number)
{
	return json_figure(number ? number - 1 : HPROF_UNKNOWN);
}

static json_t *json_mix(const struct instruction_mix *mix)
{
	return JSON_MEMBERS({ "all", json_figure(llround(mix->all)) },
			    { "vector", json_figure(llround(mix->vector)) },
			    { "vector_float", json_figure(llround(mix->vector_float)) },
			    { "scalar_float", json_figure(llround(mix->scalar_float)) },
			    { "divisions", json_figure(llround(mix->divisions)) },
			    { "calls", json_figure(llround(mix->calls)) });
}

static void put_loops(struct json_stream *json, const struct annotate_view *view,
		      const struct annotation *annotation)
{
	bool has_totals = profile_has_stacks(view->annotator.profile);

	json_begin_array(json, "loops");
	vector_for_each(loop, &annotation->hot_loops.loops) {
		json_t *object = JSON_MEMBERS(
			{ "address", json_address(loop->address) },
			{ "inlined", json_text(loop->inlined) },
			{ "parent", json_index(loop->parent) },
			{ "depth", json_figure(loop->depth) },
			{ "copies", json_figure(loop->copies) },
			{ "own_weight", json_figure(loop->own_weight) },
			{ "vector_percent", json_real(structure_vector_percent(loop)) },
			{ "vector_bits", json_figure(loop->vector_bits ?: HPROF_UNKNOWN) },
			{ "code", json_mix(&loop->code) }, { "sampled", json_mix(&loop->sampled) });

		object = json_with_self(object, &loop->self, annotation->costs->self.weight);
		object = json_with_total(object, has_totals ? loop->total_weight : HPROF_UNKNOWN,
					 view->annotator.code.total.weight);
		json_put(json, NULL, with_place(object, loop->place));
	}
	json_end(json);
}

static void put_levels(struct json_stream *json, const struct annotation *annotation)
{
	json_begin_array(json, "levels");
	vector_for_each(level, &annotation->levels) {
		json_t *object =
			JSON_MEMBERS({ "kind", json_text(level->inlined ? "inlined" : "loop") },
				     { "function", json_text(level->inlined) },
				     { "loop", json_index(level->loop) },
				     { "parent", json_index(level->parent) },
				     { "depth", json_figure(level->depth) });

		object = json_with_self(object, &level->self, annotation->costs->self.weight);
		json_put(json, NULL, with_place(object, level->place));
	}
	json_end(json);
}

static void put_instructions(struct json_stream *json, const struct annotation *annotation)
{
	json_begin_array(json, "instructions");
	vector_for_each(instruction, &annotation->instructions) {
		json_t *object = JSON_MEMBERS(
			{ "address", annotation_is_imported(annotation)
					     ? json_null()
					     : json_address(instruction->address) },
			{ "size", json_figure(instruction->size ?: HPROF_UNKNOWN) },
			{ "mnemonic", json_text(instruction->mnemonic) },
			{ "operands", json_text(instruction->operands) },
			{ "target", json_text(instruction->target) },
			{ "jump", instruction->jumps ? json_address(instruction->jump_target)
						     : json_null() },
			{ "vector", json_boolean(instruction->is_vector) },
			{ "level", json_index(instruction->level) },
			{ "loop", json_index(instruction->loop) },
			{ "callee_weight", json_figure(instruction->callee_weight) });

		object = json_with_self(object, &instruction->self, annotation->costs->self.weight);
		json_put(json, NULL, with_origin(object, &instruction->origin));
	}
	json_end(json);
}

static void put_function(struct json_stream *json, struct annotate_view *view,
			 const struct annotation *annotation)
{
	uint64_t whole = view->annotator.code.total.weight;
	bool has_totals = profile_has_stacks(view->annotator.profile);
	json_t *object = JSON_MEMBERS({ "function", json_text(annotation->function->name) },
				      { "symbol", json_text(annotation->function->symbol) },
				      { "image", json_text(annotation->image->name) });

	object = with_place(object, annotation->declaration);
	object = json_with_self(object, &annotation->costs->self, whole);
	object = json_with_total(
		object, has_totals ? annotation->costs->total_weight : HPROF_UNKNOWN, whole);
	json_begin_object(json, NULL);
	json_put_members(json, object);
	json_put(json, "code_problem", json_text(annotation->code_problem));
	json_put(json, "lines_problem", json_text(annotation->lines_problem));
	put_lines(json, view, annotation);
	put_loops(json, view, annotation);
	if (view->is_listing) {
		put_levels(json, annotation);
		put_instructions(json, annotation);
	}
	json_end(json);
}

struct error *annotate_print_json(struct output *output, struct annotate_view *view)
{
	const struct profile *profile = view->annotator.profile;
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	json_put(&json, "path", json_text(profile->path));
	json_begin_object(&json, "event");
	TRY(quality_put_event(&json, profile, &view->selection));
	json_end(&json);
	json_begin_array(&json, "functions");
	vector_for_each(annotation, &view->annotations)
		put_function(&json, view, annotation);
	json_end(&json);
	source_files_put(&json, &view->sources);
	quality_put_notes(&json, profile);
	json_end(&json);
	return NULL;
}
