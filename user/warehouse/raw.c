// SPDX-License-Identifier: GPL-2.0-only
/*
 * A file is whole and durable before it gets its name, and has that before a run refers to it. So a
 * kill leaves at worst a file without a run, which prune removes.
 */
#include "warehouse/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"

#define PIECE (256 * KIB)

DEFINE_DROP(hash_state, XXH3_state_t, XXH3_freeState)

struct digest digest_from_halves(uint64_t high, uint64_t low)
{
	struct digest digest;

	snprintf(digest.text, sizeof(digest.text), "%016" PRIx64 "%016" PRIx64, high, low);
	return digest;
}

static struct digest spell(XXH128_hash_t hash)
{
	return digest_from_halves(hash.high64, hash.low64);
}

struct digest digest_of(const void *bytes, size_t size)
{
	return spell(XXH3_128bits(bytes, size));
}

bool is_digest(const char *text)
{
	return strspn(text, "0123456789abcdef") == DIGEST_LENGTH && !text[DIGEST_LENGTH];
}

/* Replaces `piece`, which is empty at the end. The descriptor's own offset stays. */
static struct error *read_piece(int fd, const char *name, uint64_t offset, struct buffer *piece)
{
	piece->size = 0;
	TRY_ALLOC(buffer_room(piece, PIECE));

	ssize_t size = TEMP_FAILURE_RETRY(pread(fd, piece->bytes, PIECE, (off_t)offset));

	if (size < 0)
		return error_os(errno, "cannot read %s", name);
	piece->size = size;
	return NULL;
}

struct error *digest_of_file(int fd, const char *name, struct digest *digest, uint64_t *size)
{
	SCOPED(drop_hash_state) XXH3_state_t *state = XXH3_createState();
	SCOPED(buffer_free) struct buffer piece = { 0 };

	TRY_ALLOC(state);
	XXH3_128bits_reset(state);
	*size = 0;
	do {
		TRY(read_piece(fd, name, *size, &piece));
		XXH3_128bits_update(state, piece.bytes, piece.size);
		*size += piece.size;
	} while (piece.size);
	*digest = spell(XXH3_128bits_digest(state));
	return NULL;
}

const char *raw_path(const struct warehouse *warehouse, const char *digest, struct buffer *to)
{
	to->size = 0;
	buffer_printf(to, "%s/%.*s/%s", warehouse->raw_directory, RAW_FOLDER_LENGTH, digest,
		      digest);
	return buffer_text(to);
}

/* Makes the entry of `path` in its directory durable, where the file system can. */
static void sync_entry(const char *path)
{
	SCOPED(drop_memory) char *parent = strndup(path, strrchr(path, '/') - path + 1);
	SCOPED(drop_fd) int fd = parent ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd >= 0)
		fsync(fd);
}

static struct error *make_parents(const char *file)
{
	SCOPED(drop_memory) char *path = strdup(file);

	TRY_ALLOC(path);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (!access(path, F_OK))
			continue;
		if (mkdir(path, 0777) && errno != EEXIST)
			return error_os(errno, "cannot make the directory %s for raw files", path);
		if (strchr(path, '/'))
			sync_entry(path);
	}
	return NULL;
}

struct error *raw_check_directory(struct warehouse *warehouse)
{
	int64_t has_raw;

	/* In this order, as the directory comes before the first run that needs it. */
	TRY(sql_query_integer(warehouse->sql, &has_raw,
			      "SELECT 1 FROM runs WHERE raw IS NOT NULL LIMIT 1", NULL));
	if (!has_raw || !access(warehouse->raw_directory, F_OK))
		return NULL;
	return error_coded(
		errno,
		"cannot find the raw files of %s at %s: %m; give --raw-dir the directory that holds %s, or make it anew if they are lost",
		warehouse->name, warehouse->raw_directory, basename(warehouse->raw_directory));
}

