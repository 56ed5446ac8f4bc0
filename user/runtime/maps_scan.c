// SPDX-License-Identifier: GPL-2.0-only
/* Reads the maps in /proc, and hands the recorder each new one with its file. */
#include "runtime/maps_scan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/link.h"
#include "runtime/system.h"

/* Descriptors that one message takes from the job at once. */
#define BATCH_DESCRIPTORS 8

static struct scan {
	const struct range_table *old;
	struct range_table *new;
	enum scan_depth depth;
	bool changed, failed;

	size_t size;
	unsigned int fd_count;
	int fds[BATCH_DESCRIPTORS];
	char body[SIGNAL_MAX_MESSAGE - sizeof(struct signal_message)];

	/* Holds any line: the kernel writes at most four bytes for each one of a path. */
	char text[5 * PATH_MAX];
} scan;

size_t range_table_rank(const struct range_table *table, uint64_t address)
{
	size_t low = 0, high = load_acquire(&table->count);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->ranges[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *range_table_find(const struct range_table *table, uint64_t address)
{
	size_t rank = range_table_rank(table, address);

	return rank < load_acquire(&table->count) && table->ranges[rank].start <= address
		       ? &table->ranges[rank]
		       : NULL;
}

static void flush(void)
{
	if (scan.size &&
	    !link_send(SIGNAL_MESSAGE_MAPS, 0, scan.body, scan.size, scan.fds, scan.fd_count))
		scan.failed = true;
	while (scan.fd_count)
		sys(close, scan.fds[--scan.fd_count]);
	scan.size = 0;
}

/* Takes the descriptor. */
static void announce(const char *line, uint64_t key, long fd)
{
	size_t length = strlen(line) + 1;

	if (scan.size + sizeof(key) + 1 + length > sizeof(scan.body))
		flush();

	char *to = mempcpy(scan.body + scan.size, &key, sizeof(key));

	*to++ = (char)(fd >= 0);
	scan.size = (char *)mempcpy(to, line, length) - scan.body;
	if (fd >= 0)
		scan.fds[scan.fd_count++] = (int)fd;
	if (scan.fd_count == BATCH_DESCRIPTORS)
		flush();
	scan.changed = true;
}

static uint64_t make_key(const uint64_t *words, size_t count)
{
	uint64_t key = 0;

	for (size_t i = 0; i < count; i++) {
		key = (key ^ words[i]) * 0x9e3779b97f4a7c15;
		key ^= key >> 29;
	}
	return key | UINT64_C(1) << 63;
}

/* Every process finds the same key for the same file, and so its table without asking. */
static long open_file(const char *path, struct range *range)
{
	long fd = sys(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
	struct stat status = { 0 };

	if (fd < 0)
		return fd;
	/* The maps give another device than stat() does on btrfs and overlayfs. */
	if (sys(fstat, fd, &status) || status.st_ino != range->inode || !S_ISREG(status.st_mode)) {
		sys(close, fd);
		return -1;
	}

	const uint64_t version[] = { status.st_dev, status.st_ino, status.st_size,
				     timespec_ns(status.st_mtim), timespec_ns(status.st_ctim) };

	range->key = make_key(version, ARRAY_SIZE(version));
	return fd;
}

/* Sets the key, which is that of `known` if nothing better turns up. Returns a descriptor or -1. */
static long identify(const char *path, struct range *range, const struct range *known)
{
	if (!range->inode) {
		range->key = strcmp(path, "[vdso]") ? 0 : SIGNAL_KEY_VDSO;
		return -1;
	}

	long fd = open_file(path, range);

	if (fd < 0 && !known)
		fd = open_file("/proc/thread-self/exe", range);
	if (fd < 0) {
		const uint64_t unique[] = { recorder.pid, range->start, sys_now_ns() };

		range->key = known ? known->key : make_key(unique, ARRAY_SIZE(unique));
	}
	return fd;
}

/* Steps over the number and the character after it. */
static uint64_t parse_number(const char **at, unsigned int base)
{
	uint64_t value = 0;

	for (; (**at >= '0' && **at <= '9') || (**at >= 'a' && **at <= 'f'); ++*at)
		value = value * base + (**at <= '9' ? **at - '0' : **at - 'a' + 10);
	*at += !!**at;
	return value;
}

/* Returns the path, or NULL if the mapping is not executable. */
static const char *parse_line(const char *at, struct range *range)
{
	range->start = parse_number(&at, 16);
	range->end = parse_number(&at, 16);
	if (strnlen(at, 5) < 5 || at[2] != 'x')
		return NULL;
	at += 5;
	range->offset = parse_number(&at, 16);
	parse_number(&at, 16);
	parse_number(&at, 16);
	range->inode = parse_number(&at, 10);
	while (*at == ' ')
		at++;
	return at;
}

static void take_line(const char *line)
{
	struct range_table *new = scan.new;
	struct range range = { 0 };
	const char *path = parse_line(line, &range);

	/* Between two reads the job's other threads can make the kernel repeat itself. */
	if (!path || new->count == MAX_RANGES ||
	    (new->count &&range.start < new->ranges[new->count - 1].end))
		return;

	const struct range *known = range_table_find(scan.old, range.start);

	if (known && memcmp(known, &range, offsetof(struct range, key)) != 0)
		known = NULL;
	if (known && scan.depth == SCAN_RANGES) {
		range.key = known->key;
	} else {
		long fd = identify(path, &range, known);

		if (!known || known->key != range.key || scan.depth == SCAN_EVERYTHING)
			announce(line, range.key, fd);
		else
			sys_drop_fd(&fd);
	}
	new->ranges[new->count] = range;
	store_release(&new->count, new->count + 1);
}

static bool read_lines(long fd)
{
	size_t held = 0;

	for (;;) {
		long size = sys(read, fd, scan.text + held, sizeof(scan.text) - held);
		char *line = scan.text, *newline;

		if (size <= 0)
			return !size;
		for (held += size; (newline = memchr(line, '\n', held)); line = newline + 1) {
			*newline = '\0';
			held -= newline + 1 - line;
			take_line(line);
		}
		memmove(scan.text, line, held);
	}
}

enum scan_result maps_scan(const struct range_table *old, struct range_table *new,
			   enum scan_depth depth)
{
	/* The process's own file is empty once its first thread has ended. */
	SCOPED_FD fd = sys(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);

	scan.old = old;
	scan.new = new;
	scan.depth = depth;
	scan.changed = false;
	scan.size = scan.fd_count = 0;
	store_release(&new->count, 0);
	scan.failed = false;
	if (fd < 0 || !read_lines(fd))
		scan.failed = true;
	flush();
	if (scan.failed)
		return SCAN_FAILED;
	return scan.changed || new->count != old->count ? SCAN_CHANGED : SCAN_SAME;
}
