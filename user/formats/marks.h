/* SPDX-License-Identifier: GPL-2.0-only */
/* Other formats have no place for doubts about a stack, so hprof puts them in names. */
#pragma once

#include "profile/tree.h"

#define MARK_GUESSED " [guessed]" /* after a function's name */
#define MARK_CUT TREE_CUT_NAME	  /* as the outermost function */

/* The file does not say why the stack was cut. */
#define STOP_OF_MARK_CUT HPROF_STOP_NO_RULE
