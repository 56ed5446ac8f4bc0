// SPDX-License-Identifier: GPL-2.0-only
/* Reads /proc/kallsyms, which gives no sizes: a function ends where the next symbol begins. */
#include "image/kernel_symbols.h"

#include <errno.h>

#include "base/text.h"
#include "image/symbol_block.h"
#include "image/text_lines.h"

/* Unlisted code may follow generated code, whose names therefore reach no further than this. */
#define MAX_GENERATED_FUNCTION_SIZE (16 * KIB)
#define MAX_OWNER_LENGTH 60
#define MAX_OWNERS 4096

/* A module, or a maker of generated code. */
struct owner {
	char name[MAX_OWNER_LENGTH + 1];
	enum image_kind kind;
	uint64_t start, end; /* 0 and UINT64_MAX unless /proc/modules lists it */
};

struct listing {
	VECTOR(struct owner) owners;
	size_t recent_owner;
	uint64_t text_start, text_end;
	VECTOR(struct symbol_range) core;
	/* Until it is bounded, a range's `end` is its owner's index. Data has no `length`. */
	VECTOR(struct symbol_range) loaded;
};

static void listing_free(struct listing *listing)
{
	vector_free(&listing->owners);
	vector_free(&listing->core);
	vector_free(&listing->loaded);
}

static bool is_word(const void *bytes, size_t length, const char *word)
{
	return length == strlen(word) && !memcmp(bytes, word, length);
}

static struct error *add_owner(struct listing *listing, struct cursor name, uint64_t start,
			       uint64_t end)
{
	struct owner owner = { .kind = IMAGE_MODULE, .start = start, .end = end };

	if (listing->owners.count == MAX_OWNERS)
		return error_coded(EFBIG, "the kernel lists more than the limit of %d modules",
				   MAX_OWNERS);
	memcpy(owner.name, name.at, MIN(cursor_left(&name), MAX_OWNER_LENGTH));
	if (!start && (!strcmp(owner.name, "bpf") || text_starts_with(owner.name, "__builtin__")))
		owner.kind = IMAGE_JIT;
	TRY_ALLOC(vector_push(&listing->owners, owner));
	return NULL;
}

/* Lines of NAME SIZE USERS DEPENDENTS STATE ADDRESS. */
static struct error *read_modules(struct listing *listing, struct cursor text)
{
	for (struct cursor line; next_line(&text, '\n', &line);) {
		struct cursor name = next_word(&line), digits = next_word(&line);
		uint64_t size = 0;

		while (cursor_left(&digits))
			size = size * 10 + cursor_u8(&digits) - '0';
		for (int skipped = 0; skipped < 3; skipped++)
			next_word(&line);

		uint64_t start = next_hex(&line);

		if (!line.failed && start && start + size > start)
			TRY(add_owner(listing, name, start, start + size));
	}
	return NULL;
}

/* An owner's symbols come together, so the search starts at the last one's. */
static struct error *choose_owner(struct listing *listing, struct cursor name)
{
	for (size_t tried = 0; tried < listing->owners.count; tried++) {
		if (is_word(name.at, MIN(cursor_left(&name), MAX_OWNER_LENGTH),
			    listing->owners.items[listing->recent_owner].name))
			return NULL;
		listing->recent_owner = (listing->recent_owner + 1) % listing->owners.count;
	}
	listing->recent_owner = listing->owners.count;
	return add_owner(listing, name, 0, UINT64_MAX);
}

/* Such as __sched_text_start, which shares its address with a function. */
static bool is_section_marker(const struct symbol_range *symbol)
{
	return memmem(symbol->name, symbol->length, "_text_", strlen("_text_")) &&
	       symbol->name[0] == '_';
}

static struct error *add_core_symbol(struct listing *listing, struct symbol_range *symbol)
{
	if (is_word(symbol->name, symbol->length, "_stext"))
		listing->text_start = symbol->start;
	else if (is_word(symbol->name, symbol->length, "_etext"))
		listing->text_end = symbol->start;
	else if (symbol->rank & RANK_FUNCTION)
		TRY_ALLOC(vector_push(&listing->core, *symbol));
	return NULL;
}

static uint32_t rank_of_type(uint8_t type)
{
	switch (type) {
	case 'T':
		return RANK_FUNCTION | RANK_EXPORTED | RANK_GLOBAL;
	case 'W':
	case 'w':
		return RANK_FUNCTION | RANK_EXPORTED;
	case 't':
		return RANK_FUNCTION;
	default:
		return 0;
	}
}

/* ADDRESS TYPE NAME, then a tab and [OWNER] outside the core kernel. */
static struct error *read_symbol(struct listing *listing, struct cursor line)
{
	bool owned = cursor_left(&line) && line.end[-1] == ']';

	/* The core's symbols come in order, and half of them are data beyond its text. */
	if (!owned && listing->text_end)
		return NULL;

	struct symbol_range symbol = { .start = next_hex(&line) };
	const uint8_t *type = cursor_bytes(&line, strlen(" T "));

	if (!type || !cursor_left(&line))
		return NULL;
	symbol.rank = rank_of_type(type[1]);

	struct cursor name = owned ? next_word(&line) : line;

	symbol.name = (const char *)name.at;
	symbol.length = cursor_left(&name);
	if (symbol_is_assembler_label(symbol.name, symbol.length))
		return NULL;
	if (!owned)
		return add_core_symbol(listing, &symbol);

