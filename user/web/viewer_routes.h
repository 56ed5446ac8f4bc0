/* SPDX-License-Identifier: GPL-2.0-only */
/* What the routes of the viewer's own views share. */
#pragma once

#include "profile/flat.h"
#include "web/route.h"

/* The size of a list that the viewer offers as a menu. */
#define MAX_MENU_ITEMS 500

/* Works out the opening page of one profile, so that it is there when its link is. */
void route_prepare_opening(struct served *served);

/* The choice's key, `what`, and the values of `names`, which end with NULL. NULL without memory. */
const char *route_key(struct buffer *key, const struct route_request *request,
		      const struct served_choice *choice, const char *what,
		      const char *const *names);

/* Whether `typed` is `text`, which may be NULL, as it is or as an answer has escaped it. */
bool route_names(const char *typed, const char *text);

/* A function of that label, or else name, in the image of that name unless that is NULL. */
MUST_CHECK struct error *route_find_function(const struct profile *profile, const char *name,
					     const char *image,
					     const struct profile_function **found);

/* flat_view_build(), kept between requests. */
MUST_CHECK struct error *route_flat_view(struct served *served, const struct served_choice *choice,
					 unsigned int keys, enum flat_order order,
					 const struct flat_view **view);

/* The members `image` and `kernel`. */
json_t *json_with_image(json_t *object, const struct profile *profile, uint32_t image);

/*
 * Calls `embed` with the query of each selection that a saved page offers, while there is room: ""
 * first, and then the other events, and the heaviest regions, ranks and threads.
 */
MUST_CHECK struct error *route_embed_selections(struct route_page *page, struct served *served,
						struct error *(*embed)(struct route_page *page,
								       const char *selection));

/* route_embed() of two queries joined, either of which may be "". */
MUST_CHECK struct error *route_embed_in(struct route_page *page, const char *path,
					const char *selection, const char *query,
					const json_t **answer);

/* Adds a `limit` of at most `most` items, and less if the page is short of room. */
MUST_CHECK struct error *route_embed_limited(struct route_page *page, const char *path,
					     const char *selection, const char *query, size_t most);
