/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine code around a profile's frames, and its loops. Open the frame's image first. */
#pragma once

#include "image/loops.h"
#include "profile/profile.h"

struct sampled_code {
	uint64_t offset; /* of its start */
	struct code_range range;
	bool is_located; /* its address is the image's, and not just the offset */
};

/*
 * The code of the function that has this offset; for code without symbols, of the one that unwind
 * information knows. False if it is not to be had, or is larger than MAX_FUNCTION_SIZE.
 */
MUST_CHECK bool profile_function_code(const struct profile *profile, uint32_t function,
				      uint64_t offset, struct sampled_code *code);

/* As <elf.h> has it. */
unsigned int profile_image_machine(const struct profile *profile, uint32_t number);

/* Set `profile`, and zero the rest. It keeps one function, so ask in the order of offsets. */
struct loop_finder {
	struct profile *profile;
	uint32_t image;
	struct code_reader reader;
	struct sampled_code code;
	struct function_loops loops;
	size_t searches; /* counts the changes of `loops` */
};

/* Makes `finder->loops` those around an offset, which lies at `address` in them. */
MUST_CHECK struct error *loop_finder_seek(struct loop_finder *finder, uint32_t function,
					  uint64_t offset, uint64_t *address);

/* Sets `finder->loops.levels` to all that is known to lie around an offset: one level or more. */
MUST_CHECK struct error *loop_finder_nest(struct loop_finder *finder, uint32_t function,
					  uint64_t offset);

/* Also serves as SCOPED(loop_finder_free). */
void loop_finder_free(struct loop_finder *finder);
