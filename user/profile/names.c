// SPDX-License-Identifier: GPL-2.0-only
/* Matches frames with symbols. */
#include "profile/names.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "image/demangle.h"

uint32_t profile_add_symbol(struct profile *profile, uint32_t image, const struct symbol *symbol)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	struct profile_function function = {
		.symbol = strings_intern(&profile->strings, symbol->name),
		.name = strings_intern(&profile->strings,
				       demangle(&name, symbol->name, NAME_SHORT)),
		.offset = symbol->offset,
		.size = symbol->size,
		.image = image,
	};

	if (name.failed || !function.symbol || !function.name)
		return 0;

	uint32_t number = intern(&profile->functions, &function, inlined);

	return number && map_put(&profile->function_starts, image, symbol->offset, number) ? number
											   : 0;
}

uint32_t profile_add_inlined(struct profile *profile, uint32_t image, const char *name)
{
	struct profile_function inlined = {
		.name = strings_intern(&profile->strings, name && *name ? name : "[inlined]"),
		.image = image,
		.inlined = true,
	};

	return inlined.name ? intern(&profile->functions, &inlined, inlined) : 0;
}

uint32_t profile_add_loop(struct profile *profile, uint32_t image, const char *file, uint32_t line)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	buffer_printf(&name, "loop");
	if (file && *file && line)
		buffer_printf(&name, " at %s:%u", basename(file), line);

	uint32_t number = name.failed ? 0 : profile_add_inlined(profile, image, buffer_text(&name));

	if (number)
		profile->functions.items[number].is_loop = true;
	return number;
}

uint32_t profile_add_nameless(struct profile *profile, uint32_t image)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	const char *image_name = profile->images.items[image].name;

	buffer_printf(&name, *image_name == '[' ? "%s" : "[%s]", image_name);

	struct profile_function function = {
		.name = strings_intern(&profile->strings, buffer_text(&name)),
		.image = image,
	};

	return name.failed || !function.name ? 0 : intern(&profile->functions, &function, inlined);
}

static void put_full_name(struct buffer *to, const struct profile_function *function)
{
	demangle(to, function->symbol, NAME_FULL);
}

static void put_name_and_offset(struct buffer *to, const struct profile_function *function)
{
	buffer_printf(to, "%s@0x%" PRIx64, function->label, function->offset);
}

static bool is_generated(const struct profile *profile, const struct profile_function *function)
{
	return profile->images.items[function->image].kind == IMAGE_JIT;
}

static struct error *relabel_namesakes(struct profile *profile,
				       void (*put_label)(struct buffer *to,
							 const struct profile_function *function))
{
	SCOPED(map_free) struct map uses = { 0 };
	SCOPED(buffer_free) struct buffer label = { 0 };

	interned_for_each(function, &profile->functions) {
		uintptr_t key = (uintptr_t)function->label;

		TRY_ALLOC(!function->symbol || function->superseded ||
			  map_put(&uses, key, function->image,
				  map_get(&uses, key, function->image) + 1));
	}
	interned_for_each(function, &profile->functions) {
		if (!function->symbol ||
		    map_get(&uses, (uintptr_t)function->label, function->image) < 2)
			continue;
		label.size = 0;
		put_label(&label, function);
		function->label = strings_intern(&profile->strings, buffer_text(&label));
		TRY_ALLOC(function->label && !label.failed);
	}
	return NULL;
}

struct error *profile_label_functions(struct profile *profile)
{
	interned_for_each(function, &profile->functions)
		function->label = function->name;
	TRY(relabel_namesakes(profile, put_full_name));
	return relabel_namesakes(profile, put_name_and_offset);
}

static int compare_place(const struct profile_frame *frame, uint32_t image, uint64_t offset)
{
	return COMPARE(frame->image, image) ?: COMPARE(frame->offset, offset);
}

static int compare_frames(const void *a, const void *b, void *context)
{
	const struct profile_frame *frames = context, *other = &frames[*(const uint32_t *)b];

	return compare_place(&frames[*(const uint32_t *)a], other->image, other->offset);
}

uint32_t *profile_sort_frames(const struct profile *profile, size_t *count)
{
	uint32_t *order = calloc(profile->frames.count + 1, sizeof(*order));

	*count = interned_count(&profile->frames);
	if (!order)
		return NULL;
	for (size_t i = 0; i < *count; i++)
		order[i] = i + 1;
	qsort_r(order, *count, sizeof(*order), compare_frames, profile->frames.items);
	return order;
}

static size_t first_at_or_after(const struct profile *profile, const uint32_t *order, size_t count,
				const struct profile_function *function)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_place(&profile->frames.items[order[middle]], function->image,
				  function->offset) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* `skip` leads past named frames, so that overlapping symbols do not make the work quadratic. */
static size_t next_unnamed(uint32_t *skip, size_t at)
{
	while (skip[at]) {
		if (skip[skip[at]])
			skip[at] = skip[skip[at]];
		at = skip[at];
	}
	return at;
}

/* A runtime compiles a hot function again and again. All of its code goes to the last version. */
static struct error *merge_versions(struct profile *profile, struct map *versions, uint32_t *number)
{
	struct profile_function *function = &profile->functions.items[*number];
	uintptr_t key = (uintptr_t)function->symbol;

	if (!key || !is_generated(profile, function))
		return NULL;

	uint32_t last = map_get(versions, key, function->image);

	TRY_ALLOC(last || map_put(versions, key, function->image, *number));
	function->superseded = last;
	*number = last ?: *number;
	return NULL;
}

struct error *profile_name_frames(struct profile *profile)
{
	size_t count;
	SCOPED(drop_memory) uint32_t *order = profile_sort_frames(profile, &count);
	SCOPED(drop_memory) uint32_t *skip = calloc(count + 1, sizeof(*skip));
	SCOPED(map_free) struct map versions = { 0 };

	TRY_ALLOC(order && skip && vector_reserve(&profile->scopes, count + 1));
	profile->scopes.count = count + 1;
	memset(profile->scopes.items, 0, (count + 1) * sizeof(*profile->scopes.items));

	for (size_t number = profile->functions.count; number-- > 1;) {
		const struct profile_function *function = &profile->functions.items[number];
		size_t at = first_at_or_after(profile, order, count, function);
		uint32_t owner = number;

		TRY(merge_versions(profile, &versions, &owner));
		while ((at = next_unnamed(skip, at)) < count) {
			const struct profile_frame *frame = &profile->frames.items[order[at]];

			if (frame->image != function->image ||
			    frame->offset - function->offset >= function->size)
				break;
			profile->scopes.items[order[at]].function = owner;
			skip[at] = at + 1;
		}
	}
	for (size_t number = 1; number <= count; number++) {
		struct profile_frame *frame = &profile->frames.items[number];
		struct profile_scope *scope = &profile->scopes.items[number];

		frame->first_scope = number;
		frame->scope_count = 1;
		if (!scope->function)
			TRY_ALLOC(scope->function = profile_add_nameless(profile, frame->image));
	}
	return NULL;
}
