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

struct error *build_options_of(const struct profile *profile, uint32_t number,
			       struct build_options *options)
{
	const struct profile_frame *frame = &profile->frames.items[number];
	const char *compiler = NULL;
	uint64_t address;

	if (profile_address(profile, profile_scopes_of(profile, frame)->function, frame->offset,
			    &address))
		TRY(image_compiler(profile->images.items[frame->image].found, address, &compiler));
	*options = build_options_parse(compiler);
	return NULL;
}
