/* SPDX-License-Identifier: GPL-2.0-only */
/* Standing in for functions of the C library, and reaching the ones behind. */
#pragma once

#include "base/macros.h"

#define EXPORT __attribute__((visibility("default")))

struct next {
	void *function;
	const char *name;
};

void *next_find(struct next *next);

/* dlsym() is not async-signal-safe, so each is found before the job can have a handler. */
void next_find_all(void);

#define NEXT_ENTRY(symbol)                                                                  \
	({                                                                                  \
		static struct next next_                                                    \
			__attribute__((section("hprof_next"), used)) = { .name = #symbol }; \
		&next_;                                                                     \
	})

static inline void *next_function(struct next *next)
{
	return __atomic_load_n(&next->function, __ATOMIC_RELAXED) ?: next_find(next);
}

/* The definition that the job would have called without the runtime. */
#define NEXT(symbol) ((__typeof__(&(symbol)))next_function(NEXT_ENTRY(symbol)))
