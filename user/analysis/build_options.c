// SPDX-License-Identifier: GPL-2.0-only
/* Reads a text such as "GNU C17 12.2.0 -mtune=generic -march=x86-64 -g -O2". */
#include "analysis/build_options.h"

#include "base/text.h"
#include "profile/sources.h"

struct build_options build_options_parse(const char *compiler)
{
	/* Without -grecord-gcc-switches there is no option at all, not even -g. */
	if (!compiler || !text_starts_with(compiler, "GNU ") || !strstr(compiler, " -g"))
		return (struct build_options){ 0 };

	struct build_options options = {
		/* After LTO, each function keeps the level of its own file, which is not told. */
		.level = text_starts_with(compiler, "GNU GIMPLE") ? LEVEL_UNKNOWN : LEVEL_NONE,
		.has_narrow_vectors = strstr(compiler, " -march=x86-64 ") &&
				      !strstr(compiler, " -mavx") && !strstr(compiler, " -mfma"),
	};

	if (options.level == LEVEL_UNKNOWN)
		return options;
	for (const char *at = compiler; (at = strstr(at, " -O"));) {
		at += strlen(" -O");
		options.level = *at == '0'				   ? LEVEL_NONE
				: (*at >= '3' && *at <= '9') || *at == 'f' ? LEVEL_FULL
									   : LEVEL_SOME;
	}
	return options;
}

static struct error *compiler_of(const struct profile *profile, const struct profile_frame *frame,
				 const char **compiler)
{
	uint64_t address;

	*compiler = NULL;
	if (!profile_address(profile, profile_scopes_of(profile, frame)->function, frame->offset,
			     &address))
		return NULL;
	return image_compiler(profile->images.items[frame->image].found, address, compiler);
}

struct error *build_options_of(const struct profile *profile, uint32_t number,
			       struct build_options *options)
{
	const char *compiler;

	TRY(compiler_of(profile, &profile->frames.items[number], &compiler));
	*options = build_options_parse(compiler);
	return NULL;
}

static bool is_of_program(const struct profile *profile, const struct profile_image *image)
{
	const struct recording_run *run = &profile->runs.items[image->run].about;

	if (!image->found || image->kind != IMAGE_FILE)
		return false;
	if (run->command_count && !strcmp(image->name, basename(run->command[0])))
		return true;
	return !run->system_wide && !text_starts_with(image->path, "/usr/lib") &&
	       !text_starts_with(image->path, "/lib");
}

struct compiler_use {
	const char *compiler;

	uint64_t samples;
};

struct error *build_options_of_program(struct profile *profile, struct buffer *compiler,
				       struct buffer *flags)
{
	SCOPED(drop_memory) uint64_t *samples = calloc(profile->frames.count + 1, sizeof(*samples));
	SCOPED(drop_vector) VECTOR(struct compiler_use) uses = { 0 };
	SCOPED(map_free) struct map numbers = { 0 };
	struct compiler_use most = { "", 0 };

	TRY_ALLOC(samples);
	interned_for_each(cost, &profile->costs)
		if (cost->node && !cost->is_copy)
			samples[profile->nodes.items[cost->node].frame] += cost->amount.samples;
	interned_for_each(frame, &profile->frames) {
		const char *text = NULL;

		if (frame->image && is_of_program(profile, &profile->images.items[frame->image]))
			TRY(compiler_of(profile, frame, &text));
		if (!text)
			continue;
		TRY_ALLOC(text = strings_intern(&profile->strings, text));
		if (!map_get(&numbers, (uintptr_t)text, 0))
			TRY_ALLOC(vector_push(&uses, (struct compiler_use){ text, 0 }) &&
				  map_put(&numbers, (uintptr_t)text, 0, uses.count));

		struct compiler_use *use = &uses.items[map_get(&numbers, (uintptr_t)text, 0) - 1];

		/* A program may spend all its time in a library, and still be on the stacks. */
		use->samples += samples[frame - profile->frames.items];
		if (use->samples > most.samples || !*most.compiler)
			most = *use;
	}

	const char *options = strstr(most.compiler, " -") ?: strchr(most.compiler, '\0');

	buffer_put(compiler, most.compiler, options - most.compiler);
	buffer_printf(flags, "%s", options + !!*options);
	TRY_ALLOC(!compiler->failed && !flags->failed);
	return NULL;
}
