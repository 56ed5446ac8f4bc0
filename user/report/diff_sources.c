// SPDX-License-Identifier: GPL-2.0-only
#include "report/diff_sources.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "profile/sources.h"
#include "report/diff_view.h"

/* For a copy that borrows the places to search. */
static void drop_loaded_sources(struct source_files *files)
{
	files->directories.items = NULL;
	files->prefix_maps.items = NULL;
	source_files_free(files);
}

/*
 * A file that changed after the build or the profile is not its source, unless the user says so.
 * Most of these files are never shown, so neither they nor their problems are kept.
 */
const struct buffer *diff_sources_read(void *context, int side, uint32_t image, const char *file)
{
	struct diff_sources *sources = context;
	SCOPED(drop_loaded_sources) struct source_files files = *sources->files[side];
	const struct profile *profile = files.profile;
	struct buffer *text = &sources->texts[side];
	uint64_t latest = profile_built_unix_ns(profile, image);
	struct stat status;

	files.files = (__typeof__(files.files)){ 0 };
	files.numbers = (struct map){ 0 };
	if (!stat(profile->runs.items[profile->images.items[image].run].path, &status))
		latest = MIN(latest, timespec_ns(status.st_mtim));
	if (!source_files_text(&files, latest, (struct source_place){ file, 1 }))
		return NULL;

	const struct source_file *found = diff_loaded_source(&files, file);

	if (!sources->is_named[side] && found->modified_unix_ns > latest)
		return NULL;
	text->size = 0;
	buffer_put(text, found->text.bytes, found->text.size);
	return text->failed ? NULL : text;
}

void diff_sources_free(struct diff_sources *sources)
{
	for_each_side(side)
		buffer_free(&sources->texts[side]);
}
