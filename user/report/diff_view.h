/* SPDX-License-Identifier: GPL-2.0-only */
/* A comparison as text, JSON or CSV. */
#pragma once

#include "profile/diff.h"
#include "report/source_files.h"

struct diff_display {
	const struct diff *diff;
	const char *names[DIFF_SIDES];
	struct source_files *sources; /* of each side */
	double percent_limit;	      /* hides unflagged rows that have less on both sides */
	size_t row_limit;	      /* of unflagged rows in a flat table, or 0 */
	const struct diff_gate *gate; /* NULL if none was asked for */
};

MUST_CHECK struct error *diff_print(struct output *output, const struct diff_display *display);
MUST_CHECK struct error *diff_print_json(struct output *output, const struct diff_display *display);
MUST_CHECK struct error *diff_print_csv(struct output *output, const struct diff_display *display);

/* `shown[N]` says whether row N is shown, which its parent then is too. The caller frees it. */
bool *diff_choose_rows(const struct diff_display *display);

/* The text of a line of a shared path, as one side counts, or NULL. */
const char *diff_source_text(const struct diff_display *display, int side, const char *file,
			     uint32_t line);

/* A file of which source_files_text() has given a line. */
static inline const struct source_file *diff_loaded_source(const struct source_files *files,
							   const char *path)
{
	return &files->files.items[map_get(&files->numbers, (uintptr_t)path, 0) - 1];
}

/* That of a row's line, from the side that has it. */
static inline const char *diff_row_text(const struct diff_display *display,
					const struct diff_row *row)
{
	return diff_source_text(display, row->is_gone ? DIFF_A : DIFF_B, row->file, row->line);
}
