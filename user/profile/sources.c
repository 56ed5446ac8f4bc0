// SPDX-License-Identifier: GPL-2.0-only
/* Finds a profile's images again, and looks its frames up in them. */
#include "profile/sources.h"

#include <inttypes.h>

#include "base/progress.h"
#include "profile/names.h"
#include "profile/sampled_code.h"

struct image *profile_open_image(struct profile *profile, uint32_t number,
				 const struct image_search *search)
{
	struct profile_image *image = &profile->images.items[number];
	struct image_request request = {
		.kind = image->kind,
		.path = image->path,
		.id = image->id,
		.kernel_release = profile->runs.items[image->run].about.kernel,
		.image_fd = image->image_fd,
		.debug_fd = image->debug_fd,
		.companions_fd = image->companions_fd,
		.excerpts = &image->excerpts,
	};

	if (image->found || image->not_found || !image_kind_has_file(image->kind))
		return image->found;
	if (image->id.kind == IMAGE_ID_NONE && image->problem)
		image->not_found = error_new("%s", image->problem);
	else
		image->not_found = image_open(&request, search, &image->found);
	return image->found;
}

uint64_t profile_built_unix_ns(const struct profile *profile, uint32_t number)
{
	const struct profile_image *image = &profile->images.items[number];
	/* Most other tools do not say when they ran. */
	uint64_t recorded = profile->runs.items[image->run].about.start_wall_ns ?: INT64_MAX;
	uint64_t modified = image->found ? image_modified_unix_ns(image->found) : 0;

	return modified ? MIN(recorded, modified) : recorded;
}

const char *profile_lines_problem(const struct profile *profile, uint32_t number)
{
	const struct profile_image *image = &profile->images.items[number];

	if (image->not_found)
		return image->not_found->message;
	return image->found ? image_lines_problem(image->found) : NULL;
}

struct error *profile_warn_of_damaged_lines(struct profile *profile)
{
	interned_for_each(image, &profile->images) {
		const char *damage = image->found ? image_lines_damage(image->found) : NULL;

		if (damage)
			TRY(profile_warn(profile, "%s", damage));
	}
	return NULL;
}

/* Only where it shows: a perf map that is missing matters if generated code was running. */
static struct error *warn_of_missing_names(struct profile *profile)
{
	SCOPED(drop_memory)
	uint64_t *nameless = calloc(profile->images.count + 1, sizeof(*nameless));
	size_t count = 0, hottest = 0;

	TRY_ALLOC(nameless);
	interned_for_each(cost, &profile->costs) {
		if (!cost->node)
			continue;

		const struct profile_frame *frame =
			&profile->frames.items[profile->nodes.items[cost->node].frame];

		if (!profile->functions.items[profile_scopes_of(profile, frame)->function].symbol)
			nameless[frame->image] += cost->amount.samples;
	}
	for (size_t image = 1; image < profile->images.count; image++)
		if (nameless[image] && profile->images.items[image].problem &&
		    !profile->images.items[image].found &&
		    (!count++ || nameless[image] > nameless[hottest]))
			hottest = image;
	if (!count)
		return NULL;

	const struct profile_image *image = &profile->images.items[hottest];

	if (count == 1)
		return profile_warn(profile, "names are missing in %s: %s", image->name,
				    image->problem);
	return profile_warn(
		profile,
		"names are missing in %zu images, which hprof info lists; in the hottest, %s: %s",
		count, image->name, image->problem);
}

struct error *profile_warn_of_missing_lines(struct profile *profile)
{
	SCOPED(drop_memory) uint64_t *samples = calloc(profile->images.count + 1, sizeof(*samples));
	size_t missing = 0, hottest = 0;

	TRY_ALLOC(samples);
	TRY(profile_warn_of_damaged_lines(profile));
	interned_for_each(cost, &profile->costs)
		if (cost->node)
			samples[profile->frames.items[profile->nodes.items[cost->node].frame]
					.image] += cost->amount.samples;
	for (size_t image = 1; image < profile->images.count; image++)
		if (profile_image_is_missing(&profile->images.items[image]) &&
		    (!missing++ || samples[image] > samples[hottest]))
			hottest = image;
	if (!missing)
		return NULL;

	const char *problem = profile->images.items[hottest].not_found->message;

	if (missing == 1)
		return profile_warn(profile, "lines and inlined calls are missing: %s", problem);
	return profile_warn(
		profile, "the lines and inlined calls of %zu images are missing; the hottest: %s",
		missing, problem);
}

bool profile_address(const struct profile *profile, uint32_t number, uint64_t offset,
		     uint64_t *address)
{
	const struct profile_function *function = &profile->functions.items[number];
	struct image *image = profile->images.items[function->image].found;
	struct symbol recorded = { function->offset, function->size, function->symbol };

	return image && image_address(image, offset, function->symbol ? &recorded : NULL, address);
}

/* A debug file that the recorder did not have may name what it could not. */
static struct error *name_from_image(struct profile *profile, const struct profile_frame *frame,
				     uint64_t address)
{
	struct symbol symbol;

	if (!image_symbol(profile->images.items[frame->image].found, address, &symbol) ||
	    address - symbol.offset > frame->offset)
		return NULL;
	symbol.offset = frame->offset - (address - symbol.offset);
	TRY_ALLOC(profile->scopes.items[frame->first_scope].function =
			  profile_add_symbol(profile, frame->image, &symbol));
	return NULL;
}

