// SPDX-License-Identifier: GPL-2.0-only
/* A run enters by one rename, after its note, and leaves by one unlink, before its note. */
#include "upload/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/text.h"

#define WRITING ".part"
#define WAITING ".hprof"
#define REFUSED ".refused"
#define NOTE ".txt"
#define PROBLEM ".why"

#define NAME_FORMAT "%s-%016" PRIx64
#define NAME_LENGTH (sizeof("20260131T235959Z-0123456789abcdef") - 1)
#define NOTE_HEADING "hprof spool 1"
#define MAX_NOTE_BYTES (4 * MIB)
#define ABANDONED_NS (600 * NS_PER_S)
#define ROOTS_SPOOL "/var/spool/hprof"
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

struct file_name {
	char text[SPOOL_NAME_SIZE + sizeof(REFUSED)];
};

static struct file_name file_of(const struct spool_entry *entry, const char *suffix)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s%s", entry->name, suffix);
	return name;
}

static struct file_name body_of(const struct spool_entry *entry)
{
	return file_of(entry, entry->is_refused ? REFUSED : WAITING);
}

static const char *path_of(const struct spool *spool)
{
	return (const char *)spool->path.bytes;
}

const char *spool_put_path(struct spool *spool, const struct spool_entry *entry, struct buffer *to)
{
	buffer_printf(to, "%s/%s", path_of(spool), body_of(entry).text);
	return buffer_text(to);
}

uint64_t spool_number(const struct spool_entry *entry)
{
	const char *dash = strchr(entry->name, '-');

	return dash ? strtoull(dash + 1, NULL, 16) : 0;
}

void parcel_free(struct parcel *parcel)
{
	buffer_free(&parcel->url);
	buffer_free(&parcel->query);
	buffer_free(&parcel->origin);
	buffer_free(&parcel->problem);
	drop_fd(&parcel->body_fd);
	drop_fd(&parcel->lock_fd);
}

/* Under sudo, HOME may be a user's. */
static struct error *put_usual_path(struct buffer *to)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (!geteuid())
		buffer_printf(to, ROOTS_SPOOL);
	else if (state && *state == '/')
		buffer_printf(to, "%s/hprof/spool", state);
	else if (home && *home == '/')
		buffer_printf(to, "%s/.local/state/hprof/spool", home);
	else
		return error_coded(ENOENT, "there is no HOME for a spool; name one with --spool");
	return NULL;
}

/* Returns 0 or the last errno value. */
static int make_folders(char *path)
{
	int code = 0;

	for (char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		const char separator = *end;

		*end = '\0';
		code = mkdir(path, 0700) && errno != EEXIST ? errno : 0;
		*end = separator;
	}
	return code;
}

struct error *spool_open(struct spool *spool, const char *path, uint64_t capacity, bool creates)
{
	struct stat status;

	*spool = (struct spool){ .fd = -1, .capacity = capacity };
	if (path)
		buffer_printf(&spool->path, "%s", path);
	else
		TRY(put_usual_path(&spool->path));
	path = buffer_text(&spool->path);
	TRY_ALLOC(!spool->path.failed);

	const int code = creates ? make_folders((char *)spool->path.bytes) : 0;
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status)) {
		errno = code ?: errno;
		return error_coded(errno, "cannot open the spool %s: %m; name another with --spool",
				   path);
	}
	/* What is in it gets sent with this user's token. */
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
		return error_new(
			"other users can write to the spool %s; name one of your own with --spool, or use chmod go-w",
			path);
	spool->fd = take_fd(&fd);
	return NULL;
}

void spool_close(struct spool *spool)
{
	drop_fd(&spool->fd);
	buffer_free(&spool->path);
}

