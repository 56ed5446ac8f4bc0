// SPDX-License-Identifier: GPL-2.0-only
/* What importers say. */
#include "formats/importer.h"

#include "image/image.h"
#include <errno.h>
#include <stdarg.h>

/* Texts may quote the file, so they are cut short. */
#define MAX_TEXT 1024

#define FORMAT_INTO(text, last)                                 \
	do {                                                    \
		va_list arguments;                              \
		va_start(arguments, last);                      \
		vsnprintf(text, sizeof(text), last, arguments); \
		va_end(arguments);                              \
	} while (0)

static const char *which_offset(const struct import *import)
{
	return import->file.was_packed ? "unpacked offset" : "offset";
}

struct error *import_damaged(const struct import *import, uint64_t offset, const char *cause, ...)
{
	char text[MAX_TEXT];

	FORMAT_INTO(text, cause);
	return error_coded(
		EBADMSG,
		"%s is a damaged %s file: at %s %ju, %s; copy it again, or have its tool write it again",
		import->name, import->what, which_offset(import), (uintmax_t)offset, text);
}

struct error *import_refused(const struct import *import, uint64_t offset, const char *why, ...)
{
	char text[MAX_TEXT];

	FORMAT_INTO(text, why);
	return error_coded(EBADMSG, "cannot read the %s file %s: at %s %ju, %s", import->what,
			   import->name, which_offset(import), (uintmax_t)offset, text);
}

struct error *import_note(const struct import *import, const char *format, ...)
{
	char text[MAX_TEXT];

	FORMAT_INTO(text, format);
	return IMPORT_VISIT(import, note, text);
}

struct error *import_check_siblings(const struct import *import)
{
	if (!import->search->is_sealed)
		return NULL;
	return error_new("%s is only one file of a profile in %s's format; make one file of it all "
			 "with hprof archive",
			 import->name, import->what);
}
