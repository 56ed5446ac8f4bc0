// SPDX-License-Identifier: GPL-2.0-only
/* Collects an image's answers in range maps, and looks them up again. */
#include "image/excerpt.h"

#define MAX_INSTRUCTION_SIZE 15

void excerpt_free(struct excerpt *excerpt)
{
	for (size_t table = 0; table < EXCERPT_TABLES; table++)
		vector_free(&excerpt->tables[table].ranges);
	buffer_free(&excerpt->code);
	strings_free(&excerpt->pool);
	vector_free(&excerpt->strings);
	vector_free(&excerpt->scopes);
	map_free(&excerpt->string_numbers);
	map_free(&excerpt->scope_numbers);
	map_free(&excerpt->code_seen);
	vector_free(&excerpt->frames);
}

static uint32_t fail(struct excerpt *excerpt)
{
	excerpt->failed = true;
	return 0;
}

uint32_t excerpt_add_string(struct excerpt *excerpt, const char *text)
{
	if (!text)
		return 0;

	const char *kept = strings_intern(&excerpt->pool, text);
	uint32_t number = map_get(&excerpt->string_numbers, (uintptr_t)kept, 0);

	if (number)
		return number;
	if (!kept || excerpt->strings.count >= INT32_MAX || !vector_push(&excerpt->strings, kept) ||
	    !map_put(&excerpt->string_numbers, (uintptr_t)kept, 0, excerpt->strings.count))
		return fail(excerpt);
	return excerpt->strings.count;
}

uint32_t excerpt_add_scope(struct excerpt *excerpt, struct excerpt_scope scope)
{
	uint64_t place = (uint64_t)scope.parent << 32 | scope.line;
	uint64_t names = (uint64_t)scope.function << 32 | scope.file;
	uint32_t number = map_get(&excerpt->scope_numbers, place, names);

	if (number)
		return number;
	scope.depth = scope.parent ? excerpt->scopes.items[scope.parent - 1].depth + 1 : 1;
	if (excerpt->scopes.count >= INT32_MAX || !vector_push(&excerpt->scopes, scope) ||
	    !map_put(&excerpt->scope_numbers, place, names, excerpt->scopes.count))
		return fail(excerpt);
	return excerpt->scopes.count;
}

void excerpt_add(struct excerpt *excerpt, enum excerpt_table table, uint64_t start, uint64_t size,
		 uint64_t value)
{
	excerpt->failed |= !range_map_add(&excerpt->tables[table], start, start + size, value);
}

void excerpt_add_symbol(struct excerpt *excerpt, const struct symbol *symbol)
{
	excerpt_add(excerpt, EXCERPT_SYMBOL_STARTS, symbol->offset, symbol->size, symbol->offset);
	excerpt_add(excerpt, EXCERPT_SYMBOL_NAMES, symbol->offset, symbol->size,
		    excerpt_add_string(excerpt, symbol->name));
}

void excerpt_add_code(struct excerpt *excerpt, uint64_t address, const uint8_t *bytes,
		      uint64_t size)
{
	if (map_get(&excerpt->code_seen, address, size))
		return;
	excerpt_add(excerpt, EXCERPT_CODE, address, size, excerpt->code.size - address);
	buffer_put(&excerpt->code, bytes, size);
	excerpt->failed |= !map_put(&excerpt->code_seen, address, size, true);
}

void excerpt_add_frames(struct excerpt *excerpt, enum excerpt_table table, uint64_t address,
			const struct source_frame *frames, size_t count)
{
	struct excerpt_scope scope = { 0 };

	for (size_t i = 0; i < count; i++) {
		scope.function = excerpt_add_string(excerpt, frames[i].function);
		scope.file = excerpt_add_string(excerpt, frames[i].file);
		scope.line = frames[i].line;
		scope.parent = excerpt_add_scope(excerpt, scope);
	}
	excerpt_add(excerpt, table, address, 1, scope.parent);
}

