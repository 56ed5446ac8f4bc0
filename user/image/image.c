// SPDX-License-Identifier: GPL-2.0-only
/*
 * Joins an image's files, symbols and debug information, and reads each when it is first needed.
 * An archive's excerpt answers before them.
 */
#include "image/image.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "image/debug_info.h"
#include "image/debuginfod.h"
#include "image/elf_symbols.h"
#include "image/excerpt.h"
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

	struct excerpt packed;	 /* empty, with no machine, unless it comes from an archive */
	struct excerpt *answers; /* NULL unless it is being archived */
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

	if (image->places.is_sealed)
		return error_coded(ENOENT,
				   "%s was not packed with the profile; pack it with hprof archive",
				   image->places.path);
	if (image->files.other_build)
		return error_coded(ESTALE, "%s is not the build that was recorded (%s %s); %s%s",
				   image->files.other_build, id_name, image_id_hex(&image->id).text,
				   remedy_for_missing(image->kind), debuginfod_hint());
	return error_coded(ENOENT, "cannot find %s (%s %s); %s%s", image->places.path, id_name,
			   image_id_hex(&image->id).text, remedy_for_missing(image->kind),
			   debuginfod_hint());
}

static const struct elf_file *main_file(const struct image *image)
{
	return image->files.code ?: image->files.debug;
}

static struct error *read_excerpts(struct image *image, const struct buffer *excerpts)
{
	SCOPED(drop_error)
	struct error *error = excerpt_decode(&image->packed, excerpts->bytes, excerpts->size);

	if (!error)
		return NULL;
	return error_coded(ENOENT, "cannot read the archive's excerpt of %s: %s; archive it again",
			   image->places.path, error->message);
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
	if (request->excerpts && request->excerpts->size) {
		TRY(read_excerpts(image, request->excerpts));
		*out = take(image);
		return NULL;
	}
	if (!image->files.code)
		image_files_download(&image->places, &image->id, IMAGE_CACHE_IMAGE, &image->files);
	if (!image->files.code && !image->files.debug)
		image_files_download(&image->places, &image->id, IMAGE_CACHE_DEBUG, &image->files);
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
	if (image->answers)
		excerpt_free(image->answers);
	free(image->answers);
	excerpt_free(&image->packed);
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
		image_files_download(&image->places, &image->id, IMAGE_CACHE_DEBUG, &image->files);
	}
	if (image_files_have_dwarf(&image->files))
		return debug_info_open(image->files.debug, &image->places, &image->lines_problem,
				       &image->lines);
	if (image->packed.has_lines)
		problem_note(
			&image->lines_problem,
			error_new("the archive has the lines of only some of the samples in %s; "
				  "archive all the recordings together",
				  image->places.path));
	problem_note(&image->lines_problem,
		     error_new("%s has no debug information; build it with -g, install its debug "
			       "package, or give its debug file with --debug-dir%s",
			       image->places.path, debuginfod_hint()));
	return NULL;
}

const char *image_lines_problem(struct image *image)
{
	if (image->packed.has_lines)
		return image_lines_damage(image);
	problem_note(&image->lines_problem, read_lines(image));
	return image->lines_problem.first ? image->lines_problem.first->message : NULL;
}

const char *image_lines_damage(const struct image *image)
{
	const struct excerpt *packed = &image->packed;

	if (packed->has_lines && packed->lines_damage)
		return excerpt_string(packed, packed->lines_damage);
	if ((image->lines || packed->has_lines) && image->lines_problem.first)
		return image->lines_problem.first->message;
	return NULL;
}

const char *image_code_problem(const struct image *image)
{
	if (image->packed.machine && !image->files.code)
		return excerpt_string(&image->packed, image->packed.code_problem);
	return image->no_code ? image->no_code->message : NULL;
}

uint64_t image_modified_unix_ns(const struct image *image)
{
	struct stat status;

	if (image->packed.machine)
		return image->packed.modified_unix_ns;
	if (image->kind != IMAGE_FILE || image->places.is_sealed ||
	    stat(image->places.path, &status))
		return 0;
	return timespec_ns(status.st_mtim);
}

