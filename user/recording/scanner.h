/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the whole chunks in a stream of bytes, past any damage. It never seeks. */
#pragma once

#include "recording/chunk.h"

/* Set `fd` and `name`, and zero the rest. */
struct scanner {
	int fd;
	const char *name;

	struct buffer window;
	size_t at;	 /* in the window */
	uint64_t offset; /* of that byte in the file */
	bool at_end;

	bool has_header;
	uint64_t chunk_count, futile_bytes;
	struct chunk_header last;

	/* In a joined file, the chunks and damage are those of one run. */
	uint64_t run_offset;
	bool at_next_run;

	/* The first thing that was wrong, or NULL. */
	const char *damage;
	uint64_t damage_offset, skipped_bytes;
	bool cut_short; /* all that is wrong is that the file ends inside a chunk */
};

struct scanned_chunk {
	struct chunk_header header;
	const uint8_t *payload; /* NULL at the end of a run; valid until the next call */
	uint64_t offset;
	bool follows_gap;
};

/* Reads the file's header. Refuses what is plainly not a recording that this version can read. */
MUST_CHECK struct error *scanner_begin(struct scanner *scanner);

/* A file with no whole chunk is an error. */
MUST_CHECK struct error *scanner_next(struct scanner *scanner, struct scanned_chunk *chunk);

/* Once `at_next_run` is set. */
void scanner_begin_next_run(struct scanner *scanner);
void scanner_free(struct scanner *scanner);
