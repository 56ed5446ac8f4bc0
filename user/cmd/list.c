// SPDX-License-Identifier: GPL-2.0-only
/* hprof list: this CPU's events, and the sources that can sample each. */
#include <fnmatch.h>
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
};

struct trial {
	struct event event;
	struct error *problem; /* of the event itself */
	bool tried;
	struct error *refusals[SOURCE_KINDS];
};

static void trial_free(struct trial *trial)
{
	error_free(trial->problem);
	for (int i = 0; i < SOURCE_KINDS; i++)
		error_free(trial->refusals[i]);
}

static bool accepts(const struct trial *trial, int source)
{
	return trial->tried && !trial->refusals[source];
}

static void try_event(struct listing *listing, const char *name, struct trial *trial)
{
	struct source_offer offer;
	bool accepted = false;

	trial->problem = event_parse(name, &trial->event);
	if (trial->problem)
		return;
	trial->tried = listing->accepted < MAX_ACCEPTED;
	for (int i = 0; trial->tried && i < SOURCE_KINDS; i++) {
		trial->refusals[i] = source_probe(&source_kinds[i], &trial->event, &offer);
		accepted |= accepts(trial, i);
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
	return !strcasecmp(pattern, entry->kind) || strcasestr(entry->name, pattern) ||
	       strcasestr(entry->alias ?: "", pattern) || strcasestr(entry->description, pattern);
}

static json_t *encoding_json(const struct event *event)
{
	return JSON_MEMBERS({ "type", json_figure(event->type) },
			    { "config", json_address(event->config) });
}

static json_t *terms_json(const char *text)
{
	struct formula formula;

	if (!text || !formula_parse(text, &formula))
		return json_null();

	json_t *terms = json_array();

	for (size_t i = 0; i < formula.count; i++) {
		struct event event;
		SCOPED(drop_error)
		struct error *error = event_parse(formula.terms[i].event, &event);

		terms = json_with_item(
			terms,
			JSON_MEMBERS({ "event", json_text(formula.terms[i].event) },
				     { "factor", json_integer(formula.terms[i].factor) },
				     { "encoding", error ? json_null() : encoding_json(&event) }));
	}
	return terms;
}

static json_t *entry_json(const struct catalog_entry *entry, const struct trial *trial)
{
	json_t *sources = trial->tried || trial->problem ? json_array() : json_null();
	json_t *refusals = json_object();
	bool encoded = !trial->problem && trial->event.kind == EVENT_COUNTER;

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
		{ "encoding", encoded ? encoding_json(&trial->event) : json_null() },
		{ "formula", json_text(entry->formula) }, { "terms", terms_json(entry->formula) },
		{ "problem", json_text(trial->problem ? trial->problem->message : NULL) },
		{ "sources", sources }, { "refusals", refusals });
}

static void add_row(struct table *table, const struct catalog_entry *entry,
		    const struct trial *trial)
{
	SCOPED(buffer_free) struct buffer sources = { 0 };

	for (int i = 0; i < SOURCE_KINDS; i++)
		if (accepts(trial, i))
			buffer_printf(&sources, "%s%s", sources.size ? " " : "",
				      source_kinds[i].name);

	enum style style = sources.size ? STYLE_PLAIN : STYLE_FAINT;

	if (!sources.size)
		buffer_printf(&sources, trial->tried ? "-" : trial->problem ? "never" : "?");
	table_add(table, style, "%s", entry->name);
	table_add(table, style, "%s", entry->kind);
	table_add(table, style, "%s", buffer_text(&sources));
	table_add(table, style, "%s%s%s", entry->description, entry->formula ? " = " : "",
		  entry->formula ?: "");
}

static struct error *list_entry(void *context, const struct catalog_entry *entry)
{
	SCOPED(trial_free) struct trial trial = { 0 };
	struct listing *listing = context;

	if (!matches(listing->pattern, entry))
		return NULL;
	listing->rows++;
	try_event(listing, entry->name, &trial);
	if (listing->json.output)
		json_put(&listing->json, NULL, entry_json(entry, &trial));
	else
		add_row(&listing->table, entry, &trial);
	return NULL;
}

static struct error *print_json(struct listing *listing, struct output *output)
{
	struct json_stream *json = &listing->json;

	json->output = output;
	json_begin_object(json, NULL);
	json_put(json, "pmu", json_text(vendor_pmu()));
	json_begin_array(json, "events");
	TRY(catalog_for_each(list_entry, listing));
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
	TRY(catalog_for_each(list_entry, listing));
	if (!listing->rows)
		return no_match(listing->pattern);
	TRY(table_print(&listing->table, output, 0));
	output_end_line(output);
	output_paragraph(
		output, STYLE_FAINT, 0,
		"-: no source can sample it here; hprof doctor says why. never: it is not one plain counter; hprof record -e EVENT says what to use.");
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
	return error;
}

int command_list(int argc, char **argv)
{
	static const struct inquiry_command command = {
		.name = "hprof list",
		.usage = "[OPTION]... [PATTERN]",
		.help = "Lists this CPU's events, and tries each on every source. PATTERN is a part of a\n"
			"name or a description, a glob such as 'PAPI_L2_*', or one of the kinds hardware,\n"
			"software, cache, preset and vendor.\n\n",
		.takes_operand = true,
		.pages = true,
		.answer = answer,
	};

	return inquiry_run(&command, argc, argv);
}
