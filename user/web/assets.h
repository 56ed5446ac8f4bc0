/* SPDX-License-Identifier: GPL-2.0-only */
/* The viewer's files, which the build embeds. */
#pragma once

#include "base/error.h"

struct web_asset {
	const char *name; /* index.html, app.js or app.css */
	const char *type; /* for Content-Type */
	const char *bytes;
	size_t size;
};

/* NULL if there is none of that name. */
const struct web_asset *web_asset_find(const char *name);

/* Fails with ENOTSUP, and says what to install, if the build left the viewer out. */
MUST_CHECK struct error *web_assets_check(void);
