// SPDX-License-Identifier: GPL-2.0-only
/* An excerpt as bytes. Like figures stand together, as they compress best so. */
#include "base/cursor.h"
#include "image/excerpt.h"

#define VERSION 1
#define MAX_DEPTH 4096

static bool value_is_start(enum excerpt_table table)
{
	return table == EXCERPT_SYMBOL_STARTS || table == EXCERPT_BOUNDS;
}

static void encode_table(const struct excerpt *excerpt, enum excerpt_table table, struct buffer *to)
{
	const struct range_map *map = &excerpt->tables[table];
	uint64_t end = 0, value = 0;

	buffer_put_varint(to, map->ranges.count);
	vector_for_each(range, &map->ranges) {
		buffer_put_varint(to, range->start - end);
		end = range->end;
	}
	vector_for_each(range, &map->ranges)
		buffer_put_varint(to, range->end - range->start);
	if (value_is_start(table))
		return;
	vector_for_each(range, &map->ranges) {
		if (table == EXCERPT_CODE)
			buffer_put(to, excerpt->code.bytes + (range->start + range->value),
				   range->end - range->start);
		else
			buffer_put_varint(to, zigzag_encode((int64_t)(range->value - value)));
		value = range->value;
	}
}

void excerpt_encode(const struct excerpt *excerpt, struct buffer *to)
{
	SCOPED(buffer_free) struct buffer body = { 0 };

	buffer_put_varint(&body, excerpt->strings.count);
	vector_for_each(text, &excerpt->strings)
		buffer_put_string(&body, *text);
	buffer_put_varint(&body, excerpt->machine);
	buffer_put_varint(&body, excerpt->modified_unix_ns);
	buffer_put_varint(&body, excerpt->has_lines);
	buffer_put_varint(&body, excerpt->lines_damage);
	buffer_put_varint(&body, excerpt->code_problem);
	buffer_put_varint(&body, excerpt->scopes.count);
	vector_for_each(scope, &excerpt->scopes) {
		size_t number = scope - excerpt->scopes.items + 1;

		buffer_put_varint(&body, scope->parent ? number - scope->parent : 0);
		buffer_put_varint(&body, scope->function);
		buffer_put_varint(&body, scope->file);
		buffer_put_varint(&body, scope->line);
	}
	for (enum excerpt_table table = 0; table < EXCERPT_TABLES; table++)
		encode_table(excerpt, table, &body);
	buffer_put_varint(to, VERSION);
	buffer_put_varint(to, body.size);
	buffer_put(to, body.bytes, body.size);
	to->failed |= body.failed;
}

/* From an encoded excerpt's numbers to those of the one that it is added to. */
struct numbering {
	VECTOR(uint32_t) numbers;
};

struct decoder {
	struct excerpt *excerpt;
	struct cursor from;
	struct numbering strings, scopes;
};

static void decoder_free(struct decoder *decoder)
{
	vector_free(&decoder->strings.numbers);
	vector_free(&decoder->scopes.numbers);
}

static uint32_t renumber(struct decoder *decoder, const struct numbering *numbering,
			 uint64_t number)
{
	if (number > numbering->numbers.count)
		cursor_fail(&decoder->from);
	return number && !decoder->from.failed ? numbering->numbers.items[number - 1] : 0;
}

static uint32_t decode_string(struct decoder *decoder)
{
	return renumber(decoder, &decoder->strings, cursor_varint(&decoder->from));
}

static bool goes_on(const struct decoder *decoder)
{
	return !decoder->from.failed && !decoder->excerpt->failed;
}

static void decode_strings(struct decoder *decoder)
{
	for (uint64_t count = cursor_varint(&decoder->from); count && goes_on(decoder); count--) {
		uint32_t number =
			excerpt_add_string(decoder->excerpt, cursor_string(&decoder->from));

		decoder->excerpt->failed |= !vector_push(&decoder->strings.numbers, number);
	}
}

