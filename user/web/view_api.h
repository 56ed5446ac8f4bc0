/* SPDX-License-Identifier: GPL-2.0-only */
/* The API of hprof view: the routes of one profile, or of a pair. */
#pragma once

#include <jansson.h>

#include "web/exchange.h"
#include "web/served.h"

struct api view_api(struct served *served);

/* The answer of /server. `served` is NULL for a warehouse. */
json_t *api_describe_server(const char *mode, const struct served *served, bool may_write);
