// SPDX-License-Identifier: GPL-2.0-only
/* The description of a recording, as JSON. */
#include <math.h>

#include "profile/ledger.h"
#include "report/info.h"
#include "report/quality.h"
#include "report/task_view.h"
#include "report/views.h"

static const char *const image_kinds[IMAGE_KINDS] = {
	[IMAGE_UNKNOWN] = "unknown", [IMAGE_FILE] = "file",	[IMAGE_VDSO] = "vdso",
	[IMAGE_KERNEL] = "kernel",   [IMAGE_MODULE] = "module", [IMAGE_JIT] = "jit",
	[IMAGE_NAMED] = "named",
};

static const char *const blob_kinds[RECORDING_BLOB_KINDS] = {
	[RECORDING_BLOB_IMAGE] = "image",     [RECORDING_BLOB_DEBUG] = "debug",
	[RECORDING_BLOB_CODE] = "code",	      [RECORDING_BLOB_COMPANIONS] = "companions",
	[RECORDING_BLOB_EXCERPT] = "excerpt", [RECORDING_BLOB_SOURCES] = "sources",
};

static json_t *known_text(const char *text)
{
	return json_text(*text ? text : NULL);
}

static uint64_t known_duration_ns(const struct profile_run *run)
{
	return run->duration_ns || !run_is_imported(run) ? run->duration_ns : HPROF_UNKNOWN;
}

static json_t *run_json(const struct profile_run *run)
{
	const struct recording_run *about = &run->about;
	json_t *command = json_array(), *tags = json_object();

	for (size_t i = 0; i < about->command_count; i++)
		command = json_with_item(command, json_text(about->command[i]));
	for (size_t i = 0; i < about->tag_count; i++)
		tags = json_with_member(tags, about->tags[i].key, json_text(about->tags[i].value));

	const struct json_member members[] = {
		{ "path", json_text(run->path) },
		{ "format_version", json_figure(run->format_version ?: HPROF_UNKNOWN) },
		{ "file_size", json_figure(run->file_size) },
		{ "finished", json_boolean(run->finished) },
		{ "skipped_bytes", json_figure(run->skipped_bytes) },
		{ "recorder", known_text(about->recorder) },
		{ "source", json_text(about->source) },
		{ "backend", json_text(about->backend) },
		{ "host", known_text(about->host) },
		{ "kernel", known_text(about->kernel) },
		{ "architecture", known_text(about->architecture) },
		{ "cpu_model", known_text(about->cpu_model) },
		{ "cpu_count", json_figure(about->cpu_count ?: HPROF_UNKNOWN) },
		{ "system_wide", json_boolean(about->system_wide) },
		{ "with_stacks", json_boolean(about->stacks) },
		{ "command", command },
		{ "tags", tags },
		{ "start_unix_ns", json_figure(about->start_wall_ns ?: HPROF_UNKNOWN) },
		{ "duration_ns", json_figure(known_duration_ns(run)) },
		{ "paused_ns", json_figure(run->paused_ns) },
		{ "part", json_figure(about->part ?: HPROF_UNKNOWN) },
		{ "cpus", known_text(about->cpus) },
		{ "cgroup", known_text(about->cgroup) },
		{ "page_size", json_figure(about->page_size ?: HPROF_UNKNOWN) },
		{ "cache_line_size", json_figure(about->cache_line_size ?: HPROF_UNKNOWN) },
		{ 0 },
	};

	return json_of_members(members);
}

/* The files of a rotation follow each other. */
static json_t *with_whole_time(json_t *object, const struct profile *profile)
{
	uint64_t duration_ns = 0, paused_ns = 0;

	vector_for_each(run, &profile->runs) {
		duration_ns = figure_add(duration_ns, known_duration_ns(run));
		paused_ns = figure_add(paused_ns, run->paused_ns);
	}
	object = json_with_member(
		object, "start_unix_ns",
		json_figure(profile->runs.items[0].about.start_wall_ns ?: HPROF_UNKNOWN));
	object = json_with_member(object, "duration_ns", json_figure(duration_ns));
	return json_with_member(object, "paused_ns", json_figure(paused_ns));
}

