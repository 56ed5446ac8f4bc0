// SPDX-License-Identifier: GPL-2.0-only
#include "formats/otf2_library.h"

#include "base/library.h"

#if HAVE_OTF2

struct otf2_library otf2;

static char complaint[512];
static bool has_complaint;

static OTF2_ErrorCode keep_complaint(UNUSED void *context, UNUSED const char *file,
				     UNUSED uint64_t line, UNUSED const char *function,
				     OTF2_ErrorCode code, const char *format, va_list arguments)
{
	char detail[400] = "";

	if (has_complaint || code <= OTF2_SUCCESS)
		return code;
	if (format)
		vsnprintf(detail, sizeof(detail), format, arguments);
	snprintf(complaint, sizeof(complaint), "%s (%s)", otf2.Error_GetDescription(code), detail);
	has_complaint = true;
	return code;
}

const char *otf2_take_complaint(void)
{
	const char *text = has_complaint ? complaint : "";

	has_complaint = false;
	return text;
}

struct error *otf2_load(void)
{
	/* Debian's name first. Version 2 has the last name too, but lacks some of the functions. */
	static const char *const files[] = { "libopen-trace-format2.so.10", "libotf2.so.10",
					     "libopen-trace-format2.so", "libotf2.so", NULL };
#define OTF2_EACH(name) LIBRARY_FUNCTION(otf2, OTF2_, name)
	static const struct library_function functions[] = { OTF2_FUNCTIONS{ 0 } };
	static struct library library = { .feature = "OTF2",
					  .package = "libopen-trace-format2-10",
					  .files = files,
					  .functions = functions };

	TRY(library_load(&library));
	otf2.Error_RegisterCallback(keep_complaint, NULL);
	return NULL;
}

#define SAME(name) [HPROF_COLLECTIVE_##name] = OTF2_COLLECTIVE_OP_##name

static const OTF2_CollectiveOp operations[HPROF_COLLECTIVES] = {
	[HPROF_COLLECTIVE_OTHER] = OTF2_COLLECTIVE_OP_ALLOCATE,
	SAME(BARRIER),
	SAME(BCAST),
	SAME(GATHER),
	SAME(GATHERV),
	SAME(SCATTER),
	SAME(SCATTERV),
	SAME(ALLGATHER),
	SAME(ALLGATHERV),
	SAME(ALLTOALL),
	SAME(ALLTOALLV),
	SAME(ALLTOALLW),
	SAME(ALLREDUCE),
	SAME(REDUCE),
	SAME(REDUCE_SCATTER),
	SAME(REDUCE_SCATTER_BLOCK),
	SAME(SCAN),
	SAME(EXSCAN),
	[HPROF_COLLECTIVE_CREATE] = OTF2_COLLECTIVE_OP_CREATE_HANDLE,
	[HPROF_COLLECTIVE_FREE] = OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
	[HPROF_COLLECTIVE_NEIGHBOR] = OTF2_COLLECTIVE_OP_ALLOCATE,
};

OTF2_CollectiveOp otf2_operation(enum hprof_collective operation)
{
	return operations[operation];
}

enum hprof_collective otf2_own_operation(OTF2_CollectiveOp operation)
{
	for (size_t own = 0; own < ARRAY_SIZE(operations); own++)
		if (operations[own] == operation)
			return own;
	return HPROF_COLLECTIVE_OTHER;
}

#else

struct error *otf2_load(void)
{
	return library_left_out("OTF2", "libopen-trace-format2-dev, version 3");
}

#endif
