// SPDX-License-Identifier: GPL-2.0-only
/* libarchive sees only the headers. The members are read where they lie. */
#include "formats/cube_tar.h"

#include "base/library.h"

#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8
#define MAGIC_AT 257
#define MAGIC "ustar"

bool cube_tar_is_likely(const uint8_t *head, size_t size)
{
	return size >= MAGIC_AT + strlen(MAGIC) && !memcmp(head + MAGIC_AT, MAGIC, strlen(MAGIC));
}

bool cube_tar_find(struct cube_tar *tar, const struct import *import, const char *name,
		   struct cursor *member)
{
	uintptr_t key = (uintptr_t)strings_intern(&tar->names, name);
	uint64_t offset = map_get(&tar->offsets, key, 0);

	if (!offset)
		return false;
	*member = cursor_over(import->file.bytes, offset + map_get(&tar->sizes, key, 0) - 1);
	member->at += offset;
	return true;
}

void cube_tar_free(struct cube_tar *tar)
{
	strings_free(&tar->names);
	map_free(&tar->offsets);
	map_free(&tar->sizes);
}

#if __has_include(<archive.h>)
#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define FUNCTIONS(each) \
	each(read_new) each(read_free) each(read_support_format_tar) each(read_set_options) \
	each(read_open2) each(read_next_header) each(filter_bytes) each(error_string) \
	each(entry_pathname) each(entry_size) each(entry_new) each(entry_free) \
	each(entry_set_pathname) each(entry_set_size) each(entry_set_mode) each(write_new) \
	each(write_fail) each(write_free) each(write_set_format_ustar) each(write_open) \
	each(write_header) each(write_data) each(write_close)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(archive_, name)
#define BIND(name) LIBRARY_FUNCTION(libarchive, archive_, name)

static struct {
	FUNCTIONS(DECLARE)
} libarchive;

