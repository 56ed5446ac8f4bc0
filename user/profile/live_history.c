// SPDX-License-Identifier: GPL-2.0-only
/* Each slice owns its names, so whatever has not run for a while leaves nothing behind. */
#include "profile/live_history.h"

#include <math.h>
#include <xxhash.h>

#include "base/clock.h"
#include "profile/flat.h"

/* Functions and images are kept apart by command, for the filter to choose among. */
struct slice_row {
	struct live_row row;
	uint64_t identity; /* equal for rows that a view merges */
	uint8_t event, grouping;
};

struct live_slice {
	uint64_t end_ns, span_ns;
	struct amount busy[HPROF_MAX_EVENTS], idle[HPROF_MAX_EVENTS];
	VECTOR(struct slice_row) rows;
	struct strings strings;
};

static const unsigned int flat_keys[LIVE_GROUPINGS] = {
	[LIVE_BY_FUNCTION] = FLAT_COMMAND | FLAT_FUNCTION,
	[LIVE_BY_IMAGE] = FLAT_COMMAND | FLAT_IMAGE,
	[LIVE_BY_PROCESS] = FLAT_PROCESS,
	[LIVE_BY_THREAD] = FLAT_THREAD,
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH64(text, strlen(text), seed);
}

static void describe_code(const struct profile *profile, const struct flat_row *flat,
			  struct slice_row *to)
{
	if (!flat->image) {
		to->row.name = "[unknown]";
		to->row.image = to->grouping == LIVE_BY_FUNCTION ? to->row.name : NULL;
		return;
	}

	const struct profile_image *image = &profile->images.items[flat->image];

	to->row.name = image->name;
	to->row.in_kernel = image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE;
	to->identity = hash_text(image->path, 0);
	if (to->grouping == LIVE_BY_IMAGE)
		return;

	const struct profile_function *function = &profile->functions.items[flat->function];

	to->row.name = function->label;
	to->row.image = image->name;
	/* Generated code moves when it is compiled again, and stays one function. */
	to->identity += image->kind == IMAGE_JIT ? 0 : function->offset;
	to->identity = hash_text(function->symbol ?: "", to->identity);
}

static void describe_task(const struct profile *profile, const struct flat_row *flat,
			  struct slice_row *to)
{
	to->row.name = flat->command;
	to->row.pid = profile->processes.items[flat->process].pid;
	if (to->grouping == LIVE_BY_THREAD) {
		to->row.name = profile->threads.items[flat->thread].name;
		to->row.tid = profile->threads.items[flat->thread].tid;
	}
	to->identity = hash_text(to->row.name, (uint64_t)to->row.pid << 32 | to->row.tid);
}

static bool keep_text(struct live_slice *slice, const char **text)
{
	return !*text || (*text = strings_intern(&slice->strings, *text));
}

static struct error *add_rows(struct live_slice *slice, const struct profile *profile,
			      unsigned int event, enum live_grouping grouping)
{
	SCOPED(flat_view_free) struct flat_view view = { 0 };

	TRY(flat_view_build(profile, &(struct selection){ .event = event + 1 }, flat_keys[grouping],
			    FLAT_BY_SELF, &view));
	vector_for_each(flat, &view.rows) {
		struct slice_row kept = {
			.row = { .command = flat->command,
				 .self = (double)flat->self.weight,
				 .total = (double)flat->total_weight },
			.event = event,
			.grouping = grouping,
		};

		if (flat_keys[grouping] & FLAT_CODE_KEYS)
			describe_code(profile, flat, &kept);
		else
			describe_task(profile, flat, &kept);
		TRY_ALLOC(keep_text(slice, &kept.row.name) && keep_text(slice, &kept.row.image) &&
			  keep_text(slice, &kept.row.command) && vector_push(&slice->rows, kept));
	}
	return NULL;
}

struct error *live_slice_make(const struct live_excerpt *excerpt, struct live_slice **made)
{
	SCOPED(drop_live_slice) struct live_slice *slice = calloc(1, sizeof(*slice));
	const struct profile *profile = excerpt->profile;

	TRY_ALLOC(slice);
	slice->end_ns = excerpt->end_ns;
	slice->span_ns = excerpt->span_ns;
	for (unsigned int event = 0; event < interned_count(&profile->events); event++) {
		slice->busy[event] = profile->events.items[event + 1].busy;
		slice->idle[event] = profile->events.items[event + 1].idle;
		for (int grouping = 0; grouping < LIVE_GROUPINGS; grouping++)
			TRY(add_rows(slice, profile, event, grouping));
	}
	*made = take(slice);
	return NULL;
}

