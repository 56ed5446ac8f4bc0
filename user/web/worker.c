// SPDX-License-Identifier: GPL-2.0-only
/* Starts a worker, talks to it without trusting it, and tells why it ended. */
#include "web/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/figures.h"

#define PASSED_FDS (WORKER_FIRST_INPUT_FD - WORKER_CHANNEL_FD + WORKER_MAX_INPUTS)
#define MAX_MESSAGE_BYTES (16 * KIB)
#define LEAST_SHARE_OF_CPU 4 /* a worker that got less than one part in this was starved */

struct launch {
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int copies[PASSED_FDS];
	int count;
};

static void launch_free(struct launch *launch)
{
	posix_spawn_file_actions_destroy(&launch->actions);
	posix_spawnattr_destroy(&launch->attributes);
	while (launch->count)
		drop_fd(&launch->copies[--launch->count]);
}

/* By way of a copy beyond all the targets, which no other can overwrite. Returns an errno value. */
static int pass(struct launch *launch, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_CHANNEL_FD + PASSED_FDS);

	if (copy < 0)
		return errno;
	launch->copies[launch->count] = copy;
	return posix_spawn_file_actions_adddup2(&launch->actions, copy,
						WORKER_CHANNEL_FD + launch->count++);
}

/* In a group of its own, so that Ctrl-C lets the server finish what it has begun. */
static int isolate(struct launch *launch)
{
	int code = posix_spawnattr_setflags(&launch->attributes, POSIX_SPAWN_SETPGROUP);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !code; fd++)
		code = posix_spawn_file_actions_addopen(&launch->actions, fd, "/dev/null", O_RDWR,
							0);
	return code;
}

static int spawn(struct worker *worker, struct launch *launch, uint64_t memory_bytes,
		 size_t input_count)
{
	char memory[sizeof("18446744073709551615")], inputs[sizeof(memory)];
	char *arguments[] = { "hprof", "serve", WORKER_OPTION, memory, inputs, NULL };
	char *environment[] = { NULL, NULL };

	snprintf(memory, sizeof(memory), "%" PRIu64, memory_bytes);
	snprintf(inputs, sizeof(inputs), "%zu", input_count);
	for (char **variable = environ; *variable; variable++)
		if (text_starts_with(*variable, "LD_LIBRARY_PATH="))
			environment[0] = *variable;
	return posix_spawn(&worker->pid, "/proc/self/exe", &launch->actions, &launch->attributes,
			   arguments, environment);
}

static void drop_ends(int (*ends)[2])
{
	drop_fd(&(*ends)[0]);
	drop_fd(&(*ends)[1]);
}

struct error *worker_start(struct worker *worker, const struct worker_limits *limits,
			   const int *inputs, size_t input_count)
{
	SCOPED(drop_ends) int channel[2] = { -1, -1 }, leash[2] = { -1, -1 };
	SCOPED(launch_free) struct launch launch = { 0 };
	int code = posix_spawn_file_actions_init(&launch.actions)
			   ?: posix_spawnattr_init(&launch.attributes);

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) || pipe2(leash, O_CLOEXEC))
		code = errno;
	code = code ?: isolate(&launch) ?: pass(&launch, channel[0]) ?: pass(&launch, leash[0]);
	for (size_t i = 0; i < input_count; i++)
		code = code ?: pass(&launch, inputs[i]);
	code = code ?: spawn(worker, &launch, limits->memory_bytes, input_count);
	if (code) {
		worker->pid = 0;
		return error_coded(EAGAIN, "cannot start a process to read the profile: %s",
				   strerror(code));
	}
	worker->channel = take_fd(&channel[1]);
	worker->leash = take_fd(&leash[1]);
	return NULL;
}

/* Returns the status of wait(). One that has died keeps its own. */
static int reap(struct worker *worker)
{
	int status = 0;

	kill(worker->pid, SIGKILL);
	close(worker->channel);
	close(worker->leash);
	while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	worker->pid = 0;
	return status;
}

void worker_stop(struct worker *worker)
{
	if (worker->pid)
		reap(worker);
}

struct conversation {
	int channel, abandon_fd;
	uint64_t deadline_ns;
};