/* Leaves `file` without a path if prune took it for abandoned before it was locked. */
static struct error *try_create(const struct warehouse *warehouse, struct raw_file *file)
{
	SCOPED(drop_memory) char *path = NULL;
	struct stat status;
	uint64_t name;

	if (getrandom(&name, sizeof(name), 0) != sizeof(name))
		return error_os(errno, "cannot draw a name for a raw file");
	if (asprintf(&path, "%s/" RAW_INCOMING "/%016" PRIx64, warehouse->raw_directory, name) <
	    0) {
		path = NULL;
		return error_no_memory();
	}
	TRY(make_parents(path));

	SCOPED(drop_fd) int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return error_os(errno, "cannot create %s", path);
	flock(fd, LOCK_EX); /* where there are no locks, prune goes by the file's age */
	if (!fstat(fd, &status) && status.st_nlink)
		*file = (struct raw_file){ .path = take(path), .fd = take_fd(&fd) };
	return NULL;
}

struct error *raw_file_create(struct warehouse *warehouse, struct raw_file *file)
{
	/* Otherwise a writer on another machine would leave its files where no reader looks. */
	if (!warehouse->raw_is_beside)
		TRY(raw_check_directory(warehouse));
	while (!file->path)
		TRY(try_create(warehouse, file));
	return NULL;
}

struct error *raw_file_fill(struct raw_file *file, int fd, const char *name)
{
	SCOPED(buffer_free) struct buffer piece = { 0 };

	for (uint64_t offset = 0;; offset += piece.size) {
		TRY(read_piece(fd, name, offset, &piece));
		if (!piece.size)
			return NULL;
		TRY(file_write_fd(file->fd, file->path, piece.bytes, piece.size));
	}
}

struct error *raw_file_finish(struct raw_file *file)
{
	if (fsync(file->fd))
		return error_os(errno, "cannot write %s", file->path);
	return digest_of_file(file->fd, file->path, &file->digest, &file->size);
}

static struct error *compare(const struct raw_file *file, int fd, const char *path, bool *is_equal)
{
	SCOPED(buffer_free) struct buffer ours = { 0 }, theirs = { 0 };
	uint64_t offset = 0;

	do {
		TRY(read_piece(file->fd, file->path, offset, &ours));
		TRY(read_piece(fd, path, offset, &theirs));
		*is_equal =
			ours.size == theirs.size && !memcmp(ours.bytes, theirs.bytes, ours.size);
		offset += ours.size;
	} while (*is_equal && ours.size);
	return NULL;
}

/* XXH128 does not withstand a forger, so an equal name is not taken for equal contents. */
static struct error *check_namesake(const struct raw_file *file, const char *path, bool *is_equal)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct digest digest;
	uint64_t size;

	*is_equal = false;
	if (fd < 0)
		return errno == ENOENT ? NULL : error_os(errno, "cannot open %s", path);
	TRY(compare(file, fd, path, is_equal));
	if (*is_equal)
		return NULL;
	TRY(digest_of_file(fd, path, &digest, &size));
	if (strcmp(digest.text, file->digest.text) != 0)
		return NULL; /* it is damaged, and is replaced */
	return error_coded(EBADMSG, "another raw file has the digest %s; add this without its own",
			   digest.text);
}

struct error *raw_file_publish(const struct warehouse *warehouse, struct raw_file *file)
{
	SCOPED(buffer_free) struct buffer room = { 0 };
	const char *path = raw_path(warehouse, file->digest.text, &room);
	bool is_there;

	TRY_ALLOC(*path);
	TRY(check_namesake(file, path, &is_there));
	TRY(make_parents(path));
	if (!is_there && rename(file->path, path))
		return error_os(errno, "cannot move %s to %s", file->path, path);
	sync_entry(path);
	return NULL;
}

void raw_file_drop(struct raw_file *file)
{
	if (!file->path)
		return;
	unlink(file->path);
	close(file->fd);
	free(take(file->path));
}
