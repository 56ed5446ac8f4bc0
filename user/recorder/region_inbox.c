// SPDX-License-Identifier: GPL-2.0-only
/* Anyone can connect, so each caller is checked against what is being recorded. */
#include "recorder/region_inbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/text.h"
#include "recorder/board_client.h"

#define MAX_SILENT_CALLERS 256
#define MAX_ANCESTORS 1024
#define SEARCH_NS (100 * NS_PER_MS)

/* A suspect is tried in every search at first, and in one of so many later. */
#define LAZY_SEARCHES 16

struct error *region_inbox_name(char name[BOARD_SOCKET_SIZE])
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), 0) != sizeof(token))
		return error_os(errno, "cannot name a local socket");
	snprintf(name, BOARD_SOCKET_SIZE, BOARD_NAME "-%016" PRIx64, token);
	return NULL;
}

static const char *read_proc(pid_t pid, const char *name, struct buffer *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	error_free(file_read(path, 64 * KIB, text));
	return buffer_text(text);
}

/* 0 if unknown. */
static pid_t parent_of(pid_t pid)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	const char *name_end = strrchr(read_proc(pid, "stat", &text), ')');

	return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool descends_from(pid_t pid, pid_t root)
{
	for (int i = 0; pid && pid != root && i < MAX_ANCESTORS; i++)
		pid = parent_of(pid);
	return pid == root;
}

static bool is_in_cgroup(pid_t pid, const char *directory)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	char *path = strstr(read_proc(pid, "cgroup", &text), "0::/");

	if (!path)
		return false;
	path += strlen("0::");
	for (char *end = strchrnul(path, '\n'); end && end != path; end = strrchr(path, '/')) {
		*end = 0;
		if (text_ends_with(directory, path))
			return true;
	}
	return false;
}

/* An orphan has lost its ancestors, but still knows the name of the socket. */
static bool is_recorded(const struct region_listener *caller, const struct ucred *peer)
{
	const struct region_inbox *inbox = caller->inbox;
	const struct source_request *request = inbox->request;

	if (peer->pid <= 0)
		return false;
	if (request->system_wide)
		return !request->cgroup || is_in_cgroup(peer->pid, request->cgroup);
	return (!request->pid && peer->uid == geteuid()) || descends_from(peer->pid, inbox->root);
}

static bool belongs_to(pid_t pid, uid_t user)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	const char *line = strstr(read_proc(pid, "status", &text), "\nUid:");

	return line && strtoul(line + strlen("\nUid:"), NULL, 10) == user;
}

/* A parent such as init or sshd would pass the region on to all that it starts, for any user. */
static struct error *mark(struct region_inbox *inbox, const struct ucred *peer,
			  const struct board_message *message)
{
	/* A shell may exec its last command, and then the sender is that shell. */
	const bool is_of_parent =
		message->flags & BOARD_OF_PARENT && !regions_has_marks(inbox->regions, peer->pid);
	const pid_t pid = is_of_parent ? parent_of(peer->pid) : peer->pid;

	if (!pid || pid == getpid())
		return NULL;
	if (pid == peer->pid || !peer->uid || belongs_to(pid, peer->uid))
		return regions_mark(inbox->regions, pid, message);
	region_book_note(
		&inbox->regions->book,
		"a mark of user %u is ignored, as the shell that ran it is another user's; use hprof mark NAME -- COMMAND",
		peer->uid);
	return NULL;
}

static struct error *obey(struct region_inbox *inbox, const struct ucred *peer,
			  const struct board_message *message, int attached)
{
	const pid_t pid = peer->pid;
	struct region_book *book = &inbox->regions->book;
	const bool is_pause = message->request == BOARD_PAUSE || message->request == BOARD_RESUME;

	if (message->magic != BOARD_MAGIC) {
		region_book_note(
			book,
			"the regions of process %d are left out, as they come from another version of hprof; run it with the libhprof.so that came with this one",
			pid);
	} else if (message->request == BOARD_HELLO && attached < 0) {
		region_book_note(
			book,
			"the regions of a process are left out, as it got no memory to share: %s; raise ulimit -f, -n and -v",
			strerror((int)strtol(message->text, NULL, 10)));
	} else if (message->request == BOARD_HELLO) {
		return regions_adopt(inbox->regions, attached, pid);
	} else if (is_pause && inbox->request->system_wide) {
		region_book_note(
			book,
			"a program asked to pause or resume, which a recording of the whole machine ignores; record it with hprof record");
	} else if (is_pause) {
		error_free(inbox->set_paused(inbox, message->request == BOARD_PAUSE));
	} else if (message->request == BOARD_BEGIN || message->request == BOARD_END) {
		return mark(inbox, peer, message);
	}
	return NULL;
}

static void hang_up(struct region_listener *listener, struct list *list)
{
	loop_cancel(listener->inbox->loop, &listener->request);
	list_remove(list, &listener->link);
	listener->inbox->caller_count -= list == &listener->inbox->callers;
	close(listener->fd);
	free(listener);
}

static struct error *take_message(struct loop_request *request, long events UNUSED)
{
	struct region_listener *caller = container_of(request, struct region_listener, request);
	struct region_inbox *inbox = caller->inbox;
	struct board_message message = { 0 };
	SCOPED(drop_fd) int attached = -1;

