// SPDX-License-Identifier: GPL-2.0-only
/* One function's source as B has it, with each line's costs on both sides and with the edits. */
#include "profile/line_pairing.h"
#include "web/comparison.h"

#define CONTEXT_LINES 8
#define MAX_GAP 60     /* lines without samples, which are shown to join their neighbours */
#define MAX_LINES 5000 /* of an answer. Beyond it, only those that changed are shown */

/* Of one file. */
struct listing {
	struct json_stream *json;
	const struct source_file *texts[DIFF_SIDES]; /* either may be NULL */
	struct map rows;			     /* by line and `is_gone` */
	size_t *room;

	/* If both sides have the text that they were compiled from. */
	uint32_t *line_in_b, *line_in_a;
};

static void listing_free(struct listing *listing)
{
	map_free(&listing->rows);
	free(listing->line_in_b);
	free(listing->line_in_a);
}

static const struct diff_file *file_of(const struct served_diff *compared, int side,
				       const char *shared_path)
{
	const struct diff_side *own = &compared->diff.sides[side];
	const uint32_t number = map_get(&own->file_numbers, (uintptr_t)shared_path, 0);

	return number && own->files.items[number].path ? &own->files.items[number] : NULL;
}

/* A file that lacks the last of the lines is not the one that was compiled, and says so. */
static const struct source_file *load_text(const struct served_diff *compared, int side,
					   const struct diff_file *file, uint32_t last_line)
{
	struct source_files *sources = compared->sources[side];

	source_files_text(sources, profile_built_unix_ns(sources->profile, file->image),
			  (struct source_place){ file->path, MAX(last_line, 1) });
	return map_get(&sources->numbers, (uintptr_t)file->path, 0)
		       ? diff_loaded_source(sources, file->path)
		       : NULL;
}

static size_t count_lines(const struct source_file *text)
{
	return text && !text->problem ? text->line_starts.count : 0;
}

static const char *text_at(const struct source_file *text, uint32_t line)
{
	if (!line || line > count_lines(text))
		return NULL;
	return (const char *)text->text.bytes + text->line_starts.items[line - 1];
}

static json_t *indented_json(const struct source_file *text, uint32_t line)
{
	SCOPED(buffer_free) struct buffer indented = { 0 };

	if (!text_at(text, line))
		return json_null();
	buffer_printf(&indented, "%*s%s", text->indents.items[line - 1], "", text_at(text, line));
	return indented.failed ? NULL : json_text(buffer_text(&indented));
}

static struct error *pair_lines(struct listing *listing)
{
	const size_t count_b = count_lines(listing->texts[DIFF_B]);
	size_t count_a;

	if (!count_lines(listing->texts[DIFF_A]) || !count_b)
		return NULL;
	TRY(pair_lines_by_text(&listing->texts[DIFF_A]->text, &listing->texts[DIFF_B]->text,
			       &listing->line_in_b, &count_a));
	TRY_ALLOC(listing->line_in_a = calloc(count_b + 1, sizeof(*listing->line_in_a)));
	for (uint32_t line = 1; line <= count_a; line++)
		if (listing->line_in_b[line] && listing->line_in_b[line] <= count_b)
			listing->line_in_a[listing->line_in_b[line]] = line;
	return NULL;
}

static json_t *line_json(uint32_t line)
{
	return line ? json_integer(line) : json_null();
}

static void put_line(struct listing *listing, uint32_t line, bool is_gone)
{
	const struct diff_row *row = map_get_pointer(&listing->rows, line, is_gone);
	const bool is_paired = listing->line_in_a && line <= count_lines(listing->texts[DIFF_B]);
	const uint32_t in_a = is_gone	  ? line
			      : is_paired ? listing->line_in_a[line]
			      : row	  ? row->line_in_a
					  : 0;
	const char *old = text_at(listing->texts[DIFF_A], in_a);
	const char *new = is_gone ? NULL : text_at(listing->texts[DIFF_B], line);
	const bool is_edited = is_paired && old && new &&strcmp(old, new) != 0;
	const char *edit = is_gone ? "removed" : is_edited ? "edited" : NULL;

	if (!is_gone && is_paired && line && !in_a)
		edit = "added";
	map_remove(&listing->rows, line, is_gone);
	if (!*listing->room && !(row && row->estimate.flagged))
		return;
	*listing->room -= *listing->room > 0;

	json_t *object = JSON_MEMBERS(
		{ "line", line_json(is_gone ? 0 : line) }, { "line_in_a", line_json(in_a) },
		{ "text", indented_json(listing->texts[DIFF_B], is_gone ? 0 : line) },
		{ "text_in_a",
		  indented_json(listing->texts[DIFF_A], is_gone || is_edited ? in_a : 0) },
		{ "edit", json_text(edit) },
		{ "cost", row ? json_with_estimate(json_object(), &row->estimate) : json_null() });

	json_put(listing->json, NULL, object);
}

