// SPDX-License-Identifier: GPL-2.0-only
/* Runs the JavaScript in its argument with Duktape: a real program, whose stacks vary. */
#include <duktape.h>

#include "timing.h"

int main(int argc, char **argv)
{
	int64_t start_ns = start_after_pause();
	duk_context *context = duk_create_heap_default();

	if (argc != 2 || !context)
		return 1;
	if (duk_peval_string(context, argv[1])) {
		fprintf(stderr, "%s\n", duk_safe_to_string(context, -1));
		return 1;
	}
	duk_destroy_heap(context);
	print_elapsed(start_ns);
	return 0;
}
