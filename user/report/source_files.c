// SPDX-License-Identifier: GPL-2.0-only
/* Finds source files, and splits them into lines as a compiler counts them. */
#include "report/source_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"

#define MAX_SOURCE_SIZE (256 * MIB)
#define NOT_REGULAR ENODEV
#define TAB_STOP 8
#define CLOCK_SLACK_NS (2 * NS_PER_S) /* between a file server's clock and another machine's */

/* Appends the text as UTF-8, or appends nothing if it is not valid in that encoding. */
static bool recode(struct buffer *to, const char *encoding, const uint8_t *bytes, size_t size)
{
	const size_t start = to->size;
	const bool is_valid = put_recoded(to, encoding, bytes, size) == size;

	to->size = is_valid ? to->size : start;
	return is_valid;
}

static bool is_ascii(const uint8_t *bytes, size_t size)
{
	while (size && bytes[size - 1] < 0x80)
		size--;
	return !size;
}

/* Line by line, as one old comment in Latin-1 does not make the rest of a file so. */
static void put_as_utf8(struct buffer *to, const uint8_t *bytes, size_t size)
{
	if (is_ascii(bytes, size) ||
	    !(recode(to, "UTF-8", bytes, size) || recode(to, "WINDOWS-1252", bytes, size)))
		buffer_put(to, bytes, size);
}

/* Returns the indentation that it leaves out. */
static uint16_t put_without_tabs(struct buffer *to, const struct buffer *line)
{
	size_t start = to->size, column = 0, spaces = 0, indent = 0;

	for (size_t i = 0; i < line->size; i++) {
		uint8_t byte = line->bytes[i];
		size_t width = byte == '\t' ? TAB_STOP - column % TAB_STOP : (byte & 0xc0) != 0x80;

		column += width;
		if (byte == '\t' || byte == ' ' || byte == '\f' || !byte) {
			spaces += width;
			continue;
		}
		if (spaces && to->size > start)
			buffer_printf(to, "%*s", (int)MIN(spaces, KIB), "");
		else if (spaces)
			indent = MIN(spaces, KIB);
		spaces = 0;
		buffer_put_u8(to, byte);
	}
	buffer_put_u8(to, '\0');
	return indent;
}

static struct error *split(struct source_file *file, const struct buffer *contents)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	const uint8_t *bytes = contents->bytes;
	size_t at = utf8_mark_size(bytes, contents->size);

	while (at < contents->size) {
		size_t end = at;

		while (end < contents->size && bytes[end] != '\n' && bytes[end] != '\r')
			end++;
		line.size = 0;
		put_as_utf8(&line, bytes + at, end - at);
		TRY_ALLOC(vector_push(&file->line_starts, file->text.size));
		TRY_ALLOC(vector_push(&file->indents, put_without_tabs(&file->text, &line)));
		at = end + 1;
		at += at < contents->size && bytes[end] == '\r' && bytes[at] == '\n';
	}
	TRY_ALLOC(!line.failed && !file->text.failed);
	return NULL;
}

