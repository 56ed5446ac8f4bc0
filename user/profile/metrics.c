// SPDX-License-Identifier: GPL-2.0-only
/* Binds formulas to a profile's events. The usual ratios are written as formulas too. */
#include "profile/metrics.h"

#include <math.h>

#include "base/buffer.h"
#include "profile/ratios.h"

static struct error *add_event(struct metric_set *set, uint32_t event, size_t *column)
{
	for (*column = 0; *column < set->event_count; ++*column)
		if (set->events[*column] == event)
			return NULL;
	if (set->event_count == METRICS_MAX_EVENTS)
		return error_new(
			"%s has %zu events, and at most %d fit side by side; choose some with -e",
			set->profile->path, interned_count(&set->profile->events),
			METRICS_MAX_EVENTS);
	set->events[set->event_count++] = event;
	return NULL;
}

static struct error *bind_step(struct metric_set *set, struct expression_step *step)
{
	SCOPED(drop_memory) char *name = strndup(step->event, step->event_length);
	uint32_t event;

	TRY_ALLOC(name);

	struct error *error = profile_find_event(set->profile, name, &event);

	if (error && strchr(name, '-'))
		return error_wrap(error, "only a - between spaces subtracts");
	return error ?: add_event(set, event, &step->column);
}

static bool has_metric(const struct metric_set *set, const char *name)
{
	vector_for_each(metric, &set->derived)
		if (!strcmp(metric->name, name))
			return true;
	return false;
}

static struct error *add_formula(struct profile *profile, struct metric_set *set,
				 const struct expression *formula)
{
	SCOPED(drop_memory) char *name = strndup(formula->name, formula->name_length);
	struct derived_metric metric = { .formula = *formula };

	TRY_ALLOC(name && (metric.name = strings_intern(&profile->strings, name)));
	if (has_metric(set, name))
		return error_new("two metrics are named %s; rename one", name);
	for (size_t i = 0; i < formula->step_count; i++) {
		struct expression_step *step = &metric.formula.steps[i];
		struct error *error =
			step->operation == EXPRESSION_EVENT ? bind_step(set, step) : NULL;

		if (error)
			return error_wrap(error, "--metric %s", name);
	}
	TRY_ALLOC(vector_push(&set->derived, metric));
	return NULL;
}

/* An event's name without its modifiers, and whether those leave out the kernel or user code. */
struct counted {
	char base[64];
	bool user_only, kernel_only;
};

static struct counted counted_by(const struct profile_event *event)
{
	const char *colon = strrchr(event->name, ':');
	const char *modifiers = colon && !colon[1 + strspn(colon + 1, "ukhpP")] ? colon : "";
	struct counted counted = { .user_only = strchr(modifiers, 'u') && !strchr(modifiers, 'k'),
				   .kernel_only =
					   strchr(modifiers, 'k') && !strchr(modifiers, 'u') };

	snprintf(counted.base, sizeof(counted.base), "%.*s",
		 (int)(strlen(event->name) - strlen(modifiers)), event->name);
	return counted;
}

static const struct profile_event *event_at(const struct metric_set *set, size_t column)
{
	return &set->profile->events.items[set->events[column]];
}

static const struct profile_event *find_denominator(const struct metric_set *set,
						    const struct ratio *ratio,
						    const struct counted *numerator)
{
	for (size_t column = 0; column < set->shown_count; column++) {
		struct counted other = counted_by(event_at(set, column));

		if (ratio_names(ratio->denominator, other.base) &&
		    other.user_only == numerator->user_only &&
		    other.kernel_only == numerator->kernel_only && !event_at(set, column)->decimals)
			return event_at(set, column);
	}
	return NULL;
}

static struct error *add_ratio(struct profile *profile, struct metric_set *set,
			       const struct ratio *ratio, const char *numerator,
			       const char *denominator)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	struct expression formula;

	if (ratio->is_generic || has_metric(set, ratio->key))
		buffer_printf(&text, "%s_", numerator);
	buffer_printf(&text, "%s", ratio->key);
	if (has_metric(set, buffer_text(&text)) || set->derived.count >= METRICS_MAX_DERIVED)
		return NULL;
	buffer_printf(&text, ratio->times == 1 ? "=" : "=%g * ", ratio->times);
	buffer_printf(&text, "%s / %s", numerator, denominator);

	const char *kept = strings_intern(&profile->strings, buffer_text(&text));

	TRY_ALLOC(kept && !text.failed);
	TRY(expression_parse(kept, &formula));
	return add_formula(profile, set, &formula);
}

/* As in hprof stat, an event has the one ratio that says most about it. */
static struct error *add_usual_ratio(struct profile *profile, struct metric_set *set, size_t column)
{
	struct counted own = counted_by(event_at(set, column));

	for (const struct ratio *ratio = event_ratios; ratio->key; ratio++) {
		const struct profile_event *denominator =
			ratio_names(ratio->numerator, own.base) ? find_denominator(set, ratio, &own)
								: NULL;

		if (denominator)
			return add_ratio(profile, set, ratio, event_at(set, column)->name,
					 denominator->name);
	}
	return NULL;
}

struct error *metric_set_build(struct profile *profile, const struct selection *selection,
			       const struct metric_request *request, struct metric_set *set)
{
	struct selection one = *selection;
	size_t column;

	set->profile = profile;
	for (size_t i = 0; i < request->event_count; i++)
		TRY(add_event(set, request->events[i], &column));
	set->shown_count = set->event_count;
	for (size_t i = 0; i < request->formula_count; i++)
		TRY(add_formula(profile, set, &request->formulas[i]));
	if (!set->event_count)
		selection_for_each_event(&one, selection, profile)
			TRY(add_event(set, one.event, &column));
	set->shown_count = set->shown_count ?: set->event_count;
	for (column = 0; column < set->event_count; column++) {
		one.event = set->events[column];
		set->totals[column] = profile_total(profile, &one);
		if (column < set->shown_count && !request->formula_count)
			TRY(add_usual_ratio(profile, set, column));
	}
	return NULL;
}

/* Views keep only weights of most events, so the samples are estimated from the mean period. */
static bool has_few_samples(const struct metric_set *set, size_t column, uint64_t weight)
{
	const struct amount *total = &set->totals[column];

	return !event_at(set, column)->exact &&
	       percent_of(weight, total->weight) / 100 * (double)total->samples <
		       METRICS_ENOUGH_SAMPLES - 0.5;
}

struct derived_value metric_set_derive(const struct metric_set *set, size_t metric,
				       const uint64_t *weights)
{
	const struct expression *formula = &set->derived.items[metric].formula;
	double values[METRICS_MAX_EVENTS];
	bool is_rough = false;

	for (size_t i = 0; i < formula->step_count; i++) {
		size_t column = formula->steps[i].column;

		if (formula->steps[i].operation != EXPRESSION_EVENT)
			continue;

		const struct profile_event *event = event_at(set, column);

		values[column] = event_is_uncounted(event)
					 ? NAN
					 : (double)weights[column] / pow(10, event->decimals);
		is_rough |= has_few_samples(set, column, weights[column]);
	}
	return (struct derived_value){ expression_evaluate(formula, values), is_rough };
}

void metric_set_free(struct metric_set *set)
{
	vector_free(&set->derived);
}
