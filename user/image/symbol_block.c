// SPDX-License-Identifier: GPL-2.0-only
/* Flattens named ranges into a symbol table's block. The recorder pays for every instruction. */
#include "image/symbol_block.h"

#include <errno.h>

#define MAX_RESERVED_NAMES (16 * MIB)
#define RADIX_BITS 8
#define RADIX (1 << RADIX_BITS)

/* A sweep over the sorted ranges. Those that have begun wait in a heap, the best on top. */
struct sweep {
	symbol_range_preference *prefer;
	VECTOR(struct symbol_range *) heap;
	struct buffer *block, names;
	const struct symbol_range *last; /* of the block's last entry */
	uint64_t base;
};

static size_t leading_underscores(const struct symbol_range *range)
{
	size_t count = 0;

	while (count < range->length && range->name[count] == '_')
		count++;
	return count;
}

bool symbol_range_better_symbol(const struct symbol_range *a, const struct symbol_range *b)
{
	if (a->start != b->start)
		return a->start > b->start;
	if (a->end != b->end)
		return a->end < b->end;
	if ((a->rank ^ b->rank) & ~RANK_BINDING)
		return a->rank > b->rank;
	if (leading_underscores(a) != leading_underscores(b))
		return leading_underscores(a) < leading_underscores(b);
	if (a->rank != b->rank)
		return a->rank > b->rank;
	if (a->length != b->length)
		return a->length < b->length;
	return memcmp(a->name, b->name, a->length) < 0;
}

bool symbol_is_assembler_label(const char *name, size_t length)
{
	if (length < 2)
		return false;
	if (name[0] == '$')
		return (name[1] == 'x' || name[1] == 'd') && (length == 2 || name[2] == '.');
	return name[0] == '.' && name[1] == 'L';
}

static void sort_by_digit(const struct symbol_range *from, struct symbol_range *to, size_t count,
			  unsigned int shift)
{
	size_t next[RADIX] = { 0 }, total = 0;

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % RADIX]++;
	for (size_t digit = 0; digit < RADIX; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % RADIX]++] = from[i];
}

bool symbol_ranges_sort(struct symbol_range *ranges, size_t count)
{
	size_t ordered = 1;
	uint64_t varying = 0;

	while (ordered < count && ranges[ordered - 1].start <= ranges[ordered].start)
		ordered++;
	if (ordered >= count)
		return true;

	SCOPED(drop_memory) struct symbol_range *spare = reallocarray(NULL, count, sizeof(*spare));
	struct symbol_range *from = ranges;

	if (!spare)
		return false;
	for (size_t i = 1; i < count; i++)
		varying |= ranges[i].start ^ ranges[0].start;
	for (unsigned int shift = 0; shift < 64; shift += RADIX_BITS) {
		struct symbol_range *to = from == ranges ? spare : ranges;

		if ((varying >> shift) % RADIX) {
			sort_by_digit(from, to, count, shift);
			from = to;
		}
	}
	if (from != ranges)
		memcpy(ranges, from, count * sizeof(*ranges));
	return true;
}

static bool heap_push(struct sweep *sweep, struct symbol_range *range)
{
	size_t at = sweep->heap.count;

	if (!vector_push(&sweep->heap, range))
		return false;
	for (; at && sweep->prefer(range, sweep->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		sweep->heap.items[at] = sweep->heap.items[(at - 1) / 2];
	sweep->heap.items[at] = range;
	return true;
}

static void heap_pop(struct sweep *sweep)
{
	struct symbol_range **items = sweep->heap.items;
	size_t count = --sweep->heap.count, at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && sweep->prefer(items[child + 1], items[child]))
			child++;
		if (!sweep->prefer(items[child], items[count]))
			break;
		items[at] = items[child];
	}
	items[at] = items[count];
}

static struct error *store_name(struct sweep *sweep, struct symbol_range *range)
{
	size_t size = (size_t)range->length + 1;

