// SPDX-License-Identifier: GPL-2.0-only
/* Narrows a loaded profile by a request's parameters, reading it again for times and CPUs. */
#include "web/served.h"

#include <errno.h>

#include "base/cpu_list.h"
#include "base/text.h"
#include "profile/ranks.h"
#include "profile/regions.h"

struct excerpt_profile {
	struct profile profile;
	struct selection selection;
	struct source_files sources; /* borrows the side's places to search */
};

struct masks {
	bool *threads, *nodes, *regions;
};

struct choice {
	struct served_choice public;
	struct masks masks;
	struct buffer key;
};

static void excerpt_profile_free(void *value)
{
	struct excerpt_profile *excerpt = value;

	excerpt->sources.directories.items = NULL;
	excerpt->sources.prefix_maps.items = NULL;
	source_files_free(&excerpt->sources);
	profile_free(&excerpt->profile);
	free(excerpt);
}

static void choice_free(void *value)
{
	struct choice *choice = value;

	free(choice->masks.threads);
	free(choice->masks.nodes);
	free(choice->masks.regions);
	buffer_free(&choice->key);
	free(choice);
}

DEFINE_DROP(excerpt_profile, struct excerpt_profile, excerpt_profile_free)
DEFINE_DROP(choice, struct choice, choice_free)

struct error *served_finish_side(struct served_side *side)
{
	side->sources.profile = &side->profile;
	side->sources.sysroot = side->search.sysroot;
	side->sources.checks_names = true;
	TRY(profile_find_sources(&side->profile, &side->search, SOURCE_WITH_LOOPS));
	return profile_warn_of_missing_lines(&side->profile);
}

static const bool *intersect(bool *mask, const bool *other, size_t count)
{
	for (size_t i = 0; mask && other && i < count; i++)
		mask[i] &= other[i];
	return mask ?: other;
}

static struct error *narrow(const struct profile *profile, const struct served_filters *filters,
			    struct masks *masks, struct selection *selection)
{
	TRY(profile_filter_threads(profile, &filters->threads, &masks->threads));
	TRY(profile_filter_regions(profile, filters->regions, &masks->regions));
	if (filters->stacks)
		TRY(profile_filter_stacks(profile, filters->stacks, &masks->nodes));
	selection->threads = intersect(masks->threads, selection->threads, profile->threads.count);
	selection->regions = intersect(masks->regions, selection->regions, profile->regions.count);
	selection->nodes = intersect(masks->nodes, selection->nodes, profile->nodes.count);
	return NULL;
}

static struct error *load_excerpt(struct served_side *side, const char *time, const char *cpus,
				  struct excerpt_profile *excerpt)
{
	struct profile *profile = &excerpt->profile;
	struct load_options load = side->load;
	struct time_spans spans = { 0 };
	cpu_set_t set[LOAD_MAX_CPUS / CPU_SETSIZE];
	struct masks masks = { 0 };

	if (time)
		TRY(time_spans_parse(time, &spans));
	if (cpus && !cpu_list_parse(cpus, set, sizeof(set)))
		return error_coded(EINVAL, "'%s' is no list of CPUs, such as 0-3,8", cpus);
	load.times = time ? &spans : load.times;
	load.times_from_wall_ns = time ? profile_job_start_wall_ns(&side->profile) : 0;
	load.cpus = cpus ? set : load.cpus;
	TRY(profile_load_all(profile, side->paths, side->path_count, &load));
	TRY(profile_find_sources(profile, &side->search, SOURCE_WITH_LOOPS));
	excerpt->sources = (struct source_files){ .profile = profile,
						  .sysroot = side->sources.sysroot,
						  .is_sealed = side->sources.is_sealed,
						  .checks_names = true,
						  .directories = side->sources.directories,
						  .prefix_maps = side->sources.prefix_maps };
	excerpt->selection.with_idle = side->selection.with_idle;

	struct error *error = narrow(profile, &side->filters, &masks, &excerpt->selection);

	profile->chosen_threads = masks.threads;
	profile->chosen_regions = masks.regions;
	profile->chosen_nodes = masks.nodes;
	return error;
}

static void put_key(struct buffer *key, int side, const struct query *query,
		    const char *const *names)
{
	text_put_parameter(key, "side", side == DIFF_A ? "a" : "b");
	for (; *names; names++)
		text_put_parameter(key, *names, query_text(query, *names));
}

static struct error *choose_excerpt(struct served *served, const struct query *query, int side,
				    struct served_choice *choice)
{
	static const char *const names[] = { "time", "cpu", NULL };
	SCOPED(buffer_free) struct buffer key = { 0 };

