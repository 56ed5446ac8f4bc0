// SPDX-License-Identifier: GPL-2.0-only
/* Decides which images, functions and programs of the two sides are the same. */
#include "image/demangle.h"
#include "profile/diff_steps.h"
#include "profile/portable_names.h"

#define MAX_CANDIDATES 8
#define SEVERAL UINT32_MAX

/* What is known of the functions of one name. */
struct name {
	const char *text;

	const char *renamed; /* NULL, or how B spells it */
	struct name_use {
		const char *image; /* of its own code; NULL if unknown */
		const char *host;  /* an image that has it inlined, or NULL */
		uint32_t function; /* one of them, or 0 if the side has none */
		bool has_code, in_several_images;
	} sides[DIFF_SIDES];
};

struct matcher {
	struct diff *diff;
	INTERNED(struct name) names;
	const char **images[DIFF_SIDES]; /* by number; NULL if unknown */
	uint32_t *name_of[DIFF_SIDES];	 /* by function; 0 for loops and the unused */
	bool has_inlined[DIFF_SIDES];
	struct buffer scratch;
};

static void matcher_free(struct matcher *matcher)
{
	interned_free(&matcher->names);
	for_each_side(side) {
		free(matcher->images[side]);
		free(matcher->name_of[side]);
	}
	buffer_free(&matcher->scratch);
}

static const struct profile *profile_of(const struct matcher *matcher, int side)
{
	return matcher->diff->sides[side].profile;
}

static const char *keep(struct matcher *matcher, const char *text)
{
	return matcher->scratch.failed ? NULL : strings_intern(&matcher->diff->strings, text);
}

static struct error *name_images(struct matcher *matcher, int side)
{
	const struct profile *profile = profile_of(matcher, side);

	TRY_ALLOC(matcher->images[side] = calloc(profile->images.count + 1, sizeof(char *)));
	for (uint32_t image = 1; image < profile->images.count; image++) {
		const char *name =
			keep(matcher, portable_image_name(&matcher->scratch,
							  profile->images.items[image].name));

		TRY_ALLOC(name);
		matcher->images[side][image] = *name ? name : NULL;
	}
	return NULL;
}

static struct error *add_function(struct matcher *matcher, int side, uint32_t number)
{
	const struct profile_function *function =
		&profile_of(matcher, side)->functions.items[number];
	const char *image = matcher->images[side][function->image];
	const uint32_t old = matcher->name_of[side][number];
	struct name key = { 0 };

	matcher->scratch.size = 0;
	if (old && matcher->names.items[old].renamed) {
		key.text = matcher->names.items[old].renamed;
	} else if (function->symbol || function->inlined) {
		key.text = keep(matcher, portable_function_name(&matcher->scratch, function->name));
	} else {
		buffer_printf(&matcher->scratch, image && *image == '[' ? "%s" : "[%s]",
			      image ?: "unknown");
		key.text = keep(matcher, buffer_text(&matcher->scratch));
	}
	TRY_ALLOC(key.text &&
		  (matcher->name_of[side][number] = intern(&matcher->names, &key, text)));

	struct name_use *use = &matcher->names.items[matcher->name_of[side][number]].sides[side];

	use->function = number;
	matcher->has_inlined[side] |= function->inlined;
	if (function->inlined) {
		use->host = use->host ?: image;
		return NULL;
	}
	use->in_several_images |= use->has_code && use->image != image;
	use->has_code = true;
	use->image = image;
	return NULL;
}

/* Anew, after images or names were paired. */
static struct error *collect_names(struct matcher *matcher, int side)
{
	const struct profile *profile = profile_of(matcher, side);
	SCOPED(drop_memory) bool *is_used = calloc(profile->functions.count + 1, sizeof(*is_used));

	if (!matcher->name_of[side])
		matcher->name_of[side] = calloc(profile->functions.count + 1, sizeof(uint32_t));
	TRY_ALLOC(is_used && matcher->name_of[side]);
	interned_for_each(name, &matcher->names)
		name->sides[side] = (struct name_use){ 0 };
	interned_for_each(frame, &profile->frames)
		for (uint32_t i = 0; i < frame->scope_count; i++)
			is_used[profile_scopes_of(profile, frame)[i].function] = true;
	for (uint32_t number = 1; number < profile->functions.count; number++)
		if (is_used[number] && !profile->functions.items[number].is_loop)
			TRY(add_function(matcher, side, number));
	return NULL;
}

/* An image that only A has is the one, of those that only B has, with most of its functions. */
static struct error *pair_images(struct matcher *matcher)
{
	SCOPED(map_free) struct map known = { 0 }, votes = { 0 }, winners = { 0 };

