/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Names the phases of a program for hprof. Link with -lhprof; docs/regions.md has the rest.
 *
 *	HPROF_REGION("read input");			until the end of the scope
 *	HPROF_REGION_ITERATION("event", number);
 *	HPROF_REGION_BEGIN("solve"); ... HPROF_REGION_END("solve");
 *
 * The macros take string literals, and are the fastest. The functions and hprof::region take any
 * string, and copy it. Regions nest, and each thread has its own.
 *
 * With -DHPROF_DISABLE all of it compiles to nothing, and no library is needed.
 */
#ifndef HPROF_REGION_H
#define HPROF_REGION_H

#include <stdint.h>

/* So that none of it is measured by -finstrument-functions. */
#define HPROF_INLINE_ __inline__ __attribute__((always_inline, no_instrument_function, unused))

#ifdef HPROF_DISABLE
#define HPROF_UNUSED_ __attribute__((unused))
#define HPROF_FUNCTION_(head, body) static HPROF_INLINE_ head body
#else
#define HPROF_UNUSED_
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define HPROF_FUNCTION_(head, body) __attribute__((visibility("default"), nothrow)) head;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */
HPROF_FUNCTION_(void hprof_region_begin(const char *name HPROF_UNUSED_), {})
HPROF_FUNCTION_(void hprof_region_begin_iteration(const char *name HPROF_UNUSED_,
						  uint64_t iteration HPROF_UNUSED_), {})
HPROF_FUNCTION_(void hprof_region_end(const char *name HPROF_UNUSED_), {})

/* The same by number, which spares the search for the name. `file` may be NULL. */
HPROF_FUNCTION_(uint32_t hprof_region_define(const char *name HPROF_UNUSED_,
					     const char *file HPROF_UNUSED_,
					     uint32_t line HPROF_UNUSED_), { return 0; })
HPROF_FUNCTION_(void hprof_region_enter(uint32_t region HPROF_UNUSED_), {})
HPROF_FUNCTION_(void hprof_region_enter_iteration(uint32_t region HPROF_UNUSED_,
						  uint64_t iteration HPROF_UNUSED_), {})
HPROF_FUNCTION_(void hprof_region_leave(uint32_t region HPROF_UNUSED_), {})

/* These stop and restart the whole recording, and return once that has taken effect. */
HPROF_FUNCTION_(void hprof_pause(void), {})
HPROF_FUNCTION_(void hprof_resume(void), {})

/* Whether a recorder is there, and not paused. */
HPROF_FUNCTION_(int hprof_is_recording(void), { return 0; })
/* clang-format on */

#ifdef __cplusplus
}
#endif

static HPROF_INLINE_ uint32_t hprof_region_entered_(uint32_t region)
{
	hprof_region_enter(region);
	return region;
}

static HPROF_INLINE_ uint32_t hprof_iteration_entered_(uint32_t region, uint64_t iteration)
{
	hprof_region_enter_iteration(region, iteration);
	return region;
}

static HPROF_INLINE_ void hprof_region_scope_ends_(const uint32_t *region)
{
	hprof_region_leave(*region);
}

/* The number for a name that is the same each time that this line runs. */
#ifdef HPROF_DISABLE
#define HPROF_REGION_OF_(name) ((void)sizeof(name), 0u)
#else
#define HPROF_REGION_OF_(name)                                                              \
	__extension__({                                                                     \
		static uint32_t hprof_cached_;                                              \
		uint32_t hprof_number_ = __atomic_load_n(&hprof_cached_, __ATOMIC_ACQUIRE); \
		if (__builtin_expect(!hprof_number_, 0)) {                                  \
			hprof_number_ = hprof_region_define(name, __FILE__, __LINE__);      \
			__atomic_store_n(&hprof_cached_, hprof_number_, __ATOMIC_RELEASE);  \
		}                                                                           \
		hprof_number_;                                                              \
	})
#endif

#define HPROF_JOIN_(a, b) a##b
#define HPROF_GUARD_NAME_(counter) HPROF_JOIN_(hprof_guard_, counter)
#define HPROF_GUARD_                                  \
	const uint32_t HPROF_GUARD_NAME_(__COUNTER__) \
		__attribute__((cleanup(hprof_region_scope_ends_), unused))

#define HPROF_REGION_BEGIN(name) hprof_region_enter(HPROF_REGION_OF_("" name))
#define HPROF_REGION_BEGIN_ITERATION(name, iteration) \
	hprof_region_enter_iteration(HPROF_REGION_OF_("" name), iteration)
#define HPROF_REGION_END(name) hprof_region_leave(HPROF_REGION_OF_("" name))

#define HPROF_REGION(name) HPROF_GUARD_ = hprof_region_entered_(HPROF_REGION_OF_("" name))
#define HPROF_REGION_ITERATION(name, iteration) \
	HPROF_GUARD_ = hprof_iteration_entered_(HPROF_REGION_OF_("" name), iteration)

#ifdef __cplusplus
namespace hprof
{
/* Open for as long as it lives. Give it a variable's name, or it ends at once. */
class region
{
      public:
	HPROF_INLINE_ explicit region(const char *name)
	    : number(hprof_region_entered_(hprof_region_define(name, "", 0)))
	{
	}

	HPROF_INLINE_ region(const char *name, uint64_t iteration)
	    : number(hprof_iteration_entered_(hprof_region_define(name, "", 0), iteration))
	{
	}

	HPROF_INLINE_ ~region()
	{
		hprof_region_leave(number);
	}

      private:
	region(const region &);
	region &operator=(const region &);

	const uint32_t number;
};
} // namespace hprof
#endif

#endif /* HPROF_REGION_H */
