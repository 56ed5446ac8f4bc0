// SPDX-License-Identifier: GPL-2.0-only
/*
 * Distributions strip their OpenMP runtimes, and the functions that spin are not exported. On x86
 * they are known by their PAUSE instruction, within the bounds that the unwind information gives.
 * That tells them from handing out iterations or tasks. Where there is no such hint, on arm64 or
 * without the library's file, all of its unnamed code counts as waiting.
 */
#include "profile/spinning.h"

#include <elf.h>

#include "base/text.h"
#include "image/disassembler.h"
#include "profile/sources.h"

#define MAX_FUNCTION_BYTES (256 * KIB)

enum verdict {
	UNJUDGED,
	OTHER_CODE,
	SERVES_CALLER,
	RUNTIME_WORKS,
	RUNTIME_WAITS,
};

static bool has_any(const char *text, const char *const *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strstr(text, parts[i]))
			return true;
	return false;
}

bool is_openmp_runtime(const char *file_name)
{
	return text_starts_with(file_name, "libgomp") || text_starts_with(file_name, "libomp.so") ||
	       text_starts_with(file_name, "libomp-") || text_starts_with(file_name, "libiomp5");
}

static bool is_waiting_name(const char *symbol)
{
	static const char *const parts[] = {
		"barrier",	  "wait",	   "do_spin",	    "_slow",	    "gomp_team_end",
		"critical_start", "kmpc_critical", "ordered_start", "kmpc_ordered", "omp_set_lock",
		"set_nest_lock",  "kmp_acquire",   "kmp_yield",	    "kmp_suspend",  "kmp_flag",
	};

	return !strstr(symbol, "nowait") && has_any(symbol, parts, ARRAY_SIZE(parts));
}

/* The bytes of PAUSE may also be part of another instruction. */
static bool has_pause(unsigned int machine, const uint8_t *code, size_t size)
{
	SCOPED(drop_disassembler) struct disassembler *disassembler = NULL;

	if (!memmem(code, size, "\xf3\x90", 2))
		return false;
	error_free(disassembler_open(machine, SYNTAX_ATT, &disassembler));
	for (size_t at = 0; disassembler && at < size;) {
		struct instruction next =
			disassembler_decode(disassembler, code + at, size - at, at);

		if (!strcmp(next.mnemonic, "pause"))
			return true;
		at += next.size;
	}
	return !disassembler;
}

/* False where the code cannot tell. */
static bool find_bounds(struct image *image, uint64_t offset, uint64_t *start, uint64_t *end)
{
	uint64_t address;

	return image && image_machine(image) != EM_AARCH64 &&
	       image_address(image, offset, NULL, &address) &&
	       image_function_bounds(image, address, start, end) &&
	       *end - *start <= MAX_FUNCTION_BYTES && image_code(image, *start, *end - *start);
}

bool openmp_frame_waits(const char *symbol, struct image *image, uint64_t offset)
{
	uint64_t start, end;

	if (symbol)
		return is_waiting_name(symbol);
	if (!find_bounds(image, offset, &start, &end))
		return true;
	return has_pause(image_machine(image), image_code(image, start, end - start), end - start);
}

static const char *symbol_of(const struct profile *profile, const struct profile_frame *frame)
{
	return profile->functions.items[profile_scopes_of(profile, frame)->function].symbol;
}

static bool serves_caller(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_image *image = &profile->images.items[frame->image];

	return profile_frame_in_kernel(profile, frame) || image->kind == IMAGE_VDSO ||
	       text_starts_with(image->name, "libc.so") ||
	       text_starts_with(image->name, "libc-2") ||
	       text_starts_with(image->name, "libpthread") ||
	       text_starts_with(image->name, "ld-linux") ||
	       text_starts_with(image->name, "libhprof-runtime");
}

/* LLVM's spin loop is spread over small functions, which only their caller would give away. */
static bool needs_callers(const struct profile *profile, const struct profile_frame *frame)
{
	const char *name = profile->images.items[frame->image].name;

	return !text_starts_with(name, "libgomp") && !symbol_of(profile, frame);
}

/* `known` has the verdicts on unnamed functions, by image and start. */
static enum verdict judge(struct profile *profile, const struct image_search *search,
			  const struct profile_frame *frame, struct map *known)
{
	const struct profile_image *image = &profile->images.items[frame->image];
	const char *symbol = symbol_of(profile, frame);
	uint64_t start, end;

	if (!is_openmp_runtime(image->name))
		return serves_caller(profile, frame) ? SERVES_CALLER : OTHER_CODE;
	if (search && !symbol)
		profile_open_image(profile, frame->image, search);

	const bool has_bounds = !symbol && find_bounds(image->found, frame->offset, &start, &end);
	enum verdict verdict = has_bounds ? map_get(known, frame->image, start) : UNJUDGED;

	if (verdict)
		return verdict;
	verdict = openmp_frame_waits(symbol, image->found, frame->offset) ? RUNTIME_WAITS
									  : RUNTIME_WORKS;
	return !has_bounds || map_put(known, frame->image, start, verdict) ? verdict : UNJUDGED;
}

bool profile_has_openmp(const struct profile *profile)
{
	interned_for_each(image, &profile->images)
		if (is_openmp_runtime(image->name))
			return true;
	return false;
}

struct error *profile_find_spinning(struct profile *profile, const struct image_search *search,
				    bool **nodes)
{
	*nodes = NULL;
	if (!profile_has_openmp(profile))
		return NULL;

	SCOPED(drop_memory) uint8_t *verdicts = calloc(profile->frames.count + 1, 1);
	SCOPED(drop_memory) bool *waits = calloc(profile->nodes.count + 1, sizeof(*waits));
	SCOPED(map_free) struct map known = { 0 };
	const bool has_stacks = profile_has_stacks(profile);
	bool is_any = false;

	TRY_ALLOC(verdicts && waits);
	interned_for_each(node, &profile->nodes) {
		const struct profile_frame *frame = &profile->frames.items[node->frame];
		uint8_t *verdict = &verdicts[node->frame];
		bool *own = &waits[node - profile->nodes.items];

		if (!*verdict)
			TRY_ALLOC(*verdict = judge(profile, search, frame, &known));
		if (*verdict == RUNTIME_WORKS && !node->parent)
			*own = !has_stacks && needs_callers(profile, frame);
		else /* A thread at a barrier may run a task, which is work again. */
			*own = *verdict == RUNTIME_WAITS ||
			       (*verdict != OTHER_CODE && waits[node->parent]);
		is_any |= *own;
	}
	if (is_any)
		*nodes = take(waits);
	return NULL;
}
