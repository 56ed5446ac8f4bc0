// SPDX-License-Identifier: GPL-2.0-only
/* Finds the files of programs, libraries and the vDSO, and reads their symbols and unwind tables.
 */
#include "formats/perf_data_images.h"

#include <errno.h>
#include <xxhash.h>

#include "formats/perf_data_kernel.h"
#include "image/cfi.h"
#include "image/debuginfod.h"
#include "image/elf_symbols.h"
#include "image/perf_map.h"
#include "recorder/resolver_vdso.h"

static struct error *describe(const struct perf_images *images, const struct recorded_image *image)
{
	const struct recording_image described = { image->number, image->kind, image->path,
						   image->id,
						   image->problem ? image->problem->message : "" };

	return IMPORT_VISIT(images->builder->import, image, &described);
}

static uint64_t hash_traits(const struct perf_image *image)
{
	const struct recorded_image *base = &image->base;
	const uint64_t traits[] = { base->kind,
				    base->pid,
				    base->start,
				    base->end,
				    base->mapped_ns,
				    image->inode.number,
				    image->inode.generation,
				    (uintptr_t)image->lone_symbol };

	return XXH3_64bits_withSeed(traits, sizeof(traits),
				    XXH3_64bits(base->id.bytes, base->id.size));
}

struct error *perf_images_get(struct perf_images *images, const struct perf_image *like,
			      struct perf_image **image)
{
	const uint64_t key = XXH3_64bits(like->base.path, strlen(like->base.path));
	const uint64_t subkey = hash_traits(like);

	*image = map_get_pointer(&images->by_key, key, subkey);
	if (*image)
		return NULL;
	if (images->list.count == PERF_DATA_MAX_IMAGES)
		return error_new("%s maps more than the limit of %d images; record a shorter run",
				 images->builder->import->name, PERF_DATA_MAX_IMAGES);

	SCOPED(drop_memory) struct perf_image *added = malloc(sizeof(*added));

	TRY_ALLOC(added && vector_push(&images->list, added));
	*added = *like;
	added->base.number = images->list.count;
	added->base.holders = 1;
	*image = take(added);
	TRY_ALLOC(map_put_pointer(&images->by_key, key, subkey, *image));
	return NULL;
}

struct error *perf_images_locate(const struct perf_images *images, struct perf_image *image, int fd)
{
	const struct image_request request = { image->base.kind,   image->base.path,
					       image->base.id,	   images->header->release,
					       .image_fd = fd,	   .debug_fd = -1,
					       .companions_fd = -1 };
	SCOPED(places_free) struct places places = { 0 };
	struct image_files *files = &image->files;

	TRY(places_init(&places, images->builder->import->search, request.path));
	TRY(image_files_locate(&request, &places, files));
	if (!files->code && (request.kind == IMAGE_FILE || request.kind == IMAGE_VDSO))
		image_files_download(&places, &request.id, IMAGE_CACHE_IMAGE, files);
	if (!files->debug)
		image_files_download(&places, &request.id, IMAGE_CACHE_DEBUG, files);
	if (files->other_build && !files->code)
		return error_coded(
			ESTALE,
			"%s is not the build that perf sampled (build ID %s); give that one with --sysroot or --debug-dir%s",
			take(files->other_build), image_id_hex(&request.id).text,
			debuginfod_hint());
	files->other_build = NULL; /* it was in `places` */
	return NULL;
}

/* Our own vDSO is worth a try if it has a build ID to match, or if the kernel is the same. */
static int open_unproven(const struct perf_images *images, const struct perf_image *image)
{
	const struct resolver_job own = { .file = HPROF_FILE_VDSO };
	bool has_id = image->base.id.kind != IMAGE_ID_NONE;
	int fd = -1;

	if (image->base.kind == IMAGE_FILE)
		return has_id ? -1
			      : perf_origin_open(&images->origin, image->base.path, image->inode);
	if (has_id || (image->base.file == HPROF_FILE_VDSO && images->origin.is_since_boot &&
		       images->header->release))
		error_free(vdso_copy(NULL, &own, &fd));
	return fd;
}

static struct error *find_file(struct perf_images *images, struct perf_image *image)
{
	SCOPED(drop_fd) int fd = open_unproven(images, image);
	struct recorded_image *base = &image->base;

	if (base->id.kind == IMAGE_ID_NONE) {
		SCOPED(drop_elf_file) struct elf_file *file = NULL;

		if (fd < 0)
			return error_new(
				"perf did not note which build of %s ran, and no file here is known to be it; record with --buildid-mmap, or run `perf inject -b` where it ran",
				base->path);
		TRY(elf_file_open(fd, base->path, &file));
		base->id = elf_file_identity(file);
	}
	TRY(perf_images_locate(images, image, fd));
	if (!image->files.code)
		return error_coded(
			ENOENT,
			"cannot find %s (build ID %s); give a copy with --sysroot, or an unpacked `perf archive` with --debug-dir%s",
			base->path, image_id_hex(&base->id).text, debuginfod_hint());
	image->is_named_last = true;
	return NULL;
}