/* Lays the code out by address, so that pieces that touch become one. */
static void join_code(struct excerpt *excerpt)
{
	SCOPED(drop_vector) struct range_map pieces = excerpt->tables[EXCERPT_CODE];
	SCOPED(buffer_free) struct buffer scattered = excerpt->code;

	excerpt->tables[EXCERPT_CODE] = (struct range_map){ 0 };
	excerpt->code = (struct buffer){ 0 };
	map_free(&excerpt->code_seen);
	vector_for_each(piece, &pieces.ranges)
		excerpt_add_code(excerpt, piece->start,
				 scattered.bytes + (piece->start + piece->value),
				 piece->end - piece->start);
}

/* An image is asked about an instruction's first byte, and the answer holds for its others. */
static void cover_instructions(struct excerpt *excerpt, enum excerpt_table table)
{
	SCOPED(drop_vector) struct range_map points = excerpt->tables[table];

	excerpt->tables[table] = (struct range_map){ 0 };
	vector_for_each(point, &points.ranges) {
		bool is_last = point + 1 == points.ranges.items + points.ranges.count;
		uint64_t gap = is_last ? 0 : point[1].start - point->end;
		uint64_t address = point->end + (table == EXCERPT_ADDRESSES ? point->value : 0);

		if (gap >= MAX_INSTRUCTION_SIZE || !excerpt_code(excerpt, address - 1, gap + 2))
			gap = 0;
		excerpt_add(excerpt, table, point->start, point->end - point->start + gap,
			    point->value);
	}
}

struct error *excerpt_seal(struct excerpt *excerpt)
{
	TRY_ALLOC(!excerpt->failed && !excerpt->code.failed);
	/* Of two archives of one image, that with lines wins over that without. */
	for (size_t table = 0; table < EXCERPT_TABLES; table++)
		TRY_ALLOC(range_map_seal(&excerpt->tables[table], HIGHEST_WINS));
	join_code(excerpt);
	TRY_ALLOC(!excerpt->code.failed);
	cover_instructions(excerpt, EXCERPT_ADDRESSES);
	cover_instructions(excerpt, EXCERPT_LINES);
	TRY_ALLOC(!excerpt->failed);
	return NULL;
}

const char *excerpt_string(const struct excerpt *excerpt, uint32_t number)
{
	return number ? excerpt->strings.items[number - 1] : NULL;
}

const struct address_range *excerpt_find(const struct excerpt *excerpt, enum excerpt_table table,
					 uint64_t key)
{
	return range_map_find(&excerpt->tables[table], key);
}

bool excerpt_symbol(const struct excerpt *excerpt, uint64_t address, struct symbol *symbol)
{
	const struct address_range *extent = excerpt_find(excerpt, EXCERPT_SYMBOL_STARTS, address);
	const struct address_range *name = excerpt_find(excerpt, EXCERPT_SYMBOL_NAMES, address);

	if (!extent || !name || !name->value)
		return false;
	*symbol = (struct symbol){ extent->start, extent->end - extent->start,
				   excerpt_string(excerpt, name->value) };
	return true;
}

const uint8_t *excerpt_code(const struct excerpt *excerpt, uint64_t address, uint64_t size)
{
	const struct address_range *piece = excerpt_find(excerpt, EXCERPT_CODE, address);

	if (!piece || size > piece->end - address)
		return NULL;
	return excerpt->code.bytes + (address + piece->value);
}

struct source_frame excerpt_frame(const struct excerpt *excerpt, uint32_t number)
{
	const struct excerpt_scope *scope = &excerpt->scopes.items[number - 1];

	return (struct source_frame){ .function = excerpt_string(excerpt, scope->function),
				      .file = excerpt_string(excerpt, scope->file),
				      .line = scope->line };
}

struct error *excerpt_frames(struct excerpt *excerpt, uint32_t scope,
			     const struct source_frame **frames, size_t *count)
{
	size_t depth = scope ? excerpt->scopes.items[scope - 1].depth : 0;

	TRY_ALLOC(vector_reserve(&excerpt->frames, depth));
	*frames = excerpt->frames.items;
	*count = depth;
	for (; depth; scope = excerpt->scopes.items[scope - 1].parent)
		excerpt->frames.items[--depth] = excerpt_frame(excerpt, scope);
	return NULL;
}
