// SPDX-License-Identifier: GPL-2.0-only
/*
 * The bytes as code, tables and lines of an image that stands in for the real one. The first byte
 * chooses the machine, and the second where the first of its two functions ends.
 */
#include <assert.h>
#include <elf.h>

#include "image/loops.h"

#define BASE 0x1000
#define MAX_FRAMES 4

struct image {
	const uint8_t *bytes;
	uint64_t size, split;
	bool has_symbols;
};

const uint8_t *image_code(const struct image *image, uint64_t address, uint64_t size)
{
	uint64_t at = address - BASE;

	return at < image->size && size <= image->size - at ? image->bytes + at : NULL;
}

bool image_function_bounds(struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
	bool is_first = address - BASE < image->split;

	*start = is_first ? BASE : BASE + image->split;
	*end = BASE + (is_first ? image->split : image->size);
	return address - BASE < image->size;
}

bool image_symbol(struct image *image, uint64_t address, struct symbol *symbol)
{
	uint64_t end;

	if (!image->has_symbols || !image_function_bounds(image, address, &symbol->offset, &end))
		return false;
	symbol->size = end - symbol->offset;
	symbol->name = symbol->offset == BASE ? "f.cold" : "f";
	return true;
}

struct error *image_frames(struct image *image, uint64_t address,
			   const struct source_frame **frames, size_t *count)
{
	static const char *const names[] = { NULL, "a", "b", "a" };
	static struct source_frame made[MAX_FRAMES];
	unsigned int bits = image->bytes[(address * 7) % image->size];

	*frames = made;
	*count = bits % (MAX_FRAMES + 1);
	for (size_t i = 0; i < *count; i++, bits /= 3)
		made[i] =
			(struct source_frame){ names[i], names[bits % 4], bits % 4 ? bits % 5 : 0 };
	return NULL;
}

struct error *image_function(UNUSED struct image *image, UNUSED uint64_t address,
			     struct source_frame *function)
{
	*function = (struct source_frame){ "f", "a", 1 };
	return NULL;
}

/* Loops only add levels: the frames stay, in their order, and the last line too. */
static void check_levels(struct image *image, struct function_loops *loops, uint64_t address)
{
	const struct source_frame *frames;
	uint32_t outer = 0;
	size_t count, seen = 0;

	if (image_frames(image, address, &frames, &count) || !count ||
	    function_loops_nest(loops, address, frames, count))
		return;
	vector_for_each(level, &loops->levels) {
		assert(level->loop ? function_loop(loops, level->loop)->parent == outer
				   : level->frame.function == frames[seen].function);
		outer = level->loop ?: outer;
		seen += !level->loop;
	}
	assert(seen == count && !loops->levels.items[0].loop);
	assert(loops->levels.items[loops->levels.count - 1].frame.line == frames[count - 1].line);
}

static struct error *find_loops(struct code_reader *reader, uint64_t address)
{
	SCOPED(function_loops_free) struct function_loops loops = { 0 };
	struct code_range range;
	uint64_t end;

	if (!image_function_bounds(reader->image, address, &range.address, &end))
		return NULL;
	range.size = end - range.address;
	range.bytes = image_code(reader->image, range.address, range.size);
	TRY(function_loops_find(reader, &range, &loops));
	vector_for_each(operation, &loops.flow.code.operations)
		check_levels(reader->image, &loops, operation_end(operation) - 1);
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const unsigned int machines[] = { EM_X86_64, EM_386, EM_AARCH64, EM_X86_64 };
	static struct disassembler *disassemblers[ARRAY_SIZE(machines)];

	if (size < 3)
		return 0;

	size_t choice = data[0] % ARRAY_SIZE(machines);
	struct image image = { data + 2, size - 2, MIN(data[1], size - 2), data[0] & 4 };

	if (!disassemblers[choice] &&
	    disassembler_open(machines[choice], SYNTAX_ATT, &disassemblers[choice]))
		abort();

	struct code_reader reader = { disassemblers[choice], &image, .is_module = choice == 3 };

	if (find_loops(&reader, BASE) || find_loops(&reader, BASE + image.split))
		abort();
	map_free(&reader.returns);
	return 0;
}
