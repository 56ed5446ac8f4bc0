/* SPDX-License-Identifier: GPL-2.0-only */
/* anchor.xml, which has a CUBE4 profile's three dimensions: metrics, call paths and locations. */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "base/vector.h"
#include "formats/importer.h"

#define CUBE_ANCHOR "anchor.xml"
#define CUBE_MAX_ITEMS (1 << 24) /* of each kind */
#define CUBE_NO_PARENT UINT32_MAX

/* No string is NULL. */
struct cube_metric {
	uint32_t id;
	const char *name, *kind, *data_type, *unit;
};

struct cube_region {
	const char *name, *mangled_name;
	const char *module; /* a source file, or a library such as "MPI" */
	uint32_t line;
};

/* Other items are named by their indices. */
struct cube_call_path {
	uint32_t id, parent, region;
};

struct cube_process {
	const char *name;
	uint32_t rank;
};

struct cube_location {
	const char *name;
	uint32_t id, process;
};

/* Zeroed, it is empty. */
struct cube_anchor {
	const char *creator; /* or NULL */
	bool is_clustered;
	VECTOR(struct cube_metric) metrics;
	VECTOR(struct cube_region) regions;
	VECTOR(struct cube_call_path) call_paths; /* in preorder */
	VECTOR(struct cube_process) processes;
	VECTOR(struct cube_location) locations; /* by ID, which is their column in a row */
	struct strings strings;
};

/* `member` may be gzipped, and then grow to `limit` bytes. */
MUST_CHECK struct error *cube_anchor_read(struct cube_anchor *anchor, const struct import *import,
					  struct cursor member, size_t limit);

/* Also serves as SCOPED(cube_anchor_free). */
void cube_anchor_free(struct cube_anchor *anchor);
