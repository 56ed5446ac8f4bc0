/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives frames their functions from the recording's own symbols, with no need of any image. */
#pragma once

#include "profile/profile.h"

/* Each gives the function's number, or 0 if memory ran out. */
uint32_t profile_add_symbol(struct profile *profile, uint32_t image, const struct symbol *symbol);
uint32_t profile_add_inlined(struct profile *profile, uint32_t image, const char *name);
uint32_t profile_add_loop(struct profile *profile, uint32_t image, const char *file, uint32_t line);
uint32_t profile_add_nameless(struct profile *profile, uint32_t image);

/* Gives every frame one scope. Where symbols overlap, the one that was added last holds. */
MUST_CHECK struct error *profile_name_frames(struct profile *profile);

/* Gives every function its label. */
MUST_CHECK struct error *profile_label_functions(struct profile *profile);

/* The numbers of all frames, by image and offset. The caller frees them. NULL without memory. */
uint32_t *profile_sort_frames(const struct profile *profile, size_t *count);