/* Some cluster file systems have no locks. */
static bool lock(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

static bool exists(const struct spool *spool, struct file_name name)
{
	return !faccessat(spool->fd, name.text, F_OK, 0) || errno != ENOENT;
}

static bool is_abandoned(const struct spool *spool, const struct spool_entry *entry,
			 const char *suffix)
{
	if (entry->tried_ns + ABANDONED_NS > clock_ns(CLOCK_REALTIME))
		return false;
	/* A rename may go either way in between. */
	if (!strcmp(suffix, NOTE) || !strcmp(suffix, PROBLEM))
		return !exists(spool, file_of(entry, WAITING)) &&
		       !exists(spool, file_of(entry, REFUSED)) &&
		       !exists(spool, file_of(entry, WAITING));
	if (strcmp(suffix, WRITING) != 0)
		return false;

	SCOPED(drop_fd)
	int fd = openat(spool->fd, file_of(entry, suffix).text, O_RDWR | OPEN_FLAGS);

	return fd >= 0 && lock(fd);
}

/* Nothing else in the folder is touched. */
static bool is_ours(const char *name)
{
	int length = 0;

	/* NOLINTNEXTLINE(cert-err34-c): it converts nothing. */
	sscanf(name, "%*8[0-9]T%*6[0-9]Z-%*16[0-9a-f]%n", &length);
	return length == NAME_LENGTH;
}

static struct error *list_file(const struct spool *spool, const char *name,
			       struct spool_listing *listing)
{
	struct stat status;

	if (!is_ours(name) || fstatat(spool->fd, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return NULL;

	const char *suffix = name + NAME_LENGTH;
	struct spool_entry entry = { .is_refused = !strcmp(suffix, REFUSED),
				     .size = status.st_size,
				     .tried_ns = timespec_ns(status.st_mtim) };

	memcpy(entry.name, name, NAME_LENGTH);
	if (is_abandoned(spool, &entry, suffix) && !unlinkat(spool->fd, name, 0))
		return NULL;
	listing->bytes += entry.size;
	if (entry.is_refused || !strcmp(suffix, WAITING))
		TRY_ALLOC(vector_push(&listing->entries, entry));
	return NULL;
}

static int by_last_try(const void *left, const void *right)
{
	const struct spool_entry *a = left, *b = right;

	return COMPARE(a->tried_ns, b->tried_ns) ?: strcmp(a->name, b->name);
}

struct error *spool_list(const struct spool *spool, struct spool_listing *listing)
{
	if (spool->fd < 0)
		return NULL;

	SCOPED(drop_fd) int fd = openat(spool->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SCOPED(drop_directory) DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return error_os(errno, "cannot list the spool %s", path_of(spool));
	fd = -1;
	for (const struct dirent *file; (file = readdir(folder));)
		TRY(list_file(spool, file->d_name, listing));
	vector_sort(&listing->entries, by_last_try);
	return NULL;
}

void spool_listing_free(struct spool_listing *listing)
{
	vector_free(&listing->entries);
}

static void choose_name(struct spool_entry *entry)
{
	uint64_t number = clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	UNUSED ssize_t got = getrandom(&number, sizeof(number), GRND_NONBLOCK);
	char stamp[sizeof("20260131T235959Z")];
	struct tm now;

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){ time(NULL) }, &now));
	snprintf(entry->name, sizeof(entry->name), NAME_FORMAT, stamp, number);
}

static struct error *cannot_write(const struct spool *spool)
{
	return error_coded(
		errno, "cannot write to the spool %s: %m; make room, or name another with --spool",
		path_of(spool));
}

static struct error *write_text(const struct spool *spool, struct file_name name,
				const struct buffer *text)
{
	SCOPED(drop_fd)
	int fd = openat(spool->fd, name.text, O_WRONLY | O_CREAT | O_TRUNC | OPEN_FLAGS, 0600);

	TRY_ALLOC(!text->failed);
	errno = ENOSPC;
	if (fd < 0 || write(fd, text->bytes, text->size) != (ssize_t)text->size || fsync(fd))
		return cannot_write(spool);
	return NULL;
}

static struct error *write_note(const struct spool *spool, const struct spool_entry *entry,
				struct parcel *parcel)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	buffer_printf(&text, NOTE_HEADING "\nurl %s\nquery %s\norigin ", buffer_text(&parcel->url),
		      buffer_text(&parcel->query));
	text_put_printable(&text, buffer_text(&parcel->origin));
	buffer_put_u8(&text, '\n');
	return write_text(spool, file_of(entry, NOTE), &text);
}

/* The new file has its whole size already, so uploaders that come at once count each other's. */
static struct error *check_room(const struct spool *spool, const struct spool_entry *replaced)
{
	SCOPED(spool_listing_free) struct spool_listing listing = { 0 };

	TRY(spool_list(spool, &listing));
	if (listing.bytes <= spool->capacity + replaced->size &&
	    listing.entries.count < SPOOL_MAX_RUNS + (size_t) !!*replaced->name)
		return NULL;
	return error_coded(
		ENOSPC,
		"the spool %s has no room for it; see hprof upload --list, or raise --spool-size",
		path_of(spool));
}

static struct error *write_body(const struct spool *spool, const struct spool_entry *entry,
				struct parcel *parcel, int fd)
{
	if (!lock(fd) || ftruncate(fd, (off_t)entry->size))
		return cannot_write(spool);
	TRY(check_room(spool, &parcel->entry));
	for (off_t at = 0; at < (off_t)entry->size;) {
		errno = EIO;
		if (sendfile(fd, parcel->body_fd, &at, entry->size - at) <= 0)
			return cannot_write(spool);
	}
	if (!*parcel->entry.name)
		TRY(write_note(spool, entry, parcel));
	if (fsync(fd) ||
	    renameat(spool->fd, file_of(entry, WRITING).text, spool->fd, body_of(entry).text))
		return cannot_write(spool);
	fsync(spool->fd);
	return NULL;
}

