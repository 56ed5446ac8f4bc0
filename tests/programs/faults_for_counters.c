// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded, it makes every hardware event that perf_event_open is asked for count page faults. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS 6

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attributes;
	void *words[ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_perf_event_open) {
		attributes = *(struct perf_event_attr *)words[0];
		if (attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_RAW) {
			attributes.type = PERF_TYPE_SOFTWARE;
			attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
			words[0] = &attributes;
		}
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
