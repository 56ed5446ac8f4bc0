// SPDX-License-Identifier: GPL-2.0-only
/* Most names of a run are those of the run before, so look-ups are batched and remembered. */
#include "warehouse/symbols.h"

#include <inttypes.h>
#include <xxhash.h>

struct newcomer {
	struct digest digest;
	const struct summary_row *row;
};

static XXH128_hash_t hash_of(enum symbol_kind kind, const char *name)
{
	return XXH3_128bits_withSeed(name, strlen(name), kind);
}

struct digest symbol_digest(enum symbol_kind kind, const char *name)
{
	XXH128_hash_t hash = hash_of(kind, name);

	return digest_from_halves(hash.high64, hash.low64);
}

static int compare_events(const void *a, const void *b)
{
	return strcmp((*(const struct run_total *const *)a)->event,
		      (*(const struct run_total *const *)b)->event);
}

struct error *intern_events(struct warehouse *warehouse, const struct run_summary *summary,
			    int64_t *ids)
{
	SCOPED(drop_vector) VECTOR(const struct run_total *) sorted = { 0 };

	vector_for_each(total, &summary->totals)
		TRY_ALLOC(vector_push(&sorted, total));
	vector_sort(&sorted, compare_events);
	vector_for_each(total, &sorted)
		TRY(sql_find_or_add(warehouse->sql, &ids[*total - summary->totals.items],
				    "SELECT id FROM events WHERE name = $1",
				    "INSERT INTO events (name) VALUES ($1) ON CONFLICT DO NOTHING",
				    SQL_VALUES(sql_string((*total)->event))));
	return NULL;
}

static int64_t known_id(const struct warehouse *warehouse, const struct summary_row *row)
{
	XXH128_hash_t hash = hash_of(row->kind, row->name);

	return (int64_t)map_get(&warehouse->known_symbols, hash.high64, hash.low64);
}

static struct error *learn(struct warehouse *warehouse, const struct newcomer *newcomers,
			   size_t count)
{
	SCOPED(drop_vector) VECTOR(struct sql_value) digests = { 0 };
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	uint64_t high, low;

	for (size_t i = 0; i < count; i++)
		if (!known_id(warehouse, newcomers[i].row))
			TRY_ALLOC(vector_push(&digests, sql_string(newcomers[i].digest.text)));
	TRY(sql_query_among(warehouse->sql, &rows,
			    "SELECT digest, id FROM symbols WHERE digest IN ...", NULL,
			    digests.items, digests.count));
	while (sql_next(&rows))
		/* NOLINTNEXTLINE(cert-err34-c): sixteen digits cannot overflow. */
		if (sscanf(sql_string_at(&rows, 0), "%16" SCNx64 "%16" SCNx64, &high, &low) == 2)
			TRY_ALLOC(map_put(&warehouse->known_symbols, high, low,
					  sql_integer_at(&rows, 1)));
	return NULL;
}

static int compare_newcomers(const void *left, const void *right)
{
	const struct newcomer *a = left, *b = right;

	return strcmp(a->digest.text, b->digest.text) ?: COMPARE(a->row, b->row);
}

static struct error *add_symbol(struct warehouse *warehouse, const struct newcomer *newcomer)
{
	const struct summary_row *row = newcomer->row;

	return sql_query(warehouse->sql, NULL,
			 "INSERT INTO symbols (digest, kind, name, image) VALUES ($1, $2, $3, $4) "
			 "ON CONFLICT DO NOTHING",
			 SQL_VALUES(sql_string(newcomer->digest.text),
				    sql_string(symbol_kind_name(row->kind)), sql_string(row->name),
				    sql_string(row->image)));
}

struct error *intern_symbols(struct warehouse *warehouse, const struct run_summary *summary,
			     int64_t *ids)
{
	SCOPED(drop_vector) VECTOR(struct newcomer) newcomers = { 0 };
	size_t count = 0;

	vector_for_each(row, &summary->rows)
		if (!known_id(warehouse, row))
			TRY_ALLOC(vector_push(
				&newcomers,
				(struct newcomer){ symbol_digest(row->kind, row->name), row }));
	vector_sort(&newcomers, compare_newcomers);
	vector_for_each(newcomer, &newcomers)
		if (!count ||
		    strcmp(newcomer->digest.text, newcomers.items[count - 1].digest.text) != 0)
			newcomers.items[count++] = *newcomer;
	TRY(learn(warehouse, newcomers.items, count));
	for (size_t i = 0; i < count; i++)
		if (!known_id(warehouse, newcomers.items[i].row))
			TRY(add_symbol(warehouse, &newcomers.items[i]));
	TRY(learn(warehouse, newcomers.items, count));
	vector_for_each(row, &summary->rows)
		*ids++ = known_id(warehouse, row);
	return NULL;
}
