// SPDX-License-Identifier: GPL-2.0-only
/* Finds a process's perf map, which lies in a folder where anyone can plant one. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "recorder/resolver_jobs.h"

#define MAX_STATUS_SIZE MIB
#define USER_IDS 4 /* real, effective, saved, file system */
#define FIELDS_BEFORE_START_TIME 20

/* File times come from a coarse clock, and start times in ticks. */
#define TIME_SLACK_NS NS_PER_S

/* A folder that is held cannot be unmounted. */
#define EXPECTED_GRACE_NS (10 * NS_PER_S)

struct map_version {
	uint64_t device, inode, size, mtime_ns;
};

/* Its descriptors outlive the process, its mount namespace and the map's name. */
struct trail {
	pid_t pid;
	bool found_alive;
	uint64_t found_ns;
	int folder, map; /* O_PATH, or -1 */
	char path[32];	 /* as the process has it */
	uid_t users[USER_IDS];
	uint64_t born_wall_ns;
	bool looked;
	struct map_version seen; /* zeroed while there is no map */
};

static void trail_free(struct trail *trail)
{
	drop_fd(&trail->folder);
	drop_fd(&trail->map);
	free(trail);
}

DEFINE_DROP(trail, struct trail, trail_free)

/* "" if the process has gone. */
static const char *read_of_process(pid_t pid, const char *name, struct buffer *text)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	text->size = 0;
	error_free(file_read(path, MAX_STATUS_SIZE, text));
	return buffer_text(text);
}

/* The numbers after `label` on its line. Beyond `room`, each replaces the last. */
static size_t read_numbers(const char *status, const char *label, unsigned int *numbers,
			   size_t room)
{
	char *at = strstr(status, label);
	size_t count = 0;

	for (at = at ? at + strlen(label) : NULL; at && *at == '\t'; count++)
		numbers[MIN(count, room - 1)] = strtoul(at + 1, &at, 10);
	return count;
}

