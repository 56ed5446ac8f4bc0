/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory for hash tables. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14. Older kernels refuse it, which does no harm */
#endif

#define LEAST_WORTH_POPULATING (32 * KIB)

/*
 * As calloc(), for a table that is read and then written all over. Left alone, each of its pages
 * would fault twice.
 */
static inline void *memory_for_table(size_t count, size_t size)
{
	char *table = calloc(count, size);

	if (table && count * size >= LEAST_WORTH_POPULATING) {
		const size_t page = getpagesize(), head = -(uintptr_t)table % page;

		if (head < count * size)
			madvise(table + head, (count * size - head) / page * page,
				MADV_POPULATE_WRITE);
	}
	return table;
}
