// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a script with Duktape, and gives it native(), whose two parts diff.py makes slower. One
 * waits for its own results and the other fills the core, so a busy machine bends them unequally.
 */
#include <duktape.h>
#include <stdint.h>
#include <stdlib.h>

#define SIZE 1024
#define PERCENT 100

static long checksum_steps, blend_steps;
static uint64_t state[SIZE];
static double field[SIZE];

__attribute__((noinline)) static void checksum(size_t steps)
{
	uint64_t hash = state[0];

	for (size_t i = 0; i < steps; i++)
		hash = (hash ^ state[i % SIZE]) * 0x100000001b3; /* checksum's line */
	state[0] = hash;
}

__attribute__((noinline)) static void blend(size_t steps)
{
	for (size_t i = 0; i < steps; i++)
		field[i % SIZE] = field[(i + 9) % SIZE] * 0.75 + 1; /* blend's line */
}

static duk_ret_t native(duk_context *context)
{
	checksum(checksum_steps * PERCENT / 100);
	blend(blend_steps * PERCENT / 100);
	duk_push_true(context);
	return 1;
}

int main(int argc, char **argv)
{
	duk_context *context = duk_create_heap_default();

	if (argc != 4 || !context)
		return 1;
	checksum_steps = atol(argv[2]);
	blend_steps = atol(argv[3]);
	duk_push_c_function(context, native, 0);
	duk_put_global_string(context, "native");
	if (duk_peval_string(context, argv[1])) {
		fprintf(stderr, "%s\n", duk_safe_to_string(context, -1));
		return 1;
	}
	duk_destroy_heap(context);
	return 0;
}
