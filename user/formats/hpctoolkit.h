/* SPDX-License-Identifier: GPL-2.0-only */
/* HPCToolkit's databases of version 4. */
#pragma once

#include "formats/hpctoolkit_file.h"

/* What the importer does once it has the files. `traces` may be NULL. */
MUST_CHECK struct error *hpctoolkit_read(struct import *import, struct database_file *meta,
					 struct database_file *profiles,
					 struct database_file *traces);
