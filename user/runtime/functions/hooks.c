// SPDX-License-Identifier: GPL-2.0-only
/*
 * What -finstrument-functions calls. Each image has its own hidden copy, as the C library's empty
 * hooks would win in a library that a plain program opens. They are weak, as libtool repeats the
 * objects that it saw the compiler link.
 */
#include "runtime/functions/hooks.h"

/* Only the saved pointer is read, and nothing through it. */
#pragma GCC diagnostic ignored "-Wframe-address"

static struct hooked_image image;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __cyg_profile_func_enter(void *function, void *call_site)
{
	hprof_function_enter((uintptr_t)function, (uintptr_t)call_site, &image,
			     (uintptr_t)__builtin_frame_address(1),
			     (uintptr_t)__builtin_return_address(0));
}

__attribute__((weak)) void __cyg_profile_func_exit(void *function, void *call_site)
{
	(void)call_site;
	hprof_function_leave((uintptr_t)function, &image, (uintptr_t)__builtin_frame_address(1));
}
/* NOLINTEND(bugprone-reserved-identifier) */
