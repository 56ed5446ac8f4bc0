// SPDX-License-Identifier: GPL-2.0-only
/* Makes the board, anew in each fork, and talks to the recorder. */
#include "runtime/regions/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "recorder/board_client.h"
#include "runtime/regions/definitions.h"

#define FIRST_HIDDEN_FD 1024

static struct process before_any;
struct process *process = &before_any;
struct board *board;

static uint32_t incarnations;
static int board_fd = -1;
static struct stat board_file;

void *process_reserve(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void forget_process(void)
{
	*process = (struct process){ 0 };
}

static void place_process(void)
{
	struct process *page = process_reserve(sizeof(*page));

	if (page)
		store_release(&process, page);
	if (!page || madvise(page, sizeof(*page), MADV_WIPEONFORK))
		pthread_atfork(NULL, NULL, forget_process);
}

int process_hide_fd(int fd)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);

	const int hidden =
		fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur / 8 * 7, FIRST_HIDDEN_FD));

	if (hidden < 0)
		return fd;
	close(fd);
	return hidden;
}

/* The program may have closed it, and have another file under its number. */
static bool holds_board_fd(void)
{
	struct stat status;

	return !fstat(board_fd, &status) && status.st_ino == board_file.st_ino &&
	       status.st_dev == board_file.st_dev;
}

/* Past `ulimit -f`, ftruncate() would kill the program. */
static bool grow_file(int fd, uint64_t size)
{
	struct rlimit limit;

	errno = EFBIG;
	if (getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur || ftruncate(fd, (off_t)size))
		return false;
	process->file_size = size;
	return true;
}

/* A core dump would fill in every hole. */
static void *map_shared(void *at, size_t size, int fd, uint64_t offset)
{
	void *memory = mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd,
			    (off_t)offset);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTDUMP);
	return memory;
}

void *process_map_lane(size_t ring_bytes, uint64_t *offset)
{
	const size_t size = BOARD_STACK_BYTES + ring_bytes;
	uint8_t *lane = holds_board_fd() ? process_reserve(size + ring_bytes) : NULL;

	*offset = process->file_size;
	if (!lane)
		return NULL;
	if (grow_file(board_fd, *offset + size) && map_shared(lane, size, board_fd, *offset) &&
	    map_shared(lane + size, ring_bytes, board_fd, *offset + BOARD_STACK_BYTES)) {
		madvise(lane, size + ring_bytes, MADV_DONTFORK);
		return lane;
	}
	munmap(lane, size + ring_bytes);
	return NULL;
}

/* A fork keeps its parent's definitions, so that the numbers which it has cached stay right. */
static bool fill_board(int fd)
{
	const uint32_t inherited = definitions_size();
	const bool is_fork = board;

	if (!grow_file(fd, BOARD_SIZE) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) ||
	    (inherited && pwrite(fd, board->definitions, inherited,
				 offsetof(struct board, definitions)) != inherited))
		return false;

	struct board *fresh = map_shared(board, BOARD_SIZE, fd, 0);

	if (!fresh)
		return false;
	fresh->pid = getpid();
	fresh->is_fork = is_fork;
	fresh->definition_bytes = inherited;
	store_release(&fresh->magic, BOARD_MAGIC);
	board = fresh;
	return true;
}

static bool make_board(void)
{
	if (holds_board_fd())
		close(board_fd);
	board_fd = memfd_create(BOARD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (board_fd < 0)
		return false;
	board_fd = process_hide_fd(board_fd);
	return !fstat(board_fd, &board_file) && fill_board(board_fd);
}

/* With the lock. */
static void attach(void)
{
	static struct board_message hello = { .magic = BOARD_MAGIC, .request = BOARD_HELLO };

	process->has_failed = !make_board();
	snprintf(hello.text, sizeof(hello.text), "%d", process->has_failed ? errno : 0);
	board_call_any(&hello, process->has_failed ? -1 : board_fd);
	if (process->has_failed)
		return;
	store_release(&board->was_offered, true);
	store_release(&process->incarnation, ++incarnations);
}

bool process_attach(void)
{
	static pthread_once_t placed = PTHREAD_ONCE_INIT;

	if (likely(load_acquire(&process->incarnation)) || process->has_failed)
		return !process->has_failed;

	SPARE_CALLER();

	pthread_once(&placed, place_process);
	pthread_mutex_lock(&process->lock);
	if (!process->incarnation && !process->has_failed)
		attach();
	pthread_mutex_unlock(&process->lock);
	return !process->has_failed;
}

/* In another network namespace a living recorder refuses calls too, but it holds its lock. */
static void forget_dead_recorder(void)
{
	if (!holds_board_fd() || flock(board_fd, LOCK_SH | LOCK_NB))
		return;
	store_relaxed(&board->session, 0);
	flock(board_fd, LOCK_UN);
}

void process_wake_recorder(void)
{
	SPARE_CALLER();
	const int fd = board_connect(board->settings.socket);

	if (fd >= 0)
		close(fd);
	else if (errno == ECONNREFUSED)
		forget_dead_recorder();
}

void process_ask_recorder(enum board_request request)
{
	SPARE_CALLER();
	const struct board_message message = { .magic = BOARD_MAGIC, .request = request };

	board_call(board->settings.socket, &message, -1,
		   board->settings.waits ? BOARD_OWN_PATIENCE_MS : BOARD_PATIENCE_MS);
}

__attribute__((destructor)) static void note_exit(void)
{
	if (load_acquire(&process->incarnation))
		store_relaxed(&board->has_exited, true);
}
