// SPDX-License-Identifier: GPL-2.0-only
/* A Unix socket at a path of any length, for its owner alone. */
#include "recorder/control_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"

#define SOCKET_MODE 0600
#define MAX_ANSWER (8 * PATH_MAX)
#define RETRY_US 10000

enum control_request control_request_named(const char *name)
{
	/* perf says enable and disable. */
	static const struct {
		const char *name;
		enum control_request request;
	} names[] = {
		{ "start", CONTROL_START },   { "resume", CONTROL_START },
		{ "enable", CONTROL_START },  { "pause", CONTROL_PAUSE },
		{ "disable", CONTROL_PAUSE }, { "snapshot", CONTROL_SNAPSHOT },
		{ "status", CONTROL_STATUS }, { "stop", CONTROL_STOP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcasecmp(name, names[i].name))
			return names[i].request;
	return CONTROL_UNKNOWN;
}

/* A path too long for an address is reached through `near`, which leads to all but its `rest`. */
static struct sockaddr_un address_of(const char *path, int near, const char *rest)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) < sizeof(address.sun_path))
		snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	else
		snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s", near,
			 rest);
	return address;
}

/* Returns 0 or an errno value: ECONNREFUSED for a socket that nobody listens on. */
static int connect_to(const char *path, int flags, int *fd)
{
	SCOPED(drop_fd) int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (place < 0 || fstat(place, &status))
		return errno;
	if (!S_ISSOCK(status.st_mode))
		return ENOTSOCK;

	const struct sockaddr_un address = address_of(path, place, "");

	drop_fd(fd);
	*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	return *fd < 0 || connect(*fd, (const void *)&address, sizeof(address)) ? errno : 0;
}

/* io_uring holds a killed recorder's socket open for a moment after the process has gone. */
static bool listener_has_gone(int fd)
{
	struct ucred listener = { 0 };
	socklen_t size = sizeof(listener);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) && listener.pid > 0 &&
	       kill(listener.pid, 0) && errno == ESRCH;
}

static struct error *remove_if_stale(const char *path)
{
	SCOPED(drop_fd) int fd = -1;
	struct stat status;

	if (lstat(path, &status))
		return NULL;
	if (!S_ISSOCK(status.st_mode))
		return error_new("%s exists and is no socket; give --control another path", path);
	if (status.st_uid != geteuid())
		return error_new("%s is another user's; give --control another path", path);

	int refusal = connect_to(path, SOCK_NONBLOCK, &fd);

	if (refusal ? refusal != ECONNREFUSED : !listener_has_gone(fd))
		return error_new("%s is in use; stop its recorder, or give --control another path",
				 path);
	unlink(path);
	return NULL;
}

/* It gets its name once it listens, so that nobody takes it for stale. Returns an errno value. */
static int listen_at(int fd, const char *path, ino_t *inode)
{
	SCOPED(buffer_free) struct buffer draft = { 0 };
	char name[32];
	struct stat status = { 0 };

	snprintf(name, sizeof(name), "/.hprof-control-%d", getpid());
	buffer_printf(&draft, "%.*s.", (int)(basename(path) - path), path);

	SCOPED(drop_fd) int folder = open(buffer_text(&draft), O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return errno;
	buffer_printf(&draft, "%s", name);

	const char *draft_path = buffer_text(&draft);
	const struct sockaddr_un address = address_of(draft_path, folder, name);

	/* Linux gives the file the mode of the socket. */
	if (fchmod(fd, SOCKET_MODE) || bind(fd, (const void *)&address, sizeof(address)))
		return errno;

	int code = listen(fd, SOMAXCONN) || lstat(draft_path, &status) ? errno : 0;

	if (!code) {
		*inode = status.st_ino;
		code = file_rename(draft_path, path);
	}
	if (code)
		unlink(draft_path);
	return code;
}

struct error *control_socket_listen(struct control_socket *listener, const char *path)
{
	TRY(remove_if_stale(path));

	SCOPED(drop_fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int code = fd < 0 ? errno : listen_at(fd, path, &listener->inode);

	if (code)
		return error_coded(code,
				   "cannot make the socket %s: %s; give --control another path",
				   path, strerror(code));
	listener->fd = take_fd(&fd);
	listener->path = path;
	return NULL;
}

int control_socket_accept(const struct control_socket *listener)
{
	SCOPED(drop_fd) int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -1;
	return peer.uid == 0 || peer.uid == geteuid() ? take_fd(&fd) : -1;
}

void control_socket_answer(int fd, bool succeeded, const char *text)
{
	SCOPED(buffer_free) struct buffer packet = { 0 };

	buffer_printf(&packet, "%c%s", succeeded ? '+' : '-', text);
	send(fd, packet.bytes, MIN(packet.size, (size_t)MAX_ANSWER), MSG_NOSIGNAL);
}

void control_socket_close(struct control_socket *listener)
{
	struct stat status;

	if (listener->fd >= 0 && !lstat(listener->path, &status) &&
	    status.st_ino == listener->inode)
		unlink(listener->path);
	drop_fd(&listener->fd);
}

static struct error *cannot_connect(const char *path, int code)
{
	if (code == ENOENT || code == ECONNREFUSED)
		return error_coded(
			code,
			"no recorder listens at %s; start one with --control, or give --wait more time",
			path);
	if (code == EACCES)
		return error_coded(code, "no permission for %s; run this as the recorder's user",
				   path);
	if (code == ENOTSOCK || code == EPROTOTYPE)
		return error_coded(code, "%s is no recorder's socket; give the path of --control",
				   path);
	return error_os(code, "cannot connect to %s", path);
}

struct error *control_socket_ask(const char *path, const char *request, uint64_t deadline_ns,
				 struct buffer *reply)
{
	SCOPED(drop_fd) int fd = -1;
	char packet[MAX_ANSWER + 1] = "";
	int code;

	while ((code = connect_to(path, 0, &fd))) {
		if ((code != ENOENT && code != ECONNREFUSED) || monotonic_ns() >= deadline_ns)
			return cannot_connect(path, code);
		usleep(RETRY_US);
	}
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(recv(fd, packet, MAX_ANSWER, 0)) <= 0)
		return error_new(
			"the recorder at %s gave no answer; it has ended, or is another user's",
			path);
	if (packet[0] != '+')
		return error_new("%s", packet + 1);
	buffer_printf(reply, "%s", packet + 1);
	TRY_ALLOC(!reply->failed);
	return NULL;
}
