// SPDX-License-Identifier: GPL-2.0-only
/* The words for each way in which a walk can stop, shared by the recorder and the reports. */
#include "recording/stops.h"

#include <string.h>

static const struct {
	const char *key, *cause, *remedy;
} stops[HPROF_STOPS] = {
	[HPROF_STOP_NOT_WALKED] = { "not_walked", NULL, NULL },
	[HPROF_STOP_ROOT] = { "root", NULL, NULL },
	[HPROF_STOP_NO_MAPPING] = { "no_mapping", "an address is in no known code",
				    "build hand-written and generated code with frame pointers or "
				    "call-frame information" },
	[HPROF_STOP_NO_TABLE] = { "no_table", "the image could not be read in time",
				  "lower -F, so that fewer samples wait for it, and keep it on a "
				  "local disk" },
	[HPROF_STOP_NO_RULE] = { "no_rule", "no call-frame information and no frame pointer",
				 "build it with -fasynchronous-unwind-tables or "
				 "-fno-omit-frame-pointer, or install its debug file" },
	[HPROF_STOP_BAD_RULE] = { "bad_rule", "call-frame information that cannot be followed",
				  "check the .cfi directives of its assembly code" },
	[HPROF_STOP_UNREADABLE] = { "unreadable", "the stack could not be read",
				    "a few such are normal, as a stack grows or is switched; if "
				    "there are many, check for swapping and for wrong .cfi directives" },
	[HPROF_STOP_COPY_ENDED] = { "copy_ended",
				    "the stack is larger than the kernel's copy of it",
				    "start the program under hprof record --source signal, or use "
				    "the module: both walk the stack in place" },
	[HPROF_STOP_NO_PROGRESS] = { "no_progress", "the walk stopped moving towards the root",
				     "check the .cfi directives of code that switches stacks" },
	[HPROF_STOP_DEPTH] = { "depth", "the stack is deeper than the limit of 2,048 frames",
			       "its innermost frames are right, so read self costs" },
};

_Static_assert(HPROF_MAX_USER_FRAMES == 2048, "the advice names the limit");

const char *stop_key(enum hprof_stop stop)
{
	return stops[stop].key;
}

struct stop_advice stop_advice(enum hprof_stop stop, const char *source, bool generated)
{
	/* These sources copy a stack only where they cannot walk it. */
	if (stop == HPROF_STOP_COPY_ENDED && strcmp(source, "perf") != 0)
		return (struct stop_advice){
			"there was no unwind table yet, and the stack is larger than its copy",
			"record for longer, as tables arrive within the first moments"
		};
	if (generated && (stop == HPROF_STOP_NO_RULE || stop == HPROF_STOP_NO_MAPPING ||
			  stop == HPROF_STOP_NO_PROGRESS))
		return (struct stop_advice){ "generated code has no frame pointer",
					     "have its runtime keep one, as java "
					     "-XX:+PreserveFramePointer does" };
	return (struct stop_advice){ stops[stop].cause, stops[stop].remedy };
}
