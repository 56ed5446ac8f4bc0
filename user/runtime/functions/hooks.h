/* SPDX-License-Identifier: GPL-2.0-only */
/* What hooks.o, in every image that `hprof cc` links, calls in libhprof-functions.so. */
#pragma once

#include <stdint.h>

/* Zeroed whenever the image is loaded, so that none inherits names from another at its address. */
struct hooked_image {
	struct function_index *index;
};

#pragma GCC visibility push(default)

/* `frame` is the function's frame pointer, and `place` where it called the hook. */
void hprof_function_enter(uintptr_t function, uintptr_t call_site, struct hooked_image *image,
			  uintptr_t frame, uintptr_t place);
void hprof_function_leave(uintptr_t function, struct hooked_image *image, uintptr_t frame);

#pragma GCC visibility pop
