/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Rules for code that has no call-frame information: PLTs, the C library's start-up and exit code,
 * and hand-written functions that have no frame pointer to guess by.
 */
#pragma once

#include "image/cfi_image.h"

/* It leaves alone what the table's patches cover already. */
MUST_CHECK struct error *cfi_patch_inferred(struct cfi_image *image, struct cfi_table *table);
