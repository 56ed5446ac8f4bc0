// SPDX-License-Identifier: GPL-2.0-only
/* elfutils' client is loaded on demand: it brings some thirty libraries that few runs need. */
#include "image/debuginfod.h"

#include <dlfcn.h>

#define CLIENT_LIBRARY "libdebuginfod.so.1"

static bool is_set_up(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	return servers && servers[strspn(servers, " ")];
}

/* It stays loaded. */
static void *client_function(const char *name)
{
	void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW);

	return library ? dlsym(library, name) : NULL;
}

struct elf_file *debuginfod_fetch(const struct image_id *id, enum image_cache_part part)
{
	if (id->kind != IMAGE_ID_BUILD || !is_set_up())
		return NULL;

	void *(*begin)(void) = client_function("debuginfod_begin");
	void (*end)(void *) = client_function("debuginfod_end");
	int (*find)(void *, const unsigned char *, int, char **) =
		client_function(part == IMAGE_CACHE_DEBUG ? "debuginfod_find_debuginfo"
							  : "debuginfod_find_executable");
	void *client = begin && end && find ? begin() : NULL;

	if (!client)
		return NULL;

	SCOPED(drop_memory) char *path = NULL;
	SCOPED(drop_fd) int fd = find(client, id->bytes, id->size, &path);
	struct elf_file *file = NULL;

	end(client);
	if (fd >= 0)
		error_free(elf_file_open(fd, path, &file));
	return file;
}

const char *debuginfod_hint(void)
{
	if (!is_set_up() || client_function("debuginfod_begin"))
		return "";
	return " (DEBUGINFOD_URLS has no effect until " CLIENT_LIBRARY " is installed)";
}
