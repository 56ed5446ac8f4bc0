/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that a path stands for, and how each is read. */
#pragma once

#include "recording/reader.h"

struct image_search;

/* Readers of other tools' formats, which formats/import.h provides. */
struct input_formats {
	/* Like recording_read(), of any format. `fd` may be a database. */
	struct error *(*read)(const struct input_formats *formats, int fd, const char *name,
			      const struct recording_visitor *visitor, void *context,
			      struct recording_summary *summary);

	/* Whether a directory is one profile. */
	bool (*is_database)(int directory_fd);

	/* May be NULL. Stands in for open(), where inputs are held by descriptor. */
	int (*open)(void *held, const char *path);
	void *held;

	const struct image_search
		*search;   /* for formats that leave names or stacks to the reader */
	bool among_others; /* in a directory, where a job's log must not pass for a profile */
};

/* With NULL for `formats`, only recordings are read. */
MUST_CHECK struct error *inputs_read(const struct input_formats *formats, int fd, const char *name,
				     const struct recording_visitor *visitor, void *context,
				     struct recording_summary *summary);

struct input_taker {
	/* Reads the file with inputs_read(). */
	struct error *(*read)(void *context, const struct input_formats *formats, int fd,
			      const char *name);
	size_t (*count_runs)(void *context); /* that have begun so far */
	struct error *(*warn)(void *context, const char *text);
};

/*
 * Takes for each path a file, the files of a directory, or for "-" standard input. Of a directory
 * that has recordings it takes nothing else, as exports often lie beside them. A file that comes
 * again, under any name, costs a warning.
 */
MUST_CHECK struct error *inputs_for_each(const char *const *paths, size_t count,
					 const struct input_formats *formats,
					 const struct input_taker *taker, void *context);
