/* SPDX-License-Identifier: GPL-2.0-only */
/* A recorder's tags: those that the user gives, and those that it finds out. */
#pragma once

#include "cmd/record_options.h"

#define GIT_TIMEOUT_VARIABLE "HPROF_GIT_TIMEOUT"
#define MAX_TAG_BYTES 4096

/* The text is NAME=VALUE. It takes the place of an earlier value only if it `overrules`. */
MUST_CHECK PRINTF_LIKE(3, 4) struct error *record_key_add_tag(struct record_options *options,
							      bool overrules, const char *format,
							      ...);

/* Adds what can be found out, unless the user has said otherwise. */
MUST_CHECK struct error *record_key_complete(struct record_options *options);
