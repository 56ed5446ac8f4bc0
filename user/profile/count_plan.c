// SPDX-License-Identifier: GPL-2.0-only
/* Turns names into rows and events. */
#include "profile/count_plan.h"

#include "events/modifiers.h"

static bool is_same_counter(const struct event *a, const struct event *b)
{
	return a->type == b->type && a->config == b->config && a->config1 == b->config1 &&
	       a->config2 == b->config2 && a->exclude_user == b->exclude_user &&
	       a->exclude_kernel == b->exclude_kernel && a->pmu == b->pmu && a->scale == b->scale;
}

static struct error *add_term(struct count_plan *plan, const struct event *part, int factor)
{
	struct count_term term = { .factor = factor };

	while (term.event < plan->events.count &&
	       !is_same_counter(&plan->events.items[term.event], part))
		term.event++;
	if (term.event == COUNT_MAX_EVENTS)
		return error_new("at most %d counters can be read at once; count in several runs",
				 COUNT_MAX_EVENTS);
	TRY_ALLOC(term.event < plan->events.count || vector_push(&plan->events, *part));
	TRY_ALLOC(vector_push(&plan->terms, term));
	return NULL;
}

static void find_base(struct count_row *row)
{
	char name[EVENT_NAME_SIZE];
	struct event ignored;

	memcpy(name, row->name, sizeof(name));
	modifiers_take(name, &ignored);

	const char *slash = strchr(name, '/'), *base = slash ? slash + 1 : name;

	snprintf(row->base, sizeof(row->base), "%.*s", (int)strcspn(base, "/"), base);
}

/* A row for the sum of `count` parts, which all have `core` unless that is NULL. */
static struct error *add_row(struct count_plan *plan, struct count_row row, const char *name,
			     const struct event *parts, size_t count)
{
	bool is_leaf = row.kind == COUNT_ROW_TERM || row.kind == COUNT_ROW_BOX;

	snprintf(row.name, sizeof(row.name), "%s", name);
	find_base(&row);
	row.factor = is_leaf ? parts->factor : 1;
	row.first_term = plan->terms.count;
	row.term_count = count;
	row.core = event_is_of_core_type(parts) ? parts->pmu : NULL;
	for (size_t i = 0; i < count; i++) {
		TRY(add_term(plan, &parts[i], is_leaf ? 1 : parts[i].factor));
		row.core = parts[i].pmu == row.core ? row.core : NULL;
	}
	TRY_ALLOC(vector_push(&plan->rows, row));
	return NULL;
}

static struct error *add_leaves(struct count_plan *plan, struct count_row row,
				const struct event *parts, size_t count)
{
	if (count == 1 && parts->factor == 1)
		return NULL;
	row.kind = event_is_uncore(parts) ? COUNT_ROW_BOX : COUNT_ROW_TERM;
	for (size_t i = 0; i < count; i++)
		TRY(add_row(plan, row, parts[i].name, &parts[i], 1));
	return NULL;
}

static struct error *add_core_type(struct count_plan *plan, struct count_row row,
				   const event_vector *parts, const struct pmu *core)
{
	SCOPED(drop_vector) event_vector own = { 0 };

	vector_for_each(part, parts)
		TRY_ALLOC(part->pmu != core || vector_push(&own, *part));
	if (!own.count)
		return NULL;

	struct event named = own.items[0];

	modifiers_name(&named, core->name, plan->rows.items[row.whole].base);
	row.kind = COUNT_ROW_CORE_TYPE;
	TRY(add_row(plan, row, named.name, own.items, own.count));
	return add_leaves(plan, row, own.items, own.count);
}

static bool counts_just(const struct count_plan *plan, const struct count_row *row,
			const event_vector *parts)
{
	const struct count_term *term = &plan->terms.items[row->first_term];

	if (row->term_count != parts->count)
		return false;
	vector_for_each(part, parts)
		if (!is_same_counter(&plan->events.items[term++->event], part))
			return false;
	return true;
}

static struct error *add_name(struct count_plan *plan, const char *name)
{
	struct count_row row = { .whole = plan->rows.count };
	SCOPED(drop_vector) event_vector parts = { 0 };

	TRY(event_expand(name, EVENT_TO_COUNT, &parts));
	if (parts.items[0].kind != EVENT_COUNTER)
		return error_new("%s can only be sampled; hprof stat always gives the elapsed time",
				 parts.items[0].name);
	name = event_whole_name(parts.items);
	vector_for_each(earlier, &plan->rows) {
		if (earlier->kind != COUNT_ROW_WHOLE || strcmp(earlier->name, name) != 0)
			continue;
		if (counts_just(plan, earlier, &parts))
			return NULL;
		return error_new("two different events are called %s; give each a name= of its own",
				 name);
	}
	TRY(add_row(plan, row, name, parts.items, parts.count));
	if (!event_is_of_core_type(parts.items) || plan->rows.items[row.whole].core)
		return add_leaves(plan, row, parts.items, parts.count);
	pmu_for_each_core(core)
		TRY(add_core_type(plan, row, &parts, core));
	return NULL;
}

struct error *count_plan_add(struct count_plan *plan, const char *list)
{
	SCOPED(drop_memory) char *copy = strdup(list);
	char *rest = copy;
	bool any = false;

	TRY_ALLOC(copy);
	for (const char *name; (name = event_list_next(&rest)); any = true)
		TRY(add_name(plan, name));
	return any ? NULL : error_new("-e needs the name of an event, such as cycles");
}

void count_plan_free(struct count_plan *plan)
{
	vector_free(&plan->events);
	vector_free(&plan->rows);
	vector_free(&plan->terms);
}
