/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof upload --list. */
#pragma once

#include "base/error.h"
#include "upload/options.h"

MUST_CHECK struct error *upload_list(const struct upload_options *options, bool json);
