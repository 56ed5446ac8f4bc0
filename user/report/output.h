/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a view goes: a file, a pipe, or a terminal with colour and a pager. All text is escaped on
 * its way through, so no name can steer a terminal. Failure is sticky, and closing reports it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_FAINT,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_SOURCE,
	STYLE_WARNING,
};

enum colour_choice {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER
};

struct output_options {
	const char *path; /* NULL or "-" for standard output */
	enum colour_choice colour;
	bool no_pager;

	/*
	 * Progress may go on until the first of the output is handed to a terminal, pager or pipe,
	 * which is as late as possible. The stream may then have no descriptor.
	 */
	bool holds_back;
};

struct output {
	FILE *stream;
	const char *name;
	bool colour, unicode;
	unsigned int columns; /* of the terminal, or 0 */
	pid_t pager;
	bool wants_pager;
	int held_fd; /* where a stream that holds back writes, or -1 until it does */
	char *held;
	int failure;   /* an errno value */
	size_t spaces; /* held back, so that no line ends with them */
	struct buffer escaped;
};

/* A file that is in the way is moved aside, with a message. */
MUST_CHECK struct error *output_open(struct output *output, const struct output_options *options);

/* Waits for the pager. Returns `error`, or else the output's own; a closed pipe is none. */
MUST_CHECK struct error *output_close(struct output *output, struct error *error);

void output_text(struct output *output, enum style style, const char *text);
PRINTF_LIKE(3, 4)
void output_printf(struct output *output, enum style style, const char *format, ...);
void output_spaces(struct output *output, size_t count);
void output_end_line(struct output *output);

/* A whole line, or several if it is too long: the first is indented, and the others more. */
PRINTF_LIKE(4, 5)
void output_paragraph(struct output *output, enum style style, size_t indent, const char *format,
		      ...);

/* Whether there is no use in going on. */
bool output_failed(struct output *output);

/* The columns that output_text() would fill. */
size_t output_width(const char *text);

/* A share, to the right of PERCENT_WIDTH columns and in the colour of its size. Blank for none. */
#define PERCENT_WIDTH 7
void output_percent(struct output *output, uint64_t part, uint64_t whole);

enum style style_of_percent(double percent);
