/* SPDX-License-Identifier: GPL-2.0-only */
/* The formats that hprof reads. */
#pragma once

#include <limits.h>

#include "formats/importer.h"

extern const struct importer perf_data_importer;
extern const struct importer callgrind_importer;
extern const struct importer igprof_importer;
extern const struct importer pprof_importer;
extern const struct importer cube_importer;
extern const struct importer hpctoolkit_importer;
extern const struct importer otf2_importer;
extern const struct importer folded_importer;

/* Whether a directory has just one anchor of an OTF2 archive, and no file named as a recording. */
bool otf2_find_anchor(int directory_fd, char name[NAME_MAX + 1]);

/* In the order in which they are tried, those with a signature first. NULL ends it. */
extern const struct importer *const importers[];
