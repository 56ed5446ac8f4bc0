// SPDX-License-Identifier: GPL-2.0-only
/* Reads the recorder's directory, and sends it messages. */
#include "runtime/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/system.h"

struct recorder_link recorder;

static long directory_segment;
static const uint8_t *arenas[SIGNAL_ARENAS];
static bool reported[SIGNAL_TROUBLES];

static const void *attach(long segment)
{
	long address = sys(shmat, segment, NULL, SHM_RDONLY);

	return address < 0 ? NULL : (const void *)address;
}

bool link_open(void)
{
	const char *value = secure_getenv(SIGNAL_VARIABLE);
	char *end;

	if (!value || sizeof(SIGNAL_VARIABLE "=") + strlen(value) > sizeof(recorder.variable))
		return false;

	long segment = strtol(value, &end, 16);
	const struct signal_directory *directory = *end == ':' ? attach(segment) : NULL;

	if (!directory)
		return false;
	/* Once a recorder has gone, its segment's number may be anybody's. */
	if (directory->magic != SIGNAL_MAGIC || directory->token != strtoull(end + 1, NULL, 16)) {
		sys(shmdt, directory);
		return false;
	}
	memcpy(stpcpy(recorder.variable, SIGNAL_VARIABLE "="), value, strlen(value) + 1);
	recorder.settings = directory->settings;
	recorder.directory = directory;
	directory_segment = segment;
	return link_is_up();
}

bool link_is_up(void)
{
	return recorder.directory && !load_acquire(&recorder.broken) &&
	       !load_acquire(&recorder.directory->stopped);
}

bool link_is_paused(void)
{
	return load_acquire(&recorder.directory->paused);
}

bool link_is_reachable(void)
{
	struct shmid_ds status = { 0 };
	long user = sys(geteuid);

	/* Capabilities that let this process in may not survive the exec. */
	return !sys(faccessat, AT_FDCWD, recorder.directory->library, R_OK) &&
	       !sys(shmctl, directory_segment, IPC_STAT, &status) &&
	       (!user || user == status.shm_perm.uid) && link_probe();
}

bool link_is_ours(void)
{
	return recorder.pid && recorder.pid == sys(getpid);
}

/* A connected socket, or a negative errno. */
static long dial(void)
{
	const char *name = recorder.directory->socket_name;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	long fd = sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return fd;
	memcpy(address.sun_path + 1, name, strlen(name));

	long result = sys(connect, fd, &address,
			  offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));

	if (!result)
		return fd;
	sys(close, fd);
	return result;
}

bool link_probe(void)
{
	SCOPED_FD fd = link_is_up() ? dial() : -ECONNREFUSED;

	if (fd == -ECONNREFUSED)
		store_release(&recorder.broken, true);
	return fd != -ECONNREFUSED;
}

bool link_send(enum signal_message_type type, uint32_t detail, const void *body, size_t size,
	       const int *fds, unsigned int fd_count)
{
	if (!link_is_up())
		return false;

	struct signal_message message = {
		.token = recorder.directory->token,
		.time_ns = sys_now_ns(),
		.type = type,
		.pid = sys(getpid),
		.detail = detail,
	};
	struct iovec parts[] = { { &message, sizeof(message) }, { (void *)body, size } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(SIGNAL_MAX_DESCRIPTORS * sizeof(int))];
	} control = { .header = { CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	SCOPED_FD fd = dial();

	if (fd < 0)
		return false;
	if (fd_count) {
		memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}

	long result = sys(sendmsg, fd, &header, MSG_NOSIGNAL);

	/* Too many descriptors are in flight. The recorder can look for mapped files itself. */
	if (result == -ETOOMANYREFS && type == SIGNAL_MESSAGE_MAPS) {
		header.msg_controllen = 0;
		result = sys(sendmsg, fd, &header, MSG_NOSIGNAL);
	}
	return result >= 0;
}

static bool send_name(enum signal_message_type type, uint32_t detail)
{
	char name[HPROF_NAME_SIZE] = "";

	sys(prctl, PR_GET_NAME, name);
	return link_send(type, detail, name, sizeof(name), NULL, 0);
}

void link_announce(pid_t parent)
{
	recorder.pid = (pid_t)sys(getpid);
	memset(reported, 0, sizeof(reported));
	if (!send_name(parent ? SIGNAL_MESSAGE_FORK : SIGNAL_MESSAGE_EXEC, parent))
		recorder.pid = 0;
}

bool link_report(enum signal_trouble trouble, const char *program)
{
	return link_send(SIGNAL_MESSAGE_TROUBLE, trouble, program, strlen(program) + 1, NULL, 0);
}

void link_report_own(enum signal_trouble trouble)
{
	if (!exchange(&reported[trouble], true) && !send_name(SIGNAL_MESSAGE_TROUBLE, trouble))
		store_release(&reported[trouble], false);
}

static const uint8_t *find_arena(unsigned int number)
{
	const uint8_t *arena = load_acquire(&arenas[number]), *mine;

	if (arena)
		return arena;
	mine = attach(recorder.directory->arenas[number]);
	if (!mine || __atomic_compare_exchange_n(&arenas[number], &arena, mine, false,
						 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return mine;
	sys(shmdt, mine);
	return arena;
}

enum hprof_unwind_found link_find_table(uint64_t key, const struct hprof_unwind_table **table,
					bool *hopeless)
{
	const struct signal_directory *directory = recorder.directory;
	const struct signal_table *entry = &directory->tables[signal_table_index(directory, key)];

	if (load_acquire(&entry->key) != key) {
		*hopeless = load_acquire(&directory->full);
		return HPROF_UNWIND_PENDING;
	}
	if (entry->state == SIGNAL_TABLE_NONE)
		return HPROF_UNWIND_FAILED;
	if (entry->state == SIGNAL_TABLE_GENERATED)
		return HPROF_UNWIND_ANONYMOUS;

	const uint8_t *arena = entry->state == SIGNAL_TABLE_READY ? find_arena(entry->arena) : NULL;

	if (!arena) {
		*hopeless = true;
		return HPROF_UNWIND_PENDING;
	}
	*table = (const void *)(arena + entry->offset);
	return HPROF_UNWIND_TABLE;
}