/* Those that A had right after the counterpart of this line of B. */
static void put_removed_lines(struct listing *listing, uint32_t line)
{
	if (!listing->line_in_a || line > count_lines(listing->texts[DIFF_B]) ||
	    !listing->line_in_a[line])
		return;
	for (uint32_t old = listing->line_in_a[line] + 1, left = MAX_GAP;
	     left && old <= count_lines(listing->texts[DIFF_A]) && !listing->line_in_b[old];
	     old++, left--)
		put_line(listing, old, true);
}

static void put_lines(struct listing *listing, uint64_t first, uint64_t last)
{
	for (uint64_t line = first; line <= last; line++) {
		put_line(listing, line, false);
		put_removed_lines(listing, line);
	}
}

/* The rows come by line, and those that only A has come last. */
static void put_rows(struct listing *listing, const struct diff_row *const *rows, size_t count)
{
	const uint64_t end = count_lines(listing->texts[DIFF_B]);
	uint64_t done = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t line = rows[i]->line;

		if (!map_get(&listing->rows, line, rows[i]->is_gone))
			continue;
		if (rows[i]->is_gone || !line || line > end) {
			put_line(listing, line, rows[i]->is_gone);
			continue;
		}

		const uint64_t first = done && line - done <= MAX_GAP
					       ? done + 1
					       : line - MIN(line - 1, CONTEXT_LINES);

		done = MIN(line + CONTEXT_LINES, end);
		put_lines(listing, first, done);
		for (; i + 1 < count && !rows[i + 1]->is_gone && rows[i + 1]->line <= done; i++) {
			const uint64_t further =
				MIN(rows[i + 1]->line + (uint64_t)CONTEXT_LINES, end);

			put_lines(listing, done + 1, further);
			done = further;
		}
	}
}

static struct error *put_file(struct json_stream *json, const struct served_diff *compared,
			      const struct diff_row *const *rows, size_t count, size_t *room)
{
	SCOPED(listing_free) struct listing listing = { .json = json, .room = room };
	const struct diff_file *old = file_of(compared, DIFF_A, rows[0]->file);
	const struct diff_file *new = file_of(compared, DIFF_B, rows[0]->file);
	uint32_t last_line = 0;

	for (size_t i = 0; i < count; i++) {
		TRY_ALLOC(map_put_pointer(&listing.rows, rows[i]->line, rows[i]->is_gone, rows[i]));
		last_line = rows[i]->total[DIFF_B].weight ? rows[i]->line : last_line;
	}
	if (old && (old->has_text || !new))
		listing.texts[DIFF_A] = load_text(compared, DIFF_A, old, 1);
	if (new)
		listing.texts[DIFF_B] = load_text(compared, DIFF_B, new, last_line);
	if (new &&new->has_text)
		TRY(pair_lines(&listing));

	/* A file of which B has no samples is shown as A has it. */
	if (!new)
		listing.texts[DIFF_B] = listing.texts[DIFF_A];

	const struct source_file *shown = listing.texts[DIFF_B];
	const struct profile *const profiles[] = { compared->diff.sides[DIFF_A].profile,
						   compared->diff.sides[DIFF_B].profile };

	json_begin_object(json, NULL);
	json_put_members(
		json,
		JSON_MEMBERS(
			{ "file", json_text(new ? new->path : rows[0]->file) },
			{ "problem",
			  json_text(shown && shown->problem ? shown->problem->message : NULL) },
			{ "is_newer", json_boolean(shown && shown->is_newer) },
			{ "is_same_build",
			  json_boolean(old &&
				       new &&image_id_equal(
					       &profiles[DIFF_A]->images.items[old->image].id,
					       &profiles[DIFF_B]->images.items[new->image].id)) },
			{ "knows_edits", json_boolean(listing.line_in_a) }));
	json_begin_array(json, "lines");
	put_rows(&listing, rows, count);
	json_end(json);
	json_end(json);
	return NULL;
}

struct error *answer_diff_source(const struct route_request *request, struct json_stream *json)
{
	SCOPED(drop_vector) VECTOR(const struct diff_row *) rows = { 0 };
	const struct served_diff *compared;
	const char *function;
	size_t room = MAX_LINES;
	bool by_total = false;

	TRY(query_required(request->query, "function", &function));
	TRY(query_flag(request->query, "children", &by_total));
	TRY(served_compare(request, DIFF_SOURCE, function, by_total, &compared));
	vector_for_each(number, &compared->diff.table.order) {
		const struct diff_row *row = &compared->diff.table.rows.items[*number];

		TRY_ALLOC(vector_push(&rows, row));
	}
	json_begin_object(json, NULL);
	json_put(json, "function", json_text(compared->diff.function));
	json_put_diff_scale(json, &compared->diff);
	json_begin_array(json, "files");
	for (size_t first = 0, end = 0; first < rows.count; first = end) {
		while (end < rows.count && rows.items[end]->file == rows.items[first]->file)
			end++;
		TRY(put_file(json, compared, rows.items + first, end - first, &room));
	}
	json_end(json);
	json_put(json, "is_cut", json_boolean(!room));
	json_end(json);
	return NULL;
}
