// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf places the kernel by one symbol, mostly _text, while frames count from _stext. So a source
 * of names must also give the distance between the two.
 */
#include "formats/perf_data_kernel.h"

#include <errno.h>

#include "base/file.h"
#include "image/elf_symbols.h"
#include "image/symbol_block.h"
#include "image/symbol_names.h"
#include "image/text_lines.h"

#define MAX_LISTING_SIZE (256 * MIB)
#define MAX_NOTES_SIZE (64 * KIB)
#define MAX_MODULE_NAME 64

static struct image_id id_from_notes_at(const char *path)
{
	SCOPED(buffer_free) struct buffer notes = { 0 };

	error_free(file_read(path, MAX_NOTES_SIZE, &notes));
	return image_id_from_notes(notes.bytes, notes.size);
}

/* 0 if the kernel's list does not have that symbol. */
static uint64_t listed_address(const struct buffer *kallsyms, const char *name)
{
	struct cursor text = cursor_over(kallsyms->bytes, kallsyms->size);
	const size_t length = strlen(name);

	for (struct cursor line; next_line(&text, '\n', &line);) {
		if (cursor_left(&line) > length && *(line.end - length - 1) == ' ' &&
		    !memcmp(line.end - length, name, length))
			return next_hex(&line);
	}
	return 0;
}

static struct error *parse_listing(const struct buffer *kallsyms, const struct buffer *modules,
				   const char *anchor, struct perf_kernel_listing *listing)
{
	listing->anchor_address = listed_address(kallsyms, anchor);
	return kernel_images_parse((const char *)kallsyms->bytes, kallsyms->size,
				   (const char *)modules->bytes, modules->size, &listing->images);
}

static struct error *read_running(const char *anchor, struct perf_kernel_listing *listing)
{
	SCOPED(buffer_free) struct buffer kallsyms = { 0 };
	SCOPED(buffer_free) struct buffer modules = { 0 };

	TRY(file_read("/proc/kallsyms", MAX_LISTING_SIZE, &kallsyms));
	error_free(file_read("/proc/modules", MAX_LISTING_SIZE, &modules));

	struct error *error = parse_listing(&kallsyms, &modules, anchor, listing);

	if (!error || error->code != EPERM)
		return error;
	error_free(error);
	return error_coded(
		EPERM,
		"/proc/kallsyms hides the kernel's addresses; read the file as root, or set sysctl kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
}

static struct error *need_running(struct perf_images *images)
{
	if (!images->has_read_running)
		images->running_problem =
			read_running(images->kernel_anchor ?: "_text", &images->running);
	images->has_read_running = true;
	return images->running_problem ? error_new("%s", images->running_problem->message) : NULL;
}

/* The file was written since the machine started, and the kernel lies where it then did. */
static bool is_this_boot(struct perf_images *images)
{
	if (!images->origin.is_since_boot || !images->anchor_address)
		return false;

	SCOPED(drop_error) struct error *error = need_running(images);

	return !error && images->running.anchor_address == images->anchor_address;
}

static bool take_core(const struct perf_images *images, const struct perf_kernel_listing *listing,
		      struct perf_image *image)
{
	vector_for_each(listed, &listing->images.list) {
		if (listed->kind != IMAGE_KERNEL || !listing->anchor_address)
			continue;
		image->bias = images->anchor_address + (listed->base - listing->anchor_address);
		buffer_put(&image->symbol_block, listed->symbols.bytes, listed->symbols.size);
		return true;
	}
	return false;
}

/* perf keeps a copy of /proc/kallsyms under the kernel's build ID. */
static bool take_copy(const struct perf_images *images, const char *root, const char *folder,
		      struct perf_image *image)
{
	const struct image_id_text id = image_id_hex(&image->base.id);
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(buffer_free) struct buffer kallsyms = { 0 };
	struct perf_kernel_listing listing = { 0 };

	if (!root)
		return false;
	buffer_printf(&path, "%s%s/.build-id/%.2s/%s/kallsyms", root, folder, id.text, id.text + 2);

	SCOPED(drop_fd) int fd = debug_file_open_regular(NULL, buffer_text(&path));
	SCOPED(drop_error)
	struct error *error = file_read_fd(fd, buffer_text(&path), MAX_LISTING_SIZE, &kallsyms)
				      ?: parse_listing(&kallsyms, &(struct buffer){ 0 },
						       images->kernel_anchor, &listing);
	bool taken = !error && take_core(images, &listing, image);

	kernel_images_free(&listing.images);
	return taken;
}

static bool take_any_copy(const struct perf_images *images, struct perf_image *image)
{
	const struct image_search *search = images->builder->import->search;

	for (size_t i = 0; i < search->debug_directory_count; i++)
		if (take_copy(images, search->debug_directories[i], "", image))
			return true;
	return take_copy(images, getenv("PERF_BUILDID_DIR"), "", image) ||
	       take_copy(images, getenv("HOME"), "/.debug", image);
}

/* The file's symbols from `start` to `end`, counting from `start`. */
static struct error *take_file_symbols(struct perf_image *image, uint64_t start, uint64_t end)
{
	const struct image_files *files = &image->files;
	SCOPED(drop_vector) VECTOR(struct symbol_range) ranges = { 0 };
	SCOPED(buffer_free) struct buffer block = { 0 };
	struct symbol_table table;
	struct symbol symbol;

