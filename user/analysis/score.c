// SPDX-License-Identifier: GPL-2.0-only
/* Applies a filter to a score, and proposes one. */
#include "analysis/score.h"

#include "base/text.h"
#include "image/demangle.h"

#define MIN_VISITS 1000
#define LEFT_PERCENT 1 /* of the trace, for all brief functions that stay */
#define LAMBDA "{lambda}"

/* A rule cannot tell apart the regions of one name, so they are judged together. */
struct namesakes {
	const char *name;

	struct score_figures figures;
	bool must_stay, is_inlined;
};

uint32_t score_add_region(struct score *score, enum hprof_region_kind kind, const char *symbol,
			  const char *file)
{
	const struct score_region region = {
		.symbol = strings_intern(&score->strings, symbol),
		.file = strings_intern(&score->strings, file ?: ""),
		.kind = kind,
		.group = kind == HPROF_REGION_MPI ? SCORE_MPI : SCORE_USR,
	};

	return region.symbol && region.file ? intern(&score->regions, &region, kind) : 0;
}

struct error *score_apply(struct score *score, const struct filter *filter)
{
	SCOPED(buffer_free) struct buffer storage = { 0 };

	interned_for_each(region, &score->regions) {
		struct filter_names names = { region->symbol, { region->symbol }, region->file };

		if (region->kind == HPROF_REGION_FUNCTION)
			names = filter_names_of_function(&storage, region->symbol, region->file);
		region->is_excluded = region->kind != HPROF_REGION_MPI &&
				      filter_excludes(filter_rules_of(filter), &names);
	}
	TRY_ALLOC(!storage.failed);
	return NULL;
}

static int compare_namesakes(const void *left, const void *right)
{
	const struct namesakes *a = left, *b = right;

	return COMPARE(b->figures.trace_bytes, a->figures.trace_bytes)
		       ?: COMPARE(b->figures.samples, a->figures.samples) ?: strcmp(a->name, b->name);
}

static bool is_brief(const struct score *score, const struct namesakes *group)
{
	const struct score_figures *figures = &group->figures;

	return !group->must_stay &&
	       (score->is_sampled || (figures->visits >= MIN_VISITS &&
				      figures->self_ns / figures->visits < SCORE_BRIEF_NS));
}

/* Debug information does not give a lambda's parameters and number, which its symbol has. */
static void put_source_pattern(struct buffer *to, const char *name)
{
	SCOPED(buffer_free) struct buffer pattern = { 0 };

	filter_put_pattern(&pattern, name);
	name = buffer_text(&pattern);
	for (const char *lambda; (lambda = strstr(name, LAMBDA)); name = lambda + strlen(LAMBDA))
		buffer_printf(to, "%.*s{lambda*}", (int)(lambda - name), name);
	buffer_printf(to, "%s", name);
	to->failed |= pattern.failed;
}

static void put_rule(struct buffer *to, const struct score *score, const struct namesakes *group)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	const struct score_figures *figures = &group->figures;

	if (score->is_sampled) {
		buffer_printf(to, "  EXCLUDE ");
		put_source_pattern(to, group->name);
		buffer_printf(to, "  # %ssamples: ", group->is_inlined ? "inlined; " : "");
		text_put_count(to, figures->samples);
	} else {
		buffer_printf(to, "  EXCLUDE MANGLED ");
		filter_put_pattern(to, group->name);
		buffer_printf(to, "  # ");
		text_put_count(to, figures->visits);
		buffer_printf(to, " visits of %u ns",
			      (unsigned int)(figures->self_ns / figures->visits));
		if (strcmp(demangle(&name, group->name, NAME_FULL), group->name) != 0) {
			buffer_printf(to, ": ");
			text_put_printable(to, buffer_text(&name));
		}
	}
	buffer_put_u8(to, '\n');
}

struct error *score_propose(struct score *score, struct buffer *to, size_t *count)
{
	INTERNED(struct namesakes) groups = { 0 };
	uint64_t all_bytes = 0, brief_bytes = 0;

	interned_for_each(region, &score->regions) {
		if (region->is_excluded)
			continue;

		const uint32_t number =
			intern(&groups, &(struct namesakes){ .name = region->symbol }, name);

		to->failed |= !number;
		if (!number)
			break;

		struct namesakes *group = &groups.items[number];

		group->figures.visits += region->figures.visits;
		group->figures.self_ns += region->figures.self_ns;
		group->figures.trace_bytes += region->figures.trace_bytes;
		group->figures.samples += region->figures.samples;
		group->is_inlined |= region->is_inlined;
		group->must_stay |= region->kind != HPROF_REGION_FUNCTION ||
				    region->group != SCORE_USR || !*region->symbol ||
				    (score->is_sampled && !region->is_brief);
		all_bytes += region->figures.trace_bytes;
	}
	if (groups.count)
		qsort(groups.items + 1, groups.count - 1, sizeof(*groups.items), compare_namesakes);
	interned_for_each(group, &groups)
		brief_bytes += is_brief(score, group) ? group->figures.trace_bytes : 0;
	*count = 0;
	buffer_printf(to, "SCOREP_REGION_NAMES_BEGIN\n");
	interned_for_each(group, &groups) {
		if (!is_brief(score, group) ||
		    (!score->is_sampled && brief_bytes <= all_bytes / 100 * LEFT_PERCENT))
			continue;
		put_rule(to, score, group);
		brief_bytes -= group->figures.trace_bytes;
		++*count;
	}
	buffer_printf(to, "SCOREP_REGION_NAMES_END\n");
	interned_free(&groups);
	TRY_ALLOC(!to->failed);
	return NULL;
}

void score_free(struct score *score)
{
	interned_free(&score->regions);
	strings_free(&score->strings);
}
