/* SPDX-License-Identifier: GPL-2.0-only */
/* The formats that hprof reads. */
#pragma once

#include "formats/importer.h"

extern const struct importer perf_data_importer;
extern const struct importer callgrind_importer;
extern const struct importer igprof_importer;
extern const struct importer pprof_importer;
extern const struct importer cube_importer;
extern const struct importer hpctoolkit_importer;
extern const struct importer folded_importer;

/* In the order in which they are tried, those with a signature first. NULL ends it. */
extern const struct importer *const importers[];
