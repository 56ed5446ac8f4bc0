// SPDX-License-Identifier: GPL-2.0-only
/* Brings a run's regions into the model, where those of equal paths are one. */
#include "profile/regions.h"

#include <fnmatch.h>

#include "image/demangle.h"
#include "profile/contexts.h"
#include "profile/places.h"

/* Of a longer path, a label has only the end. */
#define MAX_OUTER_LABEL 512

struct error *region_reader_define(struct region_reader *reader,
				   const struct recording_region *region)
{
	struct strings *pool = &reader->profile->strings;
	SCOPED(buffer_free) struct buffer plain = { 0 };
	struct recording_region kept = { .kind = region->kind, .line = region->line };

	if (region->kind == HPROF_REGION_USER || reader->of_all_kinds) {
		TRY_ALLOC(kept.file = strings_intern(pool, region->file));
		TRY_ALLOC(kept.name = strings_intern(
				  pool, region->kind == HPROF_REGION_FUNCTION
						? demangle(&plain, region->name, NAME_SHORT)
						: region->name));
	}
	TRY_ALLOC(vector_push(&reader->regions, kept));
	return NULL;
}

static const char *make_label(struct profile *profile, const char *outer, const char *name)
{
	SCOPED(buffer_free) struct buffer label = { 0 };
	const size_t excess = outer ? MAX(strlen(outer), MAX_OUTER_LABEL) - MAX_OUTER_LABEL : 0;

	if (excess)
		buffer_printf(&label, "...%s/", strchrnul(outer + excess, '/'));
	else if (outer)
		buffer_printf(&label, "%s/", outer);
	buffer_printf(&label, "%s", name);
	return label.failed ? NULL : strings_intern(&profile->strings, buffer_text(&label));
}

struct error *region_reader_add_path(struct region_reader *reader,
				     const struct recording_region_path *path)
{
	struct profile *profile = reader->profile;
	const struct recording_region *recorded = &reader->regions.items[path->region - 1];
	const uint32_t parent = region_reader_find(reader, path->parent);
	const uint32_t depth = parent ? profile->regions.items[parent].depth + 1 : 0;
	struct read_path read = { parent, recorded->name && depth < PROFILE_MAX_REGION_DEPTH };

	if (recorded->name && !read.is_own)
		TRY(profile_warn(profile,
				 "regions that are nested deeper than %d are not shown apart",
				 PROFILE_MAX_REGION_DEPTH));
	if (read.is_own) {
		const struct profile_region fresh = { .name = recorded->name,
						      .parent = parent,
						      .kind = recorded->kind,
						      .depth = depth };

		TRY_ALLOC(read.region = intern(&profile->regions, &fresh, kind));

		struct profile_region *region = &profile->regions.items[read.region];

		if (!region->label)
			TRY_ALLOC(region->label =
					  make_label(profile, profile->regions.items[parent].label,
						     fresh.name));
		if (!region->file && *recorded->file) {
			region->file = recorded->file;
			region->line = recorded->line;
		}
	}
	TRY_ALLOC(vector_push(&reader->paths, read));
	return NULL;
}

/* Sums stay below what JSON can hold, whatever a file claims. */
static void add_figure(uint64_t *to, uint64_t more)
{
	*to += MIN(more, INT64_MAX - *to);
}

static struct error *add_count(struct profile *profile, uint32_t sum,
			       const struct recording_count *count)
{
	const struct profile_note name = { strings_intern(&profile->strings, count->name) };
	struct profile_region_count fresh = { .sum = sum };

	TRY_ALLOC(name.text && (fresh.counter = intern(&profile->region_counters, &name, text)));
	if (fresh.counter > PROFILE_MAX_REGION_COUNTERS)
		return error_new(
			"%s has more than the limit of %d counters of regions; read fewer runs",
			profile->path, PROFILE_MAX_REGION_COUNTERS);

	const uint32_t number = intern(&profile->region_counts, &fresh, counter);

	TRY_ALLOC(number);
	add_figure(&profile->region_counts.items[number].value, count->value);
	return NULL;
}

struct error *region_reader_add_sum(struct region_reader *reader, uint32_t thread,
				    const struct recording_region_sum *sum)
{
	struct profile *profile = reader->profile;
	const struct read_path *path = &reader->paths.items[sum->path - 1];
	const struct profile_region_sum fresh = { .thread = thread, .region = path->region };

	if (!path->is_own)
		return NULL;

	const uint32_t number = intern(&profile->region_sums, &fresh, region);

	TRY_ALLOC(number);

	struct profile_region_sum *own = &profile->region_sums.items[number];

	add_figure(&own->visits, sum->visits);
	add_figure(&own->time_ns, sum->time_ns);
	recording_spread_add(&own->spread, &sum->spread);
	for (size_t i = 0; i < sum->counter_count; i++)
		TRY(add_count(profile, number, &sum->counters[i]));
	return NULL;
}

