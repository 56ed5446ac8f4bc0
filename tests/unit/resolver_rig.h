/* SPDX-License-Identifier: GPL-2.0-only */
/* A resolver with real parsers, on a source whose files and faults a test chooses. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "harness.h"
#include "recorder/resolver.h"

#define RIG_FILES 32

#define assert_mentions(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

struct rig_file {
	int fd;
	bool hangs; /* until `rig.thaw` is posted */
	atomic_int uploads;
	atomic_size_t table_size;
	struct resolver_job job;
};

static struct {
	struct resolver *resolver;
	struct source source;
	struct rig_file files[RIG_FILES];
	uint32_t file_count;
	sem_t entered, thaw;
} rig;

typedef VECTOR(pid_t) pid_list;

static inline void must(struct error *error)
{
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static inline struct error *rig_open_file(UNUSED struct source *source, uint32_t number, int *fd)
{
	const struct rig_file *file = &rig.files[number];

	sem_post(&rig.entered);
	if (file->hangs)
		sem_wait(&rig.thaw);
	*fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_coded(ENOENT, "it is gone") : NULL;
}

static inline struct error *rig_upload_table(UNUSED struct source *source, uint32_t number,
					     UNUSED const void *table, size_t size)
{
	rig.files[number].table_size = size;
	rig.files[number].uploads++;
	return NULL;
}

static inline void rig_open(struct resolver_options options)
{
	static const struct source_ops ops = { .open_file = rig_open_file,
					       .upload_table = rig_upload_table };

	setenv("HPROF_CACHE", scratch_path("cache"), 1);
	sem_init(&rig.entered, 0, 0);
	sem_init(&rig.thaw, 0, 0);
	rig.source.ops = &ops;
	rig.file_count = HPROF_FILE_FIRST;
	must(resolver_open(&options, &rig.resolver));
	resolver_use_source(rig.resolver, &rig.source);
}

static inline void rig_close(void)
{
	ck_assert(resolver_close(rig.resolver));
}

/* As if this process had just mapped it. The job's owner is the file's number. */
static inline struct rig_file *rig_map(const char *path)
{
	uint32_t number = rig.file_count++;
	struct rig_file *file = &rig.files[number];
	struct stat status;

	file->fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_eq(fstat(file->fd, &status), 0);
	file->job = (struct resolver_job){ .owner = number,
					   .file = number,
					   .file_size = status.st_size,
					   .file_mtime_ns = timespec_ns(status.st_mtim),
					   .path = path,
					   .pid = getpid() };
	return file;
}

static inline struct resolver_result *rig_next(void)
{
	struct pollfd ready = { .fd = resolver_fd(rig.resolver), .events = POLLIN };

	ck_assert_int_eq(TEMP_FAILURE_RETRY(poll(&ready, 1, -1)), 1);

	struct resolver_result *result = resolver_next(rig.resolver);

	ck_assert_ptr_nonnull(result);
	return result;
}

DEFINE_DROP(result, struct resolver_result, resolver_result_free)

static inline struct resolver_result *rig_run(struct resolver_job job, enum resolver_job_kind kind)
{
	job.kind = kind;
	must(resolver_submit(rig.resolver, &job));

	struct resolver_result *result = rig_next();

	ck_assert(result->kind == kind && result->owner == job.owner);
	return result;
}

static inline bool has_symbol(const struct resolver_image *image, const char *name)
{
	struct symbol_table table;
	struct symbol symbol;

	must(symbol_table_view(image->symbols.bytes, image->symbols.size, &table));
	for (size_t i = 0; symbol_table_at(&table, i, &symbol); i++)
		if (strstr(symbol.name, name))
			return true;
	return false;
}

/* These two consume the result. */
static inline void assert_names(struct resolver_result *result, const char *name)
{
	must(result->problem);
	ck_assert_uint_eq(result->images.count, 1);
	ck_assert_msg(has_symbol(result->images.items, name), "there is no symbol %s", name);
	resolver_result_free(result);
}

static inline void assert_problem(struct resolver_result *result, const char *part)
{
	ck_assert_msg(result->problem, "there is no problem with \"%s\"", part);
	assert_mentions(result->problem->message, part);
	ck_assert_uint_eq(result->images.count, 0);
	resolver_result_free(result);
}

/* The rest of the line after `label` in /proc/PID/status, or "". Valid until the next call. */
static inline const char *status_of(pid_t pid, const char *label)
{
	static char value[128];
	SCOPED(buffer_free) struct buffer text = { 0 };

	snprintf(value, sizeof(value), "/proc/%d/status", pid);
	error_free(file_read(value, MIB, &text));

	const char *at = strstr(buffer_text(&text), label);

	at = at ? at + strlen(label) : "";
	snprintf(value, sizeof(value), "%.*s", (int)strcspn(at, "\n"), at);
	return value;
}

static inline pid_list children_of(pid_t parent)
{
	DIR *processes = opendir("/proc");
	pid_list children = { 0 };

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && strtol(status_of(pid, "\nPPid:\t"), NULL, 10) == parent)
			ck_assert(vector_push(&children, pid));
	}
	ck_assert(processes && !closedir(processes));
	return children;
}

static inline pid_t spawner_of(pid_t recorder)
{
	SCOPED(drop_vector) pid_list children = children_of(recorder);

	ck_assert_uint_eq(children.count, 1);
	return children.items[0];
}

/* Waits until both are confined, and asleep for want of a request. */
static inline pid_list idle_parsers_of(pid_t recorder)
{
	for (;; poll(NULL, 0, 10)) {
		pid_list parsers = children_of(spawner_of(recorder));
		size_t idle = 0;

		vector_for_each(pid, &parsers)
			idle += *status_of(*pid, "\nNoNewPrivs:\t") == '1' &&
				*status_of(*pid, "\nState:\t") == 'S';
		if (idle == 2)
			return parsers;
		vector_free(&parsers);
	}
}

static inline void await_state(pid_t pid, const char *states)
{
	/* A process that has gone has the state '\0', which ends every string. */
	while (!strchr(states, *status_of(pid, "\nState:\t")))
		poll(NULL, 0, 10);
}

/* Runs a shell command in the scratch directory. */
static inline void shell(const char *command)
{
	SCOPED(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "cd '%s' && %s", scratch_dir(), command);
	/* NOLINTNEXTLINE(cert-env33-c): the tests' own fixed text. */
	ck_assert_msg(!system(buffer_text(&line)), "failed: %s", command);
}

/* Builds `library`, and `stripped`, whose debuglink names `stripped.debug`. */
static inline void build_libraries(void)
{
	shell("echo 'static int hidden(int x) { return x; } int shown(int x) { return hidden(x); }' |"
	      "cc -g -shared -Wl,--build-id -xc - -o library &&"
	      "objcopy --only-keep-debug library stripped.debug &&"
	      "objcopy --strip-all --add-gnu-debuglink=stripped.debug library stripped");
}
