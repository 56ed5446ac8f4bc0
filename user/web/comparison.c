// SPDX-License-Identifier: GPL-2.0-only
#include "web/comparison.h"

static void release_diff(void *value)
{
	struct served_diff *compared = value;

	diff_free(&compared->diff);
	diff_sources_free(&compared->reader);
	for_each_side(side)
		free(compared->jobs[side]);
	free(compared);
}
DEFINE_DROP(served_diff, struct served_diff, release_diff)

/* The ranks of a job add up to one run. The next job begins where a rank comes again. */
static struct error *find_jobs_by_rank(const struct profile *profile, uint32_t **jobs)
{
	SCOPED(map_free) struct map seen = { 0 };
	uint32_t job = 0;

	TRY_ALLOC(*jobs = calloc(profile->runs.count + 1, sizeof(**jobs)));
	interned_for_each(process, &profile->processes)
		(*jobs)[process->run] = MAX((*jobs)[process->run], process->rank_plus_one);
	for (size_t run = 0; run < profile->runs.count; run++) {
		const uint32_t rank_plus_one = (*jobs)[run];

		job += rank_plus_one && map_get(&seen, job, rank_plus_one);
		TRY_ALLOC(map_put(&seen, job, rank_plus_one, true));
		(*jobs)[run] = job;
	}
	return NULL;
}

static struct error *ready_side(const struct served *served, const struct served_choice *choice,
				int side, struct served_diff *compared, struct diff_input *input)
{
	/* A warehouse's run is one, however many it was merged from. */
	if (served->is_confined)
		TRY_ALLOC(compared->jobs[side] = diff_jobs_by_path(
				  choice->profile, choice->side->paths, choice->side->path_count));
	else if (choice->profile->rank_count)
		TRY(find_jobs_by_rank(choice->profile, &compared->jobs[side]));
	*input = (struct diff_input){ choice->profile, choice->selection, compared->jobs[side] };
	compared->reader.files[side] = compared->sources[side] = choice->sources;
	compared->reader.is_named[side] = choice->side->has_own_sources;
	return NULL;
}

struct error *served_compare(const struct route_request *request, enum diff_view view,
			     const char *function, bool by_total, const struct served_diff **found)
{
	const struct served_choice *choices[DIFF_SIDES];
	SCOPED(buffer_free) struct buffer key = { 0 };

	for_each_side(side)
		TRY(served_choose_side(request->served, request->query, side, &choices[side]));
	buffer_printf(&key, "diff %d %d %s %s", view, by_total, choices[DIFF_A]->key,
		      function ?: "");
	TRY_ALLOC(!key.failed);
	*found = served_find(request->served, buffer_text(&key));
	if (*found)
		return NULL;

	SCOPED(drop_served_diff) struct served_diff *compared = calloc(1, sizeof(*compared));

	TRY_ALLOC(compared);

	struct diff_request wanted = {
		.view = view,
		.keys = view == DIFF_FLAT	? FLAT_IMAGE | FLAT_FUNCTION
			: view == DIFF_TOP_DOWN ? FLAT_INLINED
						: 0,
		.function = function ? strings_intern(&compared->diff.strings, function) : NULL,
		.by_total = by_total,
		.confidence = DIFF_DEFAULT_CONFIDENCE,
		.min_change = DIFF_DEFAULT_MIN_CHANGE,
		.read_source = diff_sources_read,
		.context = &compared->reader,
	};

	TRY_ALLOC(wanted.function || !function);
	for_each_side(side) {
		TRY(ready_side(request->served, choices[side], side, compared,
			       &wanted.inputs[side]));
		if (!query_text(request->query, "event"))
			wanted.inputs[side].selection.event = choices[side]->side->selection.event;
	}
	TRY(diff_build(&compared->diff, &wanted));
	*found = compared;
	return served_keep(request->served, buffer_text(&key), take(compared), release_diff);
}

json_t *json_with_estimate(json_t *object, const struct diff_estimate *estimate)
{
	return json_with_members(object,
				 JSON_MEMBERS({ "a", json_real(estimate->mean[DIFF_A]) },
					      { "b", json_real(estimate->mean[DIFF_B]) },
					      { "own_change", json_real(estimate->change) },
					      { "margin", json_real(estimate->margin) },
					      { "flagged", json_boolean(estimate->flagged) }));
}

void json_put_diff_scale(struct json_stream *json, const struct diff *diff)
{
	json_put(json, "unit", json_text(diff->sides[DIFF_A].event->unit));
	json_put(json, "in_shares", json_boolean(diff->in_shares));
	json_put(json, "total", json_with_estimate(json_object(), &diff->total));
}
