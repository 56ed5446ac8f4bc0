// SPDX-License-Identifier: GPL-2.0-only
#include "report/job_notes.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "report/figures.h"

#define RANK_PREFIX "rank "

static const char *after_figure(const char *at)
{
	return at + strspn(at, "0123456789,.");
}

static bool differ_only_in_figures(const char *a, const char *b)
{
	while (*a || *b) {
		if (isdigit((uint8_t)*a) && isdigit((uint8_t)*b)) {
			a = after_figure(a);
			b = after_figure(b);
		} else if (*a++ != *b++) {
			return false;
		}
	}
	return true;
}

static bool names_rank(const char *text)
{
	return text_starts_with(text, RANK_PREFIX) && isdigit((uint8_t)text[strlen(RANK_PREFIX)]);
}

void job_notes_add(struct job_notes *notes, const char *text)
{
	for (struct note_kind *kind = notes->kinds; kind < notes->kinds + notes->count; kind++) {
		if (!differ_only_in_figures(kind->first, text))
			continue;
		if (names_rank(text) && kind->others < JOB_NOTES_MAX_RANKS)
			kind->ranks[kind->others] = strtoul(text + strlen(RANK_PREFIX), NULL, 10);
		kind->others++;
		return;
	}
	if (notes->count < JOB_NOTES_MAX_KINDS)
		notes->kinds[notes->count++] = (struct note_kind){ .first = text };
	else
		notes->left_out++;
}

static void put_others(struct buffer *to, const struct note_kind *kind)
{
	if (!names_rank(kind->first)) {
		buffer_printf(to, " (and %s more like it)", as_count(kind->others).text);
		return;
	}
	buffer_printf(to, " (likewise rank%s", kind->others > 1 ? "s" : "");
	for (size_t i = 0; i < MIN(kind->others, JOB_NOTES_MAX_RANKS); i++)
		buffer_printf(to, "%s %u", i ? "," : "", kind->ranks[i]);
	if (kind->others > JOB_NOTES_MAX_RANKS)
		buffer_printf(to, " and %s more",
			      as_count(kind->others - JOB_NOTES_MAX_RANKS).text);
	buffer_printf(to, ")");
}

const char *job_notes_line(const struct job_notes *notes, size_t number, struct buffer *line)
{
	line->size = 0;
	if (number < notes->count) {
		const struct note_kind *kind = &notes->kinds[number];
		const char *remedy = strchrnul(kind->first, ';');

		buffer_put(line, kind->first, remedy - kind->first);
		if (kind->others)
			put_others(line, kind);
		buffer_printf(line, "%s", remedy);
	} else if (number == notes->count && notes->left_out) {
		buffer_printf(line, "the ranks left %s; hprof info --json has them all",
			      as_count_of(notes->left_out, "more note").text);
	} else {
		return NULL;
	}
	return buffer_text(line);
}

void job_notes_print(struct output *output, const struct job_notes *notes, size_t indent)
{
	SCOPED(buffer_free) struct buffer line = { 0 };

	for (size_t i = 0; job_notes_line(notes, i, &line); i++)
		output_paragraph(output, STYLE_WARNING, indent, "Note: %s", buffer_text(&line));
}
