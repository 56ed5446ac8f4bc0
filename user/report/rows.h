/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a view's rows go when they are for programs: into JSON arrays, or into one CSV table. */
#pragma once

#include "report/csv.h"

struct rows {
	struct output *output;
	struct json_stream *json; /* NULL for CSV */
	struct csv_stream csv;

	/* In CSV each is a first column, unless it is NULL. */
	const char *event, *part;
};

static inline void rows_begin(struct rows *rows, const char *key)
{
	if (rows->json)
		json_begin_array(rows->json, key);
}

/* Consumes the object. */
void rows_put(struct rows *rows, json_t *object);

static inline void rows_end(struct rows *rows)
{
	if (rows->json)
		json_end(rows->json);
}
