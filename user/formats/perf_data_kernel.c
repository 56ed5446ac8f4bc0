// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf places the kernel by one symbol, mostly _text, while frames count from _stext. So a source
 * of names must also give the distance between the two.
 */
#include "formats/perf_data_kernel.h"

#include <errno.h>

#include "base/file.h"
#include "image/elf_symbols.h"
#include "image/kernel_symbols.h"
#include "image/symbol_block.h"
#include "image/symbol_names.h"

#define RUNNING_LIST "/proc/kallsyms"
#define MAX_MODULES_SIZE (16 * MIB)
#define MAX_NOTES_SIZE (64 * KIB)
#define MAX_MODULE_NAME 64

static struct image_id id_from_notes_at(const char *path)
{
	SCOPED(buffer_free) struct buffer notes = { 0 };

	error_free(file_read(path, MAX_NOTES_SIZE, &notes));
	return image_id_from_notes(notes.bytes, notes.size);
}

/* False if the running kernel hides its addresses. */
static bool read_running(struct perf_kernel *kernel)
{
	if (!kernel->has_read_running)
		error_free(kallsyms_read_head(RUNNING_LIST, kernel->anchor ?: "_text",
					      &kernel->running));
	kernel->has_read_running = true;
	return kernel->running.anchor && kernel->running.text_start;
}

/* The file was written since the machine started, and the kernel lies where it then did. */
static bool is_this_boot(struct perf_images *images)
{
	struct perf_kernel *kernel = &images->kernel;

	return images->origin.is_since_boot && read_running(kernel) &&
	       kernel->running.anchor == kernel->anchor_address;
}

static void use_list(struct perf_kernel *kernel, const char *path, struct kallsyms_head head)
{
	snprintf(kernel->list, sizeof(kernel->list), "%s", path);
	kernel->image->bias = kernel->anchor_address + (head.text_start - head.anchor);
	kernel->image->is_named_last = true;
}

/* perf keeps a copy of /proc/kallsyms under the kernel's build ID. */
static bool take_copy(struct perf_kernel *kernel, const char *root, const char *folder)
{
	const struct image_id_text id = image_id_hex(&kernel->image->base.id);
	struct kallsyms_head head;
	char path[PATH_MAX];

	if (!root)
		return false;
	snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s/kallsyms", root, folder, id.text,
		 id.text + 2);
	error_free(kallsyms_read_head(path, kernel->anchor, &head));
	if (head.anchor && head.text_start)
		use_list(kernel, path, head);
	return kernel->image->is_named_last;
}

