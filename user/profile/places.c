// SPDX-License-Identifier: GPL-2.0-only
/* Turns places into functions and scopes. */
#include "profile/places.h"

#include "image/demangle.h"
#include "profile/names.h"

struct error *profile_add_place(struct profile *profile, uint32_t image,
				const struct recording_place *place)
{
	struct profile_place fresh = { place->offset, image, profile->named_scopes.count,
				       place->scope_count };
	size_t known = interned_count(&profile->places);
	uint32_t number = intern(&profile->places, &fresh, image);

	TRY_ALLOC(number && profile->named_scopes.count < INT32_MAX);
	for (size_t i = 0; number > known && i < place->scope_count; i++) {
		struct recording_scope scope = place->scopes[i];

		TRY_ALLOC(scope.name = strings_intern(&profile->strings, scope.name));
		TRY_ALLOC(scope.file = strings_intern(&profile->strings, scope.file));
		TRY_ALLOC(vector_push(&profile->named_scopes, scope));
	}
	return NULL;
}

/* A loop is named after the line at which the scope before it enters it. */
static uint32_t function_of(struct profile *profile, uint32_t image,
			    const struct recording_scope *scopes, size_t index)
{
	const struct recording_scope *scope = &scopes[index];
	SCOPED(buffer_free) struct buffer name = { 0 };

	if (scope->is_loop)
		return profile_add_loop(profile, image, scope[-1].file, scope[-1].line);
	if (index)
		return profile_add_inlined(profile, image,
					   demangle(&name, scope->name, NAME_SHORT));
	if (!*scope->name)
		return profile_add_nameless(profile, image);
	return profile_add_symbol(profile, image, &(struct symbol){ .name = scope->name });
}

static struct error *apply(struct profile *profile, struct profile_frame *frame,
			   const struct profile_place *place, bool with_loops)
{
	const struct recording_scope *scopes = &profile->named_scopes.items[place->first_scope];

	TRY_ALLOC(profile->scopes.count < INT32_MAX);
	frame->first_scope = profile->scopes.count;
	for (size_t i = 0; i < place->scope_count; i++) {
		struct profile_scope scope = { .file = *scopes[i].file ? scopes[i].file : NULL,
					       .line = *scopes[i].file ? scopes[i].line : 0 };

		if (scopes[i].is_loop && !with_loops)
			scope.function = profile->scopes.items[--profile->scopes.count].function;
		else
			TRY_ALLOC(scope.function = function_of(profile, frame->image, scopes, i));
		TRY_ALLOC(vector_push(&profile->scopes, scope));
	}
	frame->scope_count = profile->scopes.count - frame->first_scope;
	return NULL;
}

struct error *profile_apply_places(struct profile *profile, bool with_loops)
{
	interned_for_each(frame, &profile->frames) {
		if (profile->images.items[frame->image].kind != IMAGE_NAMED)
			continue;

		struct profile_place wanted = { .offset = frame->offset, .image = frame->image };
		uint32_t number = intern(&profile->places, &wanted, image);

		TRY_ALLOC(number);
		if (profile->places.items[number].scope_count)
			TRY(apply(profile, frame, &profile->places.items[number], with_loops));
	}
	interned_free(&profile->places);
	vector_free(&profile->named_scopes);
	return NULL;
}
