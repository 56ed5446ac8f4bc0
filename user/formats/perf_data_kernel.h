/* SPDX-License-Identifier: GPL-2.0-only */
/* Names for the kernel and its modules, from a source that is known to be the same build. */
#pragma once

#include "formats/perf_data_images.h"

/*
 * These fill `symbol_block` or set `is_named_last`, and may settle `id` and `bias`. The error is
 * the image's problem.
 */
MUST_CHECK struct error *perf_kernel_read_symbols(struct perf_images *images,
						  struct perf_image *image);
MUST_CHECK struct error *perf_module_read_symbols(struct perf_images *images,
						  struct perf_image *image);

/* Gives those that are named last a `symbol_block` or a problem. Their offsets are in order. */
MUST_CHECK struct error *perf_kernel_read_lists(struct perf_images *images);
