// SPDX-License-Identifier: GPL-2.0-only
/* Walks the generic events, the presets, the kernel's and the vendor's events as one list. */
#include "events/catalog.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/spelling.h"
#include "events/generic.h"
#include "events/preset.h"
#include "events/vendor.h"

#define MAX_SUGGESTIONS 4
#define MIN_PART_LENGTH 4 /* of a name's part that says enough to search by */

struct walk {
	catalog_visitor *visit;
	void *context;
};

static struct error *visit_vendors(void *context, const char *name, const char *description,
				   bool uncore)
{
	const struct walk *walk = context;
	const struct catalog_entry entry = { name, description,
					     .kind = uncore ? "uncore" : "vendor" };

	return walk->visit(walk->context, &entry);
}

/* The boxes of an uncore PMU are listed as one, under the name that means them all. */
static bool is_further_box(const struct pmu *pmu)
{
	size_t stem = pmu_stem_length(pmu);

	for (const struct pmu *other = pmu_next(NULL); other != pmu; other = pmu_next(other))
		if (other->kind == PMU_UNCORE && pmu_stem_length(other) == stem &&
		    !strncmp(other->name, pmu->name, stem))
			return true;
	return false;
}

static struct error *visit_pmu(const struct pmu *pmu, catalog_visitor *visit, void *context)
{
	bool uncore = pmu->kind == PMU_UNCORE;
	int length = (int)(uncore ? pmu_stem_length(pmu) : strlen(pmu->name));

	if (uncore && is_further_box(pmu))
		return NULL;
	vector_for_each(file, &pmu_events(pmu)->list) {
		char name[EVENT_NAME_SIZE];
		const struct catalog_entry entry = { name, file->text, uncore ? "uncore" : "kernel",
						     .alias = file->name };

		snprintf(name, sizeof(name), "%.*s/%s/", length, pmu->name, file->name);
		if (pmu_file_is_event(file))
			TRY(visit(context, &entry));
	}
	return NULL;
}

struct error *catalog_for_each(catalog_visitor *visit, void *context)
{
	static const char *const kinds[] = {
		[PERF_TYPE_HARDWARE] = "hardware",
		[PERF_TYPE_SOFTWARE] = "software",
		[PERF_TYPE_HW_CACHE] = "cache",
	};
	struct generic_event event;

	for (size_t i = 0; generic_event_at(i, &event); i++) {
		const struct catalog_entry entry = { event.name, event.description,
						     kinds[event.type],
						     .alias = *event.alias ? event.alias : NULL };

		if (event.nature != GENERIC_NEVER_COUNTS)
			TRY(visit(context, &entry));
	}
	for (const struct preset *preset = presets; preset->name; preset++) {
		const struct catalog_entry entry = { preset->name, preset->description, "preset",
						     .formula = preset_formula(preset, NULL) };

		if (entry.formula)
			TRY(visit(context, &entry));
	}
	pmu_for_each(pmu)
		TRY(visit_pmu(pmu, visit, context));
	return vendor_for_each(visit_vendors, &(struct walk){ visit, context });
}

struct search {
	const char *typed;
	bool (*fits)(const char *typed, const char *name);
	struct buffer *names;
	unsigned int found;
};

/* Presets differ in a letter or two, so the two slips that a long word is forgiven come second. */
static bool is_one_slip_away(const char *typed, const char *name)
{
	size_t typed_end = strlen(typed), name_end = strlen(name), start = 0;

	while (typed[start] && !strncasecmp(typed + start, name + start, 1))
		start++;
	for (; MIN(typed_end, name_end) > start; typed_end--, name_end--)
		if (strncasecmp(typed + typed_end - 1, name + name_end - 1, 1) != 0)
			break;
	if (MAX(typed_end, name_end) - start <= 1)
		return true;
	return typed_end == name_end && typed_end - start == 2 &&
	       !strncasecmp(typed + start, name + start + 1, 1) &&
	       !strncasecmp(typed + start + 1, name + start, 1);
}

static bool is_part(const char *typed, const char *name)
{
	return strlen(typed) >= MIN_PART_LENGTH && strcasestr(name, typed);
}

/* The event is right or nearly so, whatever the unit mask. */
static bool has_near_stem(const char *typed, const char *name)
{
	char stems[2][EVENT_NAME_SIZE];

	snprintf(stems[0], EVENT_NAME_SIZE, "%.*s", (int)strcspn(typed, ":."), typed);
	snprintf(stems[1], EVENT_NAME_SIZE, "%.*s", (int)strcspn(name, ":"), name);
	return spelling_is_near(stems[0], stems[1]);
}

static struct error *consider(void *context, const struct catalog_entry *entry)
{
	struct search *search = context;

	if (search->found < MAX_SUGGESTIONS &&
	    (search->fits(search->typed, entry->name) ||
	     (entry->alias && search->fits(search->typed, entry->alias))))
		buffer_printf(search->names, "%s%s", search->found++ ? " or " : "", entry->name);
	return NULL;
}

struct error *catalog_suggest(const char *typed, struct buffer *to)
{
	static bool (*const nearest_first[])(const char *, const char *) = {
		is_one_slip_away,
		spelling_is_near,
		is_part,
		has_near_stem,
	};
	struct search search = { .typed = typed, .names = to };

	for (size_t i = 0; i < ARRAY_SIZE(nearest_first) && !search.found; i++) {
		search.fits = nearest_first[i];
		TRY(catalog_for_each(consider, &search));
	}
	return NULL;
}
