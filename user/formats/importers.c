// SPDX-License-Identifier: GPL-2.0-only
#include "formats/importers.h"

const struct importer *const importers[] = {
	&perf_data_importer, &callgrind_importer, &igprof_importer,
	&pprof_importer,     &cube_importer,	  &hpctoolkit_importer,
	&otf2_importer,	     &folded_importer,	  NULL,
};