	put_key(&key, side, query, names);
	TRY_ALLOC(*buffer_text(&key));

	struct excerpt_profile *excerpt =
		served_cache_find(&served->cache, CACHED_EXCERPT, buffer_text(&key));

	if (!excerpt) {
		SCOPED(drop_excerpt_profile)
		struct excerpt_profile *loaded = excerpt = calloc(1, sizeof(*excerpt));

		TRY_ALLOC(loaded);
		TRY(load_excerpt(choice->side, query_text(query, "time"), query_text(query, "cpu"),
				 loaded));
		TRY(served_cache_keep(&served->cache, CACHED_EXCERPT, buffer_text(&key),
				      take(loaded), excerpt_profile_free));
	}
	choice->profile = &excerpt->profile;
	choice->selection = excerpt->selection;
	choice->sources = &excerpt->sources;
	return NULL;
}

/* By name, and from the whole profile, as the first with samples may differ in an excerpt. */
static struct error *choose_event(const struct query *query, struct served_choice *choice)
{
	const struct profile *whole = &choice->side->profile;
	uint32_t event = choice->side->selection.event;

	if (!event || query_text(query, "event"))
		TRY(profile_find_event(whole, query_text(query, "event"), &event));
	choice->selection.event = event;
	if (choice->profile == whole)
		return NULL;
	return profile_find_event(choice->profile, whole->events.items[event].name,
				  &choice->selection.event);
}

static struct error *apply_query(const struct query *query, struct choice *choice)
{
	SCOPED(stack_filter_free)
	struct stack_filter stacks = { .images = query_text(query, "dsos") };
	const char *focus = query_text(query, "focus"), *ignore = query_text(query, "ignore");
	const struct served_filters filters = {
		.threads = { .commands = query_text(query, "comms"),
			     .pids = query_text(query, "pid"),
			     .tids = query_text(query, "tid"),
			     .runs = query_text(query, "run"),
			     .ranks = query_text(query, "rank") },
		.regions = query_text(query, "region"),
		.stacks = &stacks,
	};

	if (focus)
		TRY(name_pattern_set(&stacks.focus, "focus", focus));
	if (ignore)
		TRY(name_pattern_set(&stacks.ignore, "ignore", ignore));
	TRY(query_flag(query, "idle", &choice->public.selection.with_idle));
	TRY(choose_event(query, &choice->public));
	return narrow(choice->public.profile, &filters, &choice->masks, &choice->public.selection);
}

struct error *served_choose_side(struct served *served, const struct query *query, int index,
				 const struct served_choice **chosen)
{
	static const char *const names[] = { "event", "comms",	"pid",	"tid", "run",
					     "rank",  "region", "time", "cpu", "dsos",
					     "focus", "ignore", "idle", NULL };
	SCOPED(drop_choice) struct choice *choice = calloc(1, sizeof(*choice));

	TRY_ALLOC(choice);
	index = MIN(index, (int)served->side_count - 1);
	put_key(&choice->key, index, query, names);

	struct served_side *side = &served->sides[index];
	const char *key = buffer_text(&choice->key);

	TRY_ALLOC(*key);
	*chosen = served_cache_find(&served->cache, CACHED_CHOICE, key);
	if (*chosen)
		return NULL;
	choice->public = (struct served_choice){ side, &side->profile, side->selection,
						 &side->sources, key };
	if (query_text(query, "time") || query_text(query, "cpu"))
		TRY(choose_excerpt(served, query, index, &choice->public));
	TRY(apply_query(query, choice));
	*chosen = &choice->public;
	return served_cache_keep(&served->cache, CACHED_CHOICE, key, take(choice), choice_free);
}

struct error *served_choose(struct served *served, const struct query *query,
			    const struct served_choice **choice)
{
	static const char *const sides[] = { [DIFF_A] = "a", [DIFF_B] = "b", NULL };
	unsigned int side = DIFF_B;

	TRY(query_word(query, "side", sides, &side));
	return served_choose_side(served, query, (int)side, choice);
}

void *served_find(struct served *served, const char *key)
{
	return served_cache_find(&served->cache, CACHED_RESULT, key);
}

struct error *served_keep(struct served *served, const char *key, void *value,
			  void (*release)(void *value))
{
	return served_cache_keep(&served->cache, CACHED_RESULT, key, value, release);
}

void served_trim(struct served *served)
{
	served_cache_trim(&served->cache);
}

void served_free(struct served *served)
{
	served_cache_free(&served->cache);
	for_each_side(side) {
		source_files_free(&served->sides[side].sources);
		profile_free(&served->sides[side].profile);
	}
}
