// SPDX-License-Identifier: GPL-2.0-only
/* Loads two libraries in turn, and fails unless they come to lie at the same address. */
#include <dlfcn.h>
#include <err.h>

#include "work.h"

OWN_FRAME uintptr_t load_and_run(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*entry)(void) = library ? (void (*)(void))dlsym(library, "plugin_entry") : NULL;
	uintptr_t address = (uintptr_t)entry;

	if (!entry)
		errx(1, "%s", dlerror());
	entry();
	dlclose(library);
	return address;
}

OWN_FRAME uintptr_t with_red(void)
{
	return load_and_run("./red.so");
}

OWN_FRAME uintptr_t with_blue(void)
{
	return load_and_run("./blue.so");
}

int main(void)
{
	int alike = 0;

	for (int round = 0; round < 3; round++)
		alike += with_red() == with_blue();
	if (!alike)
		errx(1, "the libraries never shared an address");
	return 0;
}