	for_each_side(side)
		for (size_t i = 1; i < profile_of(matcher, side)->images.count; i++)
			TRY_ALLOC(map_put(&known, (uintptr_t)matcher->images[side][i], side, true));
	interned_for_each(name, &matcher->names) {
		uintptr_t a = (uintptr_t)name->sides[DIFF_A].image;
		uintptr_t b = (uintptr_t)name->sides[DIFF_B].image;

		if (!a || !b || map_get(&known, a, DIFF_B) || map_get(&known, b, DIFF_A))
			continue;
		TRY_ALLOC(map_put(&votes, a, b, map_get(&votes, a, b) + 1));
		if (map_get(&votes, a, b) > map_get(&votes, a, map_get(&winners, a, 0)))
			TRY_ALLOC(map_put(&winners, a, 0, b));
	}
	for (size_t i = 1; i < profile_of(matcher, DIFF_A)->images.count; i++) {
		const char **image = &matcher->images[DIFF_A][i];
		const char *winner = map_get_pointer(&winners, (uintptr_t)*image, 0);

		if (winner && !map_get(&known, (uintptr_t)*image, DIFF_SIDES)) {
			TRY(diff_note(matcher->diff, "A's %s is B's %s, going by their functions",
				      *image, winner));
			TRY_ALLOC(map_put(&known, (uintptr_t)*image, DIFF_SIDES, true));
		}
		*image = winner ?: *image;
	}
	return NULL;
}

static const struct image_id *build_of(const struct matcher *matcher, const struct name *name,
				       int side)
{
	const struct profile *profile = profile_of(matcher, side);

	return &profile->images.items[profile->functions.items[name->sides[side].function].image]
			.id;
}

static bool is_scoped(const char *name)
{
	return unscoped_name(name) != name;
}

/* Two names that only chance kept from the other side of one build are two functions. */
static bool may_be_one(const struct matcher *matcher, const struct name *a, const struct name *b,
		       bool without_scopes)
{
	return !a->sides[DIFF_B].function && !b->sides[DIFF_A].function &&
	       !image_id_equal(build_of(matcher, a, DIFF_A), build_of(matcher, b, DIFF_B)) &&
	       (!without_scopes || is_scoped(a->text) != is_scoped(b->text));
}

/* Pairs what each side spells in its own way, if no other function is spelled so loosely. */
static struct error *pair_spellings(struct matcher *matcher, bool without_scopes)
{
	SCOPED(map_free) struct map holders = { 0 };
	const struct name *example = NULL;
	size_t count = 0;

	for (uint32_t number = 1; number < matcher->names.count; number++) {
		const struct name *name = &matcher->names.items[number];
		const char *loose = loose_function_name(&matcher->scratch, name->text);
		uintptr_t key =
			(uintptr_t)keep(matcher, without_scopes ? unscoped_name(loose) : loose);

		for_each_side(side)
			TRY_ALLOC(key &&
				  (!name->sides[side].function ||
				   map_put(&holders, key, side,
					   map_get(&holders, key, side) ? SEVERAL : number)));
	}
	map_for_each(entry, &holders) {
		uint64_t a = entry->value, b = map_get(&holders, entry->key, DIFF_B);
		struct name *names = matcher->names.items;

		if (entry->subkey != DIFF_A || a == SEVERAL || !b || b == SEVERAL ||
		    !may_be_one(matcher, &names[a], &names[b], without_scopes))
			continue;
		names[a].renamed = names[b].text;
		example = count++ && example < &names[a] ? example : &names[a];
	}
	if (!example)
		return NULL;
	if (count == 1)
		TRY(diff_note(matcher->diff, "A's %s is taken for B's %s", example->text,
			      example->renamed));
	else
		TRY(diff_note(
			matcher->diff,
			"%zu functions are paired in spite of their spelling, such as A's %s with B's %s",
			count, example->text, example->renamed));
	return collect_names(matcher, DIFF_A);
}

/* From 0 for not at all. */
static int likeness_to(struct matcher *matcher, const char *name, const char *typed,
		       const char *loosely_typed)
{
	const char *loose = loose_function_name(&matcher->scratch, name);
	size_t length = strlen(loose), tail = strlen(loosely_typed);

	if (name == typed)
		return 4;
	if (!strcmp(loose, loosely_typed))
		return 3;
	if (length > tail && loose[length - tail - 1] == ':' &&
	    !strcmp(loose + length - tail, loosely_typed))
		return 2;
	return strstr(loose, loosely_typed) ? 1 : 0;
}

static struct error *find_function(struct matcher *matcher, const char *asked)
{
	SCOPED(buffer_free) struct buffer list = { 0 };
	const char *short_name = demangle(&list, asked, NAME_SHORT);
	const char *typed = keep(matcher, portable_function_name(&matcher->scratch, short_name));
	const char *loose =
		typed ? keep(matcher, loose_function_name(&matcher->scratch, typed)) : NULL;
	size_t count = 0;
	int best = 1;

	TRY_ALLOC(loose);
	interned_for_each(name, &matcher->names) {
		int likeness = likeness_to(matcher, name->text, typed, loose);

		if (likeness < best || (name->renamed && name->text != typed) ||
		    !(name->renamed || name->sides[DIFF_A].function ||
		      name->sides[DIFF_B].function))
			continue;
		if (likeness > best || !count)
			count = list.size = 0;
		best = likeness;
		matcher->diff->function = name->renamed ?: name->text;
		if (count++ < MAX_CANDIDATES)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", name->text);
	}
	if (!count)
		return error_new(
			"neither side has samples in a function '%s'; hprof diff --percent-limit 0 lists those that have",
			asked);
	if (count > 1 || best == 1)
		return error_new("'%s' names no one function; choose from %s%s", asked,
				 buffer_text(&list), count > MAX_CANDIDATES ? ", ..." : "");
	return NULL;
}