/* What one archive of an image lacks, another may have. */
static void decode_facts(struct decoder *decoder)
{
	struct excerpt *excerpt = decoder->excerpt;
	bool is_first = !excerpt->machine;

	excerpt->machine = (uint16_t)cursor_varint(&decoder->from);
	if (!excerpt->machine)
		cursor_fail(&decoder->from);

	uint64_t modified_unix_ns = cursor_varint(&decoder->from);
	bool has_lines = cursor_varint(&decoder->from) & 1;
	uint32_t lines_damage = decode_string(decoder), code_problem = decode_string(decoder);

	excerpt->modified_unix_ns = excerpt->modified_unix_ns ?: modified_unix_ns;
	excerpt->lines_damage = excerpt->lines_damage ?: lines_damage;
	excerpt->has_lines |= has_lines;
	if (is_first || !code_problem)
		excerpt->code_problem = code_problem;
}

static void decode_scopes(struct decoder *decoder)
{
	struct excerpt *excerpt = decoder->excerpt;

	for (uint64_t count = cursor_varint(&decoder->from); count && goes_on(decoder); count--) {
		uint64_t distance = cursor_varint(&decoder->from);
		uint64_t parent = distance ? decoder->scopes.numbers.count + 1 - distance : 0;
		struct excerpt_scope scope = { .parent = renumber(decoder, &decoder->scopes,
								  parent) };

		scope.function = decode_string(decoder);
		scope.file = decode_string(decoder);
		scope.line = cursor_varint(&decoder->from);
		if (scope.parent && excerpt->scopes.items[scope.parent - 1].depth == MAX_DEPTH)
			cursor_fail(&decoder->from);

		uint32_t number = excerpt_add_scope(excerpt, scope);

		excerpt->failed |= !vector_push(&decoder->scopes.numbers, number);
	}
}

/* A cursor over the next `count` varints, which `from` then has behind it. */
static struct cursor decode_column(struct cursor *from, uint64_t count)
{
	struct cursor column = *from;

	for (; count && !from->failed; count--)
		cursor_varint(from);
	return column;
}

static void decode_range(struct decoder *decoder, enum excerpt_table table, uint64_t start,
			 uint64_t size, uint64_t *previous)
{
	uint64_t value = start;

	if (table == EXCERPT_CODE) {
		const uint8_t *bytes = cursor_bytes(&decoder->from, size);

		if (bytes)
			excerpt_add_code(decoder->excerpt, start, bytes, size);
		return;
	}
	if (!value_is_start(table))
		value = *previous += zigzag_decode(cursor_varint(&decoder->from));
	if (table == EXCERPT_SYMBOL_NAMES || table == EXCERPT_COMPILERS)
		value = renumber(decoder, &decoder->strings, value);
	if (table == EXCERPT_LINES || table == EXCERPT_DECLARATIONS)
		value = renumber(decoder, &decoder->scopes, value);
	excerpt_add(decoder->excerpt, table, start, size, value);
}

static void decode_table(struct decoder *decoder, enum excerpt_table table)
{
	uint64_t count = cursor_varint(&decoder->from), end = 0, previous = 0;
	struct cursor gaps = decode_column(&decoder->from, count);
	struct cursor sizes = decode_column(&decoder->from, count);

	for (; count && goes_on(decoder); count--) {
		uint64_t start, size = cursor_varint(&sizes);

		if (__builtin_add_overflow(end, cursor_varint(&gaps), &start) || !size ||
		    __builtin_add_overflow(start, size, &end))
			cursor_fail(&decoder->from);
		else
			decode_range(decoder, table, start, size, &previous);
	}
}

static struct error *decode_one(struct excerpt *excerpt, struct cursor *from)
{
	uint64_t version = cursor_varint(from), size = cursor_varint(from);
	SCOPED(decoder_free) struct decoder decoder = { excerpt, .from = cursor_part(from, size) };

	if (from->failed)
		return error_new("it is cut short at offset %zu", cursor_offset(from));
	if (version != VERSION)
		return error_new("it has version %llu, and this hprof reads %d",
				 (unsigned long long)version, VERSION);
	decode_strings(&decoder);
	decode_facts(&decoder);
	decode_scopes(&decoder);
	for (enum excerpt_table table = 0; table < EXCERPT_TABLES; table++)
		decode_table(&decoder, table);
	if (decoder.from.failed)
		return error_new("it is damaged at offset %zu", cursor_offset(&decoder.from));
	return NULL;
}

struct error *excerpt_decode(struct excerpt *excerpt, const void *bytes, size_t size)
{
	struct cursor from = cursor_over(bytes, size);

	while (cursor_left(&from))
		TRY(decode_one(excerpt, &from));
	return excerpt_seal(excerpt);
}
