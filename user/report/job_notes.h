/* SPDX-License-Identifier: GPL-2.0-only */
/* Each rank of a job may leave the same note with figures of its own. This says each kind once. */
#pragma once

#include "report/output.h"

#define JOB_NOTES_MAX_KINDS 10
#define JOB_NOTES_MAX_RANKS 8

struct note_kind {
	const char *first;
	size_t others;
	uint32_t ranks[JOB_NOTES_MAX_RANKS]; /* of the others, if they begin with "rank N" */
};

/* Zeroed, it is empty. */
struct job_notes {
	struct note_kind kinds[JOB_NOTES_MAX_KINDS];
	size_t count, left_out;
};

/* The text has to last as long as `notes`. */
void job_notes_add(struct job_notes *notes, const char *text);

/* Replaces the buffer's text by the line with that number, from 0. NULL after the last. */
const char *job_notes_line(const struct job_notes *notes, size_t number, struct buffer *line);

void job_notes_print(struct output *output, const struct job_notes *notes, size_t indent);
