// SPDX-License-Identifier: GPL-2.0-only
/*
 * The courier gets descriptors on its standard input, and writes a byte for each run that needs the
 * recorder's worry no more. With many files it only fills the spool, and a second process empties
 * that, so that a slow server does not keep the next file from the spool.
 */
#include "upload/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/text.h"
#include "recorder/resolver_channel.h"
#include "upload/address.h"
#include "upload/uploader.h"

#define LONGEST_REST_NS (300 * NS_PER_S)
#define LONGEST_TRY_NS (3600 * NS_PER_S)
#define GRACE_NS NS_PER_S /* after a signal: enough to reach the spool */
#define SHARE_FOR_LAST_WORDS 20

static void acknowledge(void)
{
	UNUSED ssize_t wrote = write(STDOUT_FILENO, "", 1);
}

static void start_clock(struct uploader *uploader)
{
	const uint64_t timeout_ns = uploader->options->timeout_ns;

	uploader->deadline_ns = monotonic_ns() + timeout_ns - timeout_ns / SHARE_FOR_LAST_WORDS;
	uploader->retries_left = uploader->options->retries;
	uploader->is_stopped = false;
}

/* A byte on standard input tells of a new run. False at its end. */
static bool rest(const struct uploader *uploader)
{
	struct pollfd bell = { .fd = STDIN_FILENO, .events = uploader->is_stopped ? 0 : POLLIN };
	const uint64_t rest_ns = uploader->is_stopped ? uploader_pause_ns(uploader, LONGEST_REST_NS)
						      : LONGEST_REST_NS;
	char rings[256];

	poll(&bell, 1, (int)(rest_ns / NS_PER_MS));
	while (read(STDIN_FILENO, rings, sizeof(rings)) > 0)
		;
	return !(bell.revents & POLLHUP);
}

static int empty_spool(void *context)
{
	struct upload_options once = *(const struct upload_options *)context;
	SCOPED(uploader_free) struct uploader uploader;

	once.retries = 0;
	uploader_init(&uploader, &once);
	uploader.says_only_news = true;
	do {
		uploader.deadline_ns = monotonic_ns() + LONGEST_TRY_NS;
		uploader.is_stopped = false;
		uploader_drain(&uploader, false);
	} while (rest(&uploader));
	uploader.options = context;
	uploader.says_only_news = false;
	uploader.failures = 0;
	start_clock(&uploader);
	uploader_drain(&uploader, false);
	return EXIT_SUCCESS;
}

/* `bell` is -1 if nobody else empties the spool. False if there are no more. */
static bool take_run(struct uploader *uploader, int bell)
{
	SCOPED(parcel_free) struct parcel parcel = NO_PARCEL;
	SCOPED(buffer_free) struct buffer query = { 0 };
	struct channel_message request;
	struct channel_fds fds;
	char tag[32];

	if (!channel_receive(STDIN_FILENO, &request, &fds))
		return false;
	snprintf(tag, sizeof(tag), "exit_status=%u", request.number);
	if (request.number)
		text_put_parameter(&query, "tag", tag);
	start_clock(uploader);

	SCOPED(drop_error)
	struct error *error = uploader_wrap(uploader, request.text, fds.fds[0], buffer_text(&query),
					    acknowledge, &parcel);
	const bool is_spooled = *parcel.entry.name;

	if (error)
		message("cannot upload %s: %s; keep it for hprof upload", request.text,
			error->message);
	else if (bell < 0 || !is_spooled)
		uploader_send(uploader, &parcel);
	if (!is_spooled)
		acknowledge();
	parcel_free(&parcel);
	if (bell >= 0) {
		UNUSED ssize_t wrote = write(bell, "", 1);
	} else if (!error) {
		uploader->retries_left = 0;
		uploader_drain(uploader, false);
	}
	return true;
}

static int serve(void *context)
{
	const struct courier *courier = context;
	SCOPED(uploader_free) struct uploader uploader;
	SCOPED(child_free) struct child emptier = { 0 };
	int bell[2] = { -1, -1 };

	prctl(PR_SET_NAME, "hprof-courier");
	uploader_init(&uploader, courier->options);
	if (courier->takes_many && !pipe2(bell, O_NONBLOCK | O_CLOEXEC))
		error_free(child_start(&emptier,
				       (struct child_streams){ bell[0], CHILD_PIPE, STDERR_FILENO },
				       empty_spool, (void *)courier->options));
	while (take_run(&uploader, emptier.pid ? bell[1] : -1))
		;
	drop_fd(&bell[1]);
	child_listen(&emptier, UINT64_MAX, -1);
	return EXIT_SUCCESS;
}

static struct error *start(struct courier *courier)
{
	SCOPED(channel_fds_close) struct channel_fds ends = NO_CHANNEL_FDS;
	const int errors = fcntl(STDERR_FILENO, F_GETFD) < 0 ? CHILD_NOTHING : STDERR_FILENO;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.fds))
		return error_os(errno, "cannot make a socket");
	TRY(child_start(&courier->child, (struct child_streams){ ends.fds[1], CHILD_PIPE, errors },
			serve, courier));
	courier->channel = fcntl(ends.fds[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	fcntl(courier->channel, F_SETFL, O_NONBLOCK);
	return NULL;
}

void courier_start(struct courier *courier)
{
	courier->takes_many = true;
	error_free(start(courier));
}

static struct error *hand(struct courier *courier, const char *path, int status)
{
	struct channel_message request;
	struct stat about;

	/* Its name may be another's by now, if others can write to the folder. */
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 && errno == ELOOP && !stat(path, &about) && S_ISDIR(about.st_mode))
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &about))
		return error_os(errno, "cannot open it");
	if (!S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
		return error_new("it is no file");
	if (child_listen(&courier->child, 0, -1)) {
		courier->spooled += courier->child.said.size;
		child_free(&courier->child);
		if (courier->handed)
			drop_fd(&courier->channel);
		TRY(start(courier));
	}
	channel_compose(&request, 0, status, path);
	if (!channel_send(courier->channel, &request, S_ISREG(about.st_mode) ? fd : -1, -1))
		return error_new("the uploader has fallen too far behind");
	courier->handed++;
	courier->spooled += courier->child.said.size;
	courier->child.said.size = 0;
	return NULL;
}

void courier_hand(struct courier *courier, const char *path, int status)
{
	SCOPED(drop_error) struct error *error = hand(courier, path, status);

	if (error)
		message("cannot upload %s: %s; keep it for hprof upload", path, error->message);
}

void courier_finish(struct courier *courier)
{
	const uint64_t deadline_ns = monotonic_ns() + courier->options->timeout_ns;
	sigset_t signals;

	if (!courier->child.pid)
		return;
	shutdown(courier->channel, SHUT_WR);
	drop_fd(&courier->channel);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);

	SCOPED(drop_fd) int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	const bool has_ended =
		child_listen(&courier->child, deadline_ns, signal_fd) ||
		child_listen(&courier->child, MIN(deadline_ns, monotonic_ns() + GRACE_NS), -1);
	const char *cause = has_ended			   ? "has failed"
			    : monotonic_ns() < deadline_ns ? "was interrupted"
							   : "is out of time";
	const size_t unspooled = courier->handed - courier->spooled - courier->child.said.size;

	if (unspooled)
		message("the upload %s, with %zu file%s not yet in the spool; keep %s for hprof upload",
			cause, unspooled, unspooled > 1 ? "s" : "", unspooled > 1 ? "them" : "it");
	else if (!has_ended || courier->child.status)
		message("the upload %s; what is left waits in the spool for the next one, or for hprof upload",
			cause);
	child_free(&courier->child);
}
