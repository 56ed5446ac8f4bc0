// SPDX-License-Identifier: GPL-2.0-only
/* Stands in for the allocator of C and Fortran, which may be the C library's or the job's own. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "runtime/heap/track.h"
#include "runtime/next.h"

static struct next next_malloc = { .name = "malloc" }, next_calloc = { .name = "calloc" },
		   next_realloc = { .name = "realloc" }, next_free = { .name = "free" };

static __attribute_noinline__ void *find_allocator(struct next *next)
{
	static __thread bool is_finding __attribute__((tls_model("initial-exec")));

	/* An older dlsym() calls calloc(), and makes do without. */
	if (is_finding)
		return NULL;
	is_finding = true;

	/* Before glibc 2.34, dlerror() calls these, and a dlsym() meanwhile frees its message. */
	next_function(&next_malloc);
	next_function(&next_calloc);
	next_function(&next_realloc);
	next_function(&next_free);

	void *function = next_find(next);

	is_finding = false;
	return function;
}

static __always_inline void *allocator_function(struct next *next)
{
	return __atomic_load_n(&next->function, __ATOMIC_RELAXED) ?: find_allocator(next);
}

#define ALLOCATOR(symbol) ((__typeof__(&(symbol)))allocator_function(NEXT_ENTRY(symbol)))
#define BASIC_ALLOCATOR(symbol) ((__typeof__(&(symbol)))allocator_function(&next_##symbol))

/* Returns the depth as it was. */
static __always_inline enum heap_depth enter(void)
{
	enum heap_depth outer = heap_thread.depth;

	heap_thread.depth = HEAP_INSIDE;
	return outer;
}

/* An exception may be the only way out of operator new, so that must not leave a mark behind. */
static __always_inline void *leave(enum heap_depth outer, void *block, size_t size)
{
	if (outer == HEAP_OUTSIDE)
		heap_allocated(block, size);
	else if (outer == HEAP_IN_NEW)
		heap_thread.new_failed = !block;
	if (outer != HEAP_INSIDE)
		heap_thread.depth = HEAP_OUTSIDE;
	return block;
}

#define ALLOCATE(allocator, size, ...)                                    \
	({                                                                \
		enum heap_depth outer_ = enter();                         \
		__auto_type next_ = (allocator);                          \
                                                                          \
		leave(outer_, next_ ? next_(__VA_ARGS__) : NULL, (size)); \
	})

EXPORT void *malloc(size_t size)
{
	return ALLOCATE(BASIC_ALLOCATOR(malloc), size, size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return ALLOCATE(BASIC_ALLOCATOR(calloc), count * size, count, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(ALLOCATOR(aligned_alloc), size, alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(ALLOCATOR(memalign), size, alignment, size);
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(ALLOCATOR(valloc), size, size);
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(ALLOCATOR(pvalloc), size, size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	enum heap_depth outer = enter();
	__auto_type next = ALLOCATOR(posix_memalign);
	int error = next ? next(block, alignment, size) : ENOMEM;

	leave(outer, error ? NULL : *block, size);
	return error;
}

static __always_inline void *resize(void *(*next)(void *, size_t), void *block, size_t size,
				    enum heap_depth outer)
{
	if (!next)
		return NULL;
	if (outer != HEAP_INSIDE && unlikely(heap_may_be_tracked(block)))
		return heap_resize(next, block, size);
	return next(block, size);
}

EXPORT void *realloc(void *block, size_t size)
{
	enum heap_depth outer = enter();

	return leave(outer, resize(BASIC_ALLOCATOR(realloc), block, size, outer), size);
}

/* The job's allocator may have one that does not call realloc(). */
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return realloc(block, size);
	errno = ENOMEM;
	return NULL;
}

EXPORT void free(void *block)
{
	enum heap_depth outer = enter();
	__auto_type next = BASIC_ALLOCATOR(free);

	if (outer != HEAP_INSIDE)
		heap_freeing(block);
	if (next)
		next(block);
	heap_thread.depth = outer;
}
