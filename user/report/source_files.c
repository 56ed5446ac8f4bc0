// SPDX-License-Identifier: GPL-2.0-only
/* Finds source files, and splits them into lines as a compiler counts them. */
#include "report/source_files.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_SOURCE_SIZE (256 * MIB)
#define MAX_UTF8_BYTES 4
#define TAB_STOP 8
#define UTF8_BOM "\xef\xbb\xbf"
#define CLOCK_SLACK_NS (2 * NS_PER_S) /* between a file server's clock and another machine's */

/* Appends the text as UTF-8, or appends nothing if it is not valid in that encoding. */
static bool recode(struct buffer *to, const char *encoding, const uint8_t *bytes, size_t size)
{
	size_t room = size * MAX_UTF8_BYTES, left = room;
	char *from = (char *)bytes, *out = (char *)buffer_room(to, room);
	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return false;

	bool valid = out && iconv(converter, &from, &size, &out, &left) != (size_t)-1;

	iconv_close(converter);
	to->size += valid ? room - left : 0;
	return valid;
}

static bool starts_with(const struct buffer *bytes, const char *mark)
{
	return bytes->size >= strlen(mark) && !memcmp(bytes->bytes, mark, strlen(mark));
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

static void put_without_tabs(struct buffer *to, const struct buffer *line)
{
	size_t start = to->size, column = 0, spaces = 0;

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
		spaces = 0;
		buffer_put_u8(to, byte);
	}
	buffer_put_u8(to, '\0');
}

static struct error *split(struct source_file *file, const struct buffer *contents)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	const uint8_t *bytes = contents->bytes;
	size_t at = starts_with(contents, UTF8_BOM) ? strlen(UTF8_BOM) : 0;

	while (at < contents->size) {
		size_t end = at;

		while (end < contents->size && bytes[end] != '\n' && bytes[end] != '\r')
			end++;
		line.size = 0;
		put_as_utf8(&line, bytes + at, end - at);
		TRY_ALLOC(vector_push(&file->line_starts, file->text.size));
		put_without_tabs(&file->text, &line);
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
	errno = ENOENT;
	return S_ISREG(status->st_mode)
		       ? open(buffer_text(&joined), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

/* In the user's directory by ever shorter tails of the path, then in the sysroot, then as it is. */
static int find(const struct source_files *files, const char *path, struct stat *status)
{
	int fd = -1;

	for (const char *tail = path; files->directory && tail && fd < 0;
	     tail = strchr(tail + 1, '/'))
		fd = open_regular(files->directory, tail, status);
	if (fd < 0 && files->sysroot)
		fd = open_regular(files->sysroot, path, status);
	return fd >= 0 ? fd : open_regular(NULL, path, status);
}

static struct error *load(const struct source_files *files, struct source_file *file)
{
	SCOPED(buffer_free) struct buffer contents = { 0 }, recoded = { 0 };
	struct stat status;
	SCOPED(drop_fd) int fd = find(files, file->path, &status);

	if (fd < 0)
		return error_coded(errno,
				   "cannot open %s: %m; give --source-dir DIR if it is elsewhere",
				   file->path);
	file->modified_unix_ns = timespec_ns(status.st_mtim);
	TRY(file_read_fd(fd, file->path, MAX_SOURCE_SIZE, &contents));
	if ((starts_with(&contents, "\xff\xfe") || starts_with(&contents, "\xfe\xff")) &&
	    recode(&recoded, "UTF-16", contents.bytes, contents.size))
		return split(file, &recoded);
	return split(file, &contents);
}

static struct source_file *file_at(struct source_files *files, const char *path)
{
	vector_for_each(file, &files->files)
		if (file->path == path)
			return file;
	if (!vector_push(&files->files, (struct source_file){ .path = path }))
		return NULL;

	struct source_file *file = &files->files.items[files->files.count - 1];

	file->problem = load(files, file);
	return file;
}

const char *source_files_line(struct source_files *files, const struct annotation *annotation,
			      struct source_place place)
{
	struct source_file *file = place.file && *place.file ? file_at(files, place.file) : NULL;

	if (!file || file->problem)
		return NULL;
	file->is_newer |= file->modified_unix_ns > annotation->built_unix_ns + CLOCK_SLACK_NS;
	if (place.line <= file->line_starts.count)
		return (const char *)file->text.bytes + file->line_starts.items[place.line - 1];
	file->problem = error_new("%s has no line %u, so it is not the file that was compiled; "
				  "give --source-dir DIR with the right one",
				  place.file, place.line);
	return NULL;
}

void source_files_free(struct source_files *files)
{
	vector_for_each(file, &files->files) {
		error_free(file->problem);
		buffer_free(&file->text);
		vector_free(&file->line_starts);
	}
	vector_free(&files->files);
}
