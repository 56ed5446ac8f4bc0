// SPDX-License-Identifier: GPL-2.0-only
/* elfutils' client is loaded on demand: it brings some thirty libraries that few runs need. */
#include "image/debuginfod.h"

#include "base/library.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"

static bool is_set_up(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	return servers && servers[strspn(servers, " ")];
}

typedef int finder(void *client, const unsigned char *id, int id_size, char **path);

static struct {
	void *(*begin)(void);
	void (*end)(void *client);
	finder *find_debuginfo, *find_executable;
} debuginfod;

#define BIND(name) LIBRARY_FUNCTION(debuginfod, debuginfod_, name)

static bool load(void)
{
	static const char *const files[] = { CLIENT_LIBRARY, NULL };
	static const struct library_function functions[] = { BIND(begin) BIND(end) BIND(
		find_debuginfo) BIND(find_executable){ 0 } };
	static struct library library = { .feature = "DEBUGINFOD_URLS",
					  .package = "libdebuginfod1",
					  .files = files,
					  .functions = functions };
	SCOPED(drop_error) struct error *missing = library_load(&library);

	return !missing;
}

struct elf_file *debuginfod_fetch(const struct image_id *id, enum image_cache_part part)
{
	if (id->kind != IMAGE_ID_BUILD || !is_set_up() || !load())
		return NULL;

	finder *find =
		part == IMAGE_CACHE_DEBUG ? debuginfod.find_debuginfo : debuginfod.find_executable;
	void *client = debuginfod.begin();

	if (!client)
		return NULL;

	SCOPED(drop_memory) char *path = NULL;
	SCOPED(drop_fd) int fd = find(client, id->bytes, id->size, &path);
	struct elf_file *file = NULL;

	debuginfod.end(client);
	if (fd >= 0)
		error_free(elf_file_open(fd, path, &file));
	return file;
}

const char *debuginfod_hint(void)
{
	if (!is_set_up() || load())
		return "";
	return " (DEBUGINFOD_URLS has no effect until " CLIENT_LIBRARY " is installed)";
}
