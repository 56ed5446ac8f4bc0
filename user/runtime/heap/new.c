// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for C++'s operators new and delete, which in jemalloc and tcmalloc do not go through
 * malloc(). Each has at most three arguments, all in registers, so one type serves for all.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/heap/track.h"
#include "runtime/next.h"

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* clang-format off */
#define OPERATORS(NEW, DELETE, kind, letter)                                  \
	NEW(new_##kind, "_Zn" letter(w, a) "m")                               \
	NEW(new_##kind##_nothrow, "_Zn" letter(w, a) "m" NOTHROW)             \
	NEW(new_##kind##_aligned, "_Zn" letter(w, a) "m" ALIGNED)             \
	NEW(new_##kind##_both, "_Zn" letter(w, a) "m" ALIGNED NOTHROW)        \
	DELETE(delete_##kind, "_Zd" letter(l, a) "Pv")                        \
	DELETE(delete_##kind##_sized, "_Zd" letter(l, a) "Pvm")               \
	DELETE(delete_##kind##_nothrow, "_Zd" letter(l, a) "Pv" NOTHROW)      \
	DELETE(delete_##kind##_aligned, "_Zd" letter(l, a) "Pv" ALIGNED)      \
	DELETE(delete_##kind##_sized_aligned, "_Zd" letter(l, a) "Pvm" ALIGNED) \
	DELETE(delete_##kind##_both, "_Zd" letter(l, a) "Pv" ALIGNED NOTHROW)
#define FIRST(a, b) #a
#define SECOND(a, b) #b
#define ALL_OPERATORS(NEW, DELETE) \
	OPERATORS(NEW, DELETE, object, FIRST) OPERATORS(NEW, DELETE, array, SECOND)
/* clang-format on */

#define NUMBER(name, symbol) NUMBER_##name,
#define ENTRY(name, symbol) { NULL, symbol },

enum {
	ALL_OPERATORS(NUMBER, NUMBER)
};

static struct next operators[] = { ALL_OPERATORS(ENTRY, ENTRY) };

typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct library {
	unsigned int to_skip;
	char path[PATH_MAX];
};

static int name_library(struct dl_phdr_info *info, size_t size UNUSED, void *argument)
{
	struct library *library = argument;

	if (library->to_skip--)
		return false;
	*(char *)mempcpy(library->path, info->dlpi_name, strnlen(info->dlpi_name, PATH_MAX - 1)) =
		0;
	return true;
}

/* The library that defines an operator stays loaded, as all others come to use it. */
static void find_in(void *handle)
{
	Dl_info own, found;

	dladdr(operators, &own);
	for (struct next *next = operators; next != operators + ARRAY_SIZE(operators); next++) {
		void *function = next->function ? NULL : dlsym(handle, next->name);

		if (!function || !dladdr(function, &found) || found.dli_fbase == own.dli_fbase)
			continue;
		if (handle != RTLD_NEXT)
			NEXT(dlopen)(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
		__atomic_store_n(&next->function, function, __ATOMIC_RELAXED);
	}
}

/* In a program such as Python, C++ comes with a plug-in, and out of RTLD_NEXT's sight. */
static void find_in_plugins(const struct next *wanted)
{
	struct library library;

	for (unsigned int i = 1; !wanted->function; i++) {
		library.to_skip = i;
		if (!dl_iterate_phdr(name_library, &library))
			abort(); /* as the loader ends a call of what nobody defines */

		void *handle = NEXT(dlopen)(library.path, RTLD_LAZY | RTLD_NOLOAD);

		if (handle) {
			find_in(handle);
			NEXT(dlclose)(handle);
		}
	}
}

/* Without `wanted`, those that are in sight. */
static __attribute_noinline__ void find_operators(const struct next *wanted)
{
	const enum heap_depth outer = heap_thread.depth;
	int job_errno = errno;

	heap_thread.depth = HEAP_INSIDE;
	find_in(RTLD_NEXT);
	if (wanted)
		find_in_plugins(wanted);

	/* The second call frees the text of the first. */
	while (dlerror())
		;
	heap_thread.depth = outer;
	errno = job_errno;
}

/* A search frees dlerror()'s text, which the job's first `new` may well be for a copy of. */
__attribute__((constructor(102))) static void find_early(void)
{
	find_operators(NULL);
}

static __always_inline void *next_operator(const struct next *next)
{
	if (unlikely(!__atomic_load_n(&next->function, __ATOMIC_RELAXED)))
		find_operators(next);
	return __atomic_load_n(&next->function, __ATOMIC_RELAXED);
}

static __always_inline void *allocate(new_function *next, size_t size, uintptr_t second,
				      uintptr_t third)
{
	if (heap_thread.depth != HEAP_OUTSIDE)
		return next(size, second, third);
	heap_thread.depth = HEAP_IN_NEW;
	heap_thread.new_failed = false;

	void *block = next(size, second, third);

	heap_thread.depth = HEAP_INSIDE;
	if (likely(!heap_thread.new_failed))
		heap_allocated(block, size);
	heap_thread.depth = HEAP_OUTSIDE;
	return block;
}

static __always_inline void release(delete_function *next, void *block, uintptr_t second,
				    uintptr_t third)
{
	const enum heap_depth outer = heap_thread.depth;

	if (outer == HEAP_INSIDE || likely(!heap_may_be_tracked(block))) {
		next(block, second, third);
		return;
	}
	heap_thread.depth = HEAP_INSIDE;
	heap_freeing(block);

	/* The program's own operator, behind the library's, may free other blocks too. */
	heap_thread.depth = outer;
	heap_thread.deleted = block;
	next(block, second, third);
	heap_thread.deleted = NULL;
}

#define DEFINE_NEW(name, symbol)                                                                \
	EXPORT new_function name __asm__(symbol);                                               \
	void *name(size_t size, uintptr_t second, uintptr_t third)                              \
	{                                                                                       \
		return allocate(next_operator(&operators[NUMBER_##name]), size, second, third); \
	}

#define DEFINE_DELETE(name, symbol)                                                      \
	EXPORT delete_function name __asm__(symbol);                                     \
	void name(void *block, uintptr_t second, uintptr_t third)                        \
	{                                                                                \
		release(next_operator(&operators[NUMBER_##name]), block, second, third); \
	}

ALL_OPERATORS(DEFINE_NEW, DEFINE_DELETE)
