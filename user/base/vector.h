/* SPDX-License-Identifier: GPL-2.0-only */
/* Growable arrays of any type. A zeroed vector is empty. Growing moves the items. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define VECTOR(type)                                                  \
	struct {                                                      \
		type *items; /* NOLINT(bugprone-macro-parentheses) */ \
		size_t count, capacity;                               \
	}

MUST_CHECK bool vector_grow(void *items_slot, size_t *capacity, size_t wanted, size_t item_size);

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers. */
#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `wanted` items in all. False if memory ran out. */
#define vector_reserve(vector, wanted)             \
	(likely((wanted) <= (vector)->capacity) || \
	 vector_grow(&(vector)->items, &(vector)->capacity, (wanted), vector_item_size(vector)))

/* Appends a value. False if memory ran out. */
#define vector_push(vector, ...)                                                               \
	(vector_reserve(vector, (vector)->count + 1)                                           \
		 ? ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true) \
		 : false)

#define vector_for_each(item, vector)                              \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */           \
	for (__typeof__(&*(vector)->items) item = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                      \
	do {                                                                              \
		if ((vector)->count > 1)                                                  \
			qsort((vector)->items, (vector)->count, vector_item_size(vector), \
			      compare);                                                   \
	} while (0)

#define vector_free(vector) \
	(free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For SCOPED(drop_vector): the items are a vector's first member. */
static inline void drop_vector(void *vector)
{
	free(*(void **)vector);
}

/* For comparison functions: -1, 0 or 1, without the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
