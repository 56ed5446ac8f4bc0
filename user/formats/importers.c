// SPDX-License-Identifier: GPL-2.0-only
#include "formats/importers.h"

const struct importer *const importers[] = {
	&folded_importer,
	NULL,
};
