// SPDX-License-Identifier: GPL-2.0-only
/* A function's source and machine code. */
#include <errno.h>

#include "base/text.h"
#include "web/function_listing.h"

#define SAVED_BY_SELF 60
#define SAVED_BY_TOTAL 40
#define SAVED_OF_PART 5
#define MIN_ROOM (16 * KIB)

static void free_annotator(void *annotator)
{
	hot_code_free(&((struct annotator *)annotator)->code);
	free(annotator);
}

DEFINE_DROP(annotator, struct annotator, free_annotator)

static struct error *find_annotator(const struct route_request *request,
				    const struct served_choice *choice,
				    const struct annotator **annotator)
{
	SCOPED(buffer_free) struct buffer key = { 0 };

	TRY_ALLOC(route_key(&key, request, choice, "annotator", NULL));
	*annotator = served_find(request->served, buffer_text(&key));
	if (*annotator)
		return NULL;

	SCOPED(drop_annotator) struct annotator *fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(*annotator = fresh);
	fresh->profile = choice->profile;
	fresh->search = &choice->side->search;
	TRY(hot_code_find(choice->profile, &choice->selection, &fresh->code));
	return served_keep(request->served, buffer_text(&key), take(fresh), free_annotator);
}

/* The heaviest of that name, with what it calls. `rows` are by total. */
static struct error *choose_function(const struct query *query, const struct flat_view *rows,
				     struct function_listing *listing)
{
	const struct profile *profile = listing->choice->profile;
	const char *name, *image = query_text(query, "image");

	TRY(query_required(query, "function", &name));
	vector_for_each(row, &rows->rows) {
		const struct profile_function *function = &profile->functions.items[row->function];

		if (!row->function ||
		    (image && !route_names(image, profile->images.items[row->image].name)))
			continue;
		listing->by_label = !route_names(name, function->name);
		if (!listing->by_label || route_names(name, function->label)) {
			listing->function = function;
			return NULL;
		}
	}
	return error_coded(ENOENT, "the selection has no samples in '%s'", name);
}

static struct error *answer(const struct route_request *request, struct json_stream *json)
{
	SCOPED(function_listing_free) struct function_listing listing = { 0 };
	const struct flat_view *functions, *lines;
	bool all = false;

	TRY(query_flag(request->query, "all", &all));
	TRY(served_choose(request->served, request->query, &listing.choice));
	TRY(route_flat_view(request->served, listing.choice, FLAT_FUNCTION | FLAT_INLINED,
			    FLAT_BY_TOTAL, &functions));
	TRY(choose_function(request->query, functions, &listing));
	TRY(route_flat_view(request->served, listing.choice, FLAT_LINE, FLAT_BY_SELF, &lines));
	TRY(find_annotator(request, listing.choice, &listing.annotator));
	TRY(function_listing_find(&listing));

	const struct profile_function *function = listing.function;

	json_begin_object(json, NULL);
	json_put(json, "function", json_text(listing.by_label ? function->label : function->name));
	json_put_members(json,
			 json_with_image(json_object(), listing.choice->profile, function->image));
	json_put(json, "weight", json_figure(listing.self_weight));
	json_put(json, "total_weight", json_figure(listing.total_weight));
	TRY(function_listing_put_files(json, &listing, lines, all));
	TRY(function_listing_put_code(json, &listing, query_text(request->query, "holder"), all));
	json_end(json);
	return NULL;
}

/* `list` has objects with a `function` and an `image`. */
static struct error *embed_listed(struct route_page *page, const char *selection,
				  const json_t *list, size_t most)
{
	for (size_t i = 0; i < MIN(json_array_size(list), most); i++) {
		const json_t *item = json_array_get(list, i);
		const char *function = json_string_value(json_object_get(item, "function"));
		SCOPED(buffer_free) struct buffer query = { 0 };

		if (!function || route_page_room(page) < MIN_ROOM)
			continue;
		text_put_parameter(&query, "function", function);
		text_put_parameter(&query, "image",
				   json_string_value(json_object_get(item, "image")));
		TRY(route_embed_in(page, "source", selection, buffer_text(&query), NULL));
	}
	return NULL;
}

static struct error *embed_hottest(struct route_page *page, const char *selection,
				   const char *order, size_t most)
{
	SCOPED(buffer_free) struct buffer query = { 0 };
	const json_t *functions;

	buffer_printf(&query, "%slimit=%zu", order, most);
	TRY(route_embed_in(page, "functions", selection, buffer_text(&query), &functions));
	return embed_listed(page, selection, json_object_get(functions, "rows"), most);
}

static struct error *embed_sources_of(struct route_page *page, const char *selection)
{
	const json_t *answer;

	TRY(route_embed(page, "findings", selection, &answer));

	const json_t *findings = json_object_get(answer, "findings");

	for (size_t i = 0; i < json_array_size(findings); i++)
		TRY(embed_listed(page, selection,
				 json_object_get(json_array_get(findings, i), "places"), SIZE_MAX));
	TRY(embed_hottest(page, selection, "", *selection ? SAVED_OF_PART : SAVED_BY_SELF));
	return *selection ? NULL : embed_hottest(page, "", "sort=total&", SAVED_BY_TOTAL);
}

static struct error *embed(struct route_page *page, struct served *served)
{
	return route_embed_selections(page, served, embed_sources_of);
}

const struct route source_routes[] = {
	{ "source", "function image holder all", .answer = answer, .embed = embed },
	{ 0 },
};
