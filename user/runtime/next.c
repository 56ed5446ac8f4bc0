// SPDX-License-Identifier: GPL-2.0-only
/* Finds the functions behind the runtime's own. */
#include "runtime/next.h"

#include <dlfcn.h>

/* The linker defines the bounds of the section. */
extern struct next first_next[] __asm__("__start_hprof_next") __attribute__((visibility("hidden")));
extern struct next end_next[] __asm__("__stop_hprof_next") __attribute__((visibility("hidden")));

void *next_find(struct next *next)
{
	void *function = dlsym(RTLD_NEXT, next->name);

	/* An older C library lacks some, and the job's dlerror() must not say so. */
	if (!function)
		dlerror();
	__atomic_store_n(&next->function, function, __ATOMIC_RELAXED);
	return function;
}

void next_find_all(void)
{
	for (struct next *next = first_next; next != end_next; next++)
		next_function(next);
}