static uint64_t start_wall_ns(const char *stat_line, uint64_t otherwise)
{
	const char *at = strrchr(stat_line, ')');

	for (int field = 0; at && field < FIELDS_BEFORE_START_TIME; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return otherwise;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

/* A process that has gone is taken to have been ours, in our namespaces, during this recording. */
static struct trail *find_trail(const struct perf_maps *maps, pid_t pid)
{
	struct trail *trail = calloc(1, sizeof(*trail));
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_fd) int root = root_of_process(pid);
	const char *status = read_of_process(pid, "status", &text);
	unsigned int innermost_pid = pid;

	if (!trail)
		return NULL;
	for (size_t i = 0; i < USER_IDS; i++)
		trail->users[i] = geteuid();
	read_numbers(status, "\nUid:", trail->users, USER_IDS);

	bool nested = read_numbers(status, "\nNSpid:", &innermost_pid, 1) > 1;

	snprintf(trail->path, sizeof(trail->path), "/tmp/perf-%u.map", innermost_pid);
	trail->folder = root < 0 && nested ? -1 : root_pin(root, "/tmp");
	trail->map = -1;
	trail->pid = pid;
	trail->found_alive = root >= 0;
	trail->found_ns = monotonic_ns();
	trail->born_wall_ns =
		start_wall_ns(read_of_process(pid, "stat", &text), maps->since_wall_ns);
	return trail;
}

/* The folder's owner, who in a container is its root, could replace any file there. */
static bool may_have_written(const struct trail *trail, uid_t user)
{
	struct stat folder;

	for (size_t i = 0; i < USER_IDS; i++)
		if (trail->users[i] == user)
			return true;
	return !user || (!fstat(trail->folder, &folder) && folder.st_uid == user);
}

static struct error *check_origin(const struct trail *trail, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return error_coded(
			EPERM, "%s is a link or not a regular file, and was not read; remove it",
			trail->path);
	if (!may_have_written(trail, status->st_uid))
		return error_coded(
			EPERM,
			"%s belongs to user %u, who is not known to have run the process, and was not read; remove it if it is stale",
			trail->path, status->st_uid);
	if (timespec_ns(status->st_mtim) + TIME_SLACK_NS < trail->born_wall_ns)
		return error_coded(ESTALE,
				   "%s is older than the process, and was not read; remove it",
				   trail->path);
	return NULL;
}

/* A map that has been deleted is still read, until another takes its name. */
static bool look_again(struct trail *trail, struct stat *status)
{
	int map = openat(trail->folder, strrchr(trail->path, '/') + 1,
			 O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (map >= 0) {
		drop_fd(&trail->map);
		trail->map = map;
	}
	return !fstat(trail->map, status);
}

static struct error *read_map(struct trail *trail, struct parser *parser,
			      struct resolver_result *result)
{
	struct map_version version = { 0 };
	struct stat status;
	bool exists = look_again(trail, &status);

	if (exists)
		version = (struct map_version){ status.st_dev, status.st_ino, status.st_size,
						timespec_ns(status.st_mtim) };
	result->unchanged = trail->looked && !memcmp(&version, &trail->seen, sizeof(version));
	trail->looked = true;
	trail->seen = version;
	if (result->unchanged)
		return NULL;
	if (!exists)
		return error_coded(
			ENOENT,
			"generated code has no names without %s; ask the runtime for a perf map, as `node --perf-basic-prof` and `python -X perf` do",
			trail->path);
	TRY(check_origin(trail, &status));

	SCOPED(drop_fd) int fd = pinned_open(trail->map);
	struct parse_request request = {
		.type = ASK_PERF_MAP, .path = trail->path, .fd = fd, .second_fd = -1
	};

	if (fd < 0)
		return error_os(errno, "cannot open %s", trail->path);
	return parser_run(parser, &request, result);
}

/* A job has its trail to itself, so that one that hangs holds no lock. */
static struct trail *take_trail(struct perf_maps *maps, uint32_t owner)
{
	pthread_mutex_lock(&maps->lock);

	struct trail *trail = map_get_pointer(&maps->by_owner, owner, 0);

	map_remove(&maps->by_owner, owner, 0);
	pthread_mutex_unlock(&maps->lock);
	return trail;
}

static void return_trail(struct perf_maps *maps, uint32_t owner, struct trail **trail)
{
	pthread_mutex_lock(&maps->lock);
	if (!map_get(&maps->by_owner, owner, 0) &&
	    map_put_pointer(&maps->by_owner, owner, 0, *trail))
		*trail = NULL;
	pthread_mutex_unlock(&maps->lock);
}

/* Closing may block, so a trail leaves its slot before it is freed. */
static struct trail *swap_expected(struct perf_maps *maps, pid_t pid, struct trail *trail)
{
	struct trail **slot = &maps->expected[(size_t)pid % EXPECTED_JITS];

	pthread_mutex_lock(&maps->lock);

	struct trail *displaced = trail || (*slot && (*slot)->pid == pid) ? take(*slot) : NULL;

	*slot = trail ?: *slot;
	pthread_mutex_unlock(&maps->lock);
	return displaced;
}

struct error *job_expect_jit(struct job_context *context, UNUSED struct parser *parser,
			     const struct resolver_job *job, UNUSED struct resolver_result *result)
{
	SCOPED(drop_trail) struct trail *trail = find_trail(&context->perf_maps, job->pid);

	if (trail && trail->found_alive)
		trail = swap_expected(&context->perf_maps, job->pid, trail);
	return NULL;
}

static struct trail *first_trail(struct perf_maps *maps, pid_t pid)
{
	SCOPED(drop_trail) struct trail *expected = swap_expected(maps, pid, NULL);
	SCOPED(drop_trail) struct trail *present = find_trail(maps, pid);

	return expected && !(present && present->found_alive) ? take(expected) : take(present);
}

struct error *job_load_jit(struct job_context *context, struct parser *parser,
			   const struct resolver_job *job, struct resolver_result *result)
{
	struct perf_maps *maps = &context->perf_maps;
	SCOPED(drop_trail) struct trail *trail = take_trail(maps, job->owner);

	if (!trail)
		TRY_ALLOC(trail = first_trail(maps, job->pid));

	struct error *problem = read_map(trail, parser, result);

	return_trail(maps, job->owner, &trail);
	return problem;
}

struct error *job_forget_jit(struct job_context *context, UNUSED struct parser *parser,
			     const struct resolver_job *job, UNUSED struct resolver_result *result)
{
	struct trail *trail = take_trail(&context->perf_maps, job->owner);

	drop_trail(&trail);
	return NULL;
}

bool perf_maps_expire(struct perf_maps *maps, uint64_t now_ns)
{
	struct trail *expired[EXPECTED_JITS];
	bool any_left = false;
	size_t count = 0;

	pthread_mutex_lock(&maps->lock);
	for (struct trail **slot = maps->expected; slot < maps->expected + EXPECTED_JITS; slot++) {
		if (*slot && (*slot)->found_ns + EXPECTED_GRACE_NS <= now_ns)
			expired[count++] = take(*slot);
		any_left |= !!*slot;
	}
	pthread_mutex_unlock(&maps->lock);
	while (count)
		trail_free(expired[--count]);
	return any_left;
}

void perf_maps_free(struct perf_maps *maps)
{
	perf_maps_expire(maps, UINT64_MAX);
	map_for_each(entry, &maps->by_owner)
		trail_free(map_entry_pointer(entry));
	map_free(&maps->by_owner);
}
