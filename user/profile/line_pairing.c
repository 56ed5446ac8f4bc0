// SPDX-License-Identifier: GPL-2.0-only
/* Both ways take time in proportion to the lines. */
#include "profile/line_pairing.h"

#include <math.h>

#include "base/strings.h"
#include "base/vector.h"

#define EDIT_WINDOW 32 /* lines among which an edited one's likeness is sought */
#define MIN_LIKENESS 0.4

#define HOT_LINES 5 /* of each version, whose distances are the shifts to try */
#define MAX_SHIFTS (HOT_LINES * HOT_LINES + 4)
#define SHIFT_PENALTY 4.0 /* what a line with 20 samples gains by finding its like */

struct text_line {
	const char *text;
	uint32_t partner;
};

/* Line 0 stands for the start of the file. */
struct version {
	VECTOR(struct text_line) lines;
	struct map only_place; /* of each text, or UINT32_MAX if it has several */
};

static void version_free(struct version *version)
{
	vector_free(&version->lines);
	map_free(&version->only_place);
}

static struct error *read_version(struct version *version, const struct buffer *text,
				  struct strings *pool)
{
	TRY_ALLOC(vector_push(&version->lines, (struct text_line){ "", 0 }));
	for (size_t at = 0; at < text->size; at += strlen((char *)text->bytes + at) + 1) {
		const char *line = strings_intern(pool, (char *)text->bytes + at);
		bool is_known = map_get(&version->only_place, (uintptr_t)line, 0);

		TRY_ALLOC(line && map_put(&version->only_place, (uintptr_t)line, 0,
					  is_known ? UINT32_MAX : version->lines.count));
		TRY_ALLOC(vector_push(&version->lines, (struct text_line){ line, 0 }));
	}
	return NULL;
}

static bool is_free(const struct version *version, size_t line)
{
	return line && line < version->lines.count && !version->lines.items[line].partner;
}

static void pair(struct version *old, size_t from, struct version *new, size_t to)
{
	old->lines.items[from].partner = to;
	new->lines.items[to].partner = from;
}

static void pair_if_equal(struct version *old, size_t from, struct version *new, size_t to)
{
	if (is_free(old, from) && is_free(new, to) &&
	    old->lines.items[from].text == new->lines.items[to].text)
		pair(old, from, new, to);
}

/* Heckel's way: lines that occur once anchor their neighbours. So moved functions are found too. */
static void pair_equal_lines(struct version *old, struct version *new)
{
	const struct text_line *lines = old->lines.items;

	for (size_t at = 1; at < old->lines.count; at++)
		if (map_get(&old->only_place, (uintptr_t)lines[at].text, 0) == at)
			pair_if_equal(old, at, new,
				      map_get(&new->only_place, (uintptr_t)lines[at].text, 0));
	for (size_t at = 0; at < old->lines.count; at++)
		if (!at || lines[at].partner)
			pair_if_equal(old, at + 1, new, lines[at].partner + 1);
	for (size_t at = old->lines.count; --at;)
		if (lines[at].partner)
			pair_if_equal(old, at - 1, new, lines[at].partner - 1);
}

/* The part of the longer text that their beginnings and ends have in common. */
static double likeness(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b), head = 0, tail = 0;
	size_t shorter = MIN(a_length, b_length);

	while (head < shorter && a[head] == b[head])
		head++;
	while (head + tail < shorter && a[a_length - 1 - tail] == b[b_length - 1 - tail])
		tail++;
	return shorter ? (double)(head + tail) / (double)MAX(a_length, b_length) : 0;
}

static void pair_edited_lines(struct version *old, struct version *new)
{
	size_t next = 1;

	for (size_t at = 1; at < old->lines.count; at++) {
		const struct text_line *line = &old->lines.items[at];
		bool is_replaced = is_free(new, next) && !is_free(new, next + 1) &&
				   !is_free(old, at - 1) && !is_free(old, at + 1);
		size_t best = is_replaced ? next : 0;
		double most = MIN_LIKENESS;

		for (size_t to = next;
		     !line->partner && is_free(new, to) && to < next + EDIT_WINDOW; to++) {
			double alike = likeness(line->text, new->lines.items[to].text);

			if (alike > most) {
				most = alike;
				best = to;
			}
		}
		if (!line->partner && best)
			pair(old, at, new, best);
		if (line->partner)
			next = line->partner + 1;
	}
}

