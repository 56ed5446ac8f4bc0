/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets of CPUs in the kernel's notation, such as 0-3,8. */
#pragma once

#include <sched.h>

#include "base/buffer.h"

/* Fills the set. False if the text is no list, or names no CPU or one that the set cannot hold. */
MUST_CHECK bool cpu_list_parse(const char *text, cpu_set_t *set, size_t set_size);

/* Appends the set, or nothing for NULL. Returns the buffer's text. */
const char *cpu_list_put(struct buffer *to, const cpu_set_t *set, size_t set_size);
