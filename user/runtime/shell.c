// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for system() and popen(), which start a shell with the job's environment behind
 * exec.c's back. If the job has cleaned that, the shell is made to start again with the runtime.
 */
#include <paths.h>
#include <string.h>

#include "base/scoped.h"
#include "runtime/link.h"
#include "runtime/next.h"

/* The kernel's limit on one argument. */
#define MAX_COMMAND (128 * KIB)

static char *quote(char *to, const char *text)
{
	*to++ = '\'';
	for (; *text; text++)
		to = *text == '\'' ? stpcpy(to, "'\\''") : mempcpy(to, text, 1);
	return stpcpy(to, "'");
}

/* NULL if the command can stay as it is. */
static char *with_runtime(const char *command)
{
	if (!command || !link_is_up())
		return NULL;

	const char *library = recorder.directory->library;

	if ((getenv(SIGNAL_VARIABLE) && strstr(getenv("LD_PRELOAD") ?: "", basename(library))) ||
	    !link_is_reachable())
		return NULL;

	char *text = malloc(4 * (strlen(command) + strlen(library)) + 256), *end;

	if (!text)
		return NULL;
	end = stpcpy(stpcpy(text, "export "), recorder.variable);
	end = quote(stpcpy(end, " LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\""), library);
	end = quote(stpcpy(end, "; exec " _PATH_BSHELL " -c "), command);
	if ((size_t)(stpcpy(end, " sh") - text) < MAX_COMMAND)
		return text;
	free(text);
	return NULL;
}

EXPORT int system(const char *command)
{
	SCOPED(drop_memory) char *changed = with_runtime(command);

	return NEXT(system)(changed ?: command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	SCOPED(drop_memory) char *changed = with_runtime(command);

	return NEXT(popen)(changed ?: command, mode);
}