	TRY(elf_symbols_build_by_address(files->code ?: files->debug, files->debug, &block));
	TRY(symbol_table_view(block.bytes, block.size, &table));
	for (size_t i = 0; symbol_table_at(&table, i, &symbol) && symbol.offset < end; i++) {
		const struct symbol_range range = { symbol.offset, symbol.offset + symbol.size,
						    symbol.name, .length = strlen(symbol.name) };

		TRY_ALLOC(symbol.offset < start || vector_push(&ranges, range));
	}
	return symbol_block_write(ranges.items, ranges.count, start, symbol_range_better_symbol,
				  &image->symbol_block);
}

static struct error *take_vmlinux(const struct perf_images *images, struct perf_image *image)
{
	SCOPED(symbol_names_free) struct symbol_names names = { 0 };

	TRY(symbol_names_read(image->files.debug, &names));

	const struct named_symbol *anchor = symbol_names_next(&names, images->kernel_anchor, NULL);
	const struct named_symbol *start = symbol_names_next(&names, "_stext", NULL);

	if (!anchor || !start)
		return error_new(
			"%s lacks the symbol %s; give an unstripped vmlinux with --debug-dir",
			image->files.debug->name, start ? images->kernel_anchor : "_stext");
	image->bias = images->anchor_address + (start->address - anchor->address);
	return take_file_symbols(image, start->address, UINT64_MAX);
}

static struct error *find_kernel_symbols(struct perf_images *images, struct perf_image *image)
{
	const struct image_id running = id_from_notes_at(KERNEL_NOTES_PATH);
	struct image_id *id = &image->base.id;
	SCOPED(drop_error) struct error *hidden = NULL;

	if (!images->anchor_address)
		return error_new(
			"the kernel's addresses were hidden from perf; record as root, or set sysctl kernel.kptr_restrict=0");
	if (id->kind == IMAGE_ID_NONE) {
		if (!is_this_boot(images) || !take_core(images, &images->running, image))
			return error_new(
				"perf did not note which build of the kernel ran, and the running one is not known to be it; record with --buildid-mmap");
		*id = running;
		return NULL;
	}
	if (take_any_copy(images, image))
		return NULL;
	if (image_id_equal(id, &running) && !(hidden = need_running(images)) &&
	    take_core(images, &images->running, image))
		return NULL;
	error_free(perf_images_locate(images, image, -1));
	if (image->files.debug)
		return take_vmlinux(images, image);
	if (hidden)
		return take(hidden);
	return error_coded(
		ENOENT,
		"cannot find the kernel that perf sampled (build ID %s); give the folder of its vmlinux, or an unpacked `perf archive`, with --debug-dir",
		image_id_hex(id).text);
}

struct error *perf_kernel_read_symbols(struct perf_images *images, struct perf_image *image)
{
	struct error *problem = find_kernel_symbols(images, image);

	/* Offsets that may count from another symbol must never be looked up in a vmlinux. */
	if (problem) {
		image->bias = images->anchor_address;
		if (!image->bias || strcmp(images->kernel_anchor, "_stext") != 0)
			image->base.id = (struct image_id){ 0 };
	}
	return problem;
}

static bool take_running_module(struct perf_images *images, struct perf_image *image)
{
	char name[MAX_MODULE_NAME], path[sizeof(MODULE_NOTES_PATH) + sizeof(name)];
	struct recorded_image *base = &image->base;

	if (sscanf(base->path, "[%63[^]./]", name) != 1)
		return false;
	snprintf(path, sizeof(path), MODULE_NOTES_PATH, name);

	const struct image_id id = id_from_notes_at(path);
	const bool has_id = base->id.kind != IMAGE_ID_NONE;

	if (has_id ? !image_id_equal(&base->id, &id) : !is_this_boot(images))
		return false;
	error_free(need_running(images));
	vector_for_each(listed, &images->running.images.list) {
		if (strcmp(listed->module, name) != 0 || (!has_id && listed->base != base->start))
			continue;
		base->id = id;
		buffer_put(&image->symbol_block, listed->symbols.bytes, listed->symbols.size);
		return true;
	}
	return false;
}

/* The kernel loads a module's first section of code first. How it lays out the rest varies. */
static bool find_first_code(const struct elf_file *file, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_flags & SHF_EXECINSTR && header->sh_size)
			return !strcmp(elf_file_section_name(file, header) ?: "", ".text");
	return false;
}

struct error *perf_module_read_symbols(struct perf_images *images, struct perf_image *image)
{
	GElf_Shdr text;

	if (take_running_module(images, image))
		return NULL;
	if (image->base.id.kind == IMAGE_ID_NONE)
		return error_new(
			"perf did not note which build of %s ran; record with --buildid-all",
			image->base.path);
	TRY(perf_images_locate(images, image, -1));
	if (!image->files.debug)
		return error_coded(
			ENOENT,
			"cannot find the module %s (build ID %s); give the folder of its .ko file with --debug-dir",
			image->base.path, image_id_hex(&image->base.id).text);
	if (!find_first_code(image->files.debug, &text))
		return error_new("%s does not begin with .text; read the file while it is loaded",
				 image->files.debug->name);
	return take_file_symbols(image, text.sh_addr, text.sh_addr + text.sh_size);
}