void region_reader_free(struct region_reader *reader)
{
	vector_free(&reader->regions);
	vector_free(&reader->paths);
}

static struct error *add_region_frame(struct profile *profile, uint32_t image, uint32_t number,
				      uint32_t *frame)
{
	const struct profile_region *region = &profile->regions.items[number];
	SCOPED(buffer_free) struct buffer name = { 0 };

	buffer_printf(&name, "region %s", region->name);

	const struct recording_scope scope = { buffer_text(&name), "", 0, false };

	TRY(profile_add_place(profile, image,
			      &(struct recording_place){ image, number, &scope, 1 }));
	TRY_ALLOC(*frame = intern(&profile->frames,
				  (&(struct profile_frame){ .offset = number, .image = image }),
				  guessed));
	return NULL;
}

/* `rooted` maps a region and a node to the node that has that stack inside that region. */
static struct error *add_roots(struct profile *profile, struct map *rooted)
{
	const char *name = strings_intern(&profile->strings, "[regions]");
	const struct profile_image fresh = { .name = name,
					     .kind = IMAGE_NAMED,
					     .path = name,
					     .image_fd = -1,
					     .debug_fd = -1,
					     .companions_fd = -1 };
	const uint32_t image = name ? intern(&profile->images, &fresh, serial) : 0;

	TRY_ALLOC(image);
	for (uint32_t region = 1; region < profile->regions.count; region++) {
		struct profile_node node = {
			map_get(rooted, profile->regions.items[region].parent, 0), 0
		};

		TRY(add_region_frame(profile, image, region, &node.frame));

		const uint32_t number = profile_add_context(profile, node);

		TRY_ALLOC(number && map_put(rooted, region, 0, number));
	}
	return NULL;
}

struct error *profile_root_stacks_in_regions(struct profile *profile)
{
	SCOPED(map_free) struct map rooted = { 0 };
	SCOPED(drop_vector) VECTOR(uint32_t) way_down = { 0 };

	if (!interned_count(&profile->regions))
		return profile_warn(profile, "%s has no regions to group by", profile->path);
	TRY(add_roots(profile, &rooted));
	interned_drop_index(&profile->costs);
	interned_for_each(cost, &profile->costs) {
		uint32_t node = cost->node;

		if (!cost->region)
			continue;
		while (!(cost->node = map_get(&rooted, cost->region, node))) {
			TRY_ALLOC(vector_push(&way_down, node));
			node = profile->nodes.items[node].parent;
		}
		while (way_down.count) {
			node = way_down.items[--way_down.count];

			const struct profile_node copy = { cost->node,
							   profile->nodes.items[node].frame };

			TRY_ALLOC(cost->node = profile_add_context(profile, copy));
			TRY_ALLOC(map_put(&rooted, cost->region, node, cost->node));
		}
	}
	return NULL;
}

static bool matches(const char *pattern, const struct profile_region *region)
{
	if (!strcmp(pattern, region->name) || !fnmatch(pattern, region->name, 0))
		return true;
	for (const char *end = region->label; end && strchr(pattern, '/');) {
		if (!strcmp(pattern, end) || !fnmatch(pattern, end, FNM_PATHNAME))
			return true;
		end = strchr(end, '/');
		end += !!end;
	}
	return false;
}

static bool choose(const struct profile *profile, const char *pattern, bool *chosen)
{
	bool any = !strcmp(pattern, NO_REGION_NAME);

	if (any)
		return chosen[0] = true;
	interned_for_each(region, &profile->regions)
		if (matches(pattern, region))
			any = chosen[region - profile->regions.items] = true;
	return any;
}

struct error *profile_filter_regions(const struct profile *profile, const char *list,
				     bool **regions)
{
	*regions = NULL;
	if (!list)
		return NULL;
	if (!interned_count(&profile->regions))
		return error_new("%s has no regions; name some with <hprof/region.h> or hprof mark",
				 profile->path);

	SCOPED(drop_memory) bool *chosen = calloc(profile->regions.count, sizeof(*chosen));
	SCOPED(drop_memory) char *copy = strdup(list);

	TRY_ALLOC(chosen && copy);

	/* A name may itself have commas. */
	for (char *rest = choose(profile, list, chosen) ? NULL : copy, *item;
	     (item = strsep(&rest, ","));)
		if (!choose(profile, item, chosen))
			return error_new(
				"%s has no region '%s'; hprof report --regions lists those that it has",
				profile->path, item);
	interned_for_each(region, &profile->regions)
		chosen[region - profile->regions.items] |= region->parent && chosen[region->parent];
	*regions = take(chosen);
	return NULL;
}
