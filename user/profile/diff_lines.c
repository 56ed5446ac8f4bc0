// SPDX-License-Identifier: GPL-2.0-only
/* Decides which source files and lines of the two sides are the same. B's numbers are kept. */
#include <math.h>

#include "profile/diff_steps.h"
#include "profile/line_pairing.h"
#include "profile/sources.h"

#define MAX_PATH_PARTS 16 /* from the end, that are compared */
#define MAX_SAMPLES 1e5	  /* that a pattern of costs is taken to rest on */
#define GONE UINT64_MAX

/* A line of a function that is on some stack. */
struct use {
	const char *file, *function;
	uint32_t line, side;

	double share;
	uint32_t frame; /* one of which this is the outermost scope, or 0 */
};

/* The uses of one function in one file. */
struct span {
	const struct use *uses[DIFF_SIDES];
	size_t counts[DIFF_SIDES];
	uint32_t declared[DIFF_SIDES]; /* 0 if unknown */
};

struct matcher {
	struct diff *diff;
	struct map paths[DIFF_SIDES]; /* from a profile's path to the shared one */
	INTERNED(struct use) uses;
	struct map functions; /* by name and side: HAS_* */
	struct map moves;     /* from a file and A's line to B's, or GONE; absent if it stays */
	struct map taken;     /* a file and B's line that one of A's has become */
	double samples;
	struct tally_of_moves {
		size_t files;
		const char *example;
	} by_text, by_cost;
};

enum {
	HAS_CODE = 1 << 0,
	HAS_LINES = 1 << 1,
};

static void matcher_free(struct matcher *matcher)
{
	for_each_side(side)
		map_free(&matcher->paths[side]);
	interned_free(&matcher->uses);
	map_free(&matcher->functions);
	map_free(&matcher->moves);
	map_free(&matcher->taken);
}

/* The last parts of a path, or NULL if it has fewer. For 0 parts it is the whole. */
static const char *tail_of(const char *path, size_t parts)
{
	const char *at = path + strlen(path);

	for (; parts && at > path; at--)
		if (at[-1] == '/' && !--parts)
			return at;
	return parts <= 1 ? path : NULL;
}

/* Pairs the files that are still alone, if no other has the same last parts. */
static struct error *pair_by_tail(struct matcher *matcher, size_t parts)
{
	SCOPED(strings_free) struct strings tails = { 0 };
	SCOPED(map_free) struct map holders = { 0 };
	struct diff_side *sides = matcher->diff->sides;

	for_each_side(side) {
		for (uint32_t number = 1; number < sides[side].files.count; number++) {
			const char *path = sides[side].files.items[number].path;
			const char *tail = tail_of(path, parts);

			if (!tail || map_get(&matcher->paths[side], (uintptr_t)path, 1))
				continue;

			uintptr_t key = (uintptr_t)strings_intern(&tails, tail);

			TRY_ALLOC(key && map_put(&holders, key, side,
						 map_get(&holders, key, side) ? GONE : number));
		}
	}
	map_for_each(entry, &holders) {
		uint64_t other = map_get(&holders, entry->key, DIFF_B);

		if (entry->subkey != DIFF_A || entry->value == GONE || !other || other == GONE)
			continue;

		struct diff_file *a = &sides[DIFF_A].files.items[entry->value];
		const struct diff_file *b = &sides[DIFF_B].files.items[other];

		a->shared_path = b->shared_path;
		TRY_ALLOC(map_put(&matcher->paths[DIFF_A], (uintptr_t)a->path, 1, other) &&
			  map_put(&matcher->paths[DIFF_B], (uintptr_t)b->path, 1, entry->value));
	}
	return NULL;
}

static struct error *list_files(struct matcher *matcher, int index)
{
	struct diff_side *side = &matcher->diff->sides[index];

	TRY_ALLOC(vector_push(&side->files, (struct diff_file){ 0 }));
	interned_for_each(frame, &side->profile->frames) {
		for (uint32_t i = frame->first_scope; i < frame->first_scope + frame->scope_count;
		     i++) {
			const struct profile_scope *scope = &side->profile->scopes.items[i];
			uintptr_t function = (uintptr_t)side->sites[i].function;
			struct diff_file file = { .path = scope->file, .image = frame->image };

			TRY_ALLOC(map_put(&matcher->functions, function, index,
					  map_get(&matcher->functions, function, index) | HAS_CODE |
						  (scope->line ? HAS_LINES : 0)));
			side->has_lines |= scope->line;
			if (!file.path || map_get(&matcher->paths[index], (uintptr_t)file.path, 0))
				continue;
			TRY_ALLOC(file.shared_path =
					  strings_intern(&matcher->diff->strings, file.path));
			TRY_ALLOC(map_put(&matcher->paths[index], (uintptr_t)file.path, 0,
					  side->files.count) &&
				  vector_push(&side->files, file));
		}
	}
	return NULL;
}

