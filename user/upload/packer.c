// SPDX-License-Identifier: GPL-2.0-only
/* Runs hprof merge and hprof archive. */
#include "upload/packer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"
#include "recorder/resolver_sandbox.h"

#define CONFINED_MEMORY (4 * GIB)
#define SELF "/proc/self/exe"

struct packing {
	const char *const *words;
	bool is_confined;
};

/* The link still names a daemon's folder after an upgrade has replaced its file. */
static int open_hprof(void)
{
	SCOPED(buffer_free) struct buffer path = { 0 };
	char self[PATH_MAX] = "";

	if (readlink(SELF, self, sizeof(self) - 1) < 0 ||
	    !text_starts_with(basename(self), "hprofd"))
		return open(SELF, O_PATH | O_CLOEXEC);
	buffer_printf(&path, "%.*shprof", (int)(basename(self) - self), self);
	return open(buffer_text(&path), O_PATH | O_CLOEXEC);
}

/* Not the token, and not a launcher's variables, by which hprof merge would await other ranks. */
static bool is_passed_on(const char *variable, bool is_confined)
{
	static const char *const names[] = { "LD_LIBRARY_PATH=", "TMPDIR=", "ASAN_OPTIONS=" };
	static const char *const own[] = { "HOME=", "XDG_CACHE_HOME=", "HPROF_CACHE",
					   "DEBUGINFOD_" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(variable, names[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (text_starts_with(variable, own[i]))
			return !is_confined;
	return false;
}

static int become_hprof(void *context)
{
	const struct packing *packing = context;
	SCOPED(drop_vector) VECTOR(char *) environment = { 0 };
	SCOPED(drop_fd) int program = open_hprof();
	bool is_ready = true;

	if (program < 0) {
		dprintf(STDERR_FILENO, "cannot open hprof: %m; install it beside hprofd\n");
		return EXIT_FAILURE;
	}
	for (char **variable = environ; *variable; variable++)
		if (is_passed_on(*variable, packing->is_confined))
			is_ready &= vector_push(&environment, *variable);
	if (packing->is_confined && !sandbox_give_up_privileges(CONFINED_MEMORY)) {
		dprintf(STDERR_FILENO, "root cannot become nobody here\n");
		return EXIT_FAILURE;
	}
	if (is_ready && vector_push(&environment, NULL))
		fexecve(program, (char **)packing->words, environment.items);
	dprintf(STDERR_FILENO, "cannot run hprof: %m\n");
	return EXIT_FAILURE;
}

static const char *last_words(struct buffer *said)
{
	static const char prefix[] = "hprof: ";

	if (text_ends_with(buffer_text(said), "\n"))
		said->size--;

	const char *text = buffer_text(said), *newline = strrchr(text, '\n');
	const char *line = newline ? newline + 1 : text;

	return line + (text_starts_with(line, prefix) ? strlen(prefix) : 0);
}

static struct error *run(struct packing packing, int input, uint64_t deadline_ns, int *result)
{
	SCOPED(child_free) struct child child = { 0 };
	SCOPED(drop_fd) int output = file_open_scratch();

	if (output < 0)
		return error_os(errno, "cannot create a temporary file");
	TRY(child_start(&child, (struct child_streams){ input, output, CHILD_PIPE }, become_hprof,
			&packing));
	if (!child_listen(&child, deadline_ns, -1))
		return error_new("hprof %s takes too long; raise --upload-timeout",
				 packing.words[1]);
	if (child.status < 0)
		return error_new("hprof %s was killed", packing.words[1]);
	if (child.status)
		return error_new("%s", last_words(&child.said));
	*result = take_fd(&output);
	return NULL;
}

struct error *packer_merge(const char *directory, uint64_t deadline_ns, int *merged_fd)
{
	const char *const words[] = { "hprof", "merge", "-o", "-", "--", directory, NULL };

	return run((struct packing){ words, false }, CHILD_NOTHING, deadline_ns, merged_fd);
}

struct error *packer_archive(const struct upload_options *options, int fd, uint64_t deadline_ns,
			     int *archive_fd)
{
	const char *const words[] = {
		"hprof", "archive", "-o",
		"-",	 "-",	    options->contents == UPLOAD_SOURCES ? NULL : "--no-sources",
		NULL,
	};

	lseek(fd, 0, SEEK_SET);
	return run((struct packing){ words, options->distrusts_paths }, fd, deadline_ns,
		   archive_fd);
}