	if (size > SYMBOL_BLOCK_MAX_NAMES_SIZE - sweep->names.size)
		return error_coded(EFBIG, "its symbols' names exceed the limit of %zu MiB",
				   SYMBOL_BLOCK_MAX_NAMES_SIZE / MIB);

	uint8_t *to = buffer_room(&sweep->names, size);

	TRY_ALLOC(to);
	memcpy(to, range->name, range->length);
	to[range->length] = '\0';
	range->stored = sweep->names.size;
	sweep->names.size += size;
	return NULL;
}

static struct error *emit(struct sweep *sweep, struct symbol_range *range, uint64_t start,
			  uint64_t end)
{
	struct symbol_block_entry *entry = (void *)buffer_room(sweep->block, sizeof(*entry));

	TRY_ALLOC(entry);
	if (range == sweep->last) {
		entry--;
	} else {
		if (!range->stored)
			TRY(store_name(sweep, range));
		entry->offset = start - sweep->base;
		entry->name = range->stored;
		sweep->block->size += sizeof(*entry);
		sweep->last = range;
	}
	entry->size = MIN(end - sweep->base - entry->offset, UINT32_MAX);
	return NULL;
}

/* Names the addresses from `at` up to `limit`, where the next range begins. */
static struct error *advance(struct sweep *sweep, uint64_t at, uint64_t limit)
{
	while (sweep->heap.count) {
		struct symbol_range *best = sweep->heap.items[0];
		uint64_t end = MIN(best->end, limit);

		if (end > at) {
			TRY(emit(sweep, best, at, end));
			at = end;
		}
		if (best->end > limit)
			break;
		heap_pop(sweep);
	}
	return NULL;
}

/* Growing step by step would copy the names several times over. */
static bool make_room(struct sweep *sweep, const struct symbol_range *ranges, size_t count)
{
	size_t names_size = 1;

	for (size_t i = 0; i < count; i++)
		names_size += ranges[i].length + 1;
	names_size = MIN(names_size, MAX_RESERVED_NAMES);
	return buffer_room(&sweep->names, names_size) &&
	       buffer_room(sweep->block, sizeof(struct symbol_block_header) +
						 count * sizeof(struct symbol_block_entry) +
						 names_size);
}

static struct error *flatten(struct sweep *sweep, struct symbol_range *ranges, size_t count)
{
	struct symbol_block_header header = { 0 };

	TRY_ALLOC(make_room(sweep, ranges, count));
	buffer_put(sweep->block, &header, sizeof(header));
	buffer_put_u8(&sweep->names, 0); /* so that no name is stored at 0 */
	TRY_ALLOC(!sweep->block->failed && !sweep->names.failed);
	for (size_t i = 0; i < count; i++) {
		struct symbol_range *range = &ranges[i];
		uint64_t next = i + 1 < count ? ranges[i + 1].start : UINT64_MAX;

		if (sweep->heap.count || range->end > next) {
			TRY_ALLOC(heap_push(sweep, range));
			TRY(advance(sweep, range->start, next));
		} else if (range->end > range->start) {
			TRY(emit(sweep, range, range->start, range->end));
		}
	}
	header.count = (sweep->block->size - sizeof(header)) / sizeof(struct symbol_block_entry);
	header.names_size = sweep->names.size;
	memcpy(sweep->block->bytes, &header, sizeof(header));
	buffer_put(sweep->block, sweep->names.bytes, sweep->names.size);
	TRY_ALLOC(!sweep->block->failed);
	return NULL;
}

struct error *symbol_block_write(struct symbol_range *ranges, size_t count, uint64_t base,
				 symbol_range_preference *prefer, struct buffer *block)
{
	struct sweep sweep = { .prefer = prefer, .block = block, .base = base };

	TRY_ALLOC(symbol_ranges_sort(ranges, count));

	struct error *error = flatten(&sweep, ranges, count);

	vector_free(&sweep.heap);
	buffer_free(&sweep.names);
	return error;
}
