// SPDX-License-Identifier: GPL-2.0-only
/* Inlined calls, a cold part, and a large function for --gc-sections to discard. */
#include "marks.h"

volatile int counter;

void discarded(void)
{
	counter++;
	__asm__ volatile(".rept 1200; nop; .endr");
	counter++;
	__asm__ volatile(".rept 3200; nop; .endr");
	counter++;
	__asm__ volatile(".rept 40; nop; .endr");
	counter++;
	__asm__ volatile(".rept 9000; nop; .endr");
}

static INLINE void inner(void)
{
	counter++;
	MARK(inner);   /* in inner */
	from_header(); /* inner calls */
}

static INLINE void middle(int count)
{
	do {
		volatile int local = count;

		counter += local;
		inner(); /* middle calls */
	} while (counter < count);
}

static OUT_OF_LINE __attribute__((cold)) void complain(void)
{
	counter--;
}

static INLINE void rarely(void)
{
	complain();
	MARK(cold); /* in rarely */
}

OUT_OF_LINE void outer(int count) /* outer begins */
{
	MARK(outer);   /* in outer */
	middle(count); /* outer calls */
	if (counter == 7)
		rarely(); /* outer seldom calls */
	counter++;
}

int main(int count, char **words)
{
	outer(count);
	return !words;
}
