// SPDX-License-Identifier: GPL-2.0-only
/* Spends time in each kind of image. With -DPLUGIN it is the library that it loads. */
#include <dlfcn.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define TIMES(count) for (volatile int i = 0; i < (count); i++)

#ifdef PLUGIN
__attribute__((noipa)) static void plugin_hidden(void)
{
	TIMES(100000);
}

void plugin_exported(void)
{
	TIMES(100000);
	plugin_hidden();
}
#else
#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 6; clock() < end;)

/* Under another name, so that the compiler calls it. */
long magnitude(long value) __asm__("labs");

int main(void)
{
	static char zeros[1 << 20];
	void (*plugin)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin_exported");
	int zero = open("/dev/zero", O_RDONLY);
	struct timespec now;

	FOR_A_WHILE plugin();
	FOR_A_WHILE TIMES(100000) magnitude(i);
	FOR_A_WHILE TIMES(1000) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	FOR_A_WHILE if (read(zero, zeros, sizeof(zeros)) < 0) return 1;
	return 0;
}
#endif
