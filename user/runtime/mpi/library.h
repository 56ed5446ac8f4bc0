/* SPDX-License-Identifier: GPL-2.0-only */
/* The program's own MPI, however it was loaded. These change errno. */
#pragma once

#include "runtime/mpi/visit.h"

/* What `caller` would have got for that symbol without the wrappers, or NULL. */
void *library_find(const char *symbol, const void *caller);

/* The plug-in for the MPI that has `function`. Else NULL, and a note says why. */
const struct plugin *library_load_plugin(const void *function, const void *caller);
