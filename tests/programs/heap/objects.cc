// SPDX-License-Identifier: GPL-2.0-only
/* Every form of new and delete, as a program or as a plug-in whose leak is in LEAK(). */
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <new>

#define SITE extern "C" __attribute__((noipa)) void

struct plain {
	char bytes[100];
};

struct alignas(128) aligned {
	char bytes[256];
};

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

template <typename T> static T *keep(T *object)
{
	kept = object;
	assert(object && reinterpret_cast<uintptr_t>(object) % alignof(T) == 0);
	return object;
}

SITE by_new()
{
	delete keep(new plain);
	delete keep(new (std::nothrow) plain);
}

SITE by_array()
{
	delete[] keep(new plain[3]);
	delete[] keep(new (std::nothrow) plain[3]);
}

SITE by_aligned()
{
	delete keep(new aligned);
	delete keep(new (std::nothrow) aligned);
	delete[] keep(new aligned[2]);
	delete[] keep(new (std::nothrow) aligned[2]);
}

SITE fails()
{
	assert(!(kept = operator new(too_much, std::nothrow)));
	try {
		kept = operator new(too_much);
	} catch (const std::bad_alloc &) {
		puts("caught");
	}
}

SITE LEAK()
{
	keep(new plain[7]);
}

SITE run()
{
	by_new();
	by_array();
	by_aligned();
	fails();
	LEAK();
}

int main()
{
	run();
}
