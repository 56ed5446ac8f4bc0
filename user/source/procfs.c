// SPDX-License-Identifier: GPL-2.0-only
/* Turns what /proc says of running processes into records. */
#include "source/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/map.h"

#define MAX_PROC_FILE GIB

/* Reads a number that ends with `separator`, and steps over both. */
static bool parse_field(char **at, int base, char separator, uint64_t *value)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	errno = 0;
	*value = strtoull(*at, at, base);
	return !errno && *(*at)++ == separator;
}

/* The kernel escapes only the newline, and not the backslash. */
static void unescape_newlines(char *path)
{
	char *to = path;

	for (const char *from = path; *from;) {
		bool escaped = !strncmp(from, "\\012", 4);

		*to++ = escaped ? (char)'\n' : *from;
		from += escaped ? 4 : 1;
	}
	*to = '\0';
}

bool procfs_parse_mapping(char *line, struct mapping *mapping)
{
	uint64_t major, minor;
	char *at = line;

	if (!parse_field(&at, 16, '-', &mapping->start) ||
	    !parse_field(&at, 16, ' ', &mapping->end))
		return false;
	if (mapping->start >= mapping->end || strnlen(at, 5) < 5 || at[2] != 'x' || at[4] != ' ')
		return false;
	at += 5;
	if (!parse_field(&at, 16, ' ', &mapping->offset) || !parse_field(&at, 16, ':', &major) ||
	    !parse_field(&at, 16, ' ', &minor) || !isdigit((unsigned char)*at))
		return false;
	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	if (*at && *at != ' ')
		return false;
	at += strspn(at, " ");
	unescape_newlines(at);
	mapping->path = at;
	return true;
}

/* A file of a task's folder, or "" if the task is gone or not ours. */
static char *read_task_file(pid_t task, const char *name, struct buffer *contents)
{
	static char nothing[] = "";
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", task, name);
	contents->size = 0;
	error_free(file_read(path, MAX_PROC_FILE, contents));
	return *buffer_text(contents) ? (char *)contents->bytes : nothing;
}

static struct error *list_tasks(const char *path, pid_vector *tasks)
{
	SCOPED(drop_directory) DIR *listing = opendir(path);

	if (!listing && errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM)
		return error_os(errno, "cannot list %s", path);
	for (struct dirent *entry; listing && (entry = readdir(listing));)
		if (isdigit((unsigned char)entry->d_name[0]))
			TRY_ALLOC(vector_push(tasks, (pid_t)strtol(entry->d_name, NULL, 10)));
	return NULL;
}

struct error *procfs_threads(pid_t pid, pid_vector *threads)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_tasks(path, threads);
}

int64_t procfs_clock_offset_ns(void)
{
	SCOPED(drop_stream) FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[128], *rest;

	if (!file || !fgets(line, sizeof(line), file))
		return 0;

	/* "monotonic SECONDS NANOSECONDS" */
	int64_t seconds = strtoll(line + strcspn(line, " "), &rest, 10);

	return seconds * 1000000000 + strtoll(rest, NULL, 10);
}

long procfs_status(pid_t pid, const char *field)
{
	SCOPED(buffer_free) struct buffer contents = { 0 };
	char *rest = read_task_file(pid, "status", &contents);
	size_t length = strlen(field);

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (!strncmp(line, field, length) && line[length] == ':')
			return strtol(line + length + 1, NULL, 10);
	return -1;
}

struct error *procfs_descendants(pid_vector *family)
{
	SCOPED(drop_vector) pid_vector processes = { 0 };
	/* (parent, 0) leads to a child, and (parent, child) to its next sibling. */
	SCOPED(map_free) struct map children = { 0 };
	SCOPED(map_free) struct map known = { 0 };

	vector_for_each(pid, family)
		TRY_ALLOC(map_put(&known, *pid, 0, true));
	TRY(list_tasks("/proc", &processes));
	vector_for_each(pid, &processes) {
		long parent = procfs_status(*pid, "PPid");
		uint64_t sibling = map_get(&children, parent, 0);

		if (parent <= 0 || map_get(&known, *pid, 0))
			continue;
		if (sibling)
			TRY_ALLOC(map_put(&children, parent, *pid, sibling));
		TRY_ALLOC(map_put(&children, parent, 0, *pid));
	}
	for (size_t i = 0; i < family->count; i++)
		for (pid_t child = 0; (child = (pid_t)map_get(&children, family->items[i], child));)
			TRY_ALLOC(vector_push(family, child));
	return NULL;
}

struct scan {
	struct files *files;
	struct buffer records, text;
	uint64_t time_ns;
	pid_t pid;
};

static void scan_free(struct scan *scan)
{
	buffer_free(&scan->records);
	buffer_free(&scan->text);
}

static void put_name(struct scan *scan, enum hprof_record_type type, pid_t tid)
{
	struct hprof_name name = {
		.record = { sizeof(name), type, HPROF_RECORD_SCANNED, scan->time_ns },
		.pid = scan->pid,
		.tid = tid,
	};
	const char *text = read_task_file(tid, "comm", &scan->text);
	size_t length = strlen(text);

	if (!length)
		return;
	memcpy(name.name, text, MIN(length - 1, sizeof(name.name) - 1));
	buffer_put(&scan->records, &name, sizeof(name));
}

static struct error *put_maps(struct scan *scan, pid_t tid, char *text)
{
	struct mapping mapping = { .pid = scan->pid, .tid = tid, .scanned = true };

	mapping.time_ns = scan->time_ns;
	for (char *line; (line = strsep(&text, "\n"));)
		if (procfs_parse_mapping(line, &mapping))
			TRY(files_put_map(scan->files, &mapping, -1, &scan->records));
	return NULL;
}

static struct error *scan_process(struct scan *scan, pid_t pid, struct source_sink *sink)
{
	SCOPED(drop_vector) pid_vector threads = { 0 };

	scan->pid = pid;
	scan->time_ns = monotonic_ns();
	scan->records.size = 0;
	put_name(scan, HPROF_RECORD_EXEC, pid);
	if (!scan->records.size && !scan->records.failed)
		return NULL;
	TRY(procfs_threads(pid, &threads));
	vector_for_each(tid, &threads)
		put_name(scan, HPROF_RECORD_NAME, *tid);
	/* Once the first thread has ended, only the others show the mappings. */
	vector_for_each(tid, &threads) {
		char *text = read_task_file(*tid, "maps", &scan->text);

		if (*text) {
			TRY(put_maps(scan, *tid, text));
			break;
		}
	}
	TRY_ALLOC(!scan->records.failed && !scan->text.failed);
	return sink->deliver_scan(sink, scan->records.bytes, scan->records.size);
}

struct error *procfs_scan(pid_t pid, struct files *files, struct source_sink *sink)
{
	SCOPED(scan_free) struct scan scan = { .files = files };
	SCOPED(drop_vector) pid_vector processes = { 0 };

	if (pid)
		return scan_process(&scan, pid, sink);
	TRY(list_tasks("/proc", &processes));
	vector_for_each(process, &processes)
		TRY(scan_process(&scan, *process, sink));
	return NULL;
}
