// SPDX-License-Identifier: GPL-2.0-only
#include "formats/export_waits.h"

#include <errno.h>

enum {
	METRIC_DELAY = WAIT_PATTERNS,
	METRIC_CRITICAL_PATH
};

static bool add_value(struct rank_metrics *metrics, struct rank_value value)
{
	return !value.ns || vector_push(&metrics->values, value);
}

static struct error *tabulate(const struct waits *waits, struct rank_metrics *metrics)
{
	static const struct rank_metric others[] = {
		{ "delay", "delay", "the waiting of other ranks that this code caused" },
		{ "critical_path", "critical path", "the time of this code on the critical path" },
	};

	for (const struct wait_pattern_text *text = wait_patterns;
	     text < wait_patterns + WAIT_PATTERNS; text++)
		TRY_ALLOC(vector_push(&metrics->all, (struct rank_metric){ text->key, text->name,
									   text->meaning }));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		TRY_ALLOC(vector_push(&metrics->all, others[i]));
	interned_for_each(step, &waits->trace.steps.all)
		TRY_ALLOC(vector_push(&metrics->steps,
				      (struct named_step){ step->name, step->parent,
							   step->kind == STEP_REGION }));
	vector_for_each(wait, &waits->rank_waits)
		TRY_ALLOC(add_value(metrics, (struct rank_value){ wait->pattern, wait->rank,
								  wait->path, wait->ns }));
	vector_for_each(cause, &waits->causes)
		TRY_ALLOC(add_value(metrics, (struct rank_value){ METRIC_DELAY, cause->late_rank,
								  cause->place, cause->ns }));
	vector_for_each(share, &waits->critical_shares)
		TRY_ALLOC(add_value(metrics, (struct rank_value){ METRIC_CRITICAL_PATH, share->rank,
								  share->place, share->ns }));
	return NULL;
}

struct error *export_waits_find(struct export_waits *found, const struct trace_input *input,
				struct profile *profile)
{
	SCOPED(drop_error)
	struct error *error = waits_analyse(
		&found->waits, &(struct waits_options){ .input = *input }, &(struct post){ 0 });

	if (error)
		return error->code == ENODATA
			       ? NULL
			       : profile_warn(profile, "wait states are left out: %s",
					      error->message);
	if (!found->waits.trace.traced_count)
		return NULL;
	interned_for_each(warning, &found->waits.trace.profile.warnings)
		TRY(profile_warn(profile, "%s", warning->text));
	return tabulate(&found->waits, &found->metrics);
}

void export_waits_free(struct export_waits *found)
{
	waits_free(&found->waits);
	vector_free(&found->metrics.all);
	vector_free(&found->metrics.steps);
	vector_free(&found->metrics.values);
}