/* A function that moved to another image is still the same, unless it has namesakes. */
static const char *image_of(const struct name *name, const char *own)
{
	const struct name_use *a = &name->sides[DIFF_A], *b = &name->sides[DIFF_B];

	if (!a->has_code && !b->has_code)
		return own;
	/* Its code may be on a side that knows no images, while the other side has it inlined. */
	if (!a->in_several_images && !b->in_several_images)
		return b->image ?: a->image ?: b->host ?: a->host;
	return (a->has_code && !a->image) || (b->has_code && !b->image) ? NULL : own;
}

/* An inlined call is a function of its own if a side has it so, since compilers choose freely. */
static bool counts_as_function(const struct matcher *matcher, const struct name *name)
{
	const struct diff_request *request = &matcher->diff->request;
	bool both_tell = matcher->has_inlined[DIFF_A] == matcher->has_inlined[DIFF_B];

	return name->sides[DIFF_A].has_code || name->sides[DIFF_B].has_code ||
	       name->text == matcher->diff->function || (request->keys & FLAT_INLINED && both_tell);
}

static struct error *name_sites(struct matcher *matcher, int side)
{
	const struct profile *profile = profile_of(matcher, side);
	struct diff_site *sites = calloc(profile->scopes.count + 1, sizeof(*sites));

	TRY_ALLOC(matcher->diff->sides[side].sites = sites);
	interned_for_each(frame, &profile->frames) {
		struct diff_site site = { .image = matcher->images[side][frame->image] };

		for (uint32_t i = 0; i < frame->scope_count; i++) {
			uint32_t number =
				matcher->name_of[side]
						[profile_scopes_of(profile, frame)[i].function];
			const struct name *name = &matcher->names.items[number];

			site.is_level = !number || counts_as_function(matcher, name);
			site.innermost = number ? name->text : site.innermost;
			if (number && site.is_level) {
				site.function = name->text;
				site.image = image_of(name, site.image);
			}
			sites[frame->first_scope + i] = site;
		}
	}
	return NULL;
}

/* The name of the side's heaviest process, unless the other side has one of that name. */
static struct error *find_lone_command(struct matcher *matcher, int side, const char **lone)
{
	const struct diff_side *own = &matcher->diff->sides[side];
	SCOPED(map_free) struct map shared = { 0 }, weights = { 0 };
	uint64_t most = 0;

	interned_for_each(process, &profile_of(matcher, !side)->processes) {
		const char *name = strings_intern(&own->profile->strings, process->name);

		TRY_ALLOC(name && map_put(&shared, (uintptr_t)name, 0, true));
	}
	interned_for_each(cost, &own->profile->costs) {
		const char *name = profile_process_of(own->profile, cost->thread)->name;
		uint64_t weight = map_get(&weights, (uintptr_t)name, 0) + cost->amount.weight;

		if (!weight || !selection_includes(&own->selection, own->profile, cost))
			continue;
		TRY_ALLOC(map_put(&weights, (uintptr_t)name, 0, weight));
		if (weight > most) {
			most = weight;
			*lone = map_get(&shared, (uintptr_t)name, 0) ? NULL : name;
		}
	}
	return NULL;
}

static struct error *pair_commands(struct matcher *matcher)
{
	struct diff *diff = matcher->diff;
	const char *lone[DIFF_SIDES] = { 0 };

	if (!(diff->request.keys & (FLAT_COMMAND | FLAT_PROCESS | FLAT_THREAD)))
		return NULL;
	for_each_side(side)
		TRY(find_lone_command(matcher, side, &lone[side]));
	if (!lone[DIFF_A] || !lone[DIFF_B])
		return NULL;
	diff->sides[DIFF_A].command = lone[DIFF_A];
	TRY_ALLOC(diff->sides[DIFF_A].shared_command = keep(matcher, lone[DIFF_B]));
	return diff_note(diff, "A's main process, %s, is taken for B's, %s", lone[DIFF_A],
			 lone[DIFF_B]);
}

struct error *diff_match_names(struct diff *diff)
{
	SCOPED(matcher_free) struct matcher matcher = { .diff = diff };

	for_each_side(side) {
		TRY(name_images(&matcher, side));
		TRY(collect_names(&matcher, side));
	}
	TRY(pair_images(&matcher));
	TRY(collect_names(&matcher, DIFF_A));
	TRY(pair_spellings(&matcher, false));
	TRY(pair_spellings(&matcher, true));
	if (diff->request.function)
		TRY(find_function(&matcher, diff->request.function));
	for_each_side(side)
		TRY(name_sites(&matcher, side));
	return pair_commands(&matcher);
}
