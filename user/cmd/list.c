// SPDX-License-Identifier: GPL-2.0-only
/* hprof list: this CPU's events, and the sources that can sample each. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "cmd/commands.h"
#include "cmd/inquiry.h"
#include "events/catalog.h"
#include "events/preset.h"
#include "events/vendor.h"
#include "report/json.h"
#include "report/table.h"
#include "source/probe.h"

/* A refusal is quick, but a source that accepts sets up every CPU, and a CPU has many events. */
#define MAX_ACCEPTED 160

struct listing {
	const char *pattern;
	struct json_stream json; /* its output is NULL for the table */
	struct table table;
	size_t rows, accepted, untried;
	struct error *busy; /* the first refusal that will pass */
};

struct trial {
	event_vector parts;    /* as hprof stat would count them */
	struct error *problem; /* why no source is asked to sample it */
	bool tried;
	struct error *refusals[SOURCE_KINDS];
};

static void trial_free(struct trial *trial)
{
	vector_free(&trial->parts);
	error_free(trial->problem);
	for (int i = 0; i < SOURCE_KINDS; i++)
		error_free(trial->refusals[i]);
}

static bool accepts(const struct trial *trial, int source)
{
	return trial->tried && !trial->refusals[source];
}

static bool is_busy(const struct trial *trial, int source)
{
	return trial->refusals[source] && trial->refusals[source]->code == EBUSY;
}

static void try_event(struct listing *listing, const char *name, struct trial *trial)
{
	SCOPED(drop_vector) event_vector sampled = { 0 };
	struct source_offer offer;
	bool accepted = false;

	trial->problem = event_expand(name, EVENT_TO_COUNT, &trial->parts)
				 ?: event_expand(name, EVENT_TO_SAMPLE, &sampled);
	if (trial->problem)
		return;
	trial->tried = listing->accepted < MAX_ACCEPTED;
	for (int i = 0; trial->tried && i < SOURCE_KINDS; i++) {
		trial->refusals[i] = source_probe(&source_kinds[i], name, &offer);
		accepted |= accepts(trial, i);
		if (is_busy(trial, i) && !listing->busy)
			listing->busy = error_new("%s", trial->refusals[i]->message);
	}
	listing->accepted += accepted;
	listing->untried += !trial->tried;
}

static bool matches(const char *pattern, const struct catalog_entry *entry)
{
	if (!pattern)
		return true;
	if (strpbrk(pattern, "*?["))
		return !fnmatch(pattern, entry->name, FNM_CASEFOLD);
	if (strchr(pattern, '/'))
		return strcasestr(entry->name, pattern);
	return !strcasecmp(pattern, entry->kind) || strcasestr(entry->name, pattern) ||
	       strcasestr(entry->alias ?: "", pattern) || strcasestr(entry->description, pattern);
}

static json_t *encoding_json(const struct event *event)
{
	if (event->kind != EVENT_COUNTER)
		return json_null();
	return JSON_MEMBERS({ "type", json_figure(event->type) },
			    { "config", json_address(event->config) },
			    { "config1", json_address(event->config1) },
			    { "config2", json_address(event->config2) });
}

static json_t *terms_json(const event_vector *parts)
{
	json_t *terms = json_array();

	vector_for_each(part, parts)
		terms = json_with_item(
			terms,
			JSON_MEMBERS({ "event", json_text(part->name) },
				     { "factor", json_integer(part->factor) },
				     { "encoding", encoding_json(part) },
				     { "pmu", json_text(part->pmu ? part->pmu->name : NULL) },
				     { "cpus", json_text(part->pmu ? part->pmu->cpus : NULL) },
				     { "scale", json_real(part->scale) },
				     { "unit", json_text(part->scale_unit) }));
	return terms;
}

static json_t *entry_json(const struct catalog_entry *entry, const struct trial *trial)
{
	json_t *sources = trial->tried || trial->problem ? json_array() : json_null();
	json_t *refusals = json_object();
	bool encoded = trial->parts.count == 1 && trial->parts.items->factor == 1;

	for (int i = 0; trial->tried && i < SOURCE_KINDS; i++)
		if (accepts(trial, i))
			sources = json_with_item(sources, json_text(source_kinds[i].name));
		else
			refusals = json_with_member(refusals, source_kinds[i].name,
						    json_text(trial->refusals[i]->message));
	return JSON_MEMBERS(
		{ "name", json_text(entry->name) }, { "alias", json_text(entry->alias) },
		{ "kind", json_text(entry->kind) },
		{ "description", json_text(entry->description) },
		{ "encoding", encoded ? encoding_json(trial->parts.items) : json_null() },
		{ "formula", json_text(entry->formula) }, { "terms", terms_json(&trial->parts) },
		{ "problem", json_text(trial->problem ? trial->problem->message : NULL) },
		{ "sources", sources }, { "refusals", refusals });
}

static const char *why_no_source(const struct trial *trial)
{
	if (!trial->problem)
		return trial->tried ? "-" : "?";
	return trial->parts.count ? "stat" : "never";
}

static void add_row(struct table *table, const struct catalog_entry *entry,
		    const struct trial *trial)
{
	SCOPED(buffer_free) struct buffer sources = { 0 };
	const char *unit = trial->parts.count ? trial->parts.items->scale_unit : NULL;

	for (int i = 0; i < SOURCE_KINDS; i++)
		if (accepts(trial, i) || is_busy(trial, i))
			buffer_printf(&sources, is_busy(trial, i) ? "%s(%s)" : "%s%s",
				      sources.size ? " " : "", source_kinds[i].name);

	enum style style =
		sources.size || (trial->problem && trial->parts.count) ? STYLE_PLAIN : STYLE_FAINT;

	table_add(table, style, "%s", entry->name);
	table_add(table, style, "%s", entry->kind);
	table_add(table, style, "%s", sources.size ? buffer_text(&sources) : why_no_source(trial));
	table_add(table, style, "%s%s%s%s%s", entry->description, entry->formula ? " = " : "",
		  entry->formula ?: "", unit ? ", in " : "", unit ?: "");
}

