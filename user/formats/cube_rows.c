// SPDX-License-Identifier: GPL-2.0-only
/* Both files have their writer's byte order, which only the index tells. */
#include "formats/cube_rows.h"

#include <strings.h>
#include <zlib.h>

#define PACKED_MAGIC "Z" CUBE_DATA_MAGIC

/* clang-format off */
#define UNSIGNED(name, size) { name, size, 0, size, false, false }
#define SIGNED(name, size) { name, size, 0, size, false, true }
#define REAL(name, size, sum_at) { name, size, sum_at, sizeof(double), true, true }

/* A 64-bit count with its top bit set is a difference of counters that fell below 0. */
static const struct cube_type types[] = {
	UNSIGNED("UINT8", 1), UNSIGNED("CHAR", 1), SIGNED("INT8", 1),
	UNSIGNED("UINT16", 2), UNSIGNED("UNSIGNED SHORT INT", 2),
	SIGNED("INT16", 2), SIGNED("SHORT INT", 2), SIGNED("SIGNED SHORT INT", 2),
	UNSIGNED("UINT32", 4), UNSIGNED("UNSIGNED INT", 4),
	SIGNED("INT32", 4), SIGNED("INT", 4), SIGNED("SIGNED INT", 4),
	SIGNED("UINT64", 8), SIGNED("UNSIGNED INTEGER", 8),
	SIGNED("INT64", 8), SIGNED("INTEGER", 8), SIGNED("SIGNED INTEGER", 8),
	REAL("DOUBLE", 8, 0), REAL("FLOAT", 8, 0),
	REAL("TAU_ATOMIC", 36, 20), /* count, minimum, maximum, sum, sum of squares */
};
/* clang-format on */

const struct cube_type *cube_find_type(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!strcasecmp(name, types[i].name))
			return &types[i];
	return NULL;
}

static int by_id(const void *a, const void *b, void *context)
{
	const struct cube_call_path *paths = context;

	return COMPARE(paths[*(const uint32_t *)a].id, paths[*(const uint32_t *)b].id);
}

static bool number_children_first(const struct cube_call_path *paths, size_t count,
				  uint32_t *call_path_at)
{
	/* At first a node's count of children, and from its turn on the next one's number. */
	SCOPED(drop_memory) uint32_t *children = calloc(count + 1, sizeof(*children));
	uint32_t next = 0;

	if (!children)
		return false;
	for (size_t i = 0; i < count; i++)
		if (paths[i].parent != CUBE_NO_PARENT)
			children[paths[i].parent]++;
	for (size_t i = 0; i < count; i++) {
		uint32_t parent = paths[i].parent, own = children[i];

		call_path_at[parent == CUBE_NO_PARENT ? next++ : children[parent]++] = i;
		children[i] = next;
		next += own;
	}
	return true;
}

bool cube_number_call_paths(const struct cube_anchor *anchor, enum cube_order order,
			    uint32_t *call_path_at)
{
	size_t count = anchor->call_paths.count;

	if (order == CUBE_CHILDREN_FIRST)
		return number_children_first(anchor->call_paths.items, count, call_path_at);
	for (size_t i = 0; i < count; i++)
		call_path_at[i] = i;
	if (order == CUBE_BY_ID)
		qsort_r(call_path_at, count, sizeof(*call_path_at), by_id,
			anchor->call_paths.items);
	return true;
}

static uint64_t take_number(const struct cube_rows *rows, struct cursor *from, size_t size)
{
	uint64_t number = cursor_little_endian(from, size);

	return rows->is_big_endian ? __builtin_bswap64(number) >> (64 - 8 * size) : number;
}

static bool take_magic(struct cursor *from, const char *magic)
{
	size_t size = strlen(magic);

	return cursor_left(from) >= size && !memcmp(from->at, magic, size) &&
	       cursor_bytes(from, size);
}

static struct error *damaged(const struct cube_rows *rows, const struct cursor *at,
			     const char *cause)
{
	return import_damaged(rows->import, cursor_offset(at), "%s", cause);
}

static struct error *read_index(struct cube_rows *rows, struct cursor index)
{
	if (!take_magic(&index, CUBE_INDEX_MAGIC))
		return damaged(rows, &index, "an index lacks its signature");

	uint32_t one = cursor_u32(&index);

	rows->is_big_endian = one != 1;
	cursor_u16(&index); /* the version */

