// SPDX-License-Identifier: GPL-2.0-only
/* Joins an image's files, symbols and debug information, and reads each when it is first needed. */
#include "image/image.h"

#include <errno.h>

#include "image/debug_info.h"
#include "image/debuginfod.h"
#include "image/elf_symbols.h"
#include "image/function_bounds.h"
#include "image/locate.h"
#include "image/symbol_names.h"

/* Addresses and file offsets are equal below this. */
#define SMALLEST_PAGE 4096
/* /proc/kallsyms gives no sizes, so a module's recorded functions include what aligns the next. */
#define MAX_FUNCTION_PADDING 64

struct image {
	enum image_kind kind;
	struct image_id id;
	struct places places;
	struct image_files files;
	struct error *no_code;

	bool symbols_read, names_read, lines_read;
	struct buffer symbol_block;
	struct symbol_table symbols;
	struct symbol_names names;
	struct function_index functions;
	struct debug_info *lines; /* NULL if there are none */
	struct problem lines_problem;
};

static const char *remedy_for_missing(enum image_kind kind)
{
	switch (kind) {
	case IMAGE_KERNEL:
		return "install that kernel's debug package, or give the folder of its vmlinux with --debug-dir";
	case IMAGE_MODULE:
		return "install that kernel's debug package, or give the folder of the .ko file with --debug-dir";
	case IMAGE_VDSO:
		return "record with --embed";
	default:
		return "give a copy with --sysroot or --debug-dir, or record with --embed";
	}
}

static struct error *explain_missing(const struct image *image)
{
	const char *id_name = image->id.kind == IMAGE_ID_BUILD ? "build ID" : "hash";

	if (image->files.other_build)
		return error_coded(ESTALE, "%s is not the build that was recorded (%s %s); %s%s",
				   image->files.other_build, id_name, image_id_hex(&image->id).text,
				   remedy_for_missing(image->kind), debuginfod_hint());
	return error_coded(ENOENT, "cannot find %s (%s %s); %s%s", image->places.path, id_name,
			   image_id_hex(&image->id).text, remedy_for_missing(image->kind),
			   debuginfod_hint());
}

struct error *image_open(const struct image_request *request, const struct image_search *search,
			 struct image **out)
{
	if (!image_kind_has_file(request->kind))
		return error_coded(ENOENT, "%s is not a file, so it has no lines or code to show",
				   request->path);
	if (request->id.kind == IMAGE_ID_NONE)
		return error_coded(ENOENT,
				   "the recording does not say which build of %s ran; record as a "
				   "user who may read it",
				   request->path);

	SCOPED(drop_image) struct image *image = calloc(1, sizeof(*image));

	TRY_ALLOC(image);
	image->kind = request->kind;
	image->id = request->id;
	TRY(places_init(&image->places, search, request->path));
	if (request->companions_fd >= 0)
		TRY(places_map_companions(&image->places, request->companions_fd));
	TRY(image_files_locate(request, &image->places, &image->files));
	if (!image->files.code)
		image_files_download(&image->id, IMAGE_CACHE_IMAGE, &image->files);
	if (!image->files.code && !image->files.debug)
		image_files_download(&image->id, IMAGE_CACHE_DEBUG, &image->files);
	if (!image->files.code && !image->files.debug)
		return explain_missing(image);
	if (!image->files.code)
		image->no_code = explain_missing(image);
	*out = take(image);
	return NULL;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	debug_info_close(image->lines);
	error_free(image->lines_problem.first);
	error_free(image->no_code);
	symbol_names_free(&image->names);
	buffer_free(&image->symbol_block);
	image_files_close(&image->files);
	places_free(&image->places);
	free(image);
}

static struct error *read_lines(struct image *image)
{
	if (image->lines_read)
		return NULL;
	image->lines_read = true;
	/* The names point into the debug file, which a download may replace. */
	if (!image_files_have_dwarf(&image->files)) {
		symbol_names_free(&image->names);
		image->names_read = false;
		image_files_download(&image->id, IMAGE_CACHE_DEBUG, &image->files);
	}
	if (image_files_have_dwarf(&image->files))
		return debug_info_open(image->files.debug, &image->places, &image->lines_problem,
				       &image->lines);
	problem_note(&image->lines_problem,
		     error_new("%s has no debug information; build it with -g, install its debug "
			       "package, or give its debug file with --debug-dir%s",
			       image->places.path, debuginfod_hint()));
	return NULL;
}

const char *image_lines_problem(struct image *image)
{
	problem_note(&image->lines_problem, read_lines(image));
	return image->lines_problem.first ? image->lines_problem.first->message : NULL;
}

