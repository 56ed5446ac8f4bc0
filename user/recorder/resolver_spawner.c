// SPDX-License-Identifier: GPL-2.0-only
/* Forks, kills and reaps parsers. */
#include "recorder/resolver_spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/child.h"
#include "recorder/resolver_child.h"
#include "recorder/resolver_sandbox.h"
#include "recorder/resolver_vdso.h"

#define MAX_CHILDREN 256
#define KEPT_FD 3
#define REAP_INTERVAL_MS 1
#define SLOW_REAP_INTERVAL_MS 1000
#define QUICK_REAPS 200

/* Slot 0 is the recorder's channel. A child whose leash is -1 has been killed, but not reaped. */
struct litter {
	struct pollfd leashes[1 + MAX_CHILDREN];
	pid_t pids[1 + MAX_CHILDREN];
	size_t count;
	unsigned int quick_reaps; /* left, before a child is taken to be stuck in the kernel */
};

/* Afterwards `fd` is KEPT_FD. Nothing else stays open that a reader could be waiting on. */
static void keep_only(int fd)
{
	if (dup2(fd, KEPT_FD) < 0)
		_exit(EXIT_FAILURE);
	child_close_from(KEPT_FD + 1);
	for (int stream = 0; stream < KEPT_FD; stream++) {
		close(stream);
		if (open("/dev/null", O_RDWR) < 0)
			open("/", O_PATH);
	}
}

static bool take_request(struct litter *litter)
{
	SCOPED(channel_fds_close) struct channel_fds ends = NO_CHANNEL_FDS;
	struct channel_message request;

	if (!channel_receive(KEPT_FD, &request, &ends))
		return false;

	pid_t pid = litter->count < ARRAY_SIZE(litter->pids) ? fork() : -1;

	if (!pid) {
		keep_only(ends.fds[0]);
		if (request.type == ASK_VDSO32)
			vdso_serve_32_bit(KEPT_FD);
		child_serve(KEPT_FD);
	}
	if (pid > 0) {
		litter->leashes[litter->count] = (struct pollfd){ .fd = take_fd(&ends.fds[1]) };
		litter->pids[litter->count++] = pid;
	}
	return true;
}

/* A child is reaped only after it is killed, so its PID cannot be another's. Returns a time-out. */
static int cull(struct litter *litter, bool all)
{
	bool dying = false;

	for (size_t i = litter->count; --i;) {
		struct pollfd *leash = &litter->leashes[i];

		if (leash->fd >= 0 && (leash->revents || all)) {
			kill(litter->pids[i], SIGKILL);
			drop_fd(&leash->fd);
			litter->quick_reaps = QUICK_REAPS;
		}
		if (leash->fd >= 0)
			continue;
		if (!waitpid(litter->pids[i], NULL, WNOHANG)) {
			dying = true;
			continue;
		}
		litter->count--;
		litter->leashes[i] = litter->leashes[litter->count];
		litter->pids[i] = litter->pids[litter->count];
	}
	if (!dying)
		return -1;
	if (!litter->quick_reaps)
		return SLOW_REAP_INTERVAL_MS;
	litter->quick_reaps--;
	return REAP_INTERVAL_MS;
}

/* The terminal's signals are for the recorder, which still needs its parsers while it drains. */
static void detach(pid_t recorder)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ };

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "hprof-spawner");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != recorder || chdir("/"))
		_exit(EXIT_FAILURE);
}

static _Noreturn void serve(pid_t recorder, int channel)
{
	struct litter litter = { .leashes = { { .fd = KEPT_FD, .events = POLLIN } }, .count = 1 };

	keep_only(channel);
	detach(recorder);
	for (int timeout = -1;; timeout = cull(&litter, false))
		if (poll(litter.leashes, litter.count, timeout) > 0 && litter.leashes[0].revents &&
		    !take_request(&litter))
			break;
	while (cull(&litter, true) == REAP_INTERVAL_MS)
		poll(NULL, 0, REAP_INTERVAL_MS);
	_exit(EXIT_SUCCESS);
}

static struct error *make_channel(struct channel_fds *ends)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends->fds))
		return error_os(errno, "cannot make a socket for a parser");
	return NULL;
}

struct error *spawner_start(struct spawner *spawner)
{
	SCOPED(channel_fds_close) struct channel_fds ends = NO_CHANNEL_FDS;
	pid_t recorder = getpid();

	TRY(make_channel(&ends));

	/* A fork with no exit signal, which wait() does not see among the command's processes. */
	pid_t pid = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);

	if (pid < 0 && errno != EAGAIN)
		pid = fork();
	if (pid < 0)
		return error_os(errno, "cannot start a process to read symbols");
	if (!pid)
		serve(recorder, ends.fds[1]);
	*spawner = (struct spawner){ pid, take_fd(&ends.fds[0]) };
	return NULL;
}

struct error *spawner_spawn(const struct spawner *spawner, enum message_type type, int *channel,
			    int *leash)
{
	SCOPED(channel_fds_close) struct channel_fds ends = NO_CHANNEL_FDS;
	SCOPED(channel_fds_close) struct channel_fds leash_ends = NO_CHANNEL_FDS;
	struct channel_message request;

	TRY(make_channel(&ends));
	TRY(make_channel(&leash_ends));
	channel_compose(&request, type, 0, NULL);
	if (!channel_send(spawner->channel, &request, ends.fds[1], leash_ends.fds[1]))
		return error_os(errno, "cannot start a parser, as hprof-spawner has been killed");
	*channel = take_fd(&ends.fds[0]);
	*leash = take_fd(&leash_ends.fds[0]);
	return NULL;
}

void spawner_stop(const struct spawner *spawner)
{
	shutdown(spawner->channel, SHUT_RDWR);
	kill(spawner->pid, SIGCONT);
	TEMP_FAILURE_RETRY(waitpid(spawner->pid, NULL, __WALL));
}
