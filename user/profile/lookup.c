// SPDX-License-Identifier: GPL-2.0-only
/* Grades names against what was typed. */
#include "profile/lookup.h"

#include <ctype.h>

#include "base/spelling.h"
#include "base/text.h"
#include "image/demangle.h"
#include "profile/filter.h"

struct matcher {
	const char *typed;
	struct buffer loose_typed, full, loose;
};

static void matcher_free(struct matcher *matcher)
{
	buffer_free(&matcher->loose_typed);
	buffer_free(&matcher->full);
	buffer_free(&matcher->loose);
}

/* In lower case, without spaces, and on request without template arguments. */
static const char *loosen(struct buffer *to, const char *name, bool drop_arguments)
{
	size_t depth = 0;

	to->size = 0;
	for (const char *at = name; *at; at++) {
		depth += drop_arguments && *at == '<' &&
			 !text_ends_with(buffer_text(to), "operator") &&
			 !text_ends_with(buffer_text(to), "operator<");
		if (!depth && *at != ' ')
			buffer_put_u8(to, tolower((unsigned char)*at));
		depth -= depth && *at == '>';
	}
	return buffer_text(to);
}

static bool is_tail_of(const char *name, const char *tail)
{
	size_t before = strlen(name) - strlen(tail);

	return text_ends_with(name, tail) && (!before || name[before - 1] == ':');
}

static enum name_match grade_name(struct matcher *matcher, const char *name)
{
	const char *typed = buffer_text(&matcher->loose_typed);

	if (!strcmp(name, matcher->typed))
		return MATCH_NAME;
	if (is_tail_of(loosen(&matcher->loose, name, false), typed))
		return MATCH_LOOSE;

	const char *bare = loosen(&matcher->loose, name, true), *colon = strrchr(bare, ':');

	if (is_tail_of(bare, typed))
		return MATCH_LOOSE;
	return strstr(bare, typed) || spelling_is_near(typed, colon ? colon + 1 : bare)
		       ? MATCH_SIMILAR
		       : MATCH_NONE;
}

static enum name_match grade(struct matcher *matcher, const struct profile *profile,
			     const struct profile_function *function)
{
	if (!strcmp(function->label, matcher->typed))
		return MATCH_EXACT;
	if (!function->symbol)
		return strcmp(profile->images.items[function->image].name, matcher->typed)
			       ? MATCH_NONE
			       : MATCH_LOOSE;
	/* Static functions of one name differ in their labels alone. */
	if (!strcmp(function->symbol, matcher->typed))
		return MATCH_EXACT;
	matcher->full.size = 0;

	enum name_match by_name = grade_name(matcher, function->name);
	enum name_match by_full_name =
		grade_name(matcher, demangle(&matcher->full, function->symbol, NAME_FULL));

	return MAX(by_name, by_full_name == MATCH_SIMILAR ? MATCH_NONE : by_full_name);
}

/* Marks, by function, those that hold an inlined function of the typed name. */
static void find_hosts(struct matcher *matcher, const struct profile *profile, bool *marks)
{
	interned_for_each(function, &profile->functions)
		marks[function - profile->functions.items] =
			function->inlined && !function->is_loop &&
			grade_name(matcher, function->name) >= MATCH_LOOSE;
	interned_for_each(frame, &profile->frames) {
		const struct profile_scope *scopes = profile_scopes_of(profile, frame);

		for (uint32_t i = 1; i < frame->scope_count; i++)
			marks[scopes[0].function] |= marks[scopes[i].function];
	}
}

struct error *profile_match_functions(const struct profile *profile, const struct flat_view *view,
				      const char *images, const char *typed,
				      struct function_matches *matches)
{
	SCOPED(matcher_free) struct matcher matcher = { .typed = typed };
	SCOPED(drop_memory) bool *is_host = calloc(profile->functions.count + 1, sizeof(*is_host));

	TRY_ALLOC(is_host);
	loosen(&matcher.loose_typed, typed, false);
	find_hosts(&matcher, profile, is_host);
	matches->quality = MATCH_NONE;
	matches->rows.count = 0;
	vector_for_each(row, &view->rows) {
		if (!row->function ||
		    !profile_image_is_listed(&profile->images.items[row->image], images))
			continue;

		enum name_match quality =
			grade(&matcher, profile, &profile->functions.items[row->function]);

		if (is_host[row->function])
			quality = MAX(quality, MATCH_INLINED);
		if (quality > matches->quality) {
			matches->quality = quality;
			matches->rows.count = 0;
		}
		if (quality && quality == matches->quality)
			TRY_ALLOC(vector_push(&matches->rows, row));
	}
	TRY_ALLOC(!matcher.loose_typed.failed && !matcher.full.failed && !matcher.loose.failed);
	return NULL;
}

void function_matches_free(struct function_matches *matches)
{
	vector_free(&matches->rows);
}
