/* SPDX-License-Identifier: GPL-2.0-only */
/* One metric's values: N.index says which call paths have a row, and N.data has the rows. */
#pragma once

#include "formats/cube_anchor.h"

#define CUBE_INDEX_MAGIC "CUBEX.INDEX"
#define CUBE_DATA_MAGIC "CUBEX.DATA"

enum {
	CUBE_INDEX_SPARSE = 1,
	CUBE_INDEX_DENSE = 3
};

/* How a metric numbers the call paths. */
enum cube_order {
	CUBE_PREORDER,	     /* EXCLUSIVE */
	CUBE_CHILDREN_FIRST, /* INCLUSIVE: all children of a node, and then down into each */
	CUBE_BY_ID,	     /* SIMPLE */
	CUBE_ORDERS
};

/* A kind of value that can be added up. */
struct cube_type {
	const char *name;
	uint8_t size;
	uint8_t sum_at, sum_size; /* of the number in it that counts */
	bool is_real, is_signed;
};

struct cube_rows {
	/* The caller sets these, and zeroes the rest. */
	const struct import *import;
	const struct cube_type *type;
	const uint32_t *call_path_at; /* by number in the metric's order */
	size_t call_path_count, column_count;

	VECTOR(uint32_t) call_paths; /* of each row */
	const uint8_t *values;
	uint8_t *unpacked;
	uint64_t offset; /* of the values, or of their compressed form */
	bool is_big_endian;
};

/* NULL for minima, maxima, histograms and the like. */
const struct cube_type *cube_find_type(const char *name);

/* Fills `call_path_at`, which has room for every call path. False if memory ran out. */
MUST_CHECK bool cube_number_call_paths(const struct cube_anchor *anchor, enum cube_order order,
				       uint32_t *call_path_at);

/* What it unpacks comes off the `budget` of bytes. */
MUST_CHECK struct error *cube_rows_read(struct cube_rows *rows, struct cursor index,
					struct cursor data, uint64_t *budget);

long double cube_rows_value(const struct cube_rows *rows, size_t row, size_t column);

/* Also serves as SCOPED(cube_rows_free). */
void cube_rows_free(struct cube_rows *rows);