static struct error *read_generated_symbols(struct perf_images *images, struct perf_image *image)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t bad_lines;

	if (image->lone_symbol)
		return NULL;
	TRY(perf_origin_read_map(&images->origin, images->builder->import->search->sysroot,
				 image->base.pid, image->base.mapped_ns, &text));
	TRY(perf_map_parse((const char *)text.bytes, text.size, &image->symbol_block, &bad_lines));
	return bad_lines ? error_new("%zu lines of /tmp/perf-%d.map cannot be read", bad_lines,
				     image->base.pid)
			 : NULL;
}

static struct error *read_symbols(struct perf_images *images, struct perf_image *image)
{
	const enum image_kind kind = image->base.kind;

	if (images->builder->import->search->is_sealed && !image->lone_symbol &&
	    (image_kind_has_file(kind) || kind == IMAGE_JIT)) {
		image->base.id = (struct image_id){ 0 };
		return error_new("perf.data has no names; pack it with hprof archive where it ran");
	}
	switch (kind) {
	case IMAGE_FILE:
	case IMAGE_VDSO:
		return find_file(images, image);
	case IMAGE_KERNEL:
		return perf_kernel_read_symbols(images, image);
	case IMAGE_MODULE:
		return perf_module_read_symbols(images, image);
	case IMAGE_JIT:
		return read_generated_symbols(images, image);
	default:
		return NULL;
	}
}

static void close_files(struct perf_image *image)
{
	image_files_close(&image->files);
	image->files = (struct image_files){ 0 };
}

static struct error *publish(const struct perf_images *images, struct perf_image *image)
{
	TRY_ALLOC(!image->symbol_block.failed);
	error_free(symbol_table_view(image->symbol_block.bytes, image->symbol_block.size,
				     &image->base.symbols));
	return describe(images, &image->base);
}

static struct error *open_image(struct perf_images *images, struct perf_image *image)
{
	if (likely(image->is_opened))
		return NULL;
	image->is_opened = true;
	image->base.problem = read_symbols(images, image);
	if (image->base.problem && image->base.problem->code == ENOMEM)
		return take(image->base.problem);
	if (!image->is_named_last)
		close_files(image);
	return publish(images, image);
}

static struct error *tell_symbol(struct perf_images *images, const struct perf_image *image,
				 uint64_t offset)
{
	const struct recorded_image *base = &image->base;
	struct symbol symbol = { base->start, base->end - base->start, image->lone_symbol };

	if ((!symbol.name && !symbol_table_find(&base->symbols, offset, &symbol)) ||
	    map_get(&images->told_symbols, symbol.offset, base->number))
		return NULL;
	TRY_ALLOC(map_put(&images->told_symbols, symbol.offset, base->number, true));
	return IMPORT_VISIT(images->builder->import, symbol, base->number, &symbol);
}

struct error *perf_images_frame(struct perf_images *images, struct perf_image *image,
				uint64_t offset, bool guessed, uint32_t *frame)
{
	TRY(open_image(images, image));

	const struct recording_frame place = { image->base.number, offset - image->bias, guessed };
	const size_t known = images->builder->frames.count;

	TRY(builder_frame(images->builder, &place, frame));
	if (*frame <= known)
		return NULL;
	if (!image->is_named_last)
		return tell_symbol(images, image, place.offset);
	TRY_ALLOC(vector_push(&image->base.unnamed, place.offset));
	return NULL;
}

struct error *perf_images_compile(struct perf_images *images, struct perf_image *image)
{
	const struct image_files *files = &image->files;
	struct recorded_image *base = &image->base;

	TRY(open_image(images, image));
	base->state = IMAGE_READ;
	if (!files->code)
		return NULL;

	SCOPED(drop_error)
	struct error *problem =
		cfi_compile(files->code->elf, files->debug ? files->debug->elf : NULL, base->path,
			    &image->unwind_table);

	if (!problem)
		base->unwind_table.bytes = image->unwind_table.bytes;
	if (!problem || base->problem)
		return NULL;
	base->problem = take(problem);
	return describe(images, base);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct error *name_hits(struct perf_image *image)
{
	struct recorded_image *base = &image->base;
	SCOPED(drop_error)
	struct error *problem =
		elf_symbols_build_for(image->files.code, image->files.debug, base->unnamed.items,
				      base->unnamed.count, &image->symbol_block);

	close_files(image);
	if (problem && problem->code == ENOMEM)
		return take(problem);
	base->problem = base->problem ?: take(problem);
	return NULL;
}

struct error *perf_images_finish(struct perf_images *images)
{
	vector_for_each(image, &images->list)
		vector_sort(&(*image)->base.unnamed, compare_offsets);
	TRY(perf_kernel_read_lists(images));
	vector_for_each(image, &images->list) {
		if (!(*image)->is_named_last)
			continue;
		if ((*image)->files.code)
			TRY(name_hits(*image));
		TRY(publish(images, *image));
		vector_for_each(offset, &(*image)->base.unnamed)
			TRY(tell_symbol(images, *image, *offset));
	}
	return NULL;
}

void perf_images_free(struct perf_images *images)
{
	vector_for_each(slot, &images->list) {
		struct perf_image *image = *slot;

		close_files(image);
		error_free(image->base.problem);
		vector_free(&image->base.unnamed);
		buffer_free(&image->symbol_block);
		buffer_free(&image->unwind_table);
		free(image);
	}
	vector_free(&images->list);
	interned_free(&images->latest_files);
	map_free(&images->by_key);
	map_free(&images->told_symbols);
}
