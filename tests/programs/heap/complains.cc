// SPDX-License-Identifier: GPL-2.0-only
/* Its first `new` is for a copy of dlerror()'s text. */
#include <cstdio>
#include <dlfcn.h>
#include <string>

int main()
{
	if (!dlopen("/no/such/plug-in.so", RTLD_NOW))
		std::puts(std::string(dlerror()).c_str());
}
