// SPDX-License-Identifier: GPL-2.0-only
/* Symbols in both of Rust's manglings, for machines without its compiler. */
#include "work.h"

void legacy(void) __asm__("_ZN6engine5wheel4turn17h0123456789abcdefE");
void current(void) __asm__("_RNvNtCs1234_6engine4axle4spin");

OWN_FRAME void current(void)
{
	WORK(1);
}

OWN_FRAME void legacy(void)
{
	current();
}

int main(void)
{
	legacy();
	return 0;
}
