// SPDX-License-Identifier: GPL-2.0-only
/* Tells the formats apart by their contents. */
#include "formats/import.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/importers.h"
#include "formats/mapping_faults.h"
#include "image/image.h"
#include "image/unpack.h"

#define HPCTOOLKIT_FILE "meta.db"
#define PERF_FILE "data"

/* `perf record --threads` and `--kcore` write a directory. */
static bool is_perfs(int directory_fd)
{
	SCOPED(drop_fd) int fd = openat(directory_fd, PERF_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint8_t magic[8];

	return fd >= 0 && pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       perf_data_importer.recognises(magic, sizeof(magic));
}

static bool is_database(int directory_fd)
{
	char anchor[NAME_MAX + 1];

	return is_perfs(directory_fd) || !faccessat(directory_fd, HPCTOOLKIT_FILE, F_OK, 0) ||
	       otf2_find_anchor(directory_fd, anchor);
}

static bool suits_name(const struct importer *importer, const char *name)
{
	for (const char *const *part = importer->name_parts; part && *part; part++)
		if (strcasestr(basename(name), *part))
			return true;
	return !importer->name_parts;
}

static const struct importer *recognise(const struct input_formats *formats, const char *name,
					const uint8_t *bytes, size_t size)
{
	if (!size || recording_is_likely(bytes, size))
		return NULL;
	for (const struct importer *const *importer = importers; *importer; importer++)
		if ((!formats->among_others || suits_name(*importer, name)) &&
		    (*importer)->recognises(bytes, MIN(size, IMPORT_HEAD_SIZE)))
			return *importer;
	return NULL;
}

static struct error *refuse(const char *name, const struct buffer *head)
{
	SCOPED(buffer_free) struct buffer known = { 0 };

	if (head->size >= SELFMAG && !memcmp(head->bytes, ELFMAG, SELFMAG))
		return error_coded(
			ENOEXEC,
			"%s is an ELF file, not an hprof recording; to profile a program, run `hprof record -- PROGRAM`",
			name);
	for (const struct importer *const *importer = importers; *importer; importer++)
		buffer_printf(&known, ", %s", (*importer)->what);
	return error_coded(
		ENOEXEC,
		"%s is not an hprof recording, and at offset 0 begins as no other known profile does; give a file from one of: hprof%s",
		name, buffer_text(&known));
}

static struct error *read_recording(const struct import *import, const struct buffer *head, int fd)
{
	SCOPED(drop_error)
	struct error *error = recording_read_rest(head, fd, import->name, import->visitor,
						  import->context, import->summary);

	return error && error->code == ENOEXEC ? refuse(import->name, head) : take(error);
}

static struct error *read_unpacked_recording(const struct import *import)
{
	SCOPED(drop_fd) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	return read_recording(import, &import->file.unpacked, nothing);
}

static struct error *read_file(const struct input_formats *formats, int fd, struct import *import)
{
	SCOPED(buffer_free) struct buffer head = { 0 };

	TRY(file_read_some(fd, import->path, IMPORT_HEAD_SIZE, &head));
	if (packing_of_file(head.bytes, head.size) == PACKING_NONE &&
	    !recognise(formats, import->name, head.bytes, head.size))
		return read_recording(import, &head, fd);
	TRY(input_file_map(&import->file, fd, import->path, &head));
	*import->summary =
		(struct recording_summary){ .file_size = import->file.size, .finished = true };
	TRY(input_file_unpack(&import->file, import->path));

	const struct importer *importer =
		recognise(formats, import->name, import->file.bytes, import->file.size);

	if (!importer)
		return read_unpacked_recording(import);
	import->what = importer->what;
	progress_begin(import->file.size, "reading %s", import->name);
	return importer->read(import);
}

static struct error *read_any(const struct input_formats *formats, int fd, const char *name,
			      const struct recording_visitor *visitor, void *context,
			      struct recording_summary *summary)
{
	static const struct image_search nowhere;
	struct import import = { .name = name,
				 .path = name,
				 .search = formats->search ?: &nowhere,
				 .visitor = visitor,
				 .context = context,
				 .summary = summary };
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(drop_fd) int inner = -1;
	struct stat status;

	explain_mapping_faults();
	if (!fstat(fd, &status) && S_ISDIR(status.st_mode)) {
		char anchor[NAME_MAX + 1];
		const char *first = is_perfs(fd)		   ? PERF_FILE
				    : otf2_find_anchor(fd, anchor) ? anchor
								   : HPCTOOLKIT_FILE;

		buffer_printf(&path, "%s%s%s", name, text_ends_with(name, "/") ? "" : "/", first);
		import.path = buffer_text(&path);
		fd = inner = openat(fd, first, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			return error_os(errno, "cannot open %s", import.path);
	}

	struct error *error = read_file(formats, fd, &import);

	input_file_free(&import.file);
	return error;
}

struct input_formats import_formats(const struct image_search *search)
{
	return (struct input_formats){ .read = read_any,
				       .is_database = is_database,
				       .search = search };
}
