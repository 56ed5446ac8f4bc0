// SPDX-License-Identifier: GPL-2.0-only
/* Gathers settings, and finds the libraries to preload beside this program. */
#include "recorder/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>

#include "base/buffer.h"

#define PRELOAD "LD_PRELOAD="

static char **find_setting(const struct environment *environment, const char *setting)
{
	vector_for_each(known, &environment->settings)
		if (!strncmp(*known, setting, strcspn(setting, "=") + 1))
			return known;
	return NULL;
}

static struct error *set(struct environment *environment, const char *setting)
{
	TRY_ALLOC(vector_reserve(&environment->settings, environment->settings.count + 2));

	char **known = find_setting(environment, setting), *copy = strdup(setting);

	TRY_ALLOC(copy);
	if (known)
		free(*known);
	else
		known = &environment->settings.items[environment->settings.count++];
	*known = copy;
	environment->settings.items[environment->settings.count] = NULL;
	return NULL;
}

struct error *environment_set(struct environment *environment, char *const *settings)
{
	for (; settings && *settings; settings++)
		TRY(set(environment, *settings));
	return NULL;
}

static struct error *append_library(struct environment *environment, const char *library,
				    struct buffer *list)
{
	SCOPED(drop_memory) char *program = realpath("/proc/self/exe", NULL);
	SCOPED(buffer_free) struct buffer wanted = { 0 };

	if (!program)
		return error_os(errno, "cannot find hprof's own file through /proc");
	if (!strchr(library, '/'))
		buffer_printf(&wanted, "%s/../lib/hprof/", dirname(program));
	buffer_printf(&wanted, "%s", library);

	SCOPED(drop_memory) char *path = realpath(buffer_text(&wanted), NULL);
	SCOPED(drop_fd) int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_coded(errno, "cannot open %s: %s; install it together with hprof",
				   buffer_text(&wanted), strerror(errno));

	/* LD_PRELOAD has no way to quote these. */
	if (!strpbrk(path, " :$")) {
		buffer_printf(list, "%s", path);
		return NULL;
	}

	/* Through its directory, where $ORIGIN must lead for it to find what it needs. */
	const char *name = strrchr(path, '/');

	if (strpbrk(name, " :$")) {
		name = "";
	} else {
		SCOPED(drop_memory) char *directory = strndup(path, name + 1 - path);

		TRY_ALLOC(directory);
		close(fd);
		fd = open(directory, O_PATH | O_CLOEXEC);
		if (fd < 0)
			return error_os(errno, "cannot open %s", directory);
	}
	buffer_printf(list, "/proc/%d/fd/%d%s", getpid(), fd, name);
	TRY_ALLOC(vector_push(&environment->libraries, fd));
	fd = -1;
	return NULL;
}

struct error *environment_preload(struct environment *environment, const char *const *libraries)
{
	SCOPED(buffer_free) struct buffer list = { 0 };
	char **known = find_setting(environment, PRELOAD);

	if (!libraries || !*libraries)
		return NULL;
	buffer_printf(&list, PRELOAD "%s",
		      known ? *known + strlen(PRELOAD) : getenv("LD_PRELOAD") ?: "");
	for (; *libraries; libraries++) {
		if (list.size > strlen(PRELOAD))
			buffer_put_u8(&list, ':');
		TRY(append_library(environment, *libraries, &list));
	}
	buffer_text(&list);
	TRY_ALLOC(!list.failed);
	return set(environment, buffer_text(&list));
}

void environment_free(struct environment *environment)
{
	vector_for_each(setting, &environment->settings)
		free(*setting);
	vector_for_each(fd, &environment->libraries)
		drop_fd(fd);
	vector_free(&environment->settings);
	vector_free(&environment->libraries);
}
