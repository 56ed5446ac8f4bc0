// SPDX-License-Identifier: GPL-2.0-only
/* Before 2.34, glibc left it to a program's start-up code to run the constructors. */
#include "base/macros.h"

typedef void constructor(int argc, char **argv, char **environment);
typedef int starter(void *main, int argc, char **argv, constructor *init, void *fini,
		    void *loader_fini, void *stack_end);

extern constructor *first_constructor[] __asm__("__init_array_start");
extern constructor *end_constructor[] __asm__("__init_array_end");

starter glibc_start __asm__("__real___libc_start_main");
starter start __asm__("__wrap___libc_start_main");

static void construct(int argc, char **argv, char **environment)
{
	for (constructor **each = first_constructor; each != end_constructor; each++)
		(*each)(argc, argv, environment);
}

int start(void *main, int argc, char **argv, UNUSED constructor *init, void *fini,
	  void *loader_fini, void *stack_end)
{
	return glibc_start(main, argc, argv, construct, fini, loader_fini, stack_end);
}
