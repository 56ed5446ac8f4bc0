// SPDX-License-Identifier: GPL-2.0-only
/* Summaries are read as if they were files of some tool, so that the diff needs nothing new. */
#include "warehouse/compare.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "formats/builder.h"
#include "profile/load.h"
#include "warehouse/flags_text.h"
#include "warehouse/window.h"

#define LISTED_RUNS 5

static struct error *add_runs(struct warehouse *warehouse, const struct compare_request *request,
			      struct stored_comparison *comparison, int side, const char *name)
{
	struct run_filter filter = request->runs;

	TRY_ALLOC(vector_push(&comparison->found, (struct run_list){ 0 }));

	struct run_list *found = &comparison->found.items[comparison->found.count - 1];

	filter.event = request->event;
	TRY(warehouse_find_runs(warehouse, name, &filter, found));
	vector_for_each(run, &found->items) {
		bool is_new = true;

		vector_for_each(other, &comparison->runs[side]) {
			SCOPED(buffer_free) struct buffer one = { 0 };
			SCOPED(buffer_free) struct buffer another = { 0 };

			is_new &= (*other)->id != run->id;
			if ((*other)->series.id != run->series.id)
				return error_coded(
					EINVAL,
					"'%s' has runs of both %s and %s; choose with --workload, --hardware or --project",
					request->sides[side],
					series_put_name(&one, &(*other)->series),
					series_put_name(&another, &run->series));
		}
		if (is_new && comparison->runs[side].count == COMPARE_MAX_RUNS)
			return error_coded(EINVAL, "'%s' has over %d runs; name some by their IDs",
					   request->sides[side], COMPARE_MAX_RUNS);
		TRY_ALLOC(!is_new || vector_push(&comparison->runs[side], run));
	}
	return NULL;
}

static void name_side(struct stored_comparison *comparison, int side)
{
	const size_t count = comparison->runs[side].count;
	const struct stored_run *const *runs = comparison->runs[side].items;
	const struct stored_run *first = runs[0], *last = runs[count - 1];
	struct buffer *name = &comparison->names[side];

	if (first->commit && last->commit) {
		buffer_printf(name, "%s", as_run_name(first->commit, first->id).text);
		if (strcmp(first->commit, last->commit) != 0)
			buffer_printf(name, " to %s", as_run_name(last->commit, last->id).text);
		buffer_printf(name, " (");
	}
	buffer_printf(name, count > 1 ? "runs " : "run ");
	for (size_t i = 0; i < MIN(count, LISTED_RUNS); i++)
		buffer_printf(name, "%s%" PRId64, i ? "," : "", runs[i]->id);
	buffer_printf(name, "%s%s", count > LISTED_RUNS ? "..." : "",
		      first->commit && last->commit ? ")" : "");
}

struct error *warehouse_choose_sides(struct warehouse *warehouse,
				     const struct compare_request *request,
				     struct stored_comparison *comparison)
{
	for_each_side(side) {
		SCOPED(drop_memory) char *names = strdup(request->sides[side] ?: "");
		char *rest = names;

		TRY_ALLOC(names);
		for (const char *name; (name = strsep(&rest, ","));)
			if (*name)
				TRY(add_runs(warehouse, request, comparison, side, name));
		if (!comparison->runs[side].count)
			return error_coded(
				EINVAL, "each side needs a run or a commit, as in 11,12 or latest");
		name_side(comparison, side);
		TRY_ALLOC(!comparison->names[side].failed);
	}
	return NULL;
}

struct summary_reader {
	struct input_formats formats;
	const struct stored_run *run;
	const struct run_summary *summary;
	enum symbol_kind kind;
};

/* Each is a path of one step, whose name has the slashes. Thread 1 is outside of all. */
static struct error *add_region(struct builder *builder, const char *path, uint32_t *thread)
{
	const uint32_t number = builder->thread_count;

	TRY(IMPORT_VISIT(builder->import, region,
			 &(struct recording_region){ number, HPROF_REGION_USER, path, "", 0 }));
	TRY(IMPORT_VISIT(builder->import, region_path,
			 &(struct recording_region_path){ number, 0, number }));
	return builder_thread(builder, &(struct recording_thread){ .region_path = number }, thread);
}

static struct error *put_row(struct builder *builder, uint32_t thread,
			     const struct summary_row *row)
{
	struct recording_sample sample = { .weight = row->cost.self,
					   .count = row->cost.self_samples,
					   .thread = thread,
					   .stop = HPROF_STOP_NOT_WALKED };
	uint32_t image, frame;

	if (row->kind == SYMBOL_REGION)
		TRY(add_region(builder, row->name, &sample.thread));
	TRY(builder_image(builder, IMAGE_NAMED, row->image, NULL, &image));
	TRY(builder_named_frame(builder, image, &(struct recording_scope){ .name = row->name }, 1,
				false, &frame));
	TRY(builder_stack(builder, 0, frame, &sample.stack));
	return builder_sample(builder, &sample);
}

