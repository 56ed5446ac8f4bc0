// SPDX-License-Identifier: GPL-2.0-only
/*
 * Peer 0 makes a fresh directory, and points to it with a link that is named after the job and the
 * command. In the directory are
 *
 *   pulse.N     locked for as long as peer N lives, and rewritten several times a second
 *   round.R.N   what N sends in round R: a table of offsets, then the bytes
 *   done.N      N has succeeded
 *   file.N      see peers_open_file()
 *   failed      a link to the number of the first that failed
 */
#include "source/peers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "source/launcher.h"

#define DEFAULT_TIMEOUT_S 60
#define MAX_TIMEOUT_S 1000000
#define BEAT_NS (250 * NS_PER_MS)
#define SHORTEST_NAP_NS (200 * NS_PER_US)
#define LONGEST_NAP_NS (50 * NS_PER_MS)
#define FAILED "failed"

struct pulse {
	uint64_t beats;
	uint64_t kernel; /* in which the file is locked, or 0: another may not see the lock */
};

struct peers {
	uint32_t index, count, round;
	uint64_t timeout_s;
	char *link, *directory;

	int pulse_fd;
	struct pulse pulse;
	pthread_t heart;
	bool is_beating;
};

/* It adds up its naps and does not read the clock, so that a job may be suspended. */
struct watch {
	uint64_t nap_ns, silent_ns, beats;
};

struct path {
	char text[PATH_MAX];
};

static struct peers *failed_meeting; /* which is kept until the error has been shown */

static struct path path_of(const struct peers *peers, const char *kind, uint32_t peer)
{
	struct path path;

	if (!strcmp(kind, FAILED))
		snprintf(path.text, sizeof(path), "%s/%s", peers->directory, kind);
	else
		snprintf(path.text, sizeof(path), "%s/%s.%" PRIu32, peers->directory, kind, peer);
	return path;
}

static struct path round_path(const struct peers *peers, uint32_t round, uint32_t peer)
{
	char kind[32];

	snprintf(kind, sizeof(kind), "round.%" PRIu32, round);
	return path_of(peers, kind, peer);
}