static struct error *add_scope(struct profile *profile, uint32_t function,
			       const struct source_frame *source)
{
	struct profile_scope scope = { .function = function };

	if (source->file && source->line) {
		TRY_ALLOC(scope.file = strings_intern(&profile->strings, source->file));
		scope.line = source->line;
	}
	TRY_ALLOC(profile->scopes.count < UINT32_MAX && vector_push(&profile->scopes, scope));
	return NULL;
}

static struct error *add_scopes(struct profile *profile, struct profile_frame *frame,
				uint64_t address)
{
	uint32_t holder = profile_scopes_of(profile, frame)->function;
	const struct source_frame *sources;
	size_t count;

	TRY(image_frames(profile->images.items[frame->image].found, address, &sources, &count));
	if (!count)
		return NULL;
	frame->first_scope = profile->scopes.count;
	frame->scope_count = count;
	TRY(add_scope(profile, holder, &sources[0]));
	for (size_t i = 1; i < count; i++) {
		uint32_t number = profile_add_inlined(profile, frame->image, sources[i].function);

		TRY_ALLOC(number);
		TRY(add_scope(profile, number, &sources[i]));
	}
	return NULL;
}

/* Loops without lines are told apart by their addresses. */
static uint32_t add_loop(struct profile *profile, uint32_t image,
			 const struct function_loops *loops, uint32_t number)
{
	const struct source_loop *loop = function_loop(loops, number);
	struct source_frame place = source_loop_place(loops, loop);
	char name[sizeof("loop at 0x") + 2 * sizeof(loop->address)];

	if (place.file)
		return profile_add_loop(profile, image, place.file, place.line);
	snprintf(name, sizeof(name), "loop at 0x%" PRIx64, loop->address);

	uint32_t function = profile_add_inlined(profile, image, name);

	if (function)
		profile->functions.items[function].is_loop = true;
	return function;
}

static struct error *add_scopes_with_loops(struct loop_finder *finder, struct profile_frame *frame)
{
	struct profile *profile = finder->profile;
	uint32_t function = profile_scopes_of(profile, frame)->function;
	const struct function_loops *loops = &finder->loops;

	TRY(loop_finder_nest(finder, function, frame->offset));
	frame->first_scope = profile->scopes.count;
	frame->scope_count = loops->levels.count;
	vector_for_each(level, &loops->levels) {
		if (level->loop)
			function = add_loop(profile, frame->image, loops, level->loop);
		else if (level != loops->levels.items)
			function =
				profile_add_inlined(profile, frame->image, level->frame.function);
		TRY_ALLOC(function);
		TRY(add_scope(profile, function, &level->frame));
	}
	return NULL;
}

static struct error *look_up(struct loop_finder *finder, struct profile_frame *frame,
			     const struct image_search *search, enum source_depth depth)
{
	struct profile *profile = finder->profile;
	uint32_t function = profile_scopes_of(profile, frame)->function;
	bool named = profile->functions.items[function].symbol;
	uint64_t address;

	if (named && depth == SOURCE_MISSING_NAMES)
		return NULL;

	bool located = profile_open_image(profile, frame->image, search) &&
		       profile_address(profile, function, frame->offset, &address);

	if (located && !named)
		TRY(name_from_image(profile, frame, address));
	if (depth == SOURCE_WITH_LOOPS &&
	    (located || profile->images.items[frame->image].code.count))
		return add_scopes_with_loops(finder, frame);
	return located && depth == SOURCE_ALL_FRAMES ? add_scopes(profile, frame, address) : NULL;
}

/* The importer of perf.data has just searched the same places for names. */
static bool has_all_names(const struct profile *profile)
{
	vector_for_each(run, &profile->runs)
		if (run->format_version || strcmp(run->about.backend, "perf.data") != 0)
			return false;
	return true;
}

static struct error *look_up_all(struct profile *profile, const struct image_search *search,
				 enum source_depth depth)
{
	size_t count;
	SCOPED(drop_memory) uint32_t *order = profile_sort_frames(profile, &count);
	SCOPED(loop_finder_free) struct loop_finder finder = { .profile = profile };
	const struct profile_frame *last = NULL;

	TRY_ALLOC(order);
	progress_begin(count, depth == SOURCE_WITH_LOOPS   ? "finding lines and loops"
			      : depth == SOURCE_ALL_FRAMES ? "finding lines"
							   : "finding names");
	for (size_t i = 0; i < count; i++) {
		struct profile_frame *frame = &profile->frames.items[order[i]];

		progress_at(i);
		if (last && last->image == frame->image && last->offset == frame->offset) {
			frame->first_scope = last->first_scope;
			frame->scope_count = last->scope_count;
		} else {
			TRY(look_up(&finder, frame, search, depth));
		}
		last = frame;
	}
	return NULL;
}

struct error *profile_find_sources(struct profile *profile, const struct image_search *search,
				   enum source_depth depth)
{
	if (profile->source_depth > depth)
		return NULL;
	profile->source_depth = depth + 1;
	if (depth != SOURCE_MISSING_NAMES || !has_all_names(profile))
		TRY(look_up_all(profile, search, depth));
	TRY(warn_of_missing_names(profile));
	return profile_label_functions(profile);
}
