/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading the current task's memory where nothing can be paged in. */
#ifndef HPROF_USER_MEMORY_H
#define HPROF_USER_MEMORY_H

#include <linux/types.h>

/*
 * Copies from any @address up to the first page that is not in memory, and returns how many bytes
 * that was. Interrupts and page faults are disabled, and the task's page tables loaded.
 */
size_t hprof_user_copy(void *to, u64 address, size_t size);

/* True if nothing is at @address, in memory or in swap. Interrupts are off. */
bool hprof_user_page_is_untouched(u64 address);

#endif /* HPROF_USER_MEMORY_H */
