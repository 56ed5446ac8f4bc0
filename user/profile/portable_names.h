/* SPDX-License-Identifier: GPL-2.0-only */
/* Names without what only one build or tool puts into them. Each replaces the buffer's text. */
#pragma once

#include "base/buffer.h"

/* Of a demangled name: no parameters, return type, clone suffix, symbol version or tool's mark. */
const char *portable_function_name(struct buffer *to, const char *name);

/*
 * Of a portable name: also no letter case, spaces, template arguments, outer underscores, or the
 * instruction set of a C library's variant. Different functions may share it.
 */
const char *loose_function_name(struct buffer *to, const char *name);

/* What follows the last :: of a loose name. */
const char *unscoped_name(const char *name);

/* Of a file's name: no version or architecture. "" if the name says that the image is unknown. */
const char *portable_image_name(struct buffer *to, const char *name);
