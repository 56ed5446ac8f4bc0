/* SPDX-License-Identifier: GPL-2.0-only */
/* The names that a JIT compiler writes to /tmp/perf-PID.map, as lines of START SIZE NAME. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define PERF_MAP_MAX_SIZE GIB

/*
 * Appends a block for symbol_table_view(), by address, to the empty `block`. A later line takes
 * the addresses that it shares with earlier ones. A last line that looks half written is
 * ignored. Other lines that cannot be read are skipped, and counted in `bad_lines`.
 */
MUST_CHECK struct error *perf_map_parse(const char *text, size_t size, struct buffer *block,
					size_t *bad_lines);
