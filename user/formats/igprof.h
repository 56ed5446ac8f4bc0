/* SPDX-License-Identifier: GPL-2.0-only */
/* IgProf's dumps: a header, and then one line for each node of the call tree, in preorder. */
#pragma once

/* The counter of time, whose values are multiples of the header's T seconds. */
#define IGPROF_TICKS "PERF_TICKS"