static struct error *add_entry(struct listing *listing, const struct catalog_entry *entry)
{
	SCOPED(trial_free) struct trial trial = { 0 };

	listing->rows++;
	try_event(listing, entry->name, &trial);
	if (listing->json.output)
		json_put(&listing->json, NULL, entry_json(entry, &trial));
	else
		add_row(&listing->table, entry, &trial);
	return NULL;
}

static struct error *list_entry(void *context, const struct catalog_entry *entry)
{
	struct listing *listing = context;

	return matches(listing->pattern, entry) ? add_entry(listing, entry) : NULL;
}

/* A pattern that matches nothing may be an event all the same: with terms, say, or modifiers. */
static struct error *list_composed(struct listing *listing)
{
	SCOPED(drop_vector) event_vector parts = { 0 };
	SCOPED(buffer_free) struct buffer codes = { 0 };
	SCOPED(drop_error)
	struct error *error = event_expand(listing->pattern, EVENT_TO_COUNT, &parts);

	if (error)
		return strchr(listing->pattern, '/') && !listing->json.output ? take(error) : NULL;
	vector_for_each(part, &parts) {
		buffer_printf(&codes, "%stype %u, config %#" PRIx64, codes.size ? "; " : "",
			      part->type, part->config);
		if (part->config1)
			buffer_printf(&codes, ", config1 %#" PRIx64, part->config1);
		if (part->config2)
			buffer_printf(&codes, ", config2 %#" PRIx64, part->config2);
	}
	return add_entry(listing, &(struct catalog_entry){ listing->pattern, buffer_text(&codes),
							   .kind = "composed" });
}

static struct error *list_entries(struct listing *listing)
{
	TRY(catalog_for_each(list_entry, listing));
	return listing->rows ? NULL : list_composed(listing);
}

static json_t *core_types_json(void)
{
	json_t *types = json_array();

	pmu_for_each_core(core)
		types = json_with_item(types, JSON_MEMBERS({ "pmu", json_text(core->name) },
							   { "cpus", json_text(core->cpus) }));
	return types;
}

static void describe_hybrid(struct output *output)
{
	SCOPED(buffer_free) struct buffer kinds = { 0 };

	pmu_describe_cores(&kinds);
	output_paragraph(
		output, STYLE_PLAIN, 0,
		"This CPU is hybrid: %s. A name stands for one event on each kind of core that has it, and %s/NAME/ for that kind's alone.",
		buffer_text(&kinds), pmu_next(NULL)->name);
}

static struct error *print_json(struct listing *listing, struct output *output)
{
	struct json_stream *json = &listing->json;

	json->output = output;
	json_begin_object(json, NULL);
	json_put(json, "pmu", json_text(vendor_pmu()));
	json_put(json, "core_types", core_types_json());
	json_begin_array(json, "events");
	TRY(list_entries(listing));
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *no_match(const char *pattern)
{
	SCOPED(buffer_free) struct buffer near = { 0 };
	const struct preset *preset = preset_find(pattern);
	struct formula formula;

	if (preset)
		TRY(preset_resolve(preset, NULL, &formula));
	TRY(catalog_suggest(pattern, &near));
	return error_new("no event of this CPU matches '%s'; try %s", pattern,
			 near.size ? buffer_text(&near) : "hprof list without a pattern");
}

static struct error *print_table(struct listing *listing, struct output *output)
{
	static const char *const headings[] = { "Event", "Kind", "Sources", "Counts" };

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(&listing->table, headings[i], ALIGN_LEFT);
	TRY(list_entries(listing));
	if (!listing->rows)
		return no_match(listing->pattern);
	TRY(table_print(&listing->table, output, 0));
	output_end_line(output);
	output_paragraph(
		output, STYLE_FAINT, 0,
		"-: no source can sample it here; hprof doctor says why. stat: only hprof stat can count it. never: hprof record -e EVENT says why not.");
	if (listing->busy)
		output_paragraph(output, STYLE_FAINT, 0, "In brackets: not now, since %s.",
				 listing->busy->message);
	if (pmu_is_hybrid())
		describe_hybrid(output);
	if (listing->untried)
		output_paragraph(output, STYLE_FAINT, 0,
				 "?: %zu events were not tried; give a pattern to try them.",
				 listing->untried);
	if (vendor_problem())
		output_paragraph(output, STYLE_WARNING, 0,
				 "Vendors' events and most presets are missing: %s.",
				 vendor_problem());
	return NULL;
}

static struct error *answer(struct inquiry *inquiry)
{
	struct listing listing = { .pattern = inquiry->operand };
	struct error *error =
		(inquiry->json ? print_json : print_table)(&listing, &inquiry->output);

	table_free(&listing.table);
	error_free(listing.busy);
	return error;
}

int command_list(int argc, char **argv)
{
	static const struct inquiry_command command = {
		.name = "hprof list",
		.usage = "[OPTION]... [PATTERN]",
		.help = "Lists this CPU's events, and tries each on every source. PATTERN is a part of a\n"
			"name or a description, a glob such as 'PAPI_L2_*', or one of the kinds hardware,\n"
			"software, cache, preset, kernel, vendor and uncore. Any other name that -e takes, such\n"
			"as cpu/event=0x3c,cmask=2/u, is shown with its encoding.\n\n",
		.takes_operand = true,
		.pages = true,
		.answer = answer,
	};

	return inquiry_run(&command, argc, argv);
}
