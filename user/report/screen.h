/* SPDX-License-Identifier: GPL-2.0-only */
/* The whole terminal on standard input and output, taken over for a while. There is only one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Keys beyond the bytes that stand for themselves. */
enum {
	KEY_NONE = 0,
	KEY_ESCAPE = 0x1b,
	KEY_BACKSPACE = 0x7f,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_HOME,
};

struct screen_size {
	unsigned int rows, columns;
};

bool screen_is_possible(void);

/* Both may be repeated. A crash leaves the screen too. */
MUST_CHECK struct error *screen_enter(void);
void screen_leave(void);

struct screen_size screen_size(void);

/* Replaces what is shown by these lines, which have been escaped and cut to size. */
MUST_CHECK struct error *screen_show(const char *lines);

/* The key at `*at`, which moves past it. An unknown sequence is KEY_NONE. */
int screen_next_key(const char **at, const char *end);
