/* SPDX-License-Identifier: GPL-2.0-only */
/* A server's URL, and the query that goes with a file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Replaces `*url` by a copy without final slashes. The error does not repeat a password. */
MUST_CHECK struct error *address_parse(const char *flag, const char *text, char **url);

void address_add_parameter(struct buffer *query, const char *name, const char *value);
