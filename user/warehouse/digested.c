// SPDX-License-Identifier: GPL-2.0-only
/* Strings and varints. Each list has a 1 before each item, and ends with a 0. */
#include "warehouse/digested.h"

#include <errno.h>

#include "base/cursor.h"

static void put_item(struct buffer *to, const char *name, const char *text, const uint64_t *figures,
		     size_t count)
{
	buffer_put_u8(to, true);
	buffer_put_string(to, name);
	buffer_put_string(to, text);
	for (size_t i = 0; i < count; i++)
		buffer_put_varint(to, figures[i]);
}

#define PUT_ITEM(to, name, text, ...)                               \
	put_item(to, name, text, (const uint64_t[]){ __VA_ARGS__ }, \
		 sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

void digested_encode(const struct digested *digested, struct buffer *to)
{
	const struct run_summary *summary = &digested->summary;
	struct recording_tag entry;
	struct time_text room;

	buffer_put_string(to, digested->content.text);
	PUT_ITEM(to, summary->name, summary->command, summary->recorded_time, summary->duration_ns,
		 summary->ranks, summary->is_damaged);
	for (size_t at = 0; run_key_next(&digested->key, &at, &entry, &room);)
		put_item(to, entry.key, entry.value, NULL, 0);
	buffer_put_u8(to, false);
	vector_for_each(total, &summary->totals)
		PUT_ITEM(to, total->event, total->unit, total->samples, total->weight,
			 total->decimals, total->is_exact, total->is_summed);
	buffer_put_u8(to, false);
	vector_for_each(row, &summary->rows)
		PUT_ITEM(to, row->name, row->image, row->kind, row->event, row->cost.self_samples,
			 row->cost.self, row->cost.total_samples, row->cost.total);
	buffer_put_u8(to, false);
	vector_for_each(warning, &digested->warnings)
		put_item(to, *warning, NULL, NULL, 0);
	buffer_put_u8(to, false);
}

#define MAX_FIGURES 6

struct item {
	const char *name, *text; /* printable, and "" for none */
	uint64_t figures[MAX_FIGURES];
};

struct decoder {
	struct cursor cursor;
	struct strings *pool;
	bool lacks_memory;
};

static bool next_item(struct decoder *decoder, struct item *item, size_t count)
{
	if (!cursor_u8(&decoder->cursor))
		return false;
	item->name = intern_printable(decoder->pool, cursor_string(&decoder->cursor));
	item->text = intern_printable(decoder->pool, cursor_string(&decoder->cursor));
	for (size_t i = 0; i < count; i++)
		item->figures[i] = cursor_varint(&decoder->cursor);
	decoder->lacks_memory |= !item->name || !item->text;
	return !decoder->lacks_memory && !decoder->cursor.failed;
}

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

static struct error *decode_lists(struct digested *digested, struct decoder *decoder)
{
	struct run_summary *summary = &digested->summary;
	struct item item;
	const uint64_t *figures = item.figures;

	while (next_item(decoder, &item, 0))
		TRY(run_key_set(&digested->key, item.name, item.text));
	while (next_item(decoder, &item, 5))
		TRY_ALLOC(vector_push(&summary->totals,
				      (struct run_total){ item.name, item.text, figures[0],
							  figures[1], figures[2], figures[3],
							  figures[4] }));
	while (next_item(decoder, &item, 6)) {
		struct summary_row row = { figures[0] ? SYMBOL_REGION : SYMBOL_FUNCTION,
					   item.name,
					   unless_empty(item.text),
					   figures[1],
					   { figures[2], figures[3], figures[4], figures[5] } };

		if (figures[1] >= summary->totals.count)
			cursor_fail(&decoder->cursor);
		TRY_ALLOC(vector_push(&summary->rows, row));
	}
	while (next_item(decoder, &item, 0))
		TRY_ALLOC(vector_push(&digested->warnings, item.name));
	return NULL;
}

struct error *digested_decode(struct digested *digested, const void *bytes, size_t size)
{
	struct run_summary *summary = &digested->summary;
	struct decoder decoder = { cursor_over(bytes, size), .pool = &summary->strings };
	const char *content = cursor_string(&decoder.cursor);
	const struct run_key *key = &digested->key;
	struct item item;

	if (is_digest(content) && next_item(&decoder, &item, 4)) {
		memcpy(digested->content.text, content, sizeof(digested->content.text));
		summary->name = unless_empty(item.name);
		summary->command = unless_empty(item.text);
		summary->recorded_time = (int64_t)MIN(item.figures[0], (uint64_t)LATEST_TIME);
		summary->duration_ns = item.figures[1];
		summary->ranks = MIN(item.figures[2], (uint64_t)INT32_MAX);
		summary->is_damaged = item.figures[3];
		TRY(decode_lists(digested, &decoder));
	}
	TRY_ALLOC(!decoder.lacks_memory);
	if (decoder.cursor.failed || cursor_left(&decoder.cursor) || !key->project ||
	    !key->workload || !key->hardware)
		return error_coded(EBADMSG, "the summary of an upload is garbled at offset %zu",
				   cursor_offset(&decoder.cursor));
	return NULL;
}

struct error *digested_check(const struct digested *digested)
{
	const struct run_summary *summary = &digested->summary;
	const char *name = summary->name ?: "the profile";
	SCOPED(map_free) struct map seen = { 0 };
	uint64_t bits = 0;

	vector_for_each(total, &summary->totals) {
		if (strlen(total->event) > KEY_MAX_NAME)
			return error_coded(
				EBADMSG, "%s has an event whose name is over the limit of %d bytes",
				name, KEY_MAX_NAME);
		if (map_get(&seen, (uintptr_t)total->event, 0))
			return error_coded(EBADMSG, "%s has two events named %s", name,
					   total->event);
		TRY_ALLOC(map_put(&seen, (uintptr_t)total->event, 0, true));
		bits |= total->samples | total->weight;
	}
	vector_for_each(row, &summary->rows)
		bits |= row->cost.self_samples | row->cost.self | row->cost.total_samples |
			row->cost.total;
	if ((bits | summary->duration_ns) > INT64_MAX)
		return error_coded(EBADMSG, "%s has a figure over the limit of 2^63 - 1", name);
	return NULL;
}

void digested_free(struct digested *digested)
{
	run_key_free(&digested->key);
	run_summary_free(&digested->summary);
	vector_free(&digested->warnings);
}
