// SPDX-License-Identifier: GPL-2.0-only
/* Holds the user's search options, and opens what the searches try. */
#include "image/places.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/unpack.h"

#define MAX_UNPACKED_SIZE (2 * GIB)

static bool add_directory(struct places *places, const char *directory)
{
	const char *copy = strings_intern(&places->pool, directory);

	return copy && vector_push(&places->directories, copy);
}

struct error *places_init(struct places *places, const struct image_search *search,
			  const char *path)
{
	SCOPED(buffer_free) struct buffer system = { 0 };

	places->is_sealed = search->is_sealed;
	places->sysroot = strings_intern(&places->pool, search->sysroot ?: "");
	places->path = strings_intern(&places->pool, path);
	TRY_ALLOC(places->sysroot && places->path);
	for (size_t i = 0; i < search->debug_directory_count; i++)
		TRY_ALLOC(add_directory(places, search->debug_directories[i]));
	places->user_directory_count = places->directories.count;
	if (*places->sysroot) {
		buffer_printf(&system, "%s" SYSTEM_DEBUG_DIRECTORY, places->sysroot);
		TRY_ALLOC(add_directory(places, buffer_text(&system)) && !system.failed);
	}
	return NULL;
}

struct error *places_map_companions(struct places *places, int fd)
{
	struct stat status;
	void *bytes = fstat(fd, &status)
			      ? MAP_FAILED
			      : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot read the embedded debug files of %s", places->path);
	places->companions = cursor_over(bytes, status.st_size);
	return NULL;
}

void places_free(struct places *places)
{
	if (places->companions.start)
		munmap((void *)places->companions.start, cursor_left(&places->companions));
	vector_free(&places->directories);
	strings_free(&places->pool);
}

struct debug_search places_debug_search(const struct places *places)
{
	return (struct debug_search){ .open = debug_file_open_regular,
				      .directories = places->directories.items,
				      .directory_count = places->directories.count };
}

/* Distributions compress their kernel modules. */
static struct error *open_packed(int fd, const char *path, struct elf_file **file)
{
	SCOPED(buffer_free) struct buffer packed = { 0 };
	SCOPED(buffer_free) struct buffer plain = { 0 };
	uint8_t magic[4];

	if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    packing_of_file(magic, sizeof(magic)) == PACKING_NONE)
		return elf_file_open(fd, path, file);
	TRY(file_read_fd(fd, path, MAX_UNPACKED_SIZE, &packed));
	if (!unpack(packing_of_file(magic, sizeof(magic)), packed.bytes, packed.size,
		    MAX_UNPACKED_SIZE, &plain))
		return NULL;

	SCOPED(drop_fd) int copy = memfd_create("hprof-unpacked", MFD_CLOEXEC);

	TRY(file_write_fd(copy, path, plain.bytes, plain.size));
	return elf_file_open(copy, path, file);
}

struct elf_file *places_open(const char *format, ...)
{
	struct elf_file *file = NULL;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	SCOPED(drop_fd) int fd = length < sizeof(path) ? debug_file_open_regular(NULL, path) : -1;

	if (fd >= 0)
		error_free(open_packed(fd, path, &file));
	return file;
}

const char *path_name(const char *path)
{
	return path + path_folder_length(path);
}

int path_folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}
