// SPDX-License-Identifier: GPL-2.0-only
/*
 * The board is mapped, and cannot fault as its file cannot shrink. Lanes are read instead: a hole
 * in a mapping is filled by whoever touches it, so a process could make the recorder pay for
 * terabytes.
 */
#include "recorder/board_view.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_STATUS_BYTES MIB

static bool identify(int fd, struct statx *status)
{
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_TYPE, status);
}

bool board_identify(int fd, uint64_t *inode)
{
	SCOPED(drop_fd) int own = memfd_create("hprof", MFD_CLOEXEC);
	struct statx status, known;

	if (!identify(fd, &status) || !identify(own, &known))
		return false;
	*inode = status.stx_ino;
	return S_ISREG(status.stx_mode) && status.stx_dev_major == known.stx_dev_major &&
	       status.stx_dev_minor == known.stx_dev_minor;
}

static int reopen(int fd, int mode)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, mode | O_CLOEXEC | O_NONBLOCK);
}

static struct board *map_board(struct board_view *view)
{
	struct stat status;

	errno = EPROTO;
	if (fstat(view->fd, &status) || (uint64_t)status.st_size < BOARD_SIZE)
		return NULL;
	view->user = status.st_uid;

	void *memory = mmap(NULL, BOARD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, view->fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, BOARD_SIZE, MADV_DONTDUMP);
	return memory;
}

struct error *board_view_open(int fd, uint32_t pid, struct board_view **opened)
{
	SCOPED(drop_board_view) struct board_view *view = calloc(1, sizeof(*view));

	TRY_ALLOC(view);
	view->pid = pid;
	view->fd = -1;
	if (!board_identify(fd, &view->inode))
		return error_os(EPROTO, "it is no memfd");

	/* The lock belongs to the open file, which must not be the process's own. */
	view->fd = reopen(fd, O_RDWR);
	if (view->fd < 0 || flock(view->fd, LOCK_EX | LOCK_NB))
		return error_os(errno, "cannot take their memory");

	const int seals = fcntl(view->fd, F_GET_SEALS);

	if (seals < 0 || !(seals & F_SEAL_SHRINK))
		return error_os(EPROTO, "it is not sealed");
	view->board = map_board(view);
	if (!view->board)
		return error_os(errno, "cannot map their memory");
	if (read_once(view->board->magic) != BOARD_MAGIC)
		return error_os(EPROTO, "it is of another version");
	view->is_foreign = read_once(view->board->pid) != pid;
	*opened = take(view);
	return NULL;
}

struct error *board_view_update(struct board_view *view)
{
	const uint32_t count = read_once(view->board->slot_count);

	while (view->lanes.count < MIN(count, BOARD_MAX_THREADS)) {
		struct board_slot *slot = &view->board->slots[view->lanes.count];

		TRY_ALLOC(vector_push(&view->lanes, (struct lane_view){ .slot = slot }));
	}
	return NULL;
}

struct error *board_view_listen(struct board_view *view, const struct board_settings *settings)
{
	write_once(view->board->session, 0);
	TRY(board_view_update(view));
	vector_for_each(lane, &view->lanes) {
		lane->tail = read_once(lane->slot->head);
		lane->lost = read_once(lane->slot->lost);
		lane->waited_ns = read_once(lane->slot->waited_ns);
		write_once(lane->slot->tail, lane->tail);
	}
	view->board->settings = *settings;
	write_once(view->board->counter_error, 0);
	view->session = (uint32_t)monotonic_ns() | 1;
	write_once(view->board->session, view->session);
	return NULL;
}

