// SPDX-License-Identifier: GPL-2.0-only
/* Says where an image's companions may lie, and takes them out of a bundle again. */
#include "image/companions.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/file.h"
#include "image/dwarf_file.h"
#include "image/dwarf_supplement.h"

struct hunt {
	const struct elf_file *debug;
	const char *image_path;
	const struct companion_search *search;
};

/* A privileged process may do the opening, so an image must not be able to name just any file. */
static bool is_companion(const struct hunt *hunt, const struct elf_file *file)
{
	GElf_Shdr header;

	return dwarf_supplement_matches(hunt->debug, file) ||
	       elf_file_section(file, ".debug_info.dwo", &header) ||
	       elf_file_section(file, ".zdebug_info.dwo", &header);
}

PRINTF_LIKE(3, 4)
static bool try_path(const struct hunt *hunt, const char *name, const char *format, ...)
{
	const struct companion_search *search = hunt->search;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	SCOPED(drop_fd) int fd = length < sizeof(path) ? search->open(search->context, path) : -1;
	SCOPED(drop_elf_file) struct elf_file *file = NULL;

	if (fd >= 0)
		error_free(elf_file_open(fd, path, &file));
	if (!file || !is_companion(hunt, file))
		return false;
	search->found(search->context, path_name(name));
	return true;
}

static bool try_beside(const struct hunt *hunt, const char *neighbour, const char *path)
{
	return try_path(hunt, path, "%.*s%s", *path == '/' ? 0 : path_folder_length(neighbour),
			neighbour, path);
}

static void find_supplement(const struct hunt *hunt, const char *path)
{
	const char *below = strstr(path, "/.dwz/");

	if (!try_beside(hunt, hunt->debug->name, path) &&
	    !try_beside(hunt, hunt->image_path, path) && below)
		try_path(hunt, path, SYSTEM_DEBUG_DIRECTORY "%s", below);
}

static void find_object(const struct hunt *hunt, const char *directory, const char *path)
{
	if (!(*path == '/' ? try_path(hunt, path, "%s", path)
			   : try_path(hunt, path, "%s/%s", directory, path)))
		try_beside(hunt, hunt->image_path, path_name(path));
}

static void find_package(const struct hunt *hunt)
{
	if (!try_path(hunt, COMPANION_PACKAGE, "%s.dwp", hunt->image_path) &&
	    !try_path(hunt, COMPANION_PACKAGE, "%s.dwp", hunt->debug->name))
		try_path(hunt, COMPANION_PACKAGE, SYSTEM_DEBUG_DIRECTORY "%s.dwp",
			 hunt->image_path);
}

/* A package may be older than the objects, or have replaced them, so both are sought. */
static void find_split_units(const struct hunt *hunt, Dwarf *dwarf)
{
	struct attributes attributes;
	bool any = false;
	Dwarf_Die root;

	for (Dwarf_CU *at = NULL; !dwarf_get_units(dwarf, at, &at, NULL, NULL, &root, NULL);) {
		if (!root.addr || !attributes_read(&root, &attributes) || !attributes.dwo_name.form)
			continue;
		find_object(hunt, attribute_string(&attributes.comp_dir) ?: "",
			    attribute_string(&attributes.dwo_name) ?: "");
		any = true;
	}
	if (any)
		find_package(hunt);
}

struct error *companions_find(const struct elf_file *debug, const char *image_path,
			      const struct companion_search *search)
{
	const struct hunt hunt = { debug, image_path, search };
	const char *supplement = dwarf_supplement_path(debug);
	struct problem damage = { 0 }; /* which a report will tell of */
	struct dwarf_file file = { .sections = { .file = debug, .problem = &damage } };
	struct cursor addresses = debug_section(&file.sections, DEBUG_ADDR);
	struct error *error = NULL;

	if (supplement)
		find_supplement(&hunt, supplement);
	/* Split units have such a section. Most files are spared unpacking their entries. */
	if (cursor_left(&addresses))
		error = dwarf_file_begin(&file);
	if (file.dwarf)
		find_split_units(&hunt, file.dwarf);
	dwarf_file_end(&file);
	error_free(damage.first);
	return error;
}

static struct error *open_copy(struct cursor contents, const char *name, struct elf_file **file)
{
	SCOPED(drop_fd) int copy = memfd_create("hprof-companion", MFD_CLOEXEC);

	TRY(file_write_fd(copy, name, contents.at, cursor_left(&contents)));
	return elf_file_open(copy, name, file);
}

struct elf_file *companions_open_next(struct cursor *bundle, const char *path)
{
	struct elf_file *file = NULL;

	while (!file && cursor_left(bundle)) {
		const char *name = cursor_string(bundle);
		struct cursor contents = cursor_part(bundle, cursor_u64(bundle));

		if (!bundle->failed && !strcmp(name, path_name(path)))
			error_free(open_copy(contents, name, &file));
	}
	return file;
}
