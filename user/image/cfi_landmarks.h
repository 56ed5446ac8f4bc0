/* SPDX-License-Identifier: GPL-2.0-only */
/* Roots and signal trampolines that call-frame information leaves out, or describes wrongly. */
#pragma once

#include "image/cfi_image.h"

void cfi_patch_landmarks(const struct cfi_image *image, struct cfi_table *table);