/* What all runs agree on, and null for the rest. */
static json_t *common_json(const struct profile *profile)
{
	json_t *common = run_json(&profile->runs.items[0]), *value;
	const char *key;

	for (size_t i = 1; i < profile->runs.count; i++) {
		json_t *other = run_json(&profile->runs.items[i]);

		json_object_foreach(common, key, value)
			if (!json_equal(value, json_object_get(other, key)))
				json_object_set_new(common, key, json_null());
		json_decref(other);
	}
	if (profile_count_runs(profile) == 1)
		common = with_whole_time(common, profile);
	return json_with_member(common, "path", json_text(profile->path));
}

static json_t *image_json(const struct profile_image *image)
{
	struct image_id_text id = image_id_hex(&image->id);
	json_t *embedded = json_array();

	for (int kind = 0; kind < RECORDING_BLOB_KINDS; kind++)
		if (image->embedded[kind])
			embedded = json_with_item(embedded, json_text(blob_kinds[kind]));
	return JSON_MEMBERS(
		{ "name", json_text(image->name) }, { "path", json_text(image->path) },
		{ "kind", json_text(image_kinds[image->kind]) },
		{ "build_id", json_text(image->id.kind == IMAGE_ID_BUILD ? id.text : NULL) },
		{ "content_hash", json_text(image->id.kind == IMAGE_ID_HASH ? id.text : NULL) },
		{ "embedded", embedded }, { "problem", json_text(image->problem) });
}

static struct error *put_event(struct json_stream *json, const struct profile *profile,
			       const struct selection *selection)
{
	const struct profile_event *event = &profile->events.items[selection->event];

	json_begin_object(json, NULL);
	TRY(quality_put_event(json, profile, selection));
	json_put(json, "frequency_hz", json_figure(event->frequency_hz ?: HPROF_UNKNOWN));
	json_put(json, "period", json_figure(event->period ?: HPROF_UNKNOWN));
	json_begin_array(json, "cpus");
	interned_for_each(ledger, &profile->ledgers)
		if (ledger->event == selection->event && ledger->cpu != RECORDING_ALL_CPUS)
			json_put(json, NULL,
				 JSON_MEMBERS({ "cpu", json_figure(ledger->cpu) },
					      { "ledger", quality_ledger_json(&ledger->totals) }));
	json_end(json);
	TRY(task_view_put(json, profile, selection, 0));
	json_end(json);
	return NULL;
}

static json_t *in_own_unit(const struct profile_event *event, uint64_t weight)
{
	if (!event->decimals || weight == HPROF_UNKNOWN)
		return json_figure(weight);
	return json_real((double)weight / pow(10, event->decimals));
}

struct error *info_print_json(struct output *output, const struct profile *profile,
			      const struct selection *selection)
{
	struct hprof_ledger ledger = profile_ledger(profile, selection->event);
	SCOPED(completeness_free) struct completeness stacks = { 0 };
	struct json_stream json = { .output = output };
	struct selection one;

	TRY(completeness_measure(profile, selection, &stacks));
	json_begin_object(&json, NULL);
	json_put_members(&json, common_json(profile));
	json_put(&json, "samples", json_figure(profile_total(profile, selection).samples));
	json_begin_object(&json, "totals");
	selection_for_each_event(&one, selection, profile) {
		const struct profile_event *event = &profile->events.items[one.event];
		struct amount total = profile_total(profile, &one);

		json_put_precise(&json, event->name,
				 in_own_unit(event, quality_weight(event, &total)));
	}
	if (!selection->event)
		TRY(differences_put(&json, profile, selection));
	json_end(&json);
	json_put(&json, "ledger", quality_ledger_json(&ledger));
	json_put(&json, "stacks", quality_stacks_json(profile, &stacks));
	json_begin_array(&json, "events");
	selection_for_each_event(&one, selection, profile)
		TRY(put_event(&json, profile, &one));
	json_end(&json);
	json_begin_array(&json, "images");
	interned_for_each(image, &profile->images)
		json_put(&json, NULL, image_json(image));
	json_end(&json);
	json_begin_array(&json, "runs");
	vector_for_each(run, &profile->runs)
		json_put(&json, NULL, run_json(run));
	json_end(&json);
	quality_put_notes(&json, profile);
	json_end(&json);
	return NULL;
}
