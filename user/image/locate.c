// SPDX-License-Identifier: GPL-2.0-only
/* Stripping keeps the build ID, so the search goes on until it has both code and DWARF. */
#include "image/locate.h"

#include <fts.h>
#include <limits.h>

#include "image/debuginfod.h"

#define MAX_MODULE_DEPTH 12

DEFINE_DROP(tree, FTS, fts_close)

struct hunt {
	const struct image_request *request;
	struct places *places;
	struct image_files *files;
};

bool image_files_have_dwarf(const struct image_files *files)
{
	return files->debug && elf_file_has_dwarf(files->debug);
}

static bool is_over(const struct hunt *hunt)
{
	return hunt->files->code && image_files_have_dwarf(hunt->files);
}

static bool has_symbols(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section_of_type(file, SHT_SYMTAB, &header);
}

/* Consumes a file that is known to match. */
static void keep(struct image_files *files, struct elf_file *file)
{
	if (!file)
		return;
	if (!files->code && elf_file_has_code(file))
		files->code = file;
	if (!image_files_have_dwarf(files) &&
	    (elf_file_has_dwarf(file) || (!files->debug && has_symbols(file)))) {
		if (files->debug != files->code)
			elf_file_close(files->debug);
		files->debug = file;
	}
	if (file != files->code && file != files->debug)
		elf_file_close(file);
}

static bool matches(const struct image_id *id, const struct image_files *files,
		    const struct elf_file *file)
{
	bool hashed = id->kind == IMAGE_ID_HASH;
	struct image_id found = hashed ? elf_file_identity(file) : elf_file_build_id(file);

	if (image_id_equal(&found, id))
		return hashed || !elf_file_is_cut(file);
	return hashed && files->code && debug_file_matches(files->code, file);
}

/* Consumes the file. False if it is another build. */
static bool offer(const struct image_id *id, struct image_files *files, struct elf_file *file)
{
	if (file && !matches(id, files, file)) {
		elf_file_close(file);
		return false;
	}
	keep(files, file);
	return true;
}

static void try_descriptor(struct hunt *hunt, int fd)
{
	struct elf_file *file = NULL;

	if (fd >= 0 && !is_over(hunt))
		error_free(elf_file_open(fd, hunt->places->path, &file));
	offer(&hunt->request->id, hunt->files, file);
}

static void try_cache(struct hunt *hunt, enum image_cache_part part)
{
	SCOPED(drop_fd) int fd = is_over(hunt) ? -1 : image_cache_open(&hunt->request->id, part);

	try_descriptor(hunt, fd);
}

/* The path is the three parts joined. */
static void try_path(struct hunt *hunt, const char *root, const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (is_over(hunt) || snprintf(path, sizeof(path), "%s%s%s", root, folder, name) >= PATH_MAX)
		return;
	if (!offer(&hunt->request->id, hunt->files, places_open("%s", path)) &&
	    !hunt->files->other_build)
		hunt->files->other_build = strings_intern(&hunt->places->pool, path);
}

/* NAME.ko, perhaps compressed or with .debug. The kernel shows each - of a name as _. */
static bool is_module_file(const char *file, const char *module)
{
	for (module += *module == '['; *module && *module != ']'; module++, file++)
		if (*file != *module && !(*file == '-' && *module == '_'))
			return false;
	return !strncmp(file, ".ko", 3) && (!file[3] || file[3] == '.');
}

static void try_module_tree(struct hunt *hunt, const char *root, const char *folder)
{
	char top[PATH_MAX];
	char *tops[] = { top, NULL };

	if (is_over(hunt) || snprintf(top, sizeof(top), "%s%s", root, folder) >= PATH_MAX)
		return;

	SCOPED(drop_tree)
	FTS *tree = fts_open(tops, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && entry->fts_level == MAX_MODULE_DEPTH)
			fts_set(tree, entry, FTS_SKIP);
		else if (is_module_file(entry->fts_name, hunt->places->path))
			try_path(hunt, "", "", entry->fts_path);
		if (is_over(hunt))
			break;
	}
}

/* Where distributions and `make install` put a kernel's files, below one root. */
static void try_kernel_tree(struct hunt *hunt, const char *root, const char *release)
{
	char modules[PATH_MAX];

	snprintf(modules, sizeof(modules), "/lib/modules/%s", release);
	if (hunt->request->kind == IMAGE_KERNEL) {
		try_path(hunt, root, "/boot/vmlinux-", release);
		try_path(hunt, root, modules, "/vmlinux");
		try_path(hunt, root, modules, "/build/vmlinux");
	} else if (hunt->request->kind == IMAGE_VDSO) {
		try_path(hunt, root, modules, "/vdso/vdso.so");
		try_path(hunt, root, modules, "/vdso/vdso64.so");
		try_path(hunt, root, modules, "/vdso/vdso32.so");
	} else {
		try_module_tree(hunt, root, modules);
	}
}

