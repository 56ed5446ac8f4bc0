// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds brief functions in samples, which count no calls. Code outside any loop runs once in a
 * visit, and takes about 100 ns at most. So a function that has a tenth of its time there takes a
 * microsecond at most, and is called often if that shows in samples at all.
 */
#include "analysis/score.h"
#include "base/text.h"
#include "profile/sources.h"

#define STRAIGHT_SHARE 10 /* one in so many */
#define MIN_SAMPLES 3
#define HOT_SHARE 200
#define MAX_SCANNED_BYTES MIB

struct evidence {
	uint64_t total, straight, self_as_holder;
	uint32_t seen_in; /* the last node that counted, as stacks repeat functions */
	bool leads_to_mpi;
	const char *file;
};

struct sample_reader {
	struct score *score;
	struct profile *profile;
	struct evidence *evidence; /* by function */
	uint64_t *node_samples;
};

static void sample_reader_free(struct sample_reader *reader)
{
	free(reader->evidence);
	free(reader->node_samples);
}

static bool is_mpi(const char *name)
{
	return !strncasecmp(name + (*name == 'P' || *name == 'p'), "MPI_", 4);
}

static const struct profile_image *image_of(const struct profile *profile, uint32_t number)
{
	return &profile->images.items[number];
}

/* What the system installed is not rebuilt, even if its debug information is there. */
static bool is_users(const struct profile_image *image)
{
	return image->kind == IMAGE_FILE && !text_starts_with(image->path, "/usr/lib") &&
	       !text_starts_with(image->path, "/lib") && !text_starts_with(image->name, "libhprof");
}

static void weigh_stack(struct sample_reader *reader, uint32_t leaf, uint64_t samples)
{
	const struct profile *profile = reader->profile;
	const struct profile_frame *running =
		&profile->frames.items[profile->nodes.items[leaf].frame];
	const struct profile_image *image = image_of(profile, running->image);
	const bool has_lines = is_users(image) && running->scope_count &&
			       profile_scopes_of(profile, running)->file;

	/* One instruction of memset(), or of the kernel, may take any time; one of sin() does not.
	 */
	bool is_straight = has_lines || text_starts_with(image->name ?: "", "libm.so"),
	     in_mpi = false;

	if (has_lines) {
		reader->score->samples_with_lines += samples;
		reader->evidence[profile_scopes_of(profile, running)->function].self_as_holder +=
			samples;
	}
	for (uint32_t node = leaf; node; node = profile->nodes.items[node].parent) {
		const struct profile_frame *frame =
			&profile->frames.items[profile->nodes.items[node].frame];

		for (uint32_t i = frame->scope_count; i--;) {
			const struct profile_scope *scope = &profile_scopes_of(profile, frame)[i];
			const struct profile_function *function =
				&profile->functions.items[scope->function];
			struct evidence *evidence = &reader->evidence[scope->function];

			is_straight &= !function->is_loop && evidence->seen_in != leaf;
			in_mpi |= is_mpi(function->name);
			evidence->leads_to_mpi |= in_mpi;
			evidence->file = evidence->file ?: scope->file;
			evidence->total += evidence->seen_in != leaf ? samples : 0;
			evidence->straight += is_straight ? samples : 0;
			evidence->seen_in = leaf;
		}
	}
}

static struct score_region *add_function(struct score *score, const char *name, const char *file)
{
	const uint32_t number = score_add_region(score, HPROF_REGION_FUNCTION, name, file);

	return number ? &score->regions.items[number] : NULL;
}

static bool is_instrumented(const char *name, const char *file)
{
	return name && file && !filter_is_system_header(file) && !strstr(name, " [OpenMP region");
}

/* A function may be inlined in several images, and have a copy of its own too. */
static struct error *add_sampled(struct sample_reader *reader)
{
	struct score *score = reader->score;
	SCOPED(map_free) struct map straight = { 0 };

	interned_for_each(function, &reader->profile->functions) {
		const struct evidence *evidence =
			&reader->evidence[function - reader->profile->functions.items];

		if (function->is_loop || !evidence->total ||
		    !is_instrumented(function->name, evidence->file) ||
		    !is_users(image_of(reader->profile, function->image)))
			continue;

		struct score_region *region = add_function(score, function->name, evidence->file);

		TRY_ALLOC(region);

		const size_t number = region - score->regions.items;
		const uint64_t samples = map_get(&straight, number, 0) + evidence->straight;

		TRY_ALLOC(!samples || map_put(&straight, number, 0, samples));
		region->figures.samples += evidence->total;
		region->is_inlined |= function->inlined;
		region->group = evidence->leads_to_mpi ? SCORE_COM : region->group;
		region->is_brief = samples * STRAIGHT_SHARE >= region->figures.samples &&
				   (samples >= MIN_SAMPLES || region->is_inlined) &&
				   strcmp(function->name, "main") != 0;
	}
	return NULL;
}

/* What is inlined into a hot function and gets no sample would still get its hooks. */
static struct error *add_unsampled(struct sample_reader *reader, uint32_t number,
				   const struct image_search *search)
{
	const struct profile_function function = reader->profile->functions.items[number];
	struct image *image = profile_open_image(reader->profile, function.image, search);
	const struct source_frame *frames;
	uint64_t start;
	size_t count;

	if (!image || !profile_address(reader->profile, number, function.offset, &start))
		return NULL;
	for (uint64_t at = 0; at < MIN(function.size, MAX_SCANNED_BYTES); at++) {
		TRY(image_frames(image, start + at, &frames, &count));
		for (size_t i = 1; i < count; i++) {
			if (!is_instrumented(frames[i].function, frames[i].file))
				continue;

			struct score_region *region =
				add_function(reader->score, frames[i].function, frames[i].file);

			TRY_ALLOC(region);
			region->is_inlined = true;
			region->is_brief |= !region->figures.samples;
		}
	}
	return NULL;
}

struct error *score_read_samples(struct score *score, struct profile *profile,
				 const struct selection *selection,
				 const struct image_search *search)
{
	TRY(profile_find_sources(profile, search, SOURCE_WITH_LOOPS));

	SCOPED(sample_reader_free)
	struct sample_reader reader = {
		.score = score,
		.profile = profile,
		.evidence = calloc(profile->functions.count + 1, sizeof(*reader.evidence)),
		.node_samples = calloc(profile->nodes.count + 1, sizeof(*reader.node_samples)),
	};

	TRY_ALLOC(reader.evidence && reader.node_samples);
	score->is_sampled = true;
	score->has_stacks = profile_has_stacks(profile);
	interned_for_each(cost, &profile->costs) {
		if (!selection_includes(selection, profile, cost))
			continue;
		reader.node_samples[cost->node] += cost->amount.samples;
		score->samples += cost->amount.samples;
	}
	for (uint32_t node = 1; node < profile->nodes.count; node++)
		if (reader.node_samples[node])
			weigh_stack(&reader, node, reader.node_samples[node]);
	TRY(add_sampled(&reader));
	for (uint32_t number = 1, count = profile->functions.count; number < count; number++)
		if (reader.evidence[number].self_as_holder > score->samples / HOT_SHARE)
			TRY(add_unsampled(&reader, number, search));
	return profile_warn_of_missing_lines(profile);
}
