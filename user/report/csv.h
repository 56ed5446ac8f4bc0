/* SPDX-License-Identifier: GPL-2.0-only */
/* CSV as RFC 4180 has it, from the objects that a view would write as JSON. */
#pragma once

#include "report/json.h"

/* Set `output`, and zero the rest. */
struct csv_stream {
	struct output *output;
	bool has_heading;
};

/*
 * Consumes an object, and writes it as a row. The first gives the heading, so all have the same
 * keys. The members of an inner object are columns such as "lost.throttled", an array of strings is
 * joined with ';', and null is an empty cell. Text that a spreadsheet would take for a formula, a
 * number or a date gets a ' before it.
 */
void csv_put(struct csv_stream *csv, json_t *object);
