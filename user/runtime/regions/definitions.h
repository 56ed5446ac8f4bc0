/* SPDX-License-Identifier: GPL-2.0-only */
/* The regions on the board, by name. Only a new one takes the lock. */
#pragma once

#include <stddef.h>

#include <hprof/trace.h>

/* Like hprof_define_region(), for a name that need not be terminated. */
uint32_t definitions_find(enum hprof_region_kind kind, const char *name, size_t name_size,
			  const char *file, uint32_t line);

/* HPROF_REGION_KINDS for a number that is not defined. */
enum hprof_region_kind definitions_kind(uint32_t number);

/* The bytes that this process has defined or inherited. */
uint32_t definitions_size(void);
