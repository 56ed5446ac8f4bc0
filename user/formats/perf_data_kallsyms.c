// SPDX-License-Identifier: GPL-2.0-only
/* Lines of ADDRESS TYPE NAME: the core kernel's in order of address, then those of [MODULE]s. */
#include "formats/perf_data_kallsyms.h"

#include <errno.h>

#include "base/file.h"
#include "image/debug_file.h"
#include "image/symbol_block.h"
#include "image/text_lines.h"

#define PIECE_SIZE (16 * KIB)
#define MAX_LIST_SIZE (256 * MIB)

struct listed {
	struct cursor line, name;
	uint64_t address;
	uint8_t type;
};

/* Returns whether it wants more. */
typedef bool listed_handler(void *context, const struct listed *symbol);

static bool is_named(const struct listed *symbol, const char *name)
{
	return cursor_left(&symbol->name) == strlen(name) &&
	       !memcmp(symbol->name.at, name, strlen(name));
}

/* Eight hexadecimal digits, all at once. A letter has bit 6 set, and its low bits are 9 short. */
static uint32_t hex_word(struct cursor *line)
{
	uint64_t digits = __builtin_bswap64(cursor_u64(line));

	digits = (digits & 0x0f0f0f0f0f0f0f0f) + 9 * (digits >> 6 & 0x0101010101010101);
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	return digits | digits >> 16;
}

/* The kernel prints 8 or 16 digits. */
static uint64_t read_address(struct cursor *line)
{
	uint64_t address = hex_word(line);

	return cursor_left(line) && *line->at != ' ' ? address << 32 | hex_word(line) : address;
}

static __always_inline struct error *scan(const char *path, listed_handler *handle, void *context)
{
	SCOPED(drop_fd) int fd = debug_file_open_regular(NULL, path);
	SCOPED(buffer_free) struct buffer piece = { 0 };

	if (fd < 0)
		return error_coded(ENOENT, "cannot open %s", path);
	for (size_t total = 0; total < MAX_LIST_SIZE; total += PIECE_SIZE) {
		const size_t kept = piece.size;

		TRY(file_read_some(fd, path, PIECE_SIZE, &piece));
		if (piece.size == kept || kept > PIECE_SIZE)
			return NULL;

		struct cursor text = cursor_over(piece.bytes, piece.size);

		for (struct listed symbol; next_line(&text, '\n', &symbol.line);) {
			symbol.name = symbol.line;
			symbol.address = read_address(&symbol.name);

			const uint8_t *type = cursor_bytes(&symbol.name, strlen(" T "));

			symbol.type = type ? type[1] : 0;
			if (type && cursor_left(&symbol.name) && !handle(context, &symbol))
				return NULL;
		}
		piece.size = cursor_left(&text);
		memmove(piece.bytes, text.at, piece.size);
	}
	return error_coded(EFBIG, "%s is over the limit of %zu MiB", path, MAX_LIST_SIZE / MIB);
}

struct head_search {
	const char *anchor;
	struct kallsyms_head *head;
	bool has_anchor, has_start;
};

static bool search_head(void *context, const struct listed *symbol)
{
	struct head_search *search = context;

	if (is_named(symbol, search->anchor)) {
		search->head->anchor = symbol->address;
		search->has_anchor = true;
	}
	if (is_named(symbol, "_stext")) {
		search->head->text_start = symbol->address;
		search->has_start = true;
	}
	return !search->has_anchor || !search->has_start;
}

struct error *kallsyms_read_head(const char *path, const char *anchor, struct kallsyms_head *head)
{
	*head = (struct kallsyms_head){ 0 };
	return scan(path, search_head, &(struct head_search){ .anchor = anchor, .head = head });
}

struct sieve {
	struct kallsyms_wish wish;
	struct buffer *kept;
	uint64_t text_start;
	bool is_past_core;

	/* The functions at the latest address end `kept`, and are taken back unless needed. */
	uint64_t address;
	size_t needed_size;
	bool is_bound; /* they are where a needed function ends */
};

static void keep(struct sieve *sieve, const struct listed *symbol)
{
	/* With its newline. */
	buffer_put(sieve->kept, symbol->line.at, cursor_left(&symbol->line) + 1);
}

static bool is_function(const struct listed *symbol)
{
	return ((symbol->type | 0x20) == 't' || (symbol->type | 0x20) == 'w') &&
	       !symbol_is_assembler_label((const char *)symbol->name.at,
					  cursor_left(&symbol->name));
}

static void move_on(struct sieve *sieve, uint64_t address)
{
	struct kallsyms_wish *wish = &sieve->wish;
	bool was_hit = false;

	for (; wish->count && *wish->offsets < address - sieve->text_start; wish->count--) {
		wish->offsets++;
		was_hit = true;
	}
	if (was_hit || sieve->is_bound)
		sieve->needed_size = sieve->kept->size;
	sieve->kept->size = sieve->needed_size;
	sieve->is_bound = was_hit;
	sieve->address = address;
}

static bool sift(void *context, const struct listed *symbol)
{
	struct sieve *sieve = context;

	if (sieve->is_past_core) {
		if (symbol->line.end[-1] == ']')
			keep(sieve, symbol);
		return true;
	}
	if (is_named(symbol, "_stext")) {
		sieve->address = sieve->text_start = symbol->address;
		sieve->is_bound = true;
	}

	const bool is_end = is_named(symbol, "_etext");

	if (!is_end && !is_function(symbol))
		return true;
	if (symbol->address != sieve->address && sieve->text_start) {
		move_on(sieve, symbol->address);
		sieve->is_past_core = !sieve->wish.count && !sieve->wish.modules;
	}
	sieve->is_past_core |= is_end;
	if (!sieve->is_past_core) {
		keep(sieve, symbol);
		return true;
	}
	buffer_printf(sieve->kept, "%jx T _etext\n", (uintmax_t)symbol->address);
	return sieve->wish.modules;
}

struct error *kallsyms_sift(const char *path, struct kallsyms_wish wish, struct buffer *kept)
{
	TRY(scan(path, sift, &(struct sieve){ .wish = wish, .kept = kept }));
	TRY_ALLOC(!kept->failed);
	return NULL;
}
