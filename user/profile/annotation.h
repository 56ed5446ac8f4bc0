/* SPDX-License-Identifier: GPL-2.0-only */
/* One function's instructions and source lines, with their costs. Strings are the profile's. */
#pragma once

#include "image/disassembler.h"
#include "profile/hot_loops.h"

struct code_origin {
	struct source_place place;
	const char *inlined;	  /* the function that the line belongs to, if it is another one */
	struct source_place call; /* then, the line of this function that leads there */
};

/* An inlined call or a loop. */
struct annotated_level {
	const char *inlined;	   /* the function; NULL for a loop */
	struct source_place place; /* of the call, or the loop's own */
	uint32_t loop;		   /* in the annotation's, from 1; 0 also for another tool's loop */
	uint32_t parent;	   /* from 1, or 0 for the function itself */

	uint32_t depth;	    /* from 1 */
	struct amount self; /* with the levels in it */
	bool calls;	    /* stacks pass through it */
};

struct annotated_instruction {
	uint64_t address; /* as linked if the image was found, else as the recording counts */
	uint32_t size;	  /* 0 where there is no code: then it is only an address with samples */
	const char *mnemonic, *operands;
	const char *target; /* the function that it calls or jumps to, if that is another one */
	bool is_call, is_jump_target, is_vector;
	bool jumps; /* to `jump_target`, in the same function */
	bool follows_gap;
	uint64_t jump_target;
	struct code_origin origin;
	uint32_t level, loop; /* the innermost of each, from 1; or 0 */
	struct amount self;
	uint64_t callee_weight;
};

/* A line that is inlined at several places has no `call`. */
struct annotated_line {
	struct code_origin origin;
	struct amount self;
};

struct annotation {
	const struct profile_function *function;
	const struct profile_image *image;
	const struct flat_row *costs;
	struct source_place declaration;
	uint64_t built_unix_ns; /* or earlier: a source that is newer may not be the one compiled */
	bool has_code;
	const char *code_problem, *lines_problem;	   /* with their remedies, or NULL */
	VECTOR(struct annotated_instruction) instructions; /* by address */
	VECTOR(struct annotated_line) lines;		   /* those with samples, heaviest first */
	VECTOR(struct annotated_level) levels;		   /* depth first */
	struct hot_loops hot_loops;
};

/* What annotations are made from. */
struct annotator {
	struct profile *profile;
	const struct image_search *search;
	enum assembly_syntax syntax;
	struct hot_code code;
};

/* `row` is one of the annotator's functions. An image that is missing is no error. */
MUST_CHECK struct error *annotation_build(const struct annotator *annotator,
					  const struct flat_row *row,
					  struct annotation *annotation);

/* Also serves as SCOPED(annotation_free). */
void annotation_free(struct annotation *annotation);

/* Another tool gave only names and lines. Its instructions are those lines, in their order. */
static inline bool annotation_is_imported(const struct annotation *annotation)
{
	return annotation->image->kind == IMAGE_NAMED;
}

static inline const struct hot_loop *annotation_loop(const struct annotation *annotation,
						     uint32_t number)
{
	return number ? &annotation->hot_loops.loops.items[number - 1] : NULL;
}

static inline bool same_place(struct source_place a, struct source_place b)
{
	return a.file == b.file && a.line == b.line;
}
