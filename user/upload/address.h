/* SPDX-License-Identifier: GPL-2.0-only */
/* A server's URL. */
#pragma once

#include "base/error.h"

/* Replaces `*url` by a copy without final slashes. The error does not repeat a password. */
MUST_CHECK struct error *address_parse(const char *flag, const char *text, char **url);
