// SPDX-License-Identifier: GPL-2.0-only
/* Maps, spools and unpacks. */
#include "formats/input_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/unpack.h"

static struct error *spool(int from, int to, const char *name, const struct buffer *head)
{
	SCOPED(buffer_free) struct buffer piece = { 0 };

	if (to < 0)
		return error_os(errno, "cannot create a temporary copy of %s", name);
	TRY(file_write_scratch(to, name, head->bytes, head->size));
	for (size_t total = head->size; total <= INPUT_MAX_PIPED_GIB * GIB; total += piece.size) {
		piece.size = 0;
		TRY(file_read_some(from, name, MIB, &piece));
		if (!piece.size)
			return NULL;
		TRY(file_write_scratch(to, name, piece.bytes, piece.size));
	}
	return error_coded(EFBIG, "%s is over the limit of %d GiB for a pipe; name a file instead",
			   name, INPUT_MAX_PIPED_GIB);
}

static struct error *map(struct input_file *file, int fd, const char *name)
{
	off_t size = lseek(fd, 0, SEEK_END);
	void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

	if (size < 0 || bytes == MAP_FAILED)
		return error_os(errno, "cannot read %s", name);
	*file = (struct input_file){ .bytes = bytes, .size = size, .is_mapped = size };
	return NULL;
}

struct error *input_file_map(struct input_file *file, int fd, const char *name,
			     const struct buffer *head)
{
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) &&
	    lseek(fd, 0, SEEK_CUR) == (off_t)head->size)
		return map(file, fd, name);

	SCOPED(drop_fd) int copy = file_open_scratch();

	TRY(spool(fd, copy, name, head));
	return map(file, copy, name);
}

size_t input_unpacked_limit(size_t packed_size)
{
	size_t grown = MIN(packed_size, INPUT_MAX_UNPACKED_SIZE) * INPUT_MAX_EXPANSION;

	return MIN(MAX(grown, INPUT_ANY_UNPACKED_SIZE), INPUT_MAX_UNPACKED_SIZE);
}

struct error *input_file_unpack(struct input_file *file, const char *name)
{
	enum packing packing = packing_of_file(file->bytes, file->size);
	size_t limit = input_unpacked_limit(file->size);
	SCOPED(buffer_free) struct buffer contents = { 0 };

	if (packing == PACKING_NONE)
		return NULL;
	if (unpack(packing, file->bytes, file->size, limit, &contents)) {
		input_file_free(file);
		*file = (struct input_file){ contents.bytes, contents.size, .was_packed = true,
					     .unpacked = contents };
		contents = (struct buffer){ 0 };
		return NULL;
	}
	TRY_ALLOC(!contents.failed);
	if (contents.size >= limit)
		return error_coded(
			EFBIG,
			"%s unpacks to more than its limit of %zu MiB; if you trust it, unpack it first",
			name, limit / MIB);
	return error_coded(
		EBADMSG,
		"%s is damaged or cut short: its compressed data fails at unpacked offset %zu; copy it again",
		name, contents.size);
}

void input_file_release(const struct input_file *file, size_t offset, size_t size)
{
	size_t page = getpagesize(), start = offset / page * page;
	size_t end = MIN(offset + size, file->size) / page * page;

	if (file->is_mapped && start < end)
		madvise((void *)(file->bytes + start), end - start, MADV_DONTNEED);
}

void input_file_free(struct input_file *file)
{
	if (file->is_mapped)
		munmap((void *)file->bytes, file->size);
	buffer_free(&file->unpacked);
	*file = (struct input_file){ 0 };
}