	uint8_t form = cursor_u8(&index);
	bool is_dense = form == CUBE_INDEX_DENSE;
	size_t count = is_dense ? rows->call_path_count : take_number(rows, &index, 4);

	if (index.failed || (one != 1 && one != __builtin_bswap32(1)) ||
	    (!is_dense && form != CUBE_INDEX_SPARSE))
		return damaged(rows, &index, "an index has a bad header");
	if (!is_dense && count * 4 != cursor_left(&index))
		return damaged(rows, &index, "an index is not as long as it says");
	for (size_t row = 0; row < count; row++) {
		size_t number = is_dense ? row : take_number(rows, &index, 4);

		if (number >= rows->call_path_count)
			return damaged(rows, &index, "a row belongs to no call path");
		TRY_ALLOC(vector_push(&rows->call_paths, rows->call_path_at[number]));
	}
	return NULL;
}

/* A table of where each row belongs, where it lies and how long it is, and then zlib streams. */
static struct error *unpack_rows(struct cube_rows *rows, struct cursor data, size_t row_size)
{
	size_t size = rows->call_paths.count * row_size, entry_size = 3 * sizeof(uint64_t);
	uint64_t count = take_number(rows, &data, 8), filled = 0, used = 0;

	if (data.failed || count > cursor_left(&data) / entry_size)
		return damaged(rows, &data, "a table of compressed rows is cut short");

	struct cursor table = cursor_part(&data, count * entry_size);

	TRY_ALLOC(rows->values = rows->unpacked = calloc(size + 1, 1));
	while (cursor_left(&table)) {
		uint64_t to = take_number(rows, &table, 8), from = take_number(rows, &table, 8);
		uint64_t length = take_number(rows, &table, 8);
		uLongf unpacked = row_size;

		if (!length) /* Cube leaves room for rows that it does not write */
			continue;
		if (to >= size || to % row_size || from > cursor_left(&data) ||
		    length > cursor_left(&data) - MAX(from, used) || filled == size)
			return damaged(rows, &table, "a compressed row is out of place");
		if (uncompress(rows->unpacked + to, &unpacked, data.at + from, length) != Z_OK ||
		    unpacked != row_size)
			return import_damaged(rows->import, cursor_offset(&data) + from,
					      "a compressed row does not unpack");
		filled += row_size;
		used += length;
	}
	return filled == size ? NULL : damaged(rows, &table, "compressed rows are missing");
}

struct error *cube_rows_read(struct cube_rows *rows, struct cursor index, struct cursor data,
			     uint64_t *budget)
{
	TRY(read_index(rows, index));

	bool is_packed = take_magic(&data, PACKED_MAGIC);
	size_t row_size = rows->column_count * rows->type->size;
	uint64_t size = (uint64_t)rows->call_paths.count * row_size;

	if (!is_packed && !take_magic(&data, CUBE_DATA_MAGIC))
		return damaged(rows, &data, "a metric's data lack their signature");
	if (rows->call_paths.count > rows->call_path_count)
		return damaged(rows, &index, "an index has more rows than there are call paths");
	rows->offset = cursor_offset(&data);
	rows->values = data.at;
	if (!is_packed)
		return size == cursor_left(&data)
			       ? NULL
			       : damaged(rows, &data, "a metric's data do not fit its index");
	if (size > MIN(*budget, INPUT_MAX_UNPACKED_SIZE))
		return import_refused(
			rows->import, rows->offset,
			"a metric unpacks to %ju MiB, which is past the limit; have Cube write it uncompressed",
			(uintmax_t)(size / MIB));
	*budget -= size;
	return unpack_rows(rows, data, row_size);
}

long double cube_rows_value(const struct cube_rows *rows, size_t row, size_t column)
{
	const struct cube_type *type = rows->type;
	size_t at = (row * rows->column_count + column) * type->size + type->sum_at;
	struct cursor value = cursor_over(rows->values + at, type->sum_size);
	uint64_t bits = take_number(rows, &value, type->sum_size);
	uint64_t sign = type->is_signed ? (uint64_t)0x80 << 8 * ((type->sum_size - 1) & 7) : 0;
	double real;

	if (!type->is_real)
		return (long double)(bits ^ sign) - (long double)sign;
	memcpy(&real, &bits, sizeof(real));
	return real;
}

void cube_rows_free(struct cube_rows *rows)
{
	vector_free(&rows->call_paths);
	free(rows->unpacked);
}
