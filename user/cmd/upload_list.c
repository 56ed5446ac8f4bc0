// SPDX-License-Identifier: GPL-2.0-only
/* Shows what is in the spool, oldest first, and why it is still there. */
#include "cmd/upload_list.h"

#include <errno.h>

#include "report/figures.h"
#include "report/json.h"
#include "upload/spool.h"

#define INDENT 2

static int by_name(const void *left, const void *right)
{
	const struct spool_entry *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static const char *text_or_null(struct buffer *text)
{
	return text->size ? buffer_text(text) : NULL;
}

static void print_run(struct output *output, struct parcel *parcel, const char *path)
{
	output_paragraph(output, STYLE_PLAIN, 0, "%s%s (%s)",
			 parcel->entry.is_refused ? "Refused: " : "Waiting: ",
			 text_or_null(&parcel->origin) ?: "unknown",
			 as_size(parcel->entry.size).text);
	output_paragraph(output, STYLE_FAINT, INDENT, "for %s",
			 text_or_null(&parcel->url) ?: "an unknown server");
	output_paragraph(output, STYLE_FAINT, INDENT, "in %s", path);
	if (parcel->problem.size)
		output_paragraph(output, STYLE_WARNING, INDENT, "%s",
				 buffer_text(&parcel->problem));
}

static void print_runs(struct output *output, struct json_stream *json, struct spool *spool,
		       const struct spool_listing *listing)
{
	vector_for_each(entry, &listing->entries) {
		SCOPED(parcel_free) struct parcel parcel = NO_PARCEL;
		SCOPED(buffer_free) struct buffer path = { 0 };
		SCOPED(drop_error) struct error *error = spool_describe(spool, entry, &parcel);

		if (error && error->code == ENOENT)
			continue;
		if (error)
			buffer_printf(&parcel.problem, "%s", error->message);
		spool_put_path(spool, entry, &path);
		if (!json) {
			print_run(output, &parcel, buffer_text(&path));
			continue;
		}
		json_put(json, NULL,
			 JSON_MEMBERS({ "file", json_text(buffer_text(&path)) },
				      { "size", json_figure(entry->size) },
				      { "is_refused", json_boolean(entry->is_refused) },
				      { "url", json_text(text_or_null(&parcel.url)) },
				      { "origin", json_text(text_or_null(&parcel.origin)) },
				      { "problem", json_text(text_or_null(&parcel.problem)) }));
	}
}

static void print_json(struct output *output, struct spool *spool,
		       const struct spool_listing *listing)
{
	struct json_stream json = { .output = output };

	json_begin_object(&json, NULL);
	json_put(&json, "spool", json_text(buffer_text(&spool->path)));
	json_put(&json, "size", json_figure(listing->bytes));
	json_put(&json, "capacity", json_figure(spool->capacity));
	json_begin_array(&json, "runs");
	print_runs(output, &json, spool, listing);
	json_end(&json);
	json_end(&json);
}

struct error *upload_list(const struct upload_options *options, bool json)
{
	SCOPED(spool_close) struct spool spool;
	SCOPED(spool_listing_free) struct spool_listing listing = { 0 };
	SCOPED(drop_error)
	struct error *error = spool_open(&spool, options->spool, options->spool_bytes, false);
	struct output output;

	if (error && error->code != ENOENT)
		return take(error);
	TRY(spool_list(&spool, &listing));
	vector_sort(&listing.entries, by_name);
	TRY(output_open(&output, &(struct output_options){ .no_pager = true }));
	if (json) {
		print_json(&output, &spool, &listing);
	} else {
		output_paragraph(&output, STYLE_HEADING, 0, "The spool %s has %s, in %s of its %s",
				 buffer_text(&spool.path),
				 as_count_of(listing.entries.count, "run").text,
				 as_size(listing.bytes).text, as_size(spool.capacity).text);
		print_runs(&output, NULL, &spool, &listing);
	}
	return output_close(&output, NULL);
}
