/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds what someone meant to type. */
#pragma once

#include <stdbool.h>

/* Whether a slip or two, or letter case, is all that lies between them. */
bool spelling_is_near(const char *typed, const char *word);
