// SPDX-License-Identifier: GPL-2.0-only
/* Built with frame pointers and without call-frame information. */
#include "work.h"

OWN_FRAME void bare_leaf(void)
{
	WORK(2);
}

OWN_FRAME void bare_caller(void)
{
	bare_leaf();
}

int main(void)
{
	bare_caller();
	return 0;
}
