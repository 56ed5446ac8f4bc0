/* SPDX-License-Identifier: GPL-2.0-only */
/* The formats that hprof reads. */
#pragma once

#include "formats/importer.h"

/* In the order in which they are tried, those with a signature first. NULL ends it. */
extern const struct importer *const importers[];
