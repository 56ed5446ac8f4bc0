// SPDX-License-Identifier: GPL-2.0-only
/* Makes, checks and maps sealed memfds. */
#include "recorder/resolver_block.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"

#define SEALS (F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)

static struct error *create(int *memfd)
{
	*memfd = memfd_create("hprof-block", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return *memfd < 0 ? error_os(errno, "cannot make a file in memory") : NULL;
}

static struct error *seal(int *made, int *memfd)
{
	if (fcntl(*made, F_ADD_SEALS, SEALS))
		return error_os(errno, "cannot seal a file in memory");
	*memfd = take_fd(made);
	return NULL;
}

struct error *block_from_bytes(const void *bytes, size_t size, int *memfd)
{
	SCOPED(drop_fd) int made = -1;

	TRY(create(&made));
	TRY(file_write_fd(made, "a file in memory, to which `ulimit -f` applies", bytes, size));
	return seal(&made, memfd);
}

static struct error *size_to_append(int made, int fd, const char *name, off_t *size)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_os(errno, "cannot read %s", name);
	*size = status.st_size;
	if ((uint64_t)*size + lseek(made, 0, SEEK_CUR) <= BLOCK_MAX_SIZE)
		return NULL;
	return error_coded(EFBIG, "%s is over the limit of %zu GiB for embedding; keep the file",
			   name, BLOCK_MAX_SIZE / GIB);
}

static struct error *append(int made, int fd, const char *name, off_t size)
{
	for (off_t at = 0; at < size;) {
		ssize_t copied = sendfile(made, fd, &at, size - at);

		if (!copied)
			return error_coded(ESTALE, "%s shrank while it was copied", name);
		if (copied < 0 && errno == EFBIG)
			return error_coded(EFBIG, "%s is too large to embed; raise `ulimit -f`",
					   name);
		if (copied < 0 && errno != EINTR)
			return error_os(errno, "cannot copy %s", name);
	}
	return NULL;
}

struct error *block_from_file(int fd, const char *name, int *memfd)
{
	SCOPED(drop_fd) int made = -1;
	off_t size = 0;

	TRY(create(&made));
	TRY(size_to_append(made, fd, name, &size));
	TRY(append(made, fd, name, size));
	return seal(&made, memfd);
}

struct error *block_add_to_bundle(int *bundle, const char *name, int fd)
{
	SCOPED(buffer_free) struct buffer header = { 0 };
	off_t size = 0;

	if (*bundle < 0)
		TRY(create(bundle));
	TRY(size_to_append(*bundle, fd, name, &size));
	buffer_put(&header, name, strlen(name) + 1);
	buffer_put_u64(&header, size);
	TRY_ALLOC(!header.failed);
	TRY(file_write_fd(*bundle, "a file in memory", header.bytes, header.size));
	return append(*bundle, fd, name, size);
}

struct error *block_from_bundle(int *bundle, int *memfd)
{
	return seal(bundle, memfd);
}

struct error *block_map(int memfd, struct resolver_block *block)
{
	int seals = fcntl(memfd, F_GET_SEALS);
	struct stat status;

	resolver_block_free(block);
	if (seals < 0 || (seals & SEALS) != SEALS || fstat(memfd, &status) ||
	    (uint64_t)status.st_size > BLOCK_MAX_SIZE)
		return error_coded(EPROTO, "the parser's result is not sealed, or is too large");
	if (!status.st_size)
		return NULL;

	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, memfd, 0);

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot map a file in memory");
	*block = (struct resolver_block){ bytes, status.st_size };
	return NULL;
}

struct error *block_allocate(size_t size, struct resolver_block *block, void **bytes)
{
	resolver_block_free(block);
	TRY_ALLOC(size <= BLOCK_MAX_SIZE);
	*bytes = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
		      : NULL;
	TRY_ALLOC(*bytes != MAP_FAILED);
	*block = (struct resolver_block){ *bytes, size };
	return NULL;
}

void resolver_block_free(struct resolver_block *block)
{
	if (block->size)
		munmap((void *)block->bytes, block->size);
	*block = (struct resolver_block){ 0 };
}
