/* SPDX-License-Identifier: GPL-2.0-only */
/* Names in other tools' documents. What is not printable UTF-8 becomes \xNN first. */
#pragma once

#include "base/error.h"

/* With its quotes. */
MUST_CHECK struct error *escape_json(FILE *to, const char *text);

/* For an element or an attribute. */
MUST_CHECK struct error *escape_xml(FILE *to, const char *text);