void live_slice_free(struct live_slice *slice)
{
	vector_free(&slice->rows);
	strings_free(&slice->strings);
	free(slice);
}

static uint64_t age_ns(const struct live_history *history, const struct live_slice *slice)
{
	return history->slices.items[history->slices.count - 1]->end_ns - slice->end_ns;
}

/* A slice is inside a window while its middle is. */
static bool is_too_old(const struct live_history *history, const struct live_slice *slice)
{
	if (history->half_life_ns)
		return age_ns(history, slice) > LIVE_HALF_LIVES * history->half_life_ns;
	return age_ns(history, slice) + slice->span_ns / 2 > history->window_ns;
}

struct error *live_history_add(struct live_history *history, struct live_slice *slice)
{
	size_t old = 0;

	if (!vector_push(&history->slices, slice)) {
		live_slice_free(slice);
		return error_no_memory();
	}

	struct live_slice **slices = history->slices.items;

	while (slices[old] != slice && is_too_old(history, slices[old]))
		live_slice_free(slices[old++]);
	history->slices.count -= old;
	memmove(slices, slices + old, history->slices.count * vector_item_size(&history->slices));
	return NULL;
}

void live_history_clear(struct live_history *history)
{
	vector_for_each(slice, &history->slices)
		live_slice_free(*slice);
	vector_free(&history->slices);
}

static bool is_number(const char *text, uint32_t number)
{
	char *end;

	return number && strtoul(text, &end, 10) == number && !*end;
}

static bool is_shown(const struct slice_row *kept, const struct live_query *query)
{
	const struct live_row *row = &kept->row;
	const char *filter = query->filter;

	if (kept->event != query->event || kept->grouping != query->grouping)
		return false;
	if (flat_keys[kept->grouping] & FLAT_CODE_KEYS &&
	    (row->in_kernel ? query->hide_kernel : query->hide_user))
		return false;
	return !filter || strcasestr(row->name, filter) || strcasestr(row->image ?: "", filter) ||
	       strcasestr(row->command, filter) || is_number(filter, row->pid) ||
	       is_number(filter, row->tid);
}

static struct error *add_slice(struct live_view *view, struct map *places,
			       const struct live_slice *slice, const struct live_query *query,
			       double factor)
{
	const struct amount *busy = &slice->busy[query->event], *idle = &slice->idle[query->event];

	view->seconds += factor * (double)slice->span_ns / NS_PER_S;
	view->samples += factor * (double)(busy->samples + idle->samples);
	view->busy += factor * (double)busy->weight;
	view->idle += factor * (double)idle->weight;
	vector_for_each(kept, &slice->rows) {
		if (!is_shown(kept, query))
			continue;

		size_t place = map_get(places, kept->identity, 0);

		if (!place) {
			struct live_row fresh = kept->row;

			fresh.self = fresh.total = 0;
			if (query->grouping != LIVE_BY_THREAD)
				fresh.command = NULL;
			TRY_ALLOC(vector_push(&view->rows, fresh));
			place = view->rows.count;
			TRY_ALLOC(map_put(places, kept->identity, 0, place));
		}
		view->rows.items[place - 1].self += factor * kept->row.self;
		view->rows.items[place - 1].total += factor * kept->row.total;
	}
	return NULL;
}

static int by_self(const void *left, const void *right)
{
	const struct live_row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static int by_total(const void *left, const void *right)
{
	const struct live_row *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: by_self(a, b);
}

struct error *live_view_build(const struct live_history *history, const struct live_query *query,
			      struct live_view *view)
{
	SCOPED(map_free) struct map places = { 0 };

	/* Newest first, for the newest label. */
	for (size_t i = history->slices.count; i--;) {
		const struct live_slice *slice = history->slices.items[i];
		double factor = 1;

		if (history->half_life_ns)
			factor = exp2(-(double)age_ns(history, slice) /
				      (double)history->half_life_ns);
		TRY(add_slice(view, &places, slice, query, factor));
	}
	vector_sort(&view->rows, query->by_total ? by_total : by_self);
	return NULL;
}

void live_view_free(struct live_view *view)
{
	vector_free(&view->rows);
}
