// SPDX-License-Identifier: GPL-2.0-only
/*
 * What -finstrument-functions calls. Each image has its own hidden copy, as the C library's empty
 * hooks would win in a library that a plain program opens. They are weak, as libtool repeats the
 * objects that it saw the compiler link.
 */
#include "runtime/functions/hooks.h"

#include <stdbool.h>

/* Only the saved pointer is read, and nothing through it. */
#pragma GCC diagnostic ignored "-Wframe-address"

static struct hooked_image image;
static bool is_relocated;

/* The loader runs ifunc resolvers before calls to other images work. */
static void note_relocated(void)
{
	is_relocated = true;
}

/* Before any constructor that has a priority of its own. */
static void (*first_constructor)(void)
	__attribute__((section(".init_array.00000"), used)) = note_relocated;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (is_relocated)
		hprof_function_enter((uintptr_t)function, (uintptr_t)call_site, &image,
				     (uintptr_t)__builtin_frame_address(1),
				     (uintptr_t)__builtin_return_address(0));
}

__attribute__((weak)) void __cyg_profile_func_exit(void *function, void *call_site)
{
	(void)call_site;
	if (is_relocated)
		hprof_function_leave((uintptr_t)function, &image,
				     (uintptr_t)__builtin_frame_address(1));
}
/* NOLINTEND(bugprone-reserved-identifier) */
