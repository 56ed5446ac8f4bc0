// SPDX-License-Identifier: GPL-2.0-only
#include "web/viewer_routes.h"

#include <errno.h>

#include "base/text.h"

#define MAX_SAVED_SELECTIONS 48
#define MAX_SAVED_OF_KIND 16
/* Each selection is a pass over the profile's costs. */
#define MAX_SAVED_COSTS 4000000
#define MIN_ROOM (32 * KIB)
#define BYTES_OF_ITEM 250
#define ANSWERS_IN_ROOM 3
#define MIN_ITEMS 50

void route_prepare_opening(struct served *served)
{
	static const char *const paths[] = { "summary", "findings", "functions" };

	/* Whoever asks again hears of any error. */
	for (size_t i = 0; served->side_count == 1 && i < ARRAY_SIZE(paths); i++) {
		SCOPED(buffer_free) struct buffer answer = { 0 };

		error_free(route_answer(served, paths[i], "", &answer));
	}
	served_trim(served);
}

const char *route_key(struct buffer *key, const struct route_request *request,
		      const struct served_choice *choice, const char *what,
		      const char *const *names)
{
	buffer_printf(key, "%s %s", what, choice->key);
	for (; names && *names; names++)
		text_put_parameter(key, *names, query_text(request->query, *names));
	return *buffer_text(key) ? buffer_text(key) : NULL;
}

bool route_names(const char *typed, const char *text)
{
	SCOPED(buffer_free) struct buffer escaped = { 0 };

	return text &&
	       (!strcmp(typed, text) ||
		(strchr(typed, '\\') && !strcmp(typed, text_put_printable(&escaped, text))));
}

struct error *route_find_function(const struct profile *profile, const char *name,
				  const char *image, const struct profile_function **found)
{
	*found = NULL;
	interned_for_each(function, &profile->functions) {
		if (function->is_loop ||
		    (image && !route_names(image, profile->images.items[function->image].name)))
			continue;
		if (route_names(name, function->label)) {
			*found = function;
			return NULL;
		}
		if (!*found && route_names(name, function->name))
			*found = function;
	}
	return *found ? NULL : error_coded(ENOENT, "the selection has no samples in '%s'", name);
}

static void free_view(void *view)
{
	flat_view_free(view);
	free(view);
}

DEFINE_DROP(view, struct flat_view, free_view)

struct error *route_flat_view(struct served *served, const struct served_choice *choice,
			      unsigned int keys, enum flat_order order,
			      const struct flat_view **view)
{
	SCOPED(buffer_free) struct buffer key = { 0 };

	buffer_printf(&key, "flat %x %d %s", keys, order, choice->key);
	TRY_ALLOC(!key.failed);
	*view = served_find(served, buffer_text(&key));
	if (*view)
		return NULL;

	SCOPED(drop_view) struct flat_view *fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(*view = fresh);
	TRY(flat_view_build(choice->profile, &choice->selection, keys, order, fresh));
	return served_keep(served, buffer_text(&key), take(fresh), free_view);
}

json_t *json_with_image(json_t *object, const struct profile *profile, uint32_t image)
{
	const struct profile_image *own = image ? &profile->images.items[image] : NULL;
	bool is_kernel = own && (own->kind == IMAGE_KERNEL || own->kind == IMAGE_MODULE);

	object = json_with_member(object, "image", json_text(own ? own->name : NULL));
	return json_with_member(object, "kernel", json_boolean(is_kernel));
}

struct error *route_embed_in(struct route_page *page, const char *path, const char *selection,
			     const char *query, const json_t **answer)
{
	SCOPED(buffer_free) struct buffer joined = { 0 };

	buffer_printf(&joined, "%s%s%s", selection, *selection && *query ? "&" : "", query);
	TRY_ALLOC(!joined.failed);
	return route_embed(page, path, buffer_text(&joined), answer);
}

struct error *route_embed_limited(struct route_page *page, const char *path, const char *selection,
				  const char *query, size_t most)
{
	size_t limit = MIN(most, route_page_room(page) / ANSWERS_IN_ROOM / BYTES_OF_ITEM);
	const json_t *answer = NULL;

	/* Names may be far longer than usual. */
	for (limit = MAX(limit, MIN_ITEMS); !answer && limit >= MIN_ITEMS; limit /= 8) {
		SCOPED(buffer_free) struct buffer limited = { 0 };

		buffer_printf(&limited, "%s%slimit=%zu", query, *query ? "&" : "", limit);
		TRY(route_embed_in(page, path, selection, buffer_text(&limited), &answer));
	}
	return NULL;
}

struct error *route_embed_selections(struct route_page *page, struct served *served,
				     struct error *(*embed)(struct route_page *page,
							    const char *selection))
{
	static const struct {
		const char *list, *member, *parameter;
	} menus[] = {
		{ "events", "name", "event" },
		{ "regions", "name", "region" },
		{ "ranks", "rank", "rank" },
		{ "threads", "tid", "tid" },
	};
	size_t costs = served->sides[served->side_count - 1].profile.costs.count;
	size_t left = MIN(MAX_SAVED_SELECTIONS, MAX_SAVED_COSTS / MAX(costs, 1));
	const json_t *summary;

	TRY(route_embed(page, "summary", "", &summary));
	TRY(embed(page, ""));
	if (served->side_count == DIFF_SIDES)
		TRY(embed(page, "side=a"));
	for (size_t menu = 0; menu < ARRAY_SIZE(menus); menu++) {
		const json_t *list = json_object_get(summary, menus[menu].list);
		const json_t *shown = json_object_get(json_object_get(summary, "event"), "name");
		size_t count = json_array_size(list);

		if (count == 1 && strcmp(menus[menu].parameter, "region") != 0)
			continue;
		for (size_t i = 0; i < MIN(count, MAX_SAVED_OF_KIND) && left; i++) {
			SCOPED(buffer_free) struct buffer query = { 0 }, number = { 0 };
			const json_t *value =
				json_object_get(json_array_get(list, i), menus[menu].member);

			if (route_page_room(page) < MIN_ROOM || (!menu && json_equal(value, shown)))
				continue;
			buffer_printf(&number, "%lld", json_integer_value(value));
			text_put_parameter(&query, menus[menu].parameter,
					   json_string_value(value) ?: buffer_text(&number));
			TRY(embed(page, buffer_text(&query)));
			served_trim(served);
			left--;
		}
	}
	return NULL;
}