static struct error *read_summary(const struct input_formats *formats, UNUSED int fd,
				  const char *name, const struct recording_visitor *visitor,
				  void *context, struct recording_summary *ending)
{
	const struct summary_reader *reader =
		container_of(formats, const struct summary_reader, formats);
	const struct run_total *total = reader->summary->totals.items;
	const struct import import = { .name = name,
				       .what = "summary",
				       .visitor = visitor,
				       .context = context,
				       .summary = ending };
	const struct recording_event event = { .name = total->event,
					       .unit = total->unit,
					       .summed = true,
					       .exact = total->is_exact,
					       .decimals = total->decimals };
	struct summary_row outside = { .name = "[unknown]",
				       .cost = { .self_samples = total->samples,
						 .self = total->weight } };
	SCOPED(builder_free) struct builder builder = { .import = &import };
	uint32_t thread;

	*ending = (struct recording_summary){ .finished = reader->run->is_whole };
	TRY(builder_begin(&builder, &(struct recording_run){
					    .host = reader->run->host,
					    .cpu_model = reader->run->cpu_model,
					    .start_wall_ns = reader->run->recorded_time * NS_PER_S,
					    .events = &event,
					    .event_count = 1 }));
	TRY(builder_thread(&builder, &(struct recording_thread){ 0 }, &thread));
	vector_for_each(row, &reader->summary->rows) {
		if (row->kind != reader->kind || !row->cost.self)
			continue;
		TRY(put_row(&builder, thread, row));
		outside.cost.self -= MIN(outside.cost.self, row->cost.self);
		outside.cost.self_samples -= MIN(outside.cost.self_samples, row->cost.self_samples);
	}
	return outside.cost.self ? put_row(&builder, thread, &outside) : NULL;
}

static struct error *load_run(struct warehouse *warehouse, const struct stored_run *run,
			      const char *event, enum symbol_kind kind, struct profile *profile)
{
	SCOPED(run_summary_free) struct run_summary summary = { 0 };
	const struct summary_reader reader = { { .read = read_summary }, run, &summary, kind };
	const char *name = strings_intern(&profile->strings, as_run_name(NULL, run->id).text);

	TRY_ALLOC(name);
	TRY(warehouse_read_summary(warehouse, run, event, &summary));
	if (!summary.totals.count)
		return error_coded(ENOENT, "%s has no %s; choose another event with -e", name,
				   event);
	return profile_read_recording(profile, -1, name,
				      &(struct load_options){ .formats = &reader.formats });
}

/* The first of B's events that A has too, and else each side's first. */
static const char *event_of(const struct stored_comparison *comparison, int side)
{
	const struct stored_run *own = comparison->runs[side].items[0];

	vector_for_each(total, &comparison->runs[DIFF_B].items[0]->totals)
		if (stored_run_total(comparison->runs[DIFF_A].items[0], total->event))
			return total->event;
	return own->totals.count ? own->totals.items->event : "samples";
}

struct error *warehouse_compare_summaries(struct warehouse *warehouse,
					  const struct compare_request *request,
					  struct stored_comparison *comparison)
{
	struct diff_request asked = {
		.keys = request->kind == SYMBOL_REGION ? FLAT_REGION : FLAT_IMAGE | FLAT_FUNCTION,
		.confidence = request->confidence,
		.min_change = request->min_change,
	};

	for_each_side(side) {
		struct profile *profile = &comparison->profiles[side];
		const char *event = request->event ?: event_of(comparison, side);

		profile->path = comparison->display.names[side] =
			buffer_text(&comparison->names[side]);
		vector_for_each(run, &comparison->runs[side])
			TRY(load_run(warehouse, *run, event, request->kind, profile));
		TRY(profile_complete(profile, &(struct load_options){ 0 }));
		asked.inputs[side].profile = profile;
	}
	TRY(diff_build(&comparison->diff, &asked));
	TRY_ALLOC(vector_push(&comparison->diff.notes,
			      "This is from summaries, which have no lines or callers"));
	comparison->display.diff = &comparison->diff;
	comparison->display.sources = comparison->sources;
	return NULL;
}

void stored_comparison_free(struct stored_comparison *comparison)
{
	diff_free(&comparison->diff);
	vector_for_each(list, &comparison->found)
		run_list_free(list);
	vector_free(&comparison->found);
	for_each_side(side) {
		vector_free(&comparison->runs[side]);
		profile_free(&comparison->profiles[side]);
		source_files_free(&comparison->sources[side]);
		buffer_free(&comparison->names[side]);
	}
}
