// SPDX-License-Identifier: GPL-2.0-only
/* Every offset is checked as it is followed. */
#include "formats/hpctoolkit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define MAJOR_VERSION 4
#define FORMAT_AT 10
#define FORMAT_SIZE 4
#define VERSION_AT 14
#define SECTIONS_AT 16
#define FOOTER_SIZE 8
#define MAX_STRING (64 * KIB)

static const struct {
	const char *name, *format, *footer;
} parts[] = {
	[DATABASE_META] = { "meta.db", "meta", "_meta.db" },
	[DATABASE_PROFILES] = { "profile.db", "prof", "_prof.db" },
	[DATABASE_TRACES] = { "trace.db", "trce", "trace.db" },
};

bool database_is_part(const struct input_file *bytes, enum database_part part)
{
	return bytes->size >= SECTIONS_AT && !memcmp(bytes->bytes, HPCTOOLKIT_MAGIC, FORMAT_AT) &&
	       !memcmp(bytes->bytes + FORMAT_AT, parts[part].format, FORMAT_SIZE);
}

static struct error *check_frame(const struct import *import, enum database_part part)
{
	const struct input_file *file = &import->file;

	if (!database_is_part(file, part))
		return import_damaged(import, 0, "it does not begin as %s does", parts[part].name);
	if (file->bytes[VERSION_AT] != MAJOR_VERSION)
		return import_refused(
			import, VERSION_AT,
			"its version is %u, and only %d is known; run an hpcprof that writes that",
			file->bytes[VERSION_AT], MAJOR_VERSION);
	if (memcmp(file->bytes + file->size - FOOTER_SIZE, parts[part].footer, FOOTER_SIZE))
		return import_damaged(import, file->size, "it ends without its footer");
	return NULL;
}

struct error *database_adopt(struct database_file *file, const struct import *import,
			     enum database_part part, const struct input_file *bytes)
{
	file->import = *import;
	file->import.name = import->path;
	file->import.file = *bytes;
	return check_frame(&file->import, part);
}

struct error *database_open(struct database_file *file, const struct import *import,
			    enum database_part part)
{
	struct stat status;

	TRY(import_check_siblings(import));
	file->import = *import;
	buffer_put(&file->name, import->path, basename(import->path) - import->path);
	buffer_printf(&file->name, "%s", parts[part].name);

	const char *name = file->import.name = buffer_text(&file->name);
	SCOPED(drop_fd) int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || fstat(fd, &status))
		return error_coded(
			errno,
			"cannot open %s: %s; give the whole HPCToolkit database, which is a directory",
			name, strerror(errno));
	if (!S_ISREG(status.st_mode))
		return import_damaged(&file->import, 0, "it is no regular file");
	file->import.file = (struct input_file){ 0 };
	file->owns_bytes = true;
	TRY(input_file_map(&file->import.file, fd, name, &(struct buffer){ 0 }));
	TRY(input_file_unpack(&file->import.file, name));
	return check_frame(&file->import, part);
}

void database_fail(struct database_file *file, uint64_t offset, const char *cause)
{
	if (file->fault)
		return;
	file->fault = cause;
	file->fault_offset = offset;
}

struct error *database_fault(const struct database_file *file)
{
	return file->fault ? import_damaged(&file->import, file->fault_offset, "%s", file->fault)
			   : NULL;
}

static struct cursor cursor_at(const struct database_file *file, uint64_t offset)
{
	struct cursor cursor = cursor_over(file->import.file.bytes, file->import.file.size);

	cursor_bytes(&cursor, offset);
	return cursor;
}

uint64_t database_number(struct database_file *file, uint64_t structure, size_t field, size_t size)
{
	struct cursor cursor = cursor_at(file, structure);

	cursor_bytes(&cursor, field);

	uint64_t number = cursor_little_endian(&cursor, size);

	if (cursor.failed)
		database_fail(file, structure, "a structure lies outside the file");
	return number;
}

const char *database_string(struct database_file *file, uint64_t structure, size_t field)
{
	uint64_t offset = structure ? database_pointer(file, structure, field) : 0;
	struct cursor cursor = cursor_at(file, offset);

	if (!offset)
		return "";
	if (memchr(cursor.at, 0, MIN(cursor_left(&cursor), MAX_STRING)))
		return (const char *)cursor.at;
	database_fail(file, structure + field, "a string does not end in the file, or in 64 KiB");
	return "";
}

uint64_t database_section(struct database_file *file, size_t section)
{
	return database_pointer(file, SECTIONS_AT + section * 16, 8);
}

struct database_array database_array(struct database_file *file, uint64_t offset, uint64_t count,
				     uint64_t stride, size_t least_stride)
{
	struct cursor cursor = cursor_at(file, offset);

	if (count && (stride < least_stride || count > cursor_left(&cursor) / stride))
		database_fail(file, offset, "an array does not fit in the file");
	return (struct database_array){ offset, file->fault ? 0 : count, stride };
}

void database_close(struct database_file *file)
{
	if (file->owns_bytes)
		input_file_free(&file->import.file);
	buffer_free(&file->name);
}