	/* The size leaves no room for a second descriptor, which nobody would close. */
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(attached))];
	} control;
	struct iovec part = { &message, offsetof(struct board_message, text) + BOARD_MAX_NAME };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(attached)) };
	const ssize_t size = recvmsg(caller->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	struct error *error = NULL;
	struct ucred peer = { 0 };

	if (size < 0 && errno == EAGAIN)
		return loop_await(inbox->loop, request, caller->fd);
	if (size >= 0 && CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(attached)))
		memcpy(&attached, control.bytes + CMSG_LEN(0), sizeof(attached));
	getsockopt(caller->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (size > 0 && is_recorded(caller, &peer))
		error = obey(inbox, &peer, &message, attached);
	hang_up(caller, &inbox->callers);
	return error;
}

/* It closes `fd` if it fails. */
static struct region_listener *add_listener(struct region_inbox *inbox, struct list *list, int fd)
{
	struct region_listener *listener = calloc(1, sizeof(*listener));

	if (!listener) {
		close(fd);
		return NULL;
	}
	listener->inbox = inbox;
	listener->fd = fd;
	list_append(list, &listener->link);
	return listener;
}

static struct error *take_callers(struct loop_request *request, long events UNUSED)
{
	struct region_listener *socket = container_of(request, struct region_listener, request);
	struct region_inbox *inbox = socket->inbox;

	for (int i = 0; i < MAX_SILENT_CALLERS; i++) {
		const int fd = accept4(socket->fd, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			break;

		struct region_listener *caller = add_listener(inbox, &inbox->callers, fd);

		TRY_ALLOC(caller);
		inbox->caller_count++;
		caller->request.done = take_message;
		TRY(take_message(&caller->request, 0));
	}
	return loop_await(inbox->loop, request, socket->fd);
}

static struct error *listen_as(struct region_inbox *inbox, const char *name)
{
	SCOPED(drop_fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	/* Without it, as in a sandbox or beside another recorder, boards are still searched for. */
	if (fd < 0 || bind(fd, &address, board_address(name, &address)) || listen(fd, SOMAXCONN))
		return NULL;

	struct region_listener *listener = add_listener(inbox, &inbox->sockets, take_fd(&fd));

	TRY_ALLOC(listener);
	listener->request.done = take_callers;
	return loop_await(inbox->loop, &listener->request, listener->fd);
}

struct error *region_inbox_open(struct region_inbox *inbox, pid_t command)
{
	inbox->root = command ?: inbox->request->pid;
	TRY(listen_as(inbox, inbox->regions->settings.socket));
	return command ? NULL : listen_as(inbox, BOARD_NAME);
}

struct error *region_inbox_see_map(struct region_inbox *inbox, const struct hprof_map *map)
{
	if (!inbox->loop ||
	    !text_starts_with(basename((const char *)map + map->path_at), BOARD_LIBRARY))
		return NULL;
	if (!inbox->request->cgroup || is_in_cgroup((pid_t)map->pid, inbox->request->cgroup))
		TRY_ALLOC(map_put(&inbox->suspects, map->pid, 0, 1));
	return NULL;
}

/* A descriptor of the board, or -1. `is_hopeless` if the process has gone, or is closed to us. */
static int find_board(uint32_t pid, bool *is_hopeless)
{
	char path[64], target[64];
	int fd = -1;

	snprintf(path, sizeof(path), "/proc/%u/fd", pid);

	DIR *fds = opendir(path);

	*is_hopeless = !fds;
	for (const struct dirent *entry; fds && fd < 0 && (entry = readdir(fds));) {
		const ssize_t size =
			readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1);

		target[MAX(size, 0)] = 0;
		if (!strcmp(target, "/memfd:" BOARD_NAME " (deleted)"))
			fd = openat(dirfd(fds), entry->d_name, O_PATH | O_CLOEXEC);
	}
	if (fds)
		closedir(fds);
	return fd;
}

/* One that is just being made is left for the next search, unless it calls by then. */
static struct error *try_suspect(struct region_inbox *inbox, uint32_t pid, bool *is_settled)
{
	*is_settled = regions_has_board(inbox->regions, pid);

	SCOPED(drop_fd) int fd = *is_settled ? -1 : find_board(pid, is_settled);

	if (fd < 0 || !board_is_ready(fd, pid))
		return NULL;
	*is_settled = true;
	return regions_adopt(inbox->regions, fd, pid);
}

struct error *region_inbox_search(struct region_inbox *inbox, uint64_t now_ns)
{
	SCOPED(drop_vector) VECTOR(uint32_t) settled = { 0 };

	while (inbox->callers.first && inbox->caller_count > MAX_SILENT_CALLERS)
		hang_up(container_of(inbox->callers.first, struct region_listener, link),
			&inbox->callers);
	if (!inbox->suspects.count || now_ns < inbox->search_ns)
		return NULL;
	inbox->search_ns = now_ns + SEARCH_NS;
	map_for_each(entry, &inbox->suspects) {
		bool is_settled = false;

		if (entry->value++ < LAZY_SEARCHES || entry->value % LAZY_SEARCHES == 0)
			TRY(try_suspect(inbox, entry->key, &is_settled));
		TRY_ALLOC(!is_settled || vector_push(&settled, entry->key));
	}
	vector_for_each(pid, &settled)
		map_remove(&inbox->suspects, *pid, 0);
	return NULL;
}

void region_inbox_close(struct region_inbox *inbox)
{
	while (inbox->callers.first)
		hang_up(container_of(inbox->callers.first, struct region_listener, link),
			&inbox->callers);
	while (inbox->sockets.first)
		hang_up(container_of(inbox->sockets.first, struct region_listener, link),
			&inbox->sockets);
	map_free(&inbox->suspects);
}