static const struct diff_file *file_of(const struct matcher *matcher, int side, const char *path)
{
	return &matcher->diff->sides[side]
			.files.items[map_get(&matcher->paths[side], (uintptr_t)path, 0)];
}

/* A file that was renamed is the one in which B has its functions. */
static struct error *pair_by_functions(struct matcher *matcher)
{
	SCOPED(map_free) struct map homes = { 0 };

	for (int index = DIFF_B; index >= DIFF_A; index--) {
		struct diff_side *side = &matcher->diff->sides[index];

		interned_for_each(frame, &side->profile->frames) {
			const char *path = profile_scopes_of(side->profile, frame)->file;
			uintptr_t function = (uintptr_t)side->sites[frame->first_scope].function;
			uint64_t own = map_get(&matcher->paths[index], (uintptr_t)path, 0);
			uint64_t home = map_get(&homes, function, 0);

			if (!own || map_get(&matcher->paths[index], (uintptr_t)path, 1))
				continue;
			if (index == DIFF_B) {
				TRY_ALLOC(map_put(&homes, function, 0,
						  home && home != own ? GONE : own));
				continue;
			}
			if (!home || home == GONE)
				continue;

			const struct diff_file *b = &matcher->diff->sides[DIFF_B].files.items[home];

			if (map_get(&matcher->paths[DIFF_B], (uintptr_t)b->path, 1))
				continue;
			side->files.items[own].shared_path = b->shared_path;
			TRY_ALLOC(map_put(&matcher->paths[DIFF_A], (uintptr_t)path, 1, home) &&
				  map_put(&matcher->paths[DIFF_B], (uintptr_t)b->path, 1, own));
		}
	}
	return NULL;
}

static struct error *pair_files(struct matcher *matcher)
{
	for_each_side(side)
		TRY(list_files(matcher, side));
	TRY(pair_by_tail(matcher, 0));
	for (size_t parts = MAX_PATH_PARTS; parts; parts--)
		TRY(pair_by_tail(matcher, parts));
	return pair_by_functions(matcher);
}

static struct error *add_uses(struct matcher *matcher, int index)
{
	const struct diff_side *side = &matcher->diff->sides[index];
	const struct profile *profile = side->profile;
	const struct amount total = profile_total(profile, &side->selection);
	SCOPED(drop_memory) double *nodes = calloc(profile->nodes.count + 1, sizeof(*nodes));
	SCOPED(drop_memory) double *frames = calloc(profile->frames.count + 1, sizeof(*frames));

	TRY_ALLOC(nodes && frames);
	if (!side->event->exact)
		matcher->samples = fmin(matcher->samples, (double)total.samples);
	interned_for_each(cost, &profile->costs)
		if (selection_includes(&side->selection, profile, cost))
			nodes[cost->node] += (double)cost->amount.weight / (double)total.weight;
	for (size_t node = interned_count(&profile->nodes); node; node--) {
		nodes[profile->nodes.items[node].parent] += nodes[node];
		frames[profile->nodes.items[node].frame] += nodes[node];
	}
	for (uint32_t number = 1; number < profile->frames.count; number++) {
		const struct profile_frame *frame = &profile->frames.items[number];

		for (uint32_t i = 0; i < frame->scope_count; i++) {
			const struct profile_scope *scope = &profile_scopes_of(profile, frame)[i];
			struct use key = {
				.file = file_of(matcher, index, scope->file)->shared_path,
				.function = side->sites[frame->first_scope + i].innermost,
				.line = scope->line,
				.side = index
			};
			uint32_t use;

			if (!key.file || !key.line)
				continue;
			TRY_ALLOC(use = intern(&matcher->uses, &key, side));
			matcher->uses.items[use].share += frames[number];
			matcher->uses.items[use].frame =
				i ? matcher->uses.items[use].frame : number;
		}
	}
	return NULL;
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	if (a->file != b->file)
		return COMPARE((uintptr_t)a->file, (uintptr_t)b->file);
	return strcmp(a->function, b->function) ?:
	       COMPARE(a->side, b->side) ?: COMPARE(a->line, b->line);
}

