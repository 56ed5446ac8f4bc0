/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An importer tells a recording's visitor what another tool's file holds. The visitor fills the
 * model or writes a recording, and trusts the importer as it trusts the recording's reader: see
 * recording/reader.h. Formats that have names and no addresses go through formats/builder.h.
 */
#pragma once

#include "formats/input_file.h"
#include "recording/reader.h"

struct image_search;

#define IMPORT_HEAD_SIZE MIB
#define IMPORT_MAX_DEPTH 65536 /* frames of one stack */

struct import {
	const char *name;	/* as the user gave it: for messages */
	const char *path;	/* of `file`, beside which a database has its other files */
	const char *what;	/* the importer's */
	struct input_file file; /* whole, and unpacked if it was compressed */
	const struct image_search *search;

	const struct recording_visitor *visitor;
	void *context;

	/* Says at first that the run is whole. An importer may set `end_ns` and `warning`. */
	struct recording_summary *summary;
};

struct importer {
	const char *what; /* as in "perf.data" */

	/* Sees IMPORT_HEAD_SIZE bytes, or all if there are fewer. Says yes to a damaged file too.
	 */
	bool (*recognises)(const uint8_t *head, size_t size);
	struct error *(*read)(struct import *import);

	/* For a format with no signature: in a directory, a file's name must have one of these. */
	const char *const *name_parts; /* NULL, or ends with NULL */
};

/* Calls a member of the visitor, if it has that one. */
#define IMPORT_VISIT(import, member, ...)                                                        \
	((import)->visitor->member ? (import)->visitor->member((import)->context, ##__VA_ARGS__) \
				   : NULL)

/* "NAME is a damaged WHAT file: at offset N, CAUSE; copy it again, or ...". */
RETURNS_ERROR PRINTF_LIKE(3, 4) struct error *import_damaged(const struct import *import,
							     uint64_t offset, const char *cause,
							     ...);

/* For a sound file that is past a limit or of a kind not supported. `why` ends with the remedy. */
RETURNS_ERROR PRINTF_LIKE(3, 4) struct error *import_refused(const struct import *import,
							     uint64_t offset, const char *why, ...);

/* For a format whose file needs others beside it: refuses it if nothing may be opened. */
MUST_CHECK struct error *import_check_siblings(const struct import *import);

/* Tells every reader what was left out or estimated. After the run has been described. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *import_note(const struct import *import,
						       const char *format, ...);