struct error *cube_tar_load(void)
{
	static const char *const files[] = { "libarchive.so.13", NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = { .feature = "CUBE4",
					  .package = "libarchive13",
					  .files = files,
					  .functions = functions };

	return library_load(&library);
}

DEFINE_DROP(read_tar, struct archive, libarchive.read_free)
DEFINE_DROP(entry, struct archive_entry, libarchive.entry_free)

static const char *complaint_of(struct archive *archive)
{
	return libarchive.error_string(archive) ?: "no cause given";
}

struct feed {
	struct cursor file;
	uint8_t block[TAR_BLOCK];
};

/* Cube 4.8 wrote every checksum wrong, and libarchive cannot be told to ignore them. */
static void repair_checksum(uint8_t *header)
{
	unsigned int sum = 0;

	memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
	for (size_t i = 0; i < TAR_BLOCK; i++)
		sum += header[i];
	snprintf((char *)header + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
}

static la_ssize_t feed_block(UNUSED struct archive *archive, void *context, const void **block)
{
	struct feed *feed = context;
	size_t size = MIN(cursor_left(&feed->file), TAR_BLOCK);

	memcpy(feed->block, feed->file.at, size);
	feed->file.at += size;
	if (size == TAR_BLOCK && cube_tar_is_likely(feed->block, size))
		repair_checksum(feed->block);
	*block = feed->block;
	return (la_ssize_t)size;
}

static la_int64_t feed_skip(UNUSED struct archive *archive, void *context, la_int64_t wanted)
{
	struct feed *feed = context;
	size_t size = MIN(cursor_left(&feed->file), (uint64_t)wanted);

	feed->file.at += size;
	return (la_int64_t)size;
}

static struct error *add_member(struct cube_tar *tar, const struct import *import,
				struct archive_entry *entry, uint64_t offset)
{
	const char *name = basename(libarchive.entry_pathname(entry) ?: "");
	uint64_t size = libarchive.entry_size(entry);

	if (offset > import->file.size || size > import->file.size - offset)
		return import_damaged(import, import->file.size, "it ends inside %s", name);
	TRY_ALLOC(name = strings_intern(&tar->names, name));
	TRY_ALLOC(map_put(&tar->offsets, (uintptr_t)name, 0, offset) &&
		  map_put(&tar->sizes, (uintptr_t)name, 0, size + 1));
	return NULL;
}

struct error *cube_tar_list(struct cube_tar *tar, const struct import *import)
{
	TRY(cube_tar_load());

	struct feed feed = { .file = cursor_over(import->file.bytes, import->file.size) };
	SCOPED(drop_read_tar) struct archive *archive = libarchive.read_new();
	struct archive_entry *entry;

	TRY_ALLOC(archive && !libarchive.read_support_format_tar(archive));
	/* Cube puts an empty block behind a member that fills its last one. */
	if (libarchive.read_set_options(archive, "read_concatenated_archives") ||
	    libarchive.read_open2(archive, &feed, NULL, feed_block, feed_skip, NULL))
		return import_damaged(import, 0, "its tar header is bad (%s)",
				      complaint_of(archive));
	for (size_t count = 0;; count++) {
		int status = libarchive.read_next_header(archive, &entry);
		uint64_t offset = libarchive.filter_bytes(archive, 0);

		if (status == ARCHIVE_EOF)
			return NULL;
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return import_damaged(import, offset, "its tar breaks off (%s)",
					      complaint_of(archive));
		if (count == CUBE_MAX_MEMBERS)
			return import_refused(
				import, offset,
				"it has more than the limit of %d members; have its tool write fewer metrics",
				CUBE_MAX_MEMBERS);
		TRY(add_member(tar, import, entry, offset));
	}
}

static struct error *write_outcome(struct archive *archive, bool failed)
{
	return failed ? error_new("cannot make a tar: %s", complaint_of(archive)) : NULL;
}

static la_ssize_t put_block(UNUSED struct archive *archive, void *stream, const void *bytes,
			    size_t size)
{
	if (!ferror(stream))
		fwrite(bytes, 1, size, stream);
	return (la_ssize_t)size;
}

struct error *cube_tar_create(FILE *to, struct archive **archive)
{
	TRY(cube_tar_load());
	TRY_ALLOC(*archive = libarchive.write_new());
	return write_outcome(*archive,
			     libarchive.write_set_format_ustar(*archive) ||
				     libarchive.write_open(*archive, to, NULL, put_block, NULL));
}

struct error *cube_tar_add(struct archive *archive, const char *name, uint64_t size)
{
	SCOPED(drop_entry) struct archive_entry *entry = libarchive.entry_new();

	TRY_ALLOC(entry);
	libarchive.entry_set_pathname(entry, name);
	libarchive.entry_set_size(entry, (la_int64_t)size);
	libarchive.entry_set_mode(entry, AE_IFREG | 0644);
	return write_outcome(archive, libarchive.write_header(archive, entry));
}

struct error *cube_tar_write(struct archive *archive, const void *bytes, size_t size)
{
	return write_outcome(archive,
			     libarchive.write_data(archive, bytes, size) != (la_ssize_t)size);
}

struct error *cube_tar_finish(struct archive *archive)
{
	return write_outcome(archive, libarchive.write_close(archive));
}

void drop_written_tar(struct archive **archive)
{
	if (!*archive)
		return;
	libarchive.write_fail(*archive); /* or an unfinished member would be padded to its end */
	libarchive.write_free(*archive);
}

#else

struct error *cube_tar_load(void)
{
	return library_left_out("CUBE4", "libarchive-dev");
}

struct error *cube_tar_list(UNUSED struct cube_tar *tar, UNUSED const struct import *import)
{
	return cube_tar_load();
}

struct error *cube_tar_create(UNUSED FILE *to, UNUSED struct archive **archive)
{
	return cube_tar_load();
}

struct error *cube_tar_add(UNUSED struct archive *archive, UNUSED const char *name,
			   UNUSED uint64_t size)
{
	return cube_tar_load();
}

struct error *cube_tar_write(UNUSED struct archive *archive, UNUSED const void *bytes,
			     UNUSED size_t size)
{
	return cube_tar_load();
}

struct error *cube_tar_finish(UNUSED struct archive *archive)
{
	return cube_tar_load();
}

void drop_written_tar(UNUSED struct archive **archive)
{
}

#endif
