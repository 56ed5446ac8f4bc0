/* SPDX-License-Identifier: GPL-2.0-only */
/* A label on an instruction of its line. Tests find lines by the comments that end them. */
#pragma once

#define MARK(name) __asm__ volatile("mark_" #name ": nop")
#define INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

static INLINE void from_header(void)
{
	MARK(header); /* in from_header */
}