static bool take_any_copy(struct perf_images *images)
{
	const struct image_search *search = images->builder->import->search;

	for (size_t i = 0; i < search->debug_directory_count; i++)
		if (take_copy(&images->kernel, search->debug_directories[i], ""))
			return true;
	return take_copy(&images->kernel, getenv("PERF_BUILDID_DIR"), "") ||
	       take_copy(&images->kernel, getenv("HOME"), "/.debug");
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

static struct error *take_vmlinux(const struct perf_kernel *kernel, struct perf_image *image)
{
	SCOPED(symbol_names_free) struct symbol_names names = { 0 };

	TRY(symbol_names_read(image->files.debug, &names));

	const struct named_symbol *anchor = symbol_names_next(&names, kernel->anchor, NULL);
	const struct named_symbol *start = symbol_names_next(&names, "_stext", NULL);

	if (!anchor || !start)
		return error_new(
			"%s lacks the symbol %s; give an unstripped vmlinux with --debug-dir",
			image->files.debug->name, start ? kernel->anchor : "_stext");
	image->bias = kernel->anchor_address + (start->address - anchor->address);
	return take_file_symbols(image, start->address, UINT64_MAX);
}

static struct error *find_kernel_symbols(struct perf_images *images, struct perf_image *image)
{
	const struct image_id running = id_from_notes_at(KERNEL_NOTES_PATH);
	struct perf_kernel *kernel = &images->kernel;
	struct image_id *id = &image->base.id;

	if (!kernel->anchor_address)
		return error_new(
			"the kernel's addresses were hidden from perf; record as root, or set sysctl kernel.kptr_restrict=0");
	if (id->kind == IMAGE_ID_NONE) {
		if (!is_this_boot(images))
			return error_new(
				"perf did not note which build of the kernel ran, and the running one is not known to be it; record with --buildid-mmap");
		*id = running;
	} else if (take_any_copy(images)) {
		return NULL;
	}

	const bool is_running = id->kind == IMAGE_ID_NONE || image_id_equal(id, &running);

	if (is_running && read_running(kernel)) {
		use_list(kernel, RUNNING_LIST, kernel->running);
		return NULL;
	}
	error_free(perf_images_locate(images, image, -1));
	if (image->files.debug)
		return take_vmlinux(kernel, image);
	if (is_running)
		return error_new(
			RUNNING_LIST
			" hides the kernel's addresses; read the file as root, or set sysctl kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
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
		image->bias = images->kernel.anchor_address;
		if (!image->bias || strcmp(images->kernel.anchor, "_stext") != 0)
			image->base.id = (struct image_id){ 0 };
	}
	return problem;
}

static struct image_id running_module_id(const struct perf_image *image)
{
	char name[MAX_MODULE_NAME], path[sizeof(MODULE_NOTES_PATH) + sizeof(name)];

	if (sscanf(image->base.path, "[%63[^]./]", name) != 1)
		return (struct image_id){ 0 };
	snprintf(path, sizeof(path), MODULE_NOTES_PATH, name);
	return id_from_notes_at(path);
}

static bool may_be_running(struct perf_images *images, const struct perf_image *module)
{
	const struct image_id running = running_module_id(module);

	if (module->base.id.kind == IMAGE_ID_NONE)
		return is_this_boot(images);
	return image_id_equal(&module->base.id, &running) && read_running(&images->kernel);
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

	image->is_named_last = may_be_running(images, image);
	if (image->is_named_last)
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

static bool awaits_list(const struct perf_image *image)
{
	return image->is_named_last && !image->symbol_block.size && !image->base.problem;
}

/* A module with no build ID must still be loaded where it was. */
static void take_listed(const struct kernel_images *listed, struct perf_image *image)
{
	struct recorded_image *base = &image->base;
	const bool is_unproven = base->kind == IMAGE_MODULE && base->id.kind == IMAGE_ID_NONE;

	vector_for_each(one, &listed->list) {
		if (strcmp(one->name, base->path) != 0 || one->kind != base->kind ||
		    (is_unproven && one->base != base->start))
			continue;
		if (is_unproven)
			base->id = running_module_id(image);
		buffer_put(&image->symbol_block, one->symbols.bytes, one->symbols.size);
		return;
	}
	base->problem = error_new("%s is no longer loaded as it was; record with --buildid-all",
				  base->path);
}

/* For `core`, unless that is NULL, and for the modules if they are asked for. */
static struct error *read_list(struct perf_images *images, const char *path,
			       struct perf_image *core, bool with_modules)
{
	struct kallsyms_wish wish = { .modules = with_modules };
	SCOPED(kernel_images_free) struct kernel_images listed = { 0 };
	SCOPED(buffer_free) struct buffer lines = { 0 };
	SCOPED(buffer_free) struct buffer modules = { 0 };

	if (core) {
		wish.offsets = core->base.unnamed.items;
		wish.count = core->base.unnamed.count;
	}
	if (with_modules)
		error_free(file_read("/proc/modules", MAX_MODULES_SIZE, &modules));

	SCOPED(drop_error)
	struct error *error =
		kallsyms_sift(path, wish, &lines)
			?: kernel_images_parse((const char *)lines.bytes, lines.size,
					       (const char *)modules.bytes, modules.size, &listed);

	if (error && error->code == ENOMEM)
		return take(error);
	vector_for_each(slot, &images->list) {
		struct perf_image *image = *slot;

		if (image->base.kind == IMAGE_MODULE ? !with_modules || !awaits_list(image)
						     : image != core)
			continue;
		if (error)
			image->base.problem =
				error_new("%s cannot be used: %s", path, error->message);
		else
			take_listed(&listed, image);
	}
	return NULL;
}

struct error *perf_kernel_read_lists(struct perf_images *images)
{
	struct perf_kernel *kernel = &images->kernel;
	struct perf_image *core = *kernel->list ? kernel->image : NULL;
	bool with_modules = false;

	vector_for_each(image, &images->list)
		with_modules |= (*image)->base.kind == IMAGE_MODULE && awaits_list(*image);
	if (core && strcmp(kernel->list, RUNNING_LIST) != 0)
		TRY(read_list(images, kernel->list, take(core), false));
	return core || with_modules ? read_list(images, RUNNING_LIST, core, with_modules) : NULL;
}