struct error *pair_lines_by_text(const struct buffer *old, const struct buffer *new,
				 uint32_t **moved, size_t *count)
{
	SCOPED(strings_free) struct strings pool = { 0 };
	SCOPED(version_free) struct version before = { 0 }, after = { 0 };

	TRY(read_version(&before, old, &pool));
	TRY(read_version(&after, new, &pool));
	pair_equal_lines(&before, &after);
	pair_edited_lines(&before, &after);
	*count = before.lines.count - 1;
	TRY_ALLOC(*moved = calloc(*count + 1, sizeof(**moved)));
	for (size_t at = 1; at <= *count; at++)
		(*moved)[at] = before.lines.items[at].partner;
	return NULL;
}

struct shifts {
	int64_t items[MAX_SHIFTS]; /* the expected one is the first */
	size_t count;
};

static void add_shift(struct shifts *shifts, int64_t shift)
{
	for (size_t i = 0; i < shifts->count; i++)
		if (shifts->items[i] == shift)
			return;
	shifts->items[shifts->count++] = shift;
}

static size_t find_hot_lines(struct sampled_lines lines, struct sampled_line hot[HOT_LINES + 1])
{
	size_t count = 0;

	for (size_t i = 0; i < lines.count; i++) {
		size_t at = count;

		for (; at && hot[at - 1].samples < lines.items[i].samples; at--)
			hot[at] = hot[at - 1];
		hot[at] = lines.items[i];
		count += count < HOT_LINES;
	}
	return count;
}

static void add_likely_shifts(struct shifts *shifts, struct sampled_lines old,
			      struct sampled_lines new)
{
	struct sampled_line from[HOT_LINES + 1], to[HOT_LINES + 1];
	size_t from_count = find_hot_lines(old, from), to_count = find_hot_lines(new, to);

	add_shift(shifts, 0);
	add_shift(shifts, (int64_t) new.items[0].line - old.items[0].line);
	add_shift(shifts, (int64_t) new.items[new.count - 1].line - old.items[old.count - 1].line);
	for (size_t i = 0; i < from_count; i++)
		for (size_t j = 0; j < to_count; j++)
			add_shift(shifts, (int64_t)to[j].line - from[i].line);
}

static int compare_line(const void *line, const void *item)
{
	return COMPARE(*(const int64_t *)line, ((const struct sampled_line *)item)->line);
}

/* That the other line has samples at all counts for half, since its cost may be what changed. */
static double fit(const struct sampled_line *line, int64_t shift, struct sampled_lines new)
{
	int64_t wanted = line->line + shift;
	const struct sampled_line *other =
		new.count ? bsearch(&wanted, new.items, new.count, sizeof(*other), compare_line)
			  : NULL;

	if (!other)
		return 0;

	double ratio =
		(1 + MIN(line->samples, other->samples)) / (1 + MAX(line->samples, other->samples));

	return (1 + log1p(line->samples)) * (1 + sqrt(ratio)) / 2;
}

/* The best way to give the lines so far their shifts, ending with one of them. */
struct step {
	double score;
	uint8_t before;
	bool has_partner;
};

/* `distance` is from the line before, which a line must not overtake. */
static struct step best_step_to(size_t to, const struct step *before, const struct shifts *shifts,
				int64_t distance)
{
	struct step best = { before[to].score, to, false };

	for (size_t from = 0; from < shifts->count; from++)
		if (before[from].score - SHIFT_PENALTY > best.score &&
		    (!before[from].has_partner ||
		     shifts->items[from] < distance + shifts->items[to]))
			best = (struct step){ before[from].score - SHIFT_PENALTY, from, false };
	return best;
}

struct error *pair_lines_by_cost(struct sampled_lines old, struct sampled_lines new,
				 int64_t expected, bool is_certain)
{
	struct shifts shifts = { { expected }, 1 };
	size_t last = 0;

	if (!old.count)
		return NULL;
	if (new.count && !is_certain)
		add_likely_shifts(&shifts, old, new);

	SCOPED(drop_memory) struct step *steps = calloc(old.count * shifts.count, sizeof(*steps));

	TRY_ALLOC(steps);
	for (size_t at = 0; at < old.count; at++) {
		const struct sampled_line *line = &old.items[at];
		struct step *row = &steps[at * shifts.count];

		last = 0;
		for (size_t to = 0; to < shifts.count; to++) {
			double gain = fit(line, shifts.items[to], new);

			row[to] = at ? best_step_to(to, row - shifts.count, &shifts,
						    line->line - line[-1].line)
				     : (struct step){ .score = to ? -SHIFT_PENALTY : 0 };
			row[to].score += gain;
			row[to].has_partner = gain > 0;
			last = row[to].score > row[last].score ? to : last;
		}
	}
	for (size_t at = old.count; at--; last = steps[at * shifts.count + last].before) {
		old.items[at].shift = shifts.items[last];
		old.items[at].has_partner = steps[at * shifts.count + last].has_partner;
	}
	return NULL;
}
