// SPDX-License-Identifier: GPL-2.0-only
/* The tables of a profile's routes, in the order in which a page of --html needs them. */
#include "web/route.h"

const struct route *const route_tables[] = {
	overview_routes, diff_routes,	  tree_routes,	function_routes,
	source_routes,	 timeline_routes, ranks_routes, NULL,
};
