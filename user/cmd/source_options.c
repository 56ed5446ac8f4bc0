// SPDX-License-Identifier: GPL-2.0-only
/* --source-dir and --prefix-map */
#include "cmd/source_options.h"

struct error *source_options_take(struct source_files *files, int option, const char *value)
{
	if (option == OPTION_SOURCE_DIR) {
		TRY_ALLOC(vector_push(&files->directories, value));
		return NULL;
	}

	const char *equals = strchr(value, '=');

	if (!equals || equals == value || !equals[1])
		return error_new("--prefix-map takes OLD=NEW, such as /build/app=src, not '%s'",
				 value);
	TRY_ALLOC(vector_push(&files->prefix_maps,
			      (struct prefix_map){ value, equals - value, equals + 1 }));
	return NULL;
}

struct error *source_options_finish(struct source_files *files, const struct profile *profile,
				    const struct image_search *search)
{
	vector_for_each(directory, &files->directories)
		TRY(reading_check_directory("--source-dir", *directory));
	vector_for_each(map, &files->prefix_maps)
		TRY(reading_check_directory("--prefix-map", map->new));
	files->profile = profile;
	files->sysroot = search->sysroot;
	return NULL;
}