/* Debug information may name anything, and opening a device can have effects. */
static int open_regular(const char *directory, const char *path, struct stat *status)
{
	SCOPED(buffer_free) struct buffer joined = { 0 };

	buffer_printf(&joined, "%s%s%s", directory ?: "", directory ? "/" : "", path);
	if (stat(buffer_text(&joined), status))
		return -1;
	errno = NOT_REGULAR;
	return S_ISREG(status->st_mode)
		       ? open(buffer_text(&joined), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

/* What follows the old prefix, which ends where a part of the path does; or NULL. */
static const char *after_prefix(const struct prefix_map *map, const char *path)
{
	size_t length = map->old_length;

	while (length && map->old[length - 1] == '/')
		length--;
	return !strncmp(path, map->old, length) && path[length] == '/' ? path + length : NULL;
}

/* The longest tail of the path wins in whatever directory, as many files share a name. */
static int find(const struct source_files *files, const char *path, struct stat *status)
{
	int fd = -1;

	vector_for_each(map, &files->prefix_maps)
		if (fd < 0 && after_prefix(map, path))
			fd = open_regular(map->new, after_prefix(map, path), status);
	for (const char *tail = path; tail && *tail && fd < 0; tail = strchr(tail + 1, '/'))
		vector_for_each(directory, &files->directories)
			if (fd < 0)
				fd = open_regular(*directory, tail, status);
	if (fd < 0 && files->sysroot)
		fd = open_regular(files->sysroot, path, status);
	return fd >= 0 ? fd : open_regular(NULL, path, status);
}

static struct error *put_real_path(struct buffer *to, int fd, const char *path)
{
	char link[sizeof("/proc/self/fd/2147483647")];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	SCOPED(drop_memory) char *real = realpath(link, NULL);

	buffer_printf(to, "%s", real ?: path);
	return real ? NULL : error_os(errno, "cannot tell where %s leads", path);
}

struct error *source_files_read(const struct source_files *files, const char *path,
				struct buffer *contents, uint64_t *modified_unix_ns,
				struct buffer *real_path)
{
	const struct packed_source *packed =
		files->profile ? packed_sources_find(&files->profile->packed_sources, path) : NULL;

	if (packed) {
		if (real_path)
			buffer_printf(real_path, "%s", path);
		*modified_unix_ns = packed->modified_unix_ns;
		buffer_put(contents, packed->contents.bytes, packed->contents.size);
		TRY_ALLOC(!contents->failed);
		return NULL;
	}
	if (files->is_sealed)
		return error_coded(ENOENT, "%s was not packed with the profile", path);

	struct stat status;
	SCOPED(drop_fd) int fd = find(files, path, &status);

	if (real_path && fd >= 0)
		TRY(put_real_path(real_path, fd, path));
	else if (real_path && errno == NOT_REGULAR)
		buffer_printf(real_path, "%s", path);
	if (fd < 0 && errno == NOT_REGULAR)
		return error_coded(ENOENT, "%s is not a regular file, so it is not read", path);
	if (fd < 0)
		return error_coded(
			errno,
			"cannot open %s: %m; if it is elsewhere, give --source-dir DIR or --prefix-map OLD=NEW",
			path);
	*modified_unix_ns = timespec_ns(status.st_mtim);
	return file_read_fd(fd, path, MAX_SOURCE_SIZE, contents);
}

static bool has_source_name(const char *path)
{
	static const char *const extensions[] = {
		"c",   "h",   "cc",   "cpp", "cxx",   "c++", "cp",    "hh",  "hpp", "hxx",  "h++",
		"icc", "tcc", "txx",  "tpp", "ipp",   "inl", "inc",   "def", "i",   "ii",   "cppm",
		"ixx", "cu",  "cuh",  "hip", "cl",    "m",   "mm",    "s",   "asm", "ispc", "f",
		"for", "ftn", "fpp",  "f77", "f90",   "f95", "f03",   "f08", "f18", "fi",   "fh",
		"cuf", "rs",  "go",   "zig", "d",     "nim", "swift", "ada", "adb", "ads",  "pas",
		"ml",  "hs",  "jl",   "py",  "pyx",   "pxd", "pxi",   "r",   "lua", "rb",   "js",
		"mjs", "ts",  "java", "kt",  "scala", "cs",  "y",     "yy",  "l",   "ll",   "rl",
	};
	const char *dot = strrchr(basename(path), '.');

	/* The headers of the C++ library have no extension. */
	if (!dot)
		return strstr(path, "/include/");
	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++)
		if (!strcasecmp(dot + 1, extensions[i]))
			return true;
	return false;
}

const char *source_name_doubt(const char *path, const char *real_path)
{
	if (!has_source_name(path))
		return "its name is not that of a source file";
	return has_source_name(real_path) ? NULL
					  : "it is a link to something else than a source file";
}

static struct error *check_name(const char *path, const char *real_path)
{
	const char *doubt = source_name_doubt(path, real_path);

	return doubt ? error_new("%s is not shown, as %s", path, doubt) : NULL;
}

static struct error *read_if_source(const struct source_files *files, struct source_file *file,
				    struct buffer *contents)
{
	SCOPED(buffer_free) struct buffer real_path = { 0 };

	TRY(check_name(file->path, file->path));
	TRY(source_files_read(files, file->path, contents, &file->modified_unix_ns, &real_path));
	return check_name(file->path, buffer_text(&real_path));
}

static struct error *load(const struct source_files *files, struct source_file *file)
{
	SCOPED(buffer_free) struct buffer contents = { 0 }, recoded = { 0 };

	if (files->checks_names)
		TRY(read_if_source(files, file, &contents));
	else
		TRY(source_files_read(files, file->path, &contents, &file->modified_unix_ns, NULL));
	if (utf16_mark_size(contents.bytes, contents.size) &&
	    recode(&recoded, "UTF-16", contents.bytes, contents.size))
		return split(file, &recoded);
	return split(file, &contents);
}

static struct source_file *file_at(struct source_files *files, const char *path)
{
	uint64_t number = map_get(&files->numbers, (uintptr_t)path, 0);

	if (number)
		return &files->files.items[number - 1];
	if (!vector_push(&files->files, (struct source_file){ .path = path }) ||
	    !map_put(&files->numbers, (uintptr_t)path, 0, files->files.count))
		return NULL;

	struct source_file *file = &files->files.items[files->files.count - 1];

	file->problem = load(files, file);
	return file;
}

const struct source_file *source_files_get(struct source_files *files, const char *path)
{
	return file_at(files, path);
}

const char *source_files_text(struct source_files *files, uint64_t built_unix_ns,
			      struct source_place place)
{
	struct source_file *file =
		place.file && *place.file && place.line ? file_at(files, place.file) : NULL;

	if (!file || file->problem)
		return NULL;
	file->is_newer |= file->modified_unix_ns > built_unix_ns + CLOCK_SLACK_NS;
	if (place.line <= file->line_starts.count)
		return (const char *)file->text.bytes + file->line_starts.items[place.line - 1];
	file->problem = error_new("%s has no line %u, so it is not the file that was compiled; "
				  "give --source-dir DIR with the right one",
				  place.file, place.line);
	return NULL;
}

void source_files_print_problems(struct output *output, const struct source_files *files)
{
	const struct error *first = NULL;
	size_t missing = 0;

	vector_for_each(file, &files->files) {
		if (!file->problem && !file->is_newer)
			continue;
		if (file->problem && !missing++)
			first = file->problem;
		if (!file->problem)
			output_paragraph(
				output, STYLE_WARNING, 0,
				"%s is newer than its binary; if it was edited, the text shown is not what ran",
				file->path);
	}
	if (missing > 1)
		output_paragraph(output, STYLE_PLAIN, 0,
				 "No text for %zu source files; the first: %s", missing,
				 first->message);
	else if (missing)
		output_paragraph(output, STYLE_PLAIN, 0, "No source text: %s", first->message);
}

void source_files_put(struct json_stream *json, const struct source_files *files)
{
	json_begin_array(json, "sources");
	vector_for_each(file, &files->files) {
		const char *problem = file->problem ? file->problem->message : NULL;

		json_put(json, NULL,
			 JSON_MEMBERS({ "file", json_text(file->path) },
				      { "newer", json_boolean(file->is_newer) },
				      { "problem", json_text(problem) }));
	}
	json_end(json);
}

void source_files_free(struct source_files *files)
{
	vector_for_each(file, &files->files) {
		error_free(file->problem);
		buffer_free(&file->text);
		vector_free(&file->line_starts);
		vector_free(&file->indents);
	}
	vector_free(&files->files);
	vector_free(&files->directories);
	vector_free(&files->prefix_maps);
	map_free(&files->numbers);
}
