// SPDX-License-Identifier: GPL-2.0-only
/* Finds separate debug files in the places where gdb looks. */
#include "image/debug_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/cursor.h"

struct debuglink {
	const char *name;
	uint32_t checksum;
};

/* One search, which ends at the first find or error. */
struct hunt {
	const struct debug_search *search;
	const struct elf_file *image; /* NULL if only the identity is known */
	const struct image_id *id;
	struct elf_file *found;
	struct error *error;
};

static bool read_debuglink(const struct elf_file *image, struct debuglink *link)
{
	GElf_Shdr header;

	if (!elf_file_section(image, ".gnu_debuglink", &header) ||
	    !elf_file_section_bytes(image, &header))
		return false;

	struct cursor cursor = cursor_over(image->bytes + header.sh_offset, header.sh_size);

	link->name = cursor_string(&cursor);
	cursor_bytes(&cursor, -cursor_offset(&cursor) % sizeof(link->checksum));
	link->checksum = cursor_u32(&cursor);
	/* A privileged process may do the opening, so a file does not get to choose the folder. */
	return !cursor.failed && *link->name && !strchr(link->name, '/');
}

bool debug_file_matches(const struct elf_file *image, const struct elf_file *debug)
{
	struct image_id image_id = elf_file_build_id(image), debug_id = elf_file_build_id(debug);
	struct debuglink link;

	if (image->machine != debug->machine)
		return false;
	if (image_id.kind && debug_id.kind)
		return image_id_equal(&image_id, &debug_id);
	return read_debuglink(image, &link) &&
	       link.checksum == lzma_crc32(debug->bytes, debug->size, 0);
}

static bool is_wanted(const struct hunt *hunt, const struct elf_file *file)
{
	GElf_Shdr header;

	if (!hunt->image) {
		struct image_id id = elf_file_build_id(file);

		return image_id_equal(&id, hunt->id);
	}
	/* A debuglink often has the image's own name, which then matches and adds nothing. */
	if (!elf_file_has_dwarf(file) &&
	    (!elf_file_section_of_type(file, SHT_SYMTAB, &header) ||
	     elf_file_section_of_type(hunt->image, SHT_SYMTAB, &header)))
		return false;
	return debug_file_matches(hunt->image, file);
}

PRINTF_LIKE(2, 3) static void try_path(struct hunt *hunt, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	if (hunt->found || hunt->error)
		return;
	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length >= sizeof(path))
		return;

	SCOPED(drop_fd) int fd = hunt->search->open(hunt->search->context, path);
	SCOPED(drop_elf_file) struct elf_file *file = NULL;
	SCOPED(drop_error) struct error *error = fd < 0 ? NULL : elf_file_open(fd, path, &file);

	if (error && error->code == ENOMEM)
		hunt->error = take(error);
	else if (file && is_wanted(hunt, file))
		hunt->found = take(file);
}

/* The user's directories, then the system's, then NULL. */
static const char *directory_at(const struct debug_search *search, size_t index)
{
	if (index < search->directory_count)
		return search->directories[index];
	return index == search->directory_count ? SYSTEM_DEBUG_DIRECTORY : NULL;
}

static void try_build_id(struct hunt *hunt, const char *suffix)
{
	struct image_id_text hex = image_id_hex(hunt->id);
	const char *directory;

	if (hunt->id->kind != IMAGE_ID_BUILD)
		return;
	for (size_t i = 0; (directory = directory_at(hunt->search, i)); i++)
		try_path(hunt, "%s/.build-id/%.2s/%s%s", directory, hex.text, hex.text + 2, suffix);
}

static void try_debuglink(struct hunt *hunt, const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	const char *folder = slash ? path : ".";
	int length = slash ? (int)(slash - path) : 1;
	const char *directory;

	try_path(hunt, "%.*s/%s", length, folder, name);
	try_path(hunt, "%.*s/.debug/%s", length, folder, name);
	for (size_t i = 0; (directory = directory_at(hunt->search, i)); i++) {
		if (*path == '/')
			try_path(hunt, "%s%.*s/%s", directory, length, folder, name);
		try_path(hunt, "%s/%s", directory, name);
	}
}

struct error *debug_file_find(const struct elf_file *image, const char *path,
			      const struct debug_search *search, struct elf_file **debug)
{
	struct image_id id = elf_file_build_id(image);
	struct hunt hunt = { .search = search, .image = image, .id = &id };
	struct debuglink link;

	try_build_id(&hunt, ".debug");
	if (read_debuglink(image, &link))
		try_debuglink(&hunt, path, link.name);
	*debug = hunt.found;
	return hunt.error;
}

struct error *debug_file_find_by_id(const struct image_id *id, const char *suffix,
				    const struct debug_search *search, struct elf_file **found)
{
	struct hunt hunt = { .search = search, .id = id };

	try_build_id(&hunt, suffix);
	*found = hunt.found;
	return hunt.error;
}

int debug_file_open_regular(UNUSED void *unused, const char *path)
{
	struct stat status;

	/* Merely opening a device can have effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}
