/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The context tree of meta.db. It has a level for each function, inlined call, loop, line and
 * instruction. All those from one real call to the next make one of hprof's frames.
 */
#pragma once

#include "base/strings.h"
#include "formats/builder.h"
#include "formats/hpctoolkit_file.h"

struct database_context {
	uint64_t offset;
	uint32_t parent;
	uint32_t depth;	  /* in frames: 0 for the global context and the entry points */
	uint32_t nesting; /* in contexts of its frame: 0 for the first */
	uint32_t stack;	  /* 0 until it is asked for */
	bool is_cut;
};

/* Set `meta` and `builder`, and zero the rest. */
struct database_contexts {
	struct database_file *meta;
	struct builder *builder;

	VECTOR(struct database_context) all; /* parents first, from the global context at 0 */
	struct map indices;		     /* by ID, plus 1 */

	VECTOR(uint32_t) callers, members;
	VECTOR(struct recording_scope) scopes;
	struct strings names;
};

MUST_CHECK struct error *database_contexts_read(struct database_contexts *contexts);

/* False for an ID that only the other files know: hpcprof leaves instructions out of the tree. */
static inline bool database_contexts_find(const struct database_contexts *contexts, uint32_t id,
					  uint32_t *index)
{
	uint32_t number = map_get(&contexts->indices, id, 0);

	*index = number ? number - 1 : 0;
	return number;
}

/* Sets the sample's stack and stop. */
MUST_CHECK struct error *database_contexts_place(struct database_contexts *contexts, uint32_t index,
						 struct recording_sample *sample);

void database_contexts_free(struct database_contexts *contexts);
