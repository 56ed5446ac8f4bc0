/* SPDX-License-Identifier: GPL-2.0-only */
/* An export that is a directory. */
#pragma once

#include "formats/exporter.h"

/* It appears only when it is whole. An earlier one moves aside, and any other directory is refused.
 */
MUST_CHECK struct error *export_archive(const struct exporter *exporter, struct timeline *timeline,
					const char *out);