static bool exists(const char *path)
{
	return !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* NFS remembers that a name is missing until its directory is opened again. */
static bool reopen(const char *directory)
{
	SCOPED(drop_fd) int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 || (errno != ENOENT && errno != ESTALE);
}

/* False once the silence has been too long. */
static bool nap(const struct peers *peers, struct watch *watch)
{
	watch->nap_ns = MIN(watch->nap_ns + watch->nap_ns / 4 + SHORTEST_NAP_NS, LONGEST_NAP_NS);
	nanosleep(&(struct timespec){ .tv_nsec = (long)watch->nap_ns }, NULL);
	watch->silent_ns += watch->nap_ns;
	return watch->silent_ns < peers->timeout_s * NS_PER_S;
}

static void *beat(void *context)
{
	struct peers *peers = context;

	for (struct pulse pulse = peers->pulse;; pulse.beats++) {
		if (pwrite(peers->pulse_fd, &pulse, sizeof(pulse), 0) > 0)
			fdatasync(peers->pulse_fd);
		nanosleep(&(struct timespec){ .tv_nsec = BEAT_NS }, NULL);
	}
	return NULL;
}

static uint64_t hash_file(const char *path, uint64_t seed)
{
	SCOPED(buffer_free) struct buffer contents = { 0 };

	error_free(file_read(path, 64 * MIB, &contents));
	return contents.size ? XXH64(contents.bytes, contents.size, seed) : seed;
}

/* Returns 0 or an errno value. */
static int start_pulse(struct peers *peers)
{
	sigset_t all, before;

	peers->pulse_fd = open(path_of(peers, "pulse", peers->index).text,
			       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (peers->pulse_fd < 0)
		return errno;
	peers->pulse.kernel = flock(peers->pulse_fd, LOCK_EX)
				      ? 0
				      : hash_file("/proc/sys/kernel/random/boot_id", 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&peers->heart, NULL, beat, peers);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	peers->is_beating = !code;
	return code;
}

static void stop_pulse(struct peers *peers)
{
	if (peers->is_beating) {
		pthread_cancel(peers->heart);
		pthread_join(peers->heart, NULL);
	}
	peers->is_beating = false;
	drop_fd(&peers->pulse_fd);
}

static bool has_died(const struct peers *peers, uint32_t peer, struct watch *watch)
{
	SCOPED(drop_fd) int fd = open(path_of(peers, "pulse", peer).text, O_RDONLY | O_CLOEXEC);
	struct pulse pulse;

	if (fd < 0 || pread(fd, &pulse, sizeof(pulse), 0) != sizeof(pulse))
		return false;
	if (pulse.beats != watch->beats)
		watch->silent_ns = 0;
	watch->beats = pulse.beats;
	return pulse.kernel && pulse.kernel == peers->pulse.kernel && !flock(fd, LOCK_SH | LOCK_NB);
}

static struct error *cancelled(void)
{
	return error_coded(ECANCELED, "another rank has failed; see its message");
}

static struct error *await(const struct peers *peers, uint32_t peer, const char *path)
{
	for (struct watch watch = { 0 }; !exists(path);) {
		bool is_dead = has_died(peers, peer, &watch);
		bool is_silent = !is_dead && !nap(peers, &watch);

		if (!reopen(peers->directory) || exists(path_of(peers, FAILED, 0).text))
			return cancelled();
		if (is_dead && !exists(path))
			return error_new(
				"rank %" PRIu32 " of %" PRIu32
				" has died, perhaps for lack of memory; see the launcher's messages, and run it again",
				peer, peers->count);
		if (is_silent)
			return error_new(
				"rank %" PRIu32 " of %" PRIu32
				" has given no sign of life for %ju s; run it again, or raise " PEERS_TIMEOUT_VARIABLE
				" if the file system is that slow",
				peer, peers->count, (uintmax_t)peers->timeout_s);
	}
	return NULL;
}

static struct error *did_not_come(const struct peers *peers, uint32_t peer)
{
	return error_new("rank %" PRIu32 " of %" PRIu32
			 " did not come to %s within %ju s; give all ranks the "
			 "same command and a directory that they share (" PEERS_DIRECTORY_VARIABLE
			 "), or set HPROF_RANKS=1 for each to work alone",
			 peer, peers->count, peers->link, (uintmax_t)peers->timeout_s);
}

static struct error *cannot_meet(int code, const char *path)
{
	return error_coded(code,
			   "cannot write %s: %s; set " PEERS_DIRECTORY_VARIABLE
			   " to a directory that all ranks share and may write",
			   path, strerror(code));
}

static struct error *host(struct peers *peers)
{
	TRY_ALLOC(asprintf(&peers->directory, "%s.XXXXXX", peers->link) >= 0);
	if (!mkdtemp(peers->directory))
		return cannot_meet(errno, peers->link);

	int code = start_pulse(peers);

	unlink(peers->link);
	if (code || symlink(strrchr(peers->directory, '/') + 1, peers->link))
		return cannot_meet(code ?: errno, peers->link);
	for (uint32_t peer = 1; peer < peers->count; peer++)
		for (struct watch watch = { 0 }; !exists(path_of(peers, "pulse", peer).text);
		     reopen(peers->directory))
			if (!nap(peers, &watch))
				return did_not_come(peers, peer);
	unlink(peers->link);
	return symlink("0", path_of(peers, "open", 0).text) ? cannot_meet(errno, peers->directory)
							    : NULL;
}

/* The link may at first be that of a job that was killed, whose meeting never opens. */
static struct error *visit(struct peers *peers, const char *place)
{
	for (struct watch watch = { 0 }, host_watch = { 0 }; nap(peers, &watch);) {
		SCOPED(drop_memory) char *now = reopen(place) ? realpath(peers->link, NULL) : NULL;

		if (now && (!peers->directory || strcmp(now, peers->directory))) {
			stop_pulse(peers);
			free(peers->directory);
			peers->directory = take(now);

			int code = start_pulse(peers);

			if (code && code != EEXIST && code != ENOENT)
				return cannot_meet(code, peers->directory);
		}
		if (!peers->is_beating)
			continue;
		if (!reopen(peers->directory))
			return cancelled();
		if (exists(path_of(peers, "open", 0).text))
			return NULL;
		host_watch.silent_ns = watch.silent_ns;
		if (!has_died(peers, 0, &host_watch))
			watch.silent_ns = host_watch.silent_ns;
	}
	return did_not_come(peers, 0);
}

static char *choose_place(const char *wanted)
{
	const char *chosen = getenv(PEERS_DIRECTORY_VARIABLE);
	SCOPED(drop_memory) char *copy = strdup(wanted);
	struct stat status;

	if (chosen && *chosen)
		return strdup(chosen);
	if (copy && (stat(wanted, &status) || !S_ISDIR(status.st_mode)))
		wanted = dirname(copy);
	return strdup(access(wanted, W_OK | X_OK) ? "." : wanted);
}

static struct error *meet(struct peers *peers, const struct job *job, const char *wanted)
{
	const char *timeout = getenv(PEERS_TIMEOUT_VARIABLE);
	SCOPED(drop_memory) char *place = choose_place(wanted);

	if (timeout && *timeout &&
	    (!text_to_count(timeout, &peers->timeout_s) || !peers->timeout_s ||
	     peers->timeout_s > MAX_TIMEOUT_S))
		return error_new(
			"%s=%s is no number of seconds from 1 to %d; correct it or unset it",
			PEERS_TIMEOUT_VARIABLE, timeout, MAX_TIMEOUT_S);
	TRY_ALLOC(place && asprintf(&peers->link, "%s/.hprof-meeting-%016" PRIx64, place,
				    hash_file("/proc/self/cmdline", job->identity)) >= 0);
	if (access(place, W_OK | X_OK))
		return cannot_meet(errno, place);
	return peers->index ? visit(peers, place) : host(peers);
}

static void peers_free(struct peers *peers)
{
	stop_pulse(peers);
	free(peers->link);
	free(peers->directory);
	free(peers);
}

/* Others first see it vanish as a whole. */
static void remove_meeting(struct peers *peers)
{
	SCOPED(buffer_free) struct buffer ended = { 0 };

	stop_pulse(peers);
	buffer_printf(&ended, "%s.ended", peers->directory);
	if (rename(peers->directory, buffer_text(&ended)))
		return;

	DIR *listing = opendir(buffer_text(&ended));

	for (struct dirent *entry; listing && (entry = readdir(listing));)
		unlinkat(dirfd(listing), entry->d_name, 0);
	if (listing)
		closedir(listing);
	rmdir(buffer_text(&ended));
}

static void remove_failed_meeting(void)
{
	fflush(NULL);
	remove_meeting(failed_meeting);
	peers_free(take(failed_meeting));
}

static void remove_at_exit(struct peers *peers)
{
	failed_meeting = peers;
	atexit(remove_failed_meeting);
}

struct error *peers_join(const char *place, struct peers **joined)
{
	struct job job;

	*joined = NULL;
	TRY(launcher_find_job(&job));
	if (job.size < 2)
		return NULL;
	if (job.size > PEERS_MAX)
		return error_new("%" PRIu32 " ranks are past the limit of %d; start fewer",
				 job.size, PEERS_MAX);

	struct peers *peers = malloc(sizeof(*peers));

	TRY_ALLOC(peers);
	*peers = (struct peers){
		.index = job.rank, .count = job.size, .timeout_s = DEFAULT_TIMEOUT_S, .pulse_fd = -1
	};

	struct error *error = meet(peers, &job, place);

	if (!error) {
		*joined = peers;
	} else if (!peers->index && peers->directory) {
		unlink(peers->link);
		remove_at_exit(peers);
	} else {
		peers_free(peers);
	}
	return error;
}

uint32_t peers_index(const struct peers *peers)
{
	return peers ? peers->index : 0;
}

uint32_t peers_count(const struct peers *peers)
{
	return peers ? peers->count : 1;
}

static struct error *publish(const struct peers *peers, const struct buffer *out)
{
	struct path draft = path_of(peers, "draft", peers->index);
	SCOPED(drop_fd) int fd = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	SCOPED(buffer_free) struct buffer table = { 0 };
	uint64_t offset = (peers->count + UINT64_C(1)) * sizeof(offset);

	if (fd < 0)
		return cannot_meet(errno, draft.text);
	for (uint32_t peer = 0; peer < peers->count; peer++) {
		TRY_ALLOC(!out[peer].failed);
		buffer_put(&table, &offset, sizeof(offset));
		offset += peer == peers->index ? 0 : out[peer].size;
	}
	buffer_put(&table, &offset, sizeof(offset));
	TRY_ALLOC(!table.failed);
	TRY(file_write_fd(fd, draft.text, table.bytes, table.size));
	for (uint32_t peer = 0; peer < peers->count; peer++)
		if (peer != peers->index)
			TRY(file_write_fd(fd, draft.text, out[peer].bytes, out[peer].size));
	if (close(take_fd(&fd)) ||
	    rename(draft.text, round_path(peers, peers->round, peers->index).text))
		return cannot_meet(errno, draft.text);
	return NULL;
}

static struct error *collect(const struct peers *peers, uint32_t peer, struct buffer *in)
{
	struct path path = round_path(peers, peers->round, peer);
	uint64_t ends[2];

	TRY(await(peers, peer, path.text));

	SCOPED(drop_fd) int fd = open(path.text, O_RDONLY | O_CLOEXEC);
	size_t before = in->size;

	if (fd < 0)
		return error_os(errno, "cannot open %s", path.text);
	if (pread(fd, ends, sizeof(ends), (off_t)(peers->index * sizeof(*ends))) == sizeof(ends) &&
	    ends[0] <= ends[1] && lseek(fd, (off_t)ends[0], SEEK_SET) >= 0) {
		TRY(file_read_some(fd, path.text, ends[1] - ends[0], in));
		if (in->size - before == ends[1] - ends[0])
			return NULL;
	}
	return error_new("%s is cut short; check the file system, and run it again", path.text);
}

struct error *peers_exchange(void *context, const struct buffer *out, struct buffer *in)
{
	struct peers *peers = context;
	uint32_t me = peers->index;

	peers->round++;
	TRY(publish(peers, out));
	buffer_put(&in[me], out[me].bytes, out[me].size);
	TRY_ALLOC(!in[me].failed);
	for (uint32_t step = 1; step < peers->count; step++)
		TRY(collect(peers, (me + step) % peers->count, &in[(me + step) % peers->count]));

	/* All have begun this round, and so have read the last. */
	unlink(round_path(peers, peers->round - 1, me).text);
	return NULL;
}

struct error *peers_open_file(struct peers *peers, uint32_t owner, int *fd)
{
	struct path path = path_of(peers, "file", owner);

	*fd = open(path.text, O_CLOEXEC | (owner == peers->index ? O_RDWR | O_CREAT : O_RDONLY),
		   0600);
	return *fd < 0 ? error_os(errno, "cannot open %s", path.text) : NULL;
}

static struct error *succeed(struct peers *peers)
{
	if (peers->index)
		return symlink("0", path_of(peers, "done", peers->index).text)
			       ? cannot_meet(errno, peers->directory)
			       : NULL;
	for (uint32_t peer = 1; peer < peers->count; peer++)
		TRY(await(peers, peer, path_of(peers, "done", peer).text));
	remove_meeting(peers);
	return NULL;
}

static void await_first_to_fail(const struct peers *peers)
{
	char first[16] = "";
	uint64_t peer;

	if (readlink(path_of(peers, FAILED, 0).text, first, sizeof(first) - 1) < 0 ||
	    !text_to_count(first, &peer))
		return;
	for (struct watch watch = { 0 };
	     reopen(peers->directory) && !has_died(peers, peer, &watch) && nap(peers, &watch);)
		continue;
}

struct error *peers_leave(struct peers *peers, struct error *outcome)
{
	char me[16];

	if (!peers)
		return outcome;
	outcome = outcome ?: succeed(peers);
	snprintf(me, sizeof(me), "%" PRIu32, peers->index);
	if (outcome && (!symlink(me, path_of(peers, FAILED, 0).text) ||
			(errno != EEXIST && errno != ENOENT && errno != ESTALE))) {
		remove_at_exit(peers);
		return outcome;
	}
	if (outcome) {
		await_first_to_fail(peers);
		error_free(outcome);
		outcome = cancelled();
	}
	peers_free(peers);
	return outcome;
}
