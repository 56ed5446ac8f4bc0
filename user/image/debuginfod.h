/* SPDX-License-Identifier: GPL-2.0-only */
/* Downloads by build ID, only from the servers that the user has named in DEBUGINFOD_URLS. */
#pragma once

#include "image/cache.h"
#include "image/elf_file.h"

/* NULL if there is no server, client library or such file. The caller checks its identity. */
struct elf_file *debuginfod_fetch(const struct image_id *id, enum image_cache_part part);

/* What to add to a remedy: "" unless DEBUGINFOD_URLS is set in vain. */
const char *debuginfod_hint(void);
