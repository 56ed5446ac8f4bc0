// SPDX-License-Identifier: GPL-2.0-only
/* The questions come from the views' own code, so an excerpt cannot fall behind what they need. */
#include "profile/excerpts.h"

#include "base/progress.h"
#include "profile/annotation.h"
#include "profile/sources.h"

static struct error *begin(struct profile *profile, const struct image_search *search)
{
	SCOPED(drop_memory) bool *begun = calloc(profile->images.count + 1, sizeof(*begun));

	TRY_ALLOC(begun);
	interned_for_each(frame, &profile->frames) {
		struct image *image = profile_open_image(profile, frame->image, search);

		if (image && !begun[frame->image])
			TRY(image_begin_excerpt(image));
		begun[frame->image] = true;
	}
	return NULL;
}

/* A view asks at the first of a function's frames that its selection leaves, which may be any. */
static struct error *ask_for_declarations(const struct profile *profile)
{
	interned_for_each(frame, &profile->frames) {
		struct source_frame declaration;
		struct image *image = profile->images.items[frame->image].found;
		const char *compiler;
		uint64_t address;

		if (!profile_address(profile, profile_scopes_of(profile, frame)->function,
				     frame->offset, &address))
			continue;
		TRY(image_function(image, address, &declaration));
		TRY(image_compiler(image, address, &compiler));
	}
	return NULL;
}

static struct error *annotate(const struct annotator *annotator, const struct flat_row *row)
{
	SCOPED(annotation_free) struct annotation annotation = { 0 };

	if (!row->function || !annotator->profile->images.items[row->image].found)
		return NULL;
	return annotation_build(annotator, row, &annotation);
}

static void annotator_free(struct annotator *annotator)
{
	hot_code_free(&annotator->code);
}

static struct error *annotate_all(struct profile *profile, const struct image_search *search)
{
	SCOPED(annotator_free) struct annotator annotator = { profile, .search = search };
	const struct flat_view *functions = &annotator.code.functions;

	TRY(hot_code_find(profile, &(struct selection){ .with_idle = true }, &annotator.code));
	progress_begin(functions->rows.count, "collecting code and lines");
	vector_for_each(row, &functions->rows) {
		progress_at(row - functions->rows.items);
		TRY(annotate(&annotator, row));
	}
	return NULL;
}

struct error *profile_make_excerpts(struct profile *profile, const struct image_search *search)
{
	TRY(begin(profile, search));
	TRY(profile_find_sources(profile, search, SOURCE_WITH_LOOPS));
	TRY(ask_for_declarations(profile));
	TRY(annotate_all(profile, search));
	interned_for_each(image, &profile->images) {
		if (!image->found)
			continue;
		image->excerpts.size = 0;
		TRY(image_end_excerpt(image->found, &image->excerpts));
	}
	return NULL;
}
