/* SPDX-License-Identifier: GPL-2.0-only */
/* The secret that lets an uploader write to a server. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* From `file`, or if that is NULL from HPROF_TOKEN_FILE or HPROF_TOKEN. There may be none. */
MUST_CHECK struct error *upload_token_read(const char *file, struct buffer *token);
