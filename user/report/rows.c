// SPDX-License-Identifier: GPL-2.0-only
/* A CSV row says itself what encloses it in JSON. */
#include "report/rows.h"

void rows_put(struct rows *rows, json_t *object)
{
	if (rows->json) {
		json_put(rows->json, NULL, object);
		return;
	}

	json_t *row = json_object();

	if (rows->event)
		row = json_with_member(row, "event", json_text(rows->event));
	if (rows->part)
		row = json_with_member(row, "tree", json_text(rows->part));
	csv_put(&rows->csv, json_with_members(row, object));
}