static void try_kernel_places(struct hunt *hunt)
{
	const struct places *places = hunt->places;
	const char *release = hunt->request->kernel_release;

	for (size_t i = 0; i < places->user_directory_count; i++) {
		if (hunt->request->kind == IMAGE_KERNEL)
			try_path(hunt, places->directories.items[i], "/", "vmlinux");
		else if (hunt->request->kind == IMAGE_MODULE)
			try_module_tree(hunt, places->directories.items[i], "");
	}
	if (!release || !*release || strchr(release, '/') || *release == '.')
		return;
	vector_for_each(directory, &places->directories)
		try_kernel_tree(hunt, *directory, release);
	if (*places->sysroot)
		try_kernel_tree(hunt, places->sysroot, release);
	try_kernel_tree(hunt, SYSTEM_DEBUG_DIRECTORY, release);
	try_kernel_tree(hunt, "", release);
}

static void try_file_places(struct hunt *hunt)
{
	const struct places *places = hunt->places;

	if (*places->sysroot)
		try_path(hunt, places->sysroot, *places->path == '/' ? "" : "/", places->path);
	try_path(hunt, "", "", places->path);
	for (size_t i = 0; i < places->user_directory_count; i++) {
		try_path(hunt, places->directories.items[i], "/", path_name(places->path));
		try_path(hunt, places->directories.items[i], "", places->path);
	}
}

static struct error *try_build_id(struct hunt *hunt, const char *suffix)
{
	struct debug_search search = places_debug_search(hunt->places);
	struct elf_file *found = NULL;

	if (!is_over(hunt))
		TRY(debug_file_find_by_id(&hunt->request->id, suffix, &search, &found));
	keep(hunt->files, found);
	return NULL;
}

/* As if the image lay at `root` and `path` joined. */
static struct error *try_debuglink(struct hunt *hunt, const char *root, const char *path)
{
	struct debug_search search = places_debug_search(hunt->places);
	struct elf_file *found = NULL;
	char joined[PATH_MAX];

	if (!is_over(hunt) && snprintf(joined, sizeof(joined), "%s%s", root, path) < PATH_MAX)
		TRY(debug_file_find(hunt->files->code, joined, &search, &found));
	keep(hunt->files, found);
	return NULL;
}

/* perf's cache has a folder for each build ID, or before Linux 4.8 the file itself. */
static void try_perf_folder(struct hunt *hunt, const char *root, const char *folder)
{
	static const char *const names[] = { "/elf", "/vdso", "/debug", "" };
	const struct image_id_text id = image_id_hex(&hunt->request->id);

	for (size_t i = 0; root && i < ARRAY_SIZE(names) && !is_over(hunt); i++)
		offer(&hunt->request->id, hunt->files,
		      places_open("%s%s/.build-id/%.2s/%s%s", root, folder, id.text, id.text + 2,
				  names[i]));
}

static void try_perf_caches(struct hunt *hunt)
{
	for (size_t i = 0; i < hunt->places->user_directory_count; i++)
		try_perf_folder(hunt, hunt->places->directories.items[i], "");
	try_perf_folder(hunt, getenv("PERF_BUILDID_DIR"), "");
	try_perf_folder(hunt, getenv("HOME"), "/.debug");
}

struct error *image_files_locate(const struct image_request *request, struct places *places,
				 struct image_files *files)
{
	struct hunt hunt = { request, places, files };

	try_descriptor(&hunt, request->image_fd);
	if (places->is_sealed) {
		try_descriptor(&hunt, request->debug_fd);
		return NULL;
	}
	try_cache(&hunt, IMAGE_CACHE_IMAGE);
	if (request->kind == IMAGE_FILE)
		try_file_places(&hunt);
	TRY(try_build_id(&hunt, ""));
	try_descriptor(&hunt, request->debug_fd);
	try_cache(&hunt, IMAGE_CACHE_DEBUG);
	TRY(try_build_id(&hunt, ".debug"));
	try_perf_caches(&hunt);
	if (request->kind != IMAGE_FILE)
		try_kernel_places(&hunt);
	if (files->code) {
		TRY(try_debuglink(&hunt, "", places->path));
		if (*places->sysroot)
			TRY(try_debuglink(&hunt, places->sysroot, places->path));
	}
	/* Without the image, or without a debuglink in it, the name is nearly always this. */
	for (size_t i = 0; i < places->user_directory_count; i++)
		offer(&request->id, files,
		      places_open("%s/%s.debug", places->directories.items[i],
				  path_name(places->path)));
	offer(&request->id, files, places_open("%s%s.debug", places->sysroot, places->path));
	return NULL;
}

void image_files_download(const struct places *places, const struct image_id *id,
			  enum image_cache_part part, struct image_files *files)
{
	if (!places->is_sealed)
		offer(id, files, debuginfod_fetch(id, part));
}

void image_files_close(struct image_files *files)
{
	if (files->debug != files->code)
		elf_file_close(files->debug);
	elf_file_close(files->code);
}