	skip_blanks(&line);
	if (cursor_u8(&line) != '[')
		return NULL;
	line.end--;
	TRY(choose_owner(listing, line));
	symbol.end = listing->recent_owner;
	if (!(symbol.rank & RANK_FUNCTION))
		symbol.length = 0;
	TRY_ALLOC(vector_push(&listing->loaded, symbol));
	return NULL;
}

static struct error *add_image(struct kernel_images *images, struct kernel_image image,
			       struct symbol_range *symbols, size_t count)
{
	TRY_ALLOC(vector_push(&images->list, image));
	return symbol_block_write(symbols, count, image.base, symbol_range_better_symbol,
				  &images->list.items[images->list.count - 1].symbols);
}

static struct error *add_core_image(struct listing *listing, struct kernel_images *images)
{
	struct symbol_range *symbols = listing->core.items;
	size_t first = listing->core.count;

	TRY_ALLOC(symbol_ranges_sort(symbols, listing->core.count));
	for (uint64_t end = listing->text_end;
	     first && symbols[first - 1].start >= listing->text_start; first--) {
		struct symbol_range *symbol = &symbols[first - 1];

		if (first < listing->core.count && symbol[1].start > symbol->start) {
			end = MIN(end, symbol[1].start);
		} else if (first < listing->core.count) {
			for (int i = 0; i < 2; i++)
				if (is_section_marker(&symbol[i]))
					symbol[i].rank = 0;
		}
		symbol->end = end;
	}

	struct kernel_image image = { .kind = IMAGE_KERNEL,
				      .name = "[kernel]",
				      .start = listing->text_start,
				      .end = listing->text_end,
				      .base = listing->text_start };

	return add_image(images, image, symbols ? symbols + first : NULL,
			 listing->core.count - first);
}

/* `symbols` are bounded, in order, and all the owner's. */
static struct error *add_loaded_image(struct kernel_images *images, const struct owner *owner,
				      struct symbol_range *symbols, size_t count)
{
	struct kernel_image image = { .kind = owner->kind,
				      .start = symbols[0].start,
				      .end = symbols[count - 1].end };

	snprintf(image.name, sizeof(image.name), "[%s]", owner->name);
	if (owner->kind == IMAGE_MODULE) {
		snprintf(image.module, sizeof(image.module), "%s", owner->name);
		image.base = owner->start ?: image.start;
	}
	return add_image(images, image, symbols, count);
}

static uint64_t function_end(const struct listing *listing, const struct owner *owner,
			     uint64_t start, uint64_t next_symbol)
{
	uint64_t end = MIN(next_symbol, owner->end);

	if (start < listing->text_end)
		end = MIN(end, listing->text_start);
	if (!owner->start && end > start && end - start > MAX_GENERATED_FUNCTION_SIZE)
		end = start + MAX_GENERATED_FUNCTION_SIZE;
	return end;
}

/* Each run of one owner's functions, on one side of the core kernel, is an image. */
static struct error *add_loaded_images(struct listing *listing, struct kernel_images *images)
{
	struct symbol_range *symbols = listing->loaded.items;
	size_t count = listing->loaded.count, run = 0, next = 0;
	const struct owner *run_owner = NULL;

	TRY_ALLOC(symbol_ranges_sort(symbols, count));
	for (size_t i = 0; i < count; i++) {
		struct symbol_range symbol = symbols[i];
		const struct owner *owner = &listing->owners.items[symbol.end];

		while (next < count && symbols[next].start <= symbol.start)
			next++;
		symbol.end = function_end(listing, owner, symbol.start,
					  next < count ? symbols[next].start : UINT64_MAX);
		/* What lies outside its module is initialisation code, which has been freed. */
		if (!symbol.length || symbol.start < owner->start || symbol.end <= symbol.start)
			continue;
		if (run && owner != run_owner && symbol.start < symbols[run - 1].end)
			continue;
		if (run && (owner != run_owner || (symbols[0].start < listing->text_start &&
						   symbol.start > listing->text_start))) {
			TRY(add_loaded_image(images, run_owner, symbols, run));
			run = 0;
		}
		run_owner = owner;
		symbols[run++] = symbol;
	}
	return run ? add_loaded_image(images, run_owner, symbols, run) : NULL;
}

static int compare_images(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_image *)a)->start,
		       ((const struct kernel_image *)b)->start);
}

struct error *kernel_images_parse(const char *kallsyms, size_t kallsyms_size, const char *modules,
				  size_t modules_size, struct kernel_images *images)
{
	SCOPED(listing_free) struct listing listing = { 0 };
	struct cursor text = cursor_over(kallsyms, kallsyms_size);

	TRY(read_modules(&listing, cursor_over(modules, modules_size)));
	for (struct cursor line; next_line(&text, '\n', &line);)
		TRY(read_symbol(&listing, line));
	if (listing.core.count && !listing.core.items[listing.core.count - 1].start)
		return error_coded(
			EPERM, "/proc/kallsyms hides the kernel's addresses; record as root with "
			       "sysctl kernel.kptr_restrict=1, or set kernel.kptr_restrict=0 and "
			       "kernel.perf_event_paranoid=1");
	if (!listing.text_start || listing.text_end <= listing.text_start)
		return error_new("/proc/kallsyms does not list _stext and _etext; kernel functions "
				 "need a kernel built with CONFIG_KALLSYMS");
	TRY(add_core_image(&listing, images));
	TRY(add_loaded_images(&listing, images));
	vector_sort(&images->list, compare_images);
	return NULL;
}

void kernel_images_free(struct kernel_images *images)
{
	vector_for_each(image, &images->list)
		buffer_free(&image->symbols);
	vector_free(&images->list);
}