unsigned int image_machine(const struct image *image)
{
	return image->packed.machine ?: main_file(image)->machine;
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

static bool address_in_files(struct image *image, uint64_t offset, const struct symbol *recorded,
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

bool image_address(struct image *image, uint64_t offset, const struct symbol *recorded,
		   uint64_t *address)
{
	const struct address_range *packed =
		excerpt_find(&image->packed, EXCERPT_ADDRESSES, offset);

	if (packed) {
		*address = offset + packed->value;
		return true;
	}
	if (!address_in_files(image, offset, recorded, address)) {
		if (image->packed.has_lines && !main_file(image) &&
		    !excerpt_find(&image->packed, EXCERPT_UNPLACED, offset))
			problem_note(&image->lines_problem, read_lines(image));
		if (image->answers)
			excerpt_add(image->answers, EXCERPT_UNPLACED, offset, 1, 0);
		return false;
	}
	if (image->answers)
		excerpt_add(image->answers, EXCERPT_ADDRESSES, offset, 1, *address - offset);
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
	if (excerpt_symbol(&image->packed, address, symbol))
		return true;
	if (!image->symbols_read && main_file(image))
		problem_note(&image->lines_problem, read_symbols(image));
	if (!symbol_table_find(&image->symbols, address, symbol))
		return false;
	if (image->answers)
		excerpt_add_symbol(image->answers, symbol);
	return true;
}

bool image_function_bounds(struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
	const struct address_range *packed = excerpt_find(&image->packed, EXCERPT_BOUNDS, address);

	if (packed) {
		*start = packed->start;
		*end = packed->end;
		return true;
	}
	if (!image->functions.image && image->files.code)
		image->functions = function_index_of(image->files.code);

	struct function_bounds bounds = function_bounds_at(&image->functions, address);

	*start = bounds.start;
	*end = bounds.end;
	if (bounds.inside && image->answers)
		excerpt_add(image->answers, EXCERPT_BOUNDS, *start, *end - *start, *start);
	return bounds.inside;
}

static const uint8_t *code_in_files(const struct image *image, uint64_t address, uint64_t size)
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

const uint8_t *image_code(const struct image *image, uint64_t address, uint64_t size)
{
	const uint8_t *code =
		excerpt_code(&image->packed, address, size) ?: code_in_files(image, address, size);

	if (code && image->answers)
		excerpt_add_code(image->answers, address, code, size);
	return code;
}

struct error *image_frames(struct image *image, uint64_t address,
			   const struct source_frame **frames, size_t *count)
{
	const struct address_range *packed = excerpt_find(&image->packed, EXCERPT_LINES, address);

	*frames = NULL;
	*count = 0;
	if (packed && image->packed.has_lines)
		return excerpt_frames(&image->packed, packed->value, frames, count);
	TRY(read_lines(image));
	if (!image->lines)
		return NULL;
	TRY(debug_info_frames(image->lines, address, frames, count));
	if (image->answers)
		excerpt_add_frames(image->answers, EXCERPT_LINES, address, *frames, *count);
	return NULL;
}

struct error *image_function(struct image *image, uint64_t address, struct source_frame *function)
{
	const struct address_range *packed =
		excerpt_find(&image->packed, EXCERPT_DECLARATIONS, address);

	*function = (struct source_frame){ 0 };
	if (packed && packed->value) {
		*function = excerpt_frame(&image->packed, packed->value);
		return NULL;
	}
	TRY(read_lines(image));
	if (!image->lines)
		return NULL;
	TRY(debug_info_function(image->lines, address, function));
	if (image->answers)
		excerpt_add_frames(image->answers, EXCERPT_DECLARATIONS, address, function, 1);
	return NULL;
}

struct error *image_compiler(struct image *image, uint64_t address, const char **compiler)
{
	const struct address_range *packed =
		excerpt_find(&image->packed, EXCERPT_COMPILERS, address);

	*compiler = packed ? excerpt_string(&image->packed, packed->value) : NULL;
	if (packed)
		return NULL;
	TRY(read_lines(image));
	if (!image->lines)
		return NULL;
	TRY(debug_info_producer(image->lines, address, compiler));
	if (image->answers)
		excerpt_add(image->answers, EXCERPT_COMPILERS, address, 1,
			    excerpt_add_string(image->answers, *compiler));
	return NULL;
}

struct error *image_begin_excerpt(struct image *image)
{
	SCOPED(buffer_free) struct buffer packed = { 0 };

	TRY_ALLOC(image->answers = calloc(1, sizeof(*image->answers)));
	if (image->packed.machine)
		excerpt_encode(&image->packed, &packed);
	TRY_ALLOC(!packed.failed);
	return excerpt_decode(image->answers, packed.bytes, packed.size);
}

struct error *image_end_excerpt(struct image *image, struct buffer *to)
{
	struct excerpt *answers = image->answers;

	answers->machine = image_machine(image);
	answers->modified_unix_ns = image_modified_unix_ns(image);
	answers->has_lines = image->lines || image->packed.has_lines;
	answers->lines_damage = excerpt_add_string(answers, image_lines_damage(image));
	answers->code_problem = excerpt_add_string(answers, image_code_problem(image));
	TRY(excerpt_seal(answers));
	excerpt_encode(answers, to);
	TRY_ALLOC(!to->failed);
	return NULL;
}