/* Of two lines that would become one, the first does and the second is gone. */
static struct error *move_line(struct matcher *matcher, const struct use *use, int64_t to,
			       bool *any_moved)
{
	uintptr_t file = (uintptr_t)use->file;

	if (map_get(&matcher->moves, file, use->line))
		return NULL;
	if (to <= 0 || to > UINT32_MAX || map_get(&matcher->taken, file, to))
		to = 0;
	*any_moved |= to != use->line;
	TRY_ALLOC(map_put(&matcher->moves, file, use->line, to ? (uint64_t)to : GONE) &&
		  map_put(&matcher->taken, file, to, true));
	return NULL;
}

static void tally_moves(struct tally_of_moves *tally, const char *file, bool any_moved)
{
	tally->files += any_moved;
	if (any_moved && (!tally->example || strcmp(file, tally->example) < 0))
		tally->example = file;
}

static struct error *find_declaration(struct matcher *matcher, struct span *span, int side)
{
	const struct profile *profile = matcher->diff->sides[side].profile;

	for (size_t i = 0; span->uses[side] && i < span->counts[side]; i++) {
		if (!span->uses[side][i].frame)
			continue;

		const struct profile_frame *frame =
			&profile->frames.items[span->uses[side][i].frame];
		const struct profile_scope *scope = profile_scopes_of(profile, frame);
		struct source_frame declared;
		uint64_t address;

		if (!profile_address(profile, scope->function, frame->offset, &address))
			return NULL;
		TRY(image_function(profile->images.items[frame->image].found, address, &declared));
		if (declared.file && !strcmp(declared.file, scope->file))
			span->declared[side] = declared.line;
		return NULL;
	}
	return NULL;
}

static bool is_declared(const struct span *span)
{
	return span->declared[DIFF_A] && span->declared[DIFF_B];
}

static int64_t declared_shift(const struct span *span)
{
	return (int64_t)span->declared[DIFF_B] - span->declared[DIFF_A];
}

static int compare_spans(const void *left, const void *right)
{
	const struct use *a = ((const struct span *)left)->uses[DIFF_A];
	const struct use *b = ((const struct span *)right)->uses[DIFF_A];

	return COMPARE(a->line, b->line) ?: COMPARE(a, b);
}

/* From the top of the file, as a function has moved like the one above it unless much says no. */
static struct error *shift_spans(const struct span *spans, size_t count, const struct use *uses,
				 struct sampled_line *lines)
{
	int64_t shift = 0;

	for (const struct span *span = spans; span < spans + count; span++) {
		struct sampled_lines old = { &lines[span->uses[DIFF_A] - uses],
					     span->counts[DIFF_A] };
		struct sampled_lines new = { old.items + old.count, span->counts[DIFF_B] };
		bool is_certain = span + 1 < spans + count && is_declared(span) &&
				  is_declared(span + 1) &&
				  declared_shift(span) == declared_shift(span + 1);

		TRY(pair_lines_by_cost(old, new, is_declared(span) ? declared_shift(span) : shift,
				       is_certain));
		shift = old.items[old.count - 1].shift;
	}
	return NULL;
}

static struct error *move_by_cost(struct matcher *matcher, const struct use *uses, size_t count)
{
	SCOPED(drop_memory) struct sampled_line *lines = calloc(count, sizeof(*lines));
	SCOPED(drop_vector) VECTOR(struct span) spans = { 0 };
	bool any_moved = false;

	TRY_ALLOC(lines);
	for (size_t at = 0; at < count;) {
		struct span span = { 0 };

		for (const char *function = uses[at].function;
		     at < count && uses[at].function == function; at++) {
			if (!span.counts[uses[at].side]++)
				span.uses[uses[at].side] = &uses[at];
			lines[at].line = uses[at].line;
			lines[at].samples = uses[at].share * matcher->samples;
		}
		for_each_side(side)
			TRY(find_declaration(matcher, &span, side));
		TRY_ALLOC(!span.counts[DIFF_A] || vector_push(&spans, span));
	}
	vector_sort(&spans, compare_spans);
	TRY(shift_spans(spans.items, spans.count, uses, lines));
	for (int with_partner = true; with_partner >= 0; with_partner--)
		for (size_t i = 0; i < count; i++)
			if (uses[i].side == DIFF_A && lines[i].has_partner == with_partner)
				TRY(move_line(matcher, &uses[i], uses[i].line + lines[i].shift,
					      &any_moved));
	tally_moves(&matcher->by_cost, uses->file, any_moved);
	return NULL;
}

