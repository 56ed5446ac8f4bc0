/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The files that one recording is written to, one after the other.
 *
 *			being written		finished		the last
 *	rotating	NAME.STAMP.part		NAME.STAMP		NAME.STAMP
 *	otherwise	NAME			NAME.1, NAME.2, ...	NAME
 */
#pragma once

#include "recorder/budget.h"

struct rotation {
	bool enabled;
	bool on_signal;
	uint64_t interval_ns, size; /* each 0 for no limit */
	struct budget_limits limits;
};

struct series {
	struct rotation rotation;
	char *name;

	int fd;		/* -1 between files */
	char *path;	/* of the file being written, or else of the last one */
	bool is_file;	/* and no device, pipe or inherited descriptor */
	char *moved_to; /* where an earlier NAME went, or NULL */

	uint32_t finished;
	uint64_t last_stamp_ms;
	struct budget budget;
	char *lock_path;
	int lock_fd;
};

/* Creates the first file. Whatever the outcome, the series is to be closed. */
MUST_CHECK struct error *series_open(struct series *series, const char *name,
				     const struct rotation *rotation);

/* Instead, for one file that has been created already. It takes the descriptor. */
MUST_CHECK struct error *series_adopt(struct series *series, const char *path, int *fd);

/* Between files. A failure has the code of its cause, and can be tried again. */
MUST_CHECK struct error *series_create_file(struct series *series);

/* Closes the file and gives it its final name, which `path` then has. */
MUST_CHECK struct error *series_finish_file(struct series *series, bool is_last);

/* Closes and deletes a file that holds nothing. */
void series_abandon_file(struct series *series);

/* For a run that never began: leaves the folder as it was. */
void series_undo(struct series *series);

/* Harmless on a series that is zeroed or closed. */
void series_close(struct series *series);
