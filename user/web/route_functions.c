// SPDX-License-Identifier: GPL-2.0-only
/* The heaviest rows of a flat view. */
#include "base/text.h"
#include "web/name_search.h"
#include "web/viewer_routes.h"

#define DEFAULT_ROWS 200
#define MAX_ROWS 100000
#define SAVED_ROWS 2000
#define SAVED_ROWS_OF_PART 300

enum grouping {
	BY_FUNCTION,
	BY_LINE,
	BY_LOOP,
	BY_FILE,
	BY_IMAGE
};

static const char *const grouping_names[] = {
	[BY_FUNCTION] = "function", [BY_LINE] = "line",	  [BY_LOOP] = "loop",
	[BY_FILE] = "file",	    [BY_IMAGE] = "image", NULL,
};

static const unsigned int grouping_keys[] = {
	[BY_FUNCTION] = FLAT_FUNCTION | FLAT_INLINED,
	[BY_LINE] = FLAT_LINE,
	[BY_LOOP] = FLAT_LOOP,
	[BY_FILE] = FLAT_FILE,
	[BY_IMAGE] = FLAT_IMAGE,
};

/* All zeros if the row is not of one function. */
static const struct profile_function *function_of(const struct profile *profile,
						  const struct flat_row *row, enum grouping by)
{
	static const struct profile_function none;
	uint32_t number = by < BY_FILE ? row->function ?: row->only_function : 0;

	return number ? &profile->functions.items[number] : &none;
}

static const char *put_name(struct buffer *to, const struct profile *profile,
			    const struct flat_row *row, enum grouping by)
{
	const struct profile_function *function = function_of(profile, row, by);

	to->size = 0;
	if (row->loop)
		buffer_printf(to, "%s", profile->functions.items[row->loop].name);
	else if (row->file && by == BY_LINE)
		buffer_printf(to, "%s:%u", basename(row->file), row->line);
	else if (row->file)
		buffer_printf(to, "%s", row->file);
	else if (by == BY_FUNCTION && function->label)
		buffer_printf(to, "%s", function->label);
	else if (by == BY_IMAGE && row->image)
		buffer_printf(to, "%s", profile->images.items[row->image].name);
	else
		buffer_printf(to, "[no %s]", grouping_names[by]);
	return buffer_text(to);
}

static json_t *row_json(const struct profile *profile, const struct flat_row *row,
			const struct profile_function *function, const char *name)
{
	json_t *object = JSON_MEMBERS(
		{ "name", json_text(name) }, { "function", json_text(function->label) },
		{ "inlined", json_boolean(function->inlined) }, { "file", json_text(row->file) },
		{ "line", json_figure(row->line ?: HPROF_UNKNOWN) },
		{ "samples", json_figure(row->self.samples) },
		{ "weight", json_figure(row->self.weight) },
		{ "total_weight", json_figure(row->total_weight) });

	return json_with_image(object, profile, function->image ?: row->image);
}

static struct error *answer(const struct route_request *request, struct json_stream *json)
{
	static const char *const orders[] = {
		[FLAT_BY_SELF] = "self", [FLAT_BY_TOTAL] = "total", NULL
	};
	const char *search = query_text(request->query, "search");
	SCOPED(buffer_free) struct buffer name = { 0 };
	unsigned int by = BY_FUNCTION, order = FLAT_BY_SELF;
	uint64_t limit = DEFAULT_ROWS, count = 0, weight = 0;
	const struct served_choice *choice;
	const struct flat_view *view;

	TRY(query_word(request->query, "by", grouping_names, &by));
	TRY(query_word(request->query, "sort", orders, &order));
	TRY(query_count(request->query, "limit", MAX_ROWS, &limit));
	TRY(served_choose(request->served, request->query, &choice));
	TRY(route_flat_view(request->served, choice, grouping_keys[by], order, &view));

	json_begin_object(json, NULL);
	json_begin_array(json, "rows");
	vector_for_each(row, &view->rows) {
		const struct profile_function *function = function_of(choice->profile, row, by);

		if (search || count < limit)
			put_name(&name, choice->profile, row, by);
		if (search && !name_matches(buffer_text(&name), search) &&
		    !(function->label && name_matches(function->label, search)))
			continue;
		if (count++ < limit)
			json_put(json, NULL,
				 row_json(choice->profile, row, function, buffer_text(&name)));
		weight += row->self.weight;
	}
	json_end(json);
	json_put(json, "row_count", json_figure(count));
	json_put(json, "weight", json_figure(weight));
	json_end(json);
	TRY_ALLOC(!name.failed);
	return NULL;
}

static struct error *embed_rows_of(struct route_page *page, const char *selection)
{
	size_t most = *selection ? SAVED_ROWS_OF_PART : SAVED_ROWS;

	TRY(route_embed_limited(page, "functions", selection, "", most));
	TRY(route_embed_limited(page, "functions", selection, "sort=total", most));
	for (size_t by = BY_LINE; !*selection && grouping_names[by]; by++) {
		for (int by_total = 0; by_total < 2; by_total++) {
			SCOPED(buffer_free) struct buffer query = { 0 };

			text_put_parameter(&query, "by", grouping_names[by]);
			text_put_parameter(&query, "sort", by_total ? "total" : NULL);
			TRY(route_embed_limited(page, "functions", "", buffer_text(&query),
						SAVED_ROWS_OF_PART));
		}
	}
	return NULL;
}

static struct error *embed(struct route_page *page, struct served *served)
{
	return route_embed_selections(page, served, embed_rows_of);
}

const struct route function_routes[] = {
	{ "functions", "by sort search limit", .answer = answer, .embed = embed },
	{ 0 },
};
