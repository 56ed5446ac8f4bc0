/* SPDX-License-Identifier: GPL-2.0-only */
/* copy_inputs() by several processes, with the same bytes as a result. */
#pragma once

#include "formats/copier.h"
#include "source/peers.h"

/* All peers call it. Only the first writes `out`, gives warnings and has a result. */
MUST_CHECK struct error *copy_inputs_together(const struct copy_job *job, struct peers *peers,
					      const char *out, struct copy_result *result);
