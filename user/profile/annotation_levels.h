/* SPDX-License-Identifier: GPL-2.0-only */
/* For annotation_build(): each instruction's line, and the inlined calls and loops around it. */
#pragma once

#include "profile/annotation.h"
#include "profile/sampled_code.h"

/* Set `annotation`, which has its loops, and the finder's profile. Zero the rest. */
struct level_builder {
	struct annotation *annotation;
	struct loop_finder finder;
	struct map loop_numbers; /* the annotation's, by address and depth */
	INTERNED(struct annotated_level) levels;
};

/* Each sets the origin, level and loop of an instruction that has its costs. */
MUST_CHECK struct error *level_builder_place_by_code(struct level_builder *builder, uint64_t offset,
						     struct annotated_instruction *instruction);
MUST_CHECK struct error *level_builder_place_by_frame(struct level_builder *builder, uint32_t frame,
						      struct annotated_instruction *instruction);

/* Gives the annotation its levels, once it has all instructions. */
MUST_CHECK struct error *level_builder_finish(struct level_builder *builder);

void level_builder_free(struct level_builder *builder);