static uint32_t innermost_id(uint32_t pid, uint32_t tid)
{
	SCOPED(buffer_free) struct buffer status = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/status", pid, tid);
	error_free(file_read(path, MAX_STATUS_BYTES, &status));

	const char *line = strstr(buffer_text(&status), "\nNSpid:");
	const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return last ? strtoul(last, NULL, 10) : 0;
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return !size || pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

bool board_is_ready(int fd, uint32_t pid)
{
	uint64_t inode, magic;
	uint32_t owner, was_offered;
	SCOPED(drop_fd) int readable = board_identify(fd, &inode) ? reopen(fd, O_RDONLY) : -1;

	if (!read_at(readable, &magic, sizeof(magic), 0) || !magic)
		return false;
	if (magic != BOARD_MAGIC)
		return true;
	return read_at(readable, &was_offered, sizeof(was_offered),
		       offsetof(struct board, was_offered)) &&
	       was_offered &&
	       read_at(readable, &owner, sizeof(owner), offsetof(struct board, pid)) &&
	       (owner == pid || owner == innermost_id(pid, pid));
}

uint32_t board_view_tid(const struct board_view *view, const struct lane_view *lane)
{
	const uint32_t inner = read_once(lane->slot->tid);
	uint32_t tid = 0;
	char path[64];

	if (!view->is_foreign || !inner)
		return inner;
	if (inner == read_once(view->board->pid))
		return view->pid;
	snprintf(path, sizeof(path), "/proc/%u/task", view->pid);

	DIR *tasks = opendir(path);

	for (const struct dirent *task; tasks && !tid && (task = readdir(tasks));)
		if (innermost_id(view->pid, strtoul(task->d_name, NULL, 10)) == inner)
			tid = strtoul(task->d_name, NULL, 10);
	if (tasks)
		closedir(tasks);
	return tid;
}

static bool locate_lane(struct lane_view *lane)
{
	if (lane->ring_bytes || lane->is_broken)
		return !lane->is_broken;
	lane->offset = read_once(lane->slot->offset);
	lane->ring_bytes = read_once(lane->slot->ring_bytes);
	lane->is_broken = lane->ring_bytes < BOARD_MIN_RING_BYTES ||
			  lane->ring_bytes > BOARD_MAX_RING_BYTES || !powerof2(lane->ring_bytes);
	return !lane->is_broken;
}

struct error *board_view_drain(struct board_view *view, struct lane_view *lane, uint64_t head,
			       struct buffer *to)
{
	const uint64_t size = head - lane->tail;

	if (!size)
		return NULL;
	lane->is_broken |= to && (!locate_lane(lane) || size > lane->ring_bytes);
	if (to && !lane->is_broken) {
		const uint64_t ring = lane->offset + BOARD_STACK_BYTES;
		const size_t at = lane->tail & (lane->ring_bytes - 1);
		const size_t first = MIN(size, lane->ring_bytes - at);
		uint8_t *room = buffer_room(to, size);

		TRY_ALLOC(room);
		lane->is_broken = !read_at(view->fd, room, first, ring + at) ||
				  !read_at(view->fd, room + first, size - first, ring);
		to->size += lane->is_broken ? 0 : size;
	}
	write_once(lane->slot->tail, lane->tail = head); /* RECYCLE */
	return NULL;
}

void board_view_put_stack(struct board_view *view, struct lane_view *lane, uint64_t time_ns,
			  struct buffer *to)
{
	const uint32_t claimed = read_once(lane->slot->depth);
	const uint32_t depth = MIN(claimed, HPROF_MAX_REGION_DEPTH);
	uint32_t stack[HPROF_MAX_REGION_DEPTH];

	if (!depth || !locate_lane(lane) ||
	    !read_at(view->fd, stack, depth * sizeof(*stack), lane->offset))
		return;

	const uint64_t fields[] = { RING_SYNC, time_ns, view->session, 0, 0, depth };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		buffer_put_varint(to, fields[i]);
	for (uint32_t i = 0; i < depth; i++)
		buffer_put_varint(to, stack[i]);
}

/* False for one that makes no sense. */
static bool copy_definition(const struct board_view *view, size_t end,
			    struct board_definition *definition, char *name, char *file)
{
	const uint8_t *at = view->board->definitions + view->definitions_read;

	if (view->definitions_read + sizeof(*definition) > end)
		return false;
	memcpy(definition, at, sizeof(*definition));
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (MAX(definition->name_size, definition->file_size) > BOARD_MAX_NAME ||
	    board_definition_size(definition->name_size, definition->file_size) >
		    end - view->definitions_read ||
	    definition->kind >= HPROF_REGION_KINDS || definition->number <= view->regions.count ||
	    definition->number > BOARD_MAX_REGIONS)
		return false;
	at += offsetof(struct board_definition, text);
	*(char *)mempcpy(name, at, definition->name_size) = 0;
	*(char *)mempcpy(file, at + definition->name_size + 1, definition->file_size) = 0;
	return true;
}

struct error *board_view_read_regions(struct board_view *view, struct region_book *book)
{
	const uint32_t claimed = read_once(view->board->definition_bytes);
	char name[BOARD_MAX_NAME + 1], file[BOARD_MAX_NAME + 1];
	struct board_definition definition;

	while (copy_definition(view, MIN(claimed, BOARD_DEFINITION_BYTES), &definition, name,
			       file)) {
		const struct recording_region region = { 0, definition.kind, name, file,
							 definition.line };

		/* A fork may have come between another thread's taking a number and using it. */
		while (view->regions.count < definition.number)
			TRY_ALLOC(vector_push(&view->regions, 0));
		TRY(region_book_add(book, &region, &view->regions.items[definition.number - 1]));
		view->definitions_read +=
			board_definition_size(definition.name_size, definition.file_size);
	}
	return NULL;
}

void board_view_close(struct board_view *view)
{
	if (view->session)
		write_once(view->board->session, 0);
	if (view->board)
		munmap(view->board, BOARD_SIZE);
	drop_fd(&view->fd);
	vector_free(&view->lanes);
	vector_free(&view->regions);
	free(view);
}
