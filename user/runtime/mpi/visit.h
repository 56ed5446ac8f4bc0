/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One call of MPI, as the wrappers and a plug-in share it.
 *
 * The wrappers know no ABI. Every argument of a wrapped call is an integer or a pointer, and takes
 * one register or stack slot whatever its type, so they pass on words. Only the plug-in, which is
 * built against an mpi.h, knows what the words mean.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_ARGUMENTS 13
#define EXPORTED __attribute__((visibility("default")))

/* EACH(F, a, b) is F(0), F(1). Without arguments, as with NOTHING alone, a call takes one word. */
#define EACH_1(F) F(0)
#define EACH_2(F) EACH_1(F), F(1)
#define EACH_3(F) EACH_2(F), F(2)
#define EACH_4(F) EACH_3(F), F(3)
#define EACH_5(F) EACH_4(F), F(4)
#define EACH_6(F) EACH_5(F), F(5)
#define EACH_7(F) EACH_6(F), F(6)
#define EACH_8(F) EACH_7(F), F(7)
#define EACH_9(F) EACH_8(F), F(8)
#define EACH_10(F) EACH_9(F), F(9)
#define EACH_11(F) EACH_10(F), F(10)
#define EACH_12(F) EACH_11(F), F(11)
#define EACH_13(F) EACH_12(F), F(12)
#define EACH_14(F) EACH_13(F), F(13)
#define EACH_OF(a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) EACH_##count
#define EACH(F, ...) EACH_OF(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)(F)

typedef uintptr_t word;

enum call {
#define CALL(Name, ...) CALL_##Name,
#define COUNTED CALL
#include "runtime/mpi/calls.h"
	CALLS
};

struct visit {
	word arguments[MAX_ARGUMENTS]; /* a plug-in may replace them */
	enum call call;
	bool has_large_counts;
	bool is_recorded;
	bool is_followed; /* by the plug-in */
	int result;
	word notes[136]; /* the plug-in's, from before the call to after it */
};

/* What a plug-in exports, as `hprof_mpi_plugin`. */
struct plugin {
	/* `library` is the MPI's handle for dlsym(). Returns NULL, or a symbol that it lacks. */
	const char *(*load)(void *library);
	void (*before)(struct visit *visit);
	void (*after)(struct visit *visit);
};