const char *image_lines_damage(const struct image *image)
{
	return image->lines && image->lines_problem.first ? image->lines_problem.first->message
							  : NULL;
}

const char *image_code_problem(const struct image *image)
{
	return image->no_code ? image->no_code->message : NULL;
}

static const struct elf_file *main_file(const struct image *image)
{
	return image->files.code ?: image->files.debug;
}

unsigned int image_machine(const struct image *image)
{
	return main_file(image)->machine;
}

static const struct named_symbol *next_named(struct image *image, const char *name,
					     const struct named_symbol *symbol)
{
	if (!image->names_read && image->files.debug) {
		image->names_read = true;
		problem_note(&image->lines_problem,
			     symbol_names_read(image->files.debug, &image->names));
	}
	return symbol_names_next(&image->names, name, symbol);
}

/* Tells apart local functions of one name. */
static bool could_be(const struct image *image, const struct named_symbol *candidate,
		     const struct symbol *recorded)
{
	if (image->kind == IMAGE_MODULE)
		return recorded->size - candidate->size < MAX_FUNCTION_PADDING;
	return recorded->size == candidate->size &&
	       (recorded->offset - candidate->address) % SMALLEST_PAGE == 0;
}

/* NULL unless exactly one function can be the recorded one. */
static const struct named_symbol *find_recorded(struct image *image, const struct symbol *recorded)
{
	const struct named_symbol *first = next_named(image, recorded->name, NULL), *found = NULL;

	if (first && !next_named(image, recorded->name, first))
		return first;
	for (const struct named_symbol *at = first; at;
	     at = next_named(image, recorded->name, at)) {
		if (!could_be(image, at, recorded))
			continue;
		if (found && found->address != at->address)
			return NULL;
		found = at;
	}
	return found;
}

static bool has_file_offsets(const struct image *image)
{
	return image->files.code && (image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO);
}

bool image_address(struct image *image, uint64_t offset, const struct symbol *recorded,
		   uint64_t *address)
{
	const struct named_symbol *anchor = NULL;

	if (has_file_offsets(image))
		return elf_file_address(image->files.code, offset, address);
	if (image->kind == IMAGE_KERNEL) {
		anchor = next_named(image, "_stext", NULL);
	} else if (recorded) {
		anchor = find_recorded(image, recorded);
		offset -= recorded->offset;
		/* What follows a module's function in memory need not follow it in the file. */
		if (anchor && anchor->size && offset >= anchor->size)
			return false;
	}
	if (anchor)
		*address = anchor->address + offset;
	return anchor;
}

bool image_offset(struct image *image, uint64_t address, uint64_t *offset)
{
	if (has_file_offsets(image))
		return elf_file_offset(image->files.code, address, offset);

	const struct named_symbol *start =
		image->kind == IMAGE_KERNEL ? next_named(image, "_stext", NULL) : NULL;

	if (!start || address < start->address)
		return false;
	*offset = address - start->address;
	return true;
}

static struct error *read_symbols(struct image *image)
{
	struct buffer *block = &image->symbol_block;

	image->symbols_read = true;
	TRY(elf_symbols_build_by_address(main_file(image), image->files.debug, block));
	return symbol_table_view(block->bytes, block->size, &image->symbols);
}

bool image_symbol(struct image *image, uint64_t address, struct symbol *symbol)
{
	if (!image->symbols_read)
		problem_note(&image->lines_problem, read_symbols(image));
	return symbol_table_find(&image->symbols, address, symbol);
}

bool image_function_bounds(struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
	if (!image->functions.image && image->files.code)
		image->functions = function_index_of(image->files.code);

	struct function_bounds bounds = function_bounds_at(&image->functions, address);

	*start = bounds.start;
	*end = bounds.end;
	return bounds.inside;
}

const uint8_t *image_code(const struct image *image, uint64_t address, uint64_t size)
{
	if (!image->files.code)
		return NULL;
	vector_for_each(segment, &image->files.code->segments) {
		uint64_t distance = address - segment->address;

		if (distance < segment->size && size <= segment->size - distance)
			return image->files.code->bytes + segment->offset + distance;
	}
	return NULL;
}

struct error *image_frames(struct image *image, uint64_t address,
			   const struct source_frame **frames, size_t *count)
{
	*frames = NULL;
	*count = 0;
	TRY(read_lines(image));
	return image->lines ? debug_info_frames(image->lines, address, frames, count) : NULL;
}

struct error *image_function(struct image *image, uint64_t address, struct source_frame *function)
{
	*function = (struct source_frame){ 0 };
	TRY(read_lines(image));
	return image->lines ? debug_info_function(image->lines, address, function) : NULL;
}
