// SPDX-License-Identifier: GPL-2.0-only
/* Scales and sums readings, and keeps their mean and spread. */
#include "profile/counts.h"

#include <math.h>

#include "base/text.h"

/* The counters of each kind of core are started one by one, so their times differ a little. */
#define CORE_TYPES_SKEW 0.001

struct sum {
	enum count_status status;
	long double value, raw;
	uint64_t running_ns;
	double share;
	bool scaled;
};

struct readings {
	const struct count_plan *plan;
	const struct counter *counters;
	const struct count_reading *of;
};

/* Welford's method, which loses nothing to cancellation when large counts differ little. */
void series_add(struct series *series, long double value)
{
	long double distance = value - series->mean;

	series->least = series->runs ? MIN(series->least, value) : value;
	series->most = series->runs ? MAX(series->most, value) : value;
	series->mean += distance / ++series->runs;
	series->squares += distance * (value - series->mean);
}

double series_deviation(const struct series *series)
{
	return series->runs > 1 ? sqrt((double)series->squares / (series->runs - 1)) : NAN;
}

double series_error_percent(const struct series *series)
{
	double error = series_deviation(series) / sqrt(series->runs);

	return series->mean != 0 ? 100 * error / fabs((double)series->mean) : error == 0 ? 0 : NAN;
}

static double share_of(const struct count_reading *reading)
{
	if (reading->running_ns >= reading->enabled_ns)
		return 1;
	return (double)reading->running_ns / (double)reading->enabled_ns;
}

/*
 * A task's counter for one kind of core stands still while the task is on another. That is no
 * reason to scale: only the time that no kind accounts for is. NAN unless the row has every kind.
 */
static double share_of_all_core_types(const struct readings *readings,
				      const struct count_row *whole)
{
	const struct count_plan *plan = readings->plan;
	const struct count_term *terms = &plan->terms.items[whole->first_term];
	double total = 0;

	pmu_for_each_core(core) {
		double shares = 0;
		unsigned int count = 0;

		for (const struct count_term *term = terms; term < terms + whole->term_count;
		     term++) {
			if (plan->events.items[term->event].pmu != core ||
			    !readings->of[term->event].exists)
				continue;
			shares += share_of(&readings->of[term->event]);
			count++;
		}
		total += count ? shares / count : NAN;
	}
	return total > 1 - CORE_TYPES_SKEW ? 1 : total;
}

static void add_term(const struct readings *readings, const struct count_row *row,
		     const struct count_term *term, struct sum *sum)
{
	const struct count_plan *plan = readings->plan;
	const struct count_reading *reading = &readings->of[term->event];
	double share = share_of(reading), divisor = share;

	if (readings->counters[term->event].spans_core_types) {
		divisor = share_of_all_core_types(readings, &plan->rows.items[row->whole]);
		if (isnan(divisor))
			divisor = share > 0 || !row->core;
		else if (share > 0 || !row->core)
			share = divisor;
		else
			divisor = 0;
	}
	if (divisor == 0) {
		sum->status = COUNT_NOT_COUNTED;
		return;
	}
	if (sum->status == COUNT_ABSENT)
		sum->status = COUNT_COUNTED;
	sum->raw += (long double)reading->count * term->factor;
	sum->value += roundl((long double)reading->count / divisor) * term->factor *
		      plan->events.items[term->event].scale;
	sum->running_ns = MAX(sum->running_ns, reading->running_ns);
	sum->share = MIN(sum->share, share);
	sum->scaled |= divisor < 1;
}

/* A sum with a term missing would be a wrong number, so it is none. */
static struct sum sum_row(const struct readings *readings, const struct count_row *row)
{
	const struct count_term *terms = &readings->plan->terms.items[row->first_term];
	struct sum sum = { .share = 1 };

	for (const struct count_term *term = terms; term < terms + row->term_count; term++) {
		if (!readings->counters[term->event].source)
			return (struct sum){ .status = COUNT_NOT_SUPPORTED };
		if (readings->of[term->event].exists)
			add_term(readings, row, term, &sum);
	}
	return sum;
}

static struct error *add_column(struct count_column *column, const struct readings *readings)
{
	const struct count_plan *plan = readings->plan;

