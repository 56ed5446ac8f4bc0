/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A recorded image, found again for a report: its code, lines and inlined frames. Turn a frame's
 * offset into an address with image_address(); the rest takes addresses. Strings live as long as
 * the image. One thread at a time.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "image/identity.h"
#include "image/symbol_table.h"

struct image;

/* The user's options. Zeroed, there are none. */
struct image_search {
	const char *sysroot;
	const char *const *debug_directories;
	size_t debug_directory_count;
	bool is_sealed; /* nothing is opened that the input names: only what it holds counts */
};

struct image_request {
	enum image_kind kind;
	const char *path; /* or a name such as [kernel] or [ext4] */
	struct image_id id;
	const char *kernel_release; /* as `uname -r` had it, or NULL */

	/* What the recording embeds, or -1. They stay the caller's. */
	int image_fd, debug_fd, companions_fd;
	const struct buffer *excerpts; /* an archive's, end to end; or NULL */
};

/*
 * Finds the image, its debug file, or both; never a file that differs. If there is neither, the
 * message gives the remedy, and the code is ESTALE if another build is in its place, else ENOENT.
 * DWARF is not read until it is asked for.
 */
MUST_CHECK struct error *image_open(const struct image_request *request,
				    const struct image_search *search, struct image **image);
void image_close(struct image *image);
DEFINE_DROP(image, struct image, image_close)

/* Why it has no lines, or no code, with the remedy; NULL if it has. Look-ups may add a reason. */
const char *image_lines_problem(struct image *image);
const char *image_code_problem(const struct image *image);

/*
 * What the look-ups so far found missing or damaged in debug information that it does have, such
 * as a .dwo file; else NULL. Frames are then absent with no other sign, so every view should warn.
 */
const char *image_lines_damage(const struct image *image);

/* When the file at its recorded path was written, on the machine that archived it; or 0. */
uint64_t image_modified_unix_ns(const struct image *image);

/* EM_X86_64, EM_386 or EM_AARCH64, as <elf.h> has them. */
unsigned int image_machine(const struct image *image);

/*
 * The link-time address of a frame's offset. `recorded` is the recording's symbol for the offset,
 * or NULL: it places frames in kernel modules, and where only the debug file was found.
 */
MUST_CHECK bool image_address(struct image *image, uint64_t offset, const struct symbol *recorded,
			      uint64_t *address);

/* The function or stub at an address. `symbol->offset` is its address too. */
MUST_CHECK bool image_symbol(struct image *image, uint64_t address, struct symbol *symbol);

/* The function at an address, named or not, as the unwind information bounds it. */
MUST_CHECK bool image_function_bounds(struct image *image, uint64_t address, uint64_t *start,
				      uint64_t *end);

/* The `size` bytes at an address, as the file has them; NULL if it does not. */
const uint8_t *image_code(const struct image *image, uint64_t address, uint64_t size);

struct source_frame {
	const char *function; /* qualified, as NAME_SHORT; NULL if unknown */
	const char *file;     /* as the compiler saw it, joined to its directory; NULL if unknown */
	uint32_t line;	      /* 0 if unknown */
};

/*
 * What runs at an address, outermost first: the function that holds the code, then each one
 * inlined into it. The last frame has the address's own line, the others that of their call.
 * `count` is 0 without debug information. The array is valid until the next call. It fails only
 * for lack of memory: damage shows in image_lines_problem().
 */
MUST_CHECK struct error *image_frames(struct image *image, uint64_t address,
				      const struct source_frame **frames, size_t *count);

/* The function that holds an address, and where it is declared. Zeroed if that is unknown. */
MUST_CHECK struct error *image_function(struct image *image, uint64_t address,
					struct source_frame *function);

/* The compiler of the code at an address, as DW_AT_producer has it; NULL if that is unknown. */
MUST_CHECK struct error *image_compiler(struct image *image, uint64_t address,
					const char **compiler);

/*
 * For archives: from the first call on it keeps its answers, and the second appends them as an
 * excerpt, with those that it was opened with.
 */
MUST_CHECK struct error *image_begin_excerpt(struct image *image);
MUST_CHECK struct error *image_end_excerpt(struct image *image, struct buffer *to);
