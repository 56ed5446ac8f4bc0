/* SPDX-License-Identifier: GPL-2.0-only */
/* Notes for the readers of a recording. */
#pragma once

#include <stdio.h>

#include <hprof/emit.h>

#define NOTE(...)                                            \
	do {                                                 \
		char text_[512];                             \
                                                             \
		snprintf(text_, sizeof(text_), __VA_ARGS__); \
		hprof_emit_note(text_);                      \
	} while (0)

#define NOTE_ONCE(...)                                                    \
	do {                                                              \
		static bool said_;                                        \
                                                                          \
		if (!__atomic_exchange_n(&said_, true, __ATOMIC_RELAXED)) \
			NOTE(__VA_ARGS__);                                \
	} while (0)