	if (!column->values)
		TRY_ALLOC(column->values = calloc(plan->rows.count, sizeof(*column->values)));
	for (size_t i = 0; i < plan->rows.count; i++) {
		struct sum sum = sum_row(readings, &plan->rows.items[i]);
		struct count_value *value = &column->values[i];

		value->status = MAX(value->status, sum.status);
		if (sum.status != COUNT_COUNTED)
			continue;
		series_add(&value->value, sum.value);
		series_add(&value->raw, sum.raw);
		series_add(&value->running_ns, sum.running_ns);
		series_add(&value->share, sum.share);
		value->scaled |= sum.scaled;
	}
	return NULL;
}

static struct error *learn_row(struct counts *counts, const struct counting *counting, size_t index)
{
	const struct count_row *row = &counts->plan->rows.items[index];
	const struct count_term *terms = &counts->plan->terms.items[row->first_term];
	struct count_row_facts facts = { .source = counting->counters[terms->event].source };
	SCOPED(buffer_free) struct buffer name = { 0 };

	for (const struct count_term *term = terms; term < terms + row->term_count; term++) {
		const struct counter *counter = &counting->counters[term->event];

		facts.user_only |= counter->user_only;
		if (!counter->source && !facts.refusal)
			TRY_ALLOC(facts.refusal = strings_intern(&counts->strings,
								 counter->refusal->message));
	}
	/* A clock runs on in the kernel, whatever it is told. */
	facts.user_only &= !event_is_cpu_clock(count_row_event(counts->plan, row));
	facts.source = facts.refusal ? NULL : facts.source;
	buffer_printf(&name, "%s%s", row->name,
		      !facts.user_only		       ? ""
		      : text_ends_with(row->name, "/") ? "u"
						       : ":u");
	TRY_ALLOC(facts.name = strings_intern(&counts->strings, buffer_text(&name)));
	counts->facts[index] = facts;
	return NULL;
}

struct error *counts_note(struct counts *counts, const char *text)
{
	TRY_ALLOC(text = strings_intern(&counts->strings, text));
	vector_for_each(note, &counts->notes)
		if (*note == text)
			return NULL;
	TRY_ALLOC(vector_push(&counts->notes, text));
	return NULL;
}

static struct error *learn(struct counts *counts, const struct counting *counting)
{
	const char *notes = (const char *)counting->notes.bytes;

	if (!counts->facts)
		TRY_ALLOC(counts->facts = calloc(counts->plan->rows.count, sizeof(*counts->facts)));
	for (size_t i = 0; i < counts->plan->rows.count; i++)
		TRY(learn_row(counts, counting, i));
	if (*counting->backend)
		TRY_ALLOC(counts->backend = strings_intern(&counts->strings, counting->backend));
	for (size_t at = 0; at < counting->notes.size; at += strlen(notes + at) + 1)
		TRY(counts_note(counts, notes + at));
	return NULL;
}

/* Thread 0, which stands for the others, comes last. */
static int compare_columns(const void *left, const void *right)
{
	const struct count_place *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->pid - 1, b->pid - 1) ?: COMPARE(a->tid, b->tid);
}

struct error *counts_add(struct counts *counts, const struct counting *counting,
			 uint64_t elapsed_ns)
{
	struct readings readings = { counts->plan, counting->counters, counting->totals };
	size_t known = counts->places.count;

	TRY(learn(counts, counting));
	TRY(add_column(&counts->total, &readings));
	series_add(&counts->elapsed_ns, elapsed_ns);
	vector_for_each(place, &counting->places) {
		struct count_column fresh = { .place = *place }, *column = NULL;

		fresh.place.readings = NULL;
		if (known)
			column = bsearch(&fresh, counts->places.items, known, sizeof(fresh),
					 compare_columns);
		if (!column) {
			TRY_ALLOC(vector_push(&counts->places, fresh));
			column = &counts->places.items[counts->places.count - 1];
		}
		readings.of = place->readings;
		TRY(add_column(column, &readings));
	}
	vector_sort(&counts->places, compare_columns);
	return NULL;
}

void counts_free(struct counts *counts)
{
	vector_for_each(column, &counts->places)
		free(column->values);
	free(counts->total.values);
	free(counts->facts);
	vector_free(&counts->places);
	vector_free(&counts->notes);
	strings_free(&counts->strings);
	*counts = (struct counts){ .plan = counts->plan };
}