/* Returns 0, or ETIMEDOUT, ECANCELED, or EPIPE if the worker has gone. */
static int transfer(const struct conversation *talk, short direction, void *bytes, size_t size)
{
	for (char *at = bytes, *end = at + size; at < end;) {
		struct pollfd fds[] = { { talk->channel, direction, 0 },
					{ talk->abandon_fd, POLLIN, 0 } };
		uint64_t now_ns = monotonic_ns();

		if (now_ns >= talk->deadline_ns)
			return ETIMEDOUT;
		poll(fds, ARRAY_SIZE(fds),
		     (int)(MIN(talk->deadline_ns - now_ns, NS_PER_S) / NS_PER_MS) + 1);
		if (fds[1].revents)
			return ECANCELED;

		ssize_t done = direction == POLLIN ? recv(talk->channel, at, end - at, MSG_DONTWAIT)
						   : send(talk->channel, at, end - at,
							  MSG_DONTWAIT | MSG_NOSIGNAL);

		if (!done || (done < 0 && errno != EAGAIN && errno != EINTR))
			return EPIPE;
		at += MAX(done, 0);
	}
	return 0;
}

/* As transfer(), and EMSGSIZE or ENOMEM. */
static int converse(const struct conversation *talk, struct worker_header *header,
		    const char *first, const char *second, struct buffer *reply)
{
	header->size = strlen(first) + 1 + strlen(second) + 1;

	int code = transfer(talk, POLLOUT, header, sizeof(*header));

	code = code ?: transfer(talk, POLLOUT, (char *)first, strlen(first) + 1);
	code = code ?: transfer(talk, POLLOUT, (char *)second, strlen(second) + 1);
	code = code ?: transfer(talk, POLLIN, header, sizeof(*header));
	if (code)
		return code;
	if (header->size > WORKER_MAX_REPLY_BYTES)
		return EMSGSIZE;
	if (!buffer_room(reply, header->size))
		return ENOMEM;
	reply->size = header->size;
	return transfer(talk, POLLIN, reply->bytes, reply->size);
}

static uint64_t cpu_ns_of(const struct worker *worker)
{
	clockid_t clock;
	struct timespec time;

	return clock_getcpuclockid(worker->pid, &clock) || clock_gettime(clock, &time)
		       ? 0
		       : timespec_ns(time);
}

static struct error *explain_end(struct worker *worker, const struct worker_limits *limits,
				 int code, uint64_t cpu_ns)
{
	int status = reap(worker), signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (code == ENOMEM)
		return error_no_memory();
	if (code == EMSGSIZE)
		return error_coded(E2BIG, "the profile's summary is larger than %zu MiB",
				   WORKER_MAX_REPLY_BYTES / MIB);
	if (code == ECANCELED)
		return error_coded(EAGAIN, "the server is stopping; try again later");
	if (code == ETIMEDOUT && cpu_ns < limits->time_ns / LEAST_SHARE_OF_CPU)
		return error_coded(EAGAIN, "the server is overloaded; try again later");
	if (code == ETIMEDOUT)
		return error_coded(
			E2BIG,
			"this takes more than %s to work out; raise the server's --worker-timeout",
			as_duration(limits->time_ns).text);
	if (signal == SIGSEGV || signal == SIGABRT || signal == SIGILL || signal == SIGFPE ||
	    signal == SIGTRAP)
		return error_coded(
			EBADMSG,
			"the process that read the profile crashed (%s); please report this, with the file",
			strsignal(signal));
	return error_coded(
		EAGAIN,
		"the process that read the profile was ended (%s); the server may lack memory",
		signal ? strsignal(signal) : "by itself");
}

struct error *worker_ask(struct worker *worker, const struct worker_limits *limits,
			 enum worker_order order, const char *first, const char *second,
			 struct buffer *reply)
{
	const struct conversation talk = { worker->channel, limits->abandon_fd,
					   monotonic_ns() + limits->time_ns };
	struct worker_header header = { .kind = (int32_t)order };
	uint64_t earlier_cpu_ns = cpu_ns_of(worker);
	int code = converse(&talk, &header, first, second, reply);

	if (code) {
		reply->size = 0;
		return explain_end(worker, limits, code, cpu_ns_of(worker) - earlier_cpu_ns);
	}
	if (header.kind == REPLY_SUCCESS)
		return NULL;

	int length = (int)MIN(reply->size, MAX_MESSAGE_BYTES);

	reply->size = 0;
	if (header.kind != ENOMEM)
		return error_coded(header.kind, "%.*s", length, (const char *)reply->bytes);
	worker_stop(worker);
	return error_coded(E2BIG,
			   "the profile needs more than %" PRIu64
			   " MiB of memory; raise the server's --worker-memory",
			   limits->memory_bytes / MIB);
}
