/* SPDX-License-Identifier: GPL-2.0-only */
/* The viewer's search. app/model/search.ts does the same in a saved page. */
#pragma once

#include <stdbool.h>

/*
 * Whether the name contains `search`, but for the case of ASCII letters. A bar separates
 * alternatives, and ^ and $ tie one to the name's start and end. All else stands for itself, so
 * that a C++ name can be pasted.
 */
bool name_matches(const char *name, const char *search);