static struct error *move_lines(struct matcher *matcher, struct diff_file *files[DIFF_SIDES],
				const struct use *uses, size_t count)
{
	const struct diff_request *request = &matcher->diff->request;
	const struct buffer *texts[DIFF_SIDES] = { 0 };
	const struct image_id *builds[DIFF_SIDES];
	SCOPED(drop_memory) uint32_t *moved = NULL;
	bool any_moved = false;
	size_t line_count;

	for_each_side(side)
		builds[side] =
			&matcher->diff->sides[side].profile->images.items[files[side]->image].id;
	if (image_id_equal(builds[DIFF_A], builds[DIFF_B]))
		return NULL;
	for_each_side(side) {
		if (request->read_source)
			texts[side] = request->read_source(request->context, side,
							   files[side]->image, files[side]->path);
		files[side]->has_text = texts[side];
	}
	if (!texts[DIFF_A] || !texts[DIFF_B])
		return move_by_cost(matcher, uses, count);
	TRY(pair_lines_by_text(texts[DIFF_A], texts[DIFF_B], &moved, &line_count));
	for (const struct use *use = uses; use < uses + count; use++)
		if (use->side == DIFF_A)
			TRY(move_line(matcher, use, use->line <= line_count ? moved[use->line] : 0,
				      &any_moved));
	tally_moves(&matcher->by_text, uses->file, any_moved);
	return NULL;
}

static struct error *pair_lines(struct matcher *matcher)
{
	struct diff_side *sides = matcher->diff->sides;

	for_each_side(side) {
		TRY(add_uses(matcher, side));
		for (size_t file = 1; file < sides[side].files.count; file++)
			TRY_ALLOC(map_put(&sides[side].file_numbers,
					  (uintptr_t)sides[side].files.items[file].shared_path, 0,
					  file));
	}

	struct use *uses = matcher->uses.items;
	size_t count = matcher->uses.count;

	if (count)
		qsort(uses + 1, count - 1, sizeof(*uses), compare_uses);
	for (size_t at = 1, end; at < count; at = end) {
		struct diff_file *pair[DIFF_SIDES];

		for (end = at; end < count && uses[end].file == uses[at].file;)
			end++;
		for_each_side(side)
			pair[side] = &sides[side].files.items[map_get(&sides[side].file_numbers,
								      (uintptr_t)uses[at].file, 0)];
		if (pair[DIFF_A]->path && pair[DIFF_B]->path)
			TRY(move_lines(matcher, pair, &uses[at], end - at));
	}
	return NULL;
}

/* A function whose lines only one side knows has none, so that it is not both gone and new. */
static struct error *place_sites(struct matcher *matcher, int index)
{
	struct diff_side *side = &matcher->diff->sides[index];
	const struct profile *profile = side->profile;

	interned_for_each(frame, &profile->frames) {
		for (uint32_t i = 0; i < frame->scope_count; i++) {
			const struct profile_scope *scope = &profile_scopes_of(profile, frame)[i];
			struct diff_site *site = &side->sites[frame->first_scope + i];

			if (map_get(&matcher->functions, (uintptr_t)site->function, !index) !=
			    HAS_CODE) {
				site->file = file_of(matcher, index, scope->file)->shared_path;
				site->own_line = scope->line;
			}

			uint64_t moved = index == DIFF_A
						 ? map_get(&matcher->moves, (uintptr_t)site->file,
							   site->own_line)
						 : 0;

			site->is_gone = moved == GONE;
			site->line = moved && !site->is_gone ? moved : site->own_line;
		}
	}
	return NULL;
}

static struct error *note_moves(struct diff *diff, const struct tally_of_moves *tally,
				const char *how)
{
	if (tally->files <= 1)
		return tally->files ? diff_note(diff, "Lines moved in %s, and are %s",
						basename(tally->example), how)
				    : NULL;
	return diff_note(diff, "Lines moved in %zu files, such as %s, and are %s", tally->files,
			 basename(tally->example), how);
}

struct error *diff_match_lines(struct diff *diff)
{
	SCOPED(matcher_free) struct matcher matcher = { .diff = diff, .samples = MAX_SAMPLES };

	TRY(pair_files(&matcher));
	TRY(pair_lines(&matcher));
	for_each_side(side)
		TRY(place_sites(&matcher, side));
	TRY(note_moves(diff, &matcher.by_text, "matched by their text"));
	return note_moves(
		diff, &matcher.by_cost,
		"matched by their functions and costs, which is a guess; --source-dir-a and --source-dir-b give the text");
}