struct error *spool_put(const struct spool *spool, struct parcel *parcel)
{
	struct spool_entry entry = parcel->entry;
	struct stat status;

	if (fstat(parcel->body_fd, &status))
		return error_os(errno, "cannot read %s", buffer_text(&parcel->origin));
	entry.size = status.st_size;
	if (!*entry.name)
		choose_name(&entry);

	SCOPED(drop_fd)
	int fd = openat(spool->fd, file_of(&entry, WRITING).text,
			O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
	struct error *error = fd < 0 ? cannot_write(spool) : write_body(spool, &entry, parcel, fd);

	if (error) {
		unlinkat(spool->fd, file_of(&entry, WRITING).text, 0);
		return error;
	}
	drop_fd(&parcel->lock_fd);
	parcel->lock_fd = take_fd(&fd);
	parcel->entry = entry;
	return NULL;
}

static struct error *read_text(const struct spool *spool, struct file_name name, struct buffer *to)
{
	SCOPED(drop_fd) int fd = openat(spool->fd, name.text, O_RDONLY | OPEN_FLAGS);

	if (fd < 0)
		return error_os(errno, "cannot open %s/%s", path_of(spool), name.text);
	return file_read_fd(fd, name.text, MAX_NOTE_BYTES, to);
}

static void take_field(const char *line, const char *label, struct buffer *to)
{
	if (text_starts_with(line, label))
		buffer_printf(to, "%s", line + strlen(label));
}

struct error *spool_describe(const struct spool *spool, const struct spool_entry *entry,
			     struct parcel *parcel)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_error) struct error *error = read_text(spool, file_of(entry, NOTE), &text);
	char *rest = (char *)buffer_text(&text);

	parcel->entry = *entry;
	if (error && !exists(spool, body_of(entry)))
		return take(error);
	if (error || !text_starts_with(rest, NOTE_HEADING "\n"))
		return error_new(
			"%s/%s has no note that this hprof can read; name it to hprof upload, and then delete it",
			path_of(spool), body_of(entry).text);
	for (const char *line; (line = strsep(&rest, "\n"));) {
		take_field(line, "url ", &parcel->url);
		take_field(line, "query ", &parcel->query);
		take_field(line, "origin ", &parcel->origin);
	}
	error_free(read_text(spool, file_of(entry, PROBLEM), &parcel->problem));
	if (text_ends_with(buffer_text(&parcel->problem), "\n"))
		parcel->problem.size--;
	TRY_ALLOC(!parcel->url.failed && !parcel->query.failed);
	return NULL;
}

struct error *spool_hold(const struct spool *spool, struct parcel *parcel)
{
	const struct file_name name = body_of(&parcel->entry);
	struct stat locked, named;

	parcel->lock_fd = openat(spool->fd, name.text, O_RDWR | OPEN_FLAGS);
	if (parcel->lock_fd >= 0 && lock(parcel->lock_fd))
		parcel->body_fd = openat(spool->fd, name.text, O_RDONLY | OPEN_FLAGS);
	if (parcel->body_fd < 0 || fstat(parcel->lock_fd, &locked) ||
	    fstat(parcel->body_fd, &named))
		return error_os(errno, "cannot open %s/%s", path_of(spool), name.text);
	if (locked.st_ino != named.st_ino)
		return error_coded(EAGAIN, "%s/%s has just been replaced", path_of(spool),
				   name.text);
	return NULL;
}

void spool_remove(const struct spool *spool, struct parcel *parcel)
{
	if (!*parcel->entry.name || unlinkat(spool->fd, body_of(&parcel->entry).text, 0))
		return;
	unlinkat(spool->fd, file_of(&parcel->entry, NOTE).text, 0);
	unlinkat(spool->fd, file_of(&parcel->entry, PROBLEM).text, 0);
	parcel->entry = (struct spool_entry){ 0 };
}

void spool_note_failure(const struct spool *spool, struct parcel *parcel, const char *problem,
			bool is_refused)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	struct spool_entry *entry = &parcel->entry;

	if (!*entry->name)
		return;
	text_put_printable(&text, problem);
	buffer_put_u8(&text, '\n');
	error_free(write_text(spool, file_of(entry, PROBLEM), &text));

	/* It goes to the back, so that one run which the server chokes on holds up no other. */
	futimens(parcel->lock_fd, NULL);
	if (is_refused &&
	    !renameat(spool->fd, body_of(entry).text, spool->fd, file_of(entry, REFUSED).text))
		entry->is_refused = true;
}
