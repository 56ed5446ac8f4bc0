/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a linked image the table of its functions: see image/function_table.h. */
#pragma once

#include "base/error.h"

/* Leaves alone what is no program or shared library. */
MUST_CHECK struct error *cc_add_table(const char *path);
