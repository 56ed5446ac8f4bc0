// SPDX-License-Identifier: GPL-2.0-only
/* Decides which loops of the two sides are the same. */
#include "profile/diff_steps.h"

#define SEVERAL UINT64_MAX

enum pass {
	NAME,
	RENAME
};

/* Where in a function a loop stands. */
struct nest {
	const char *function;
	uint64_t depth;

	uint64_t lone[DIFF_SIDES]; /* the name of the one loop that the other side lacks */
};

struct matcher {
	struct diff *diff;
	INTERNED(struct nest) nests;
	struct map sides_of; /* by nest and name: a bit for each side that has the loop */
};

static void matcher_free(struct matcher *matcher)
{
	interned_free(&matcher->nests);
	map_free(&matcher->sides_of);
}

/* After the line that enters it, so that its name moves with that line. */
static struct error *name_loop(struct matcher *matcher, int side, struct diff_site *site,
			       const char *own_name, uint32_t nest)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	const struct diff_site *entry = site - 1;

	if (entry->line)
		buffer_printf(&name, "loop at %s:%u%s", basename(entry->file), entry->line,
			      entry->is_gone ? " of A" : "");
	site->loop = strings_intern(&matcher->diff->strings,
				    entry->line ? buffer_text(&name) : own_name);

	uintptr_t key = (uintptr_t)site->loop;

	TRY_ALLOC(key && !name.failed &&
		  map_put(&matcher->sides_of, nest, key,
			  map_get(&matcher->sides_of, nest, key) | 1U << side));
	return NULL;
}

static void rename_lone_loop(const struct nest *nest, struct diff_site *site)
{
	const uint64_t *lone = nest->lone;

	if (lone[DIFF_A] == (uintptr_t)site->loop && lone[DIFF_B] && lone[DIFF_B] != SEVERAL)
		site->loop = (const char *)(uintptr_t)lone[DIFF_B];
}

/* Code that counts as its caller's is also in its caller's loop. */
static struct error *visit_loops(struct matcher *matcher, int index, enum pass pass)
{
	const struct profile *profile = matcher->diff->sides[index].profile;

	interned_for_each(frame, &profile->frames) {
		struct diff_site *sites = &matcher->diff->sides[index].sites[frame->first_scope];
		struct nest key = { 0 };

		for (uint32_t i = 1; i < frame->scope_count; i++) {
			const struct profile_function *function =
				&profile->functions
					 .items[profile_scopes_of(profile, frame)[i].function];
			uint32_t nest;

			if (!function->is_loop) {
				sites[i].loop = sites[i].is_level ? NULL : sites[i - 1].loop;
				key.depth = 0;
				continue;
			}
			key.function = sites[i].innermost;
			key.depth++;
			TRY_ALLOC(nest = intern(&matcher->nests, &key, depth));
			if (pass == NAME)
				TRY(name_loop(matcher, index, &sites[i], function->name, nest));
			else
				rename_lone_loop(&matcher->nests.items[nest], &sites[i]);
		}
	}
	return NULL;
}

/* Compilers give one loop different lines, so two that are alone at their depth are one. */
struct error *diff_match_loops(struct diff *diff)
{
	SCOPED(matcher_free) struct matcher matcher = { .diff = diff };

	if (!(diff->request.keys & FLAT_LOOP))
		return NULL;
	for_each_side(side)
		TRY(visit_loops(&matcher, side, NAME));
	if (!matcher.nests.items)
		return NULL;
	map_for_each(entry, &matcher.sides_of) {
		uint64_t *lone = matcher.nests.items[entry->key].lone;

		for_each_side(side)
			if (entry->value == 1U << side)
				lone[side] = lone[side] ? SEVERAL : entry->subkey;
	}
	return visit_loops(&matcher, DIFF_A, RENAME);
}
