// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for the functions that start a program, so that it loads the runtime whatever
 * environment the job gives it, or else is reported. They may run in the child of a vfork(),
 * so they allocate only on the stack.
 */
#include <spawn.h>
#include <stdarg.h>

#include "runtime/link.h"
#include "runtime/next.h"
#include "runtime/signals.h"
#include "runtime/system.h"
#include "source/signal_program.h"

#define PRELOAD "LD_PRELOAD="
#define DEFAULT_PATH "/bin:/usr/bin"

enum launch_kind {
	BY_PATH,
	BY_SEARCH,
	BY_DESCRIPTOR,
	BY_FOLDER,
	SPAWN_BY_PATH,
	SPAWN_BY_SEARCH
};

struct launch {
	enum launch_kind kind;
	const char *file;
	char *const *arguments;
	int fd, flags;
	pid_t *child;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static int start(const struct launch *launch, char *const *environment)
{
	switch (launch->kind) {
	case BY_PATH:
		return NEXT(execve)(launch->file, launch->arguments, environment);
	case BY_SEARCH:
		return NEXT(execvpe)(launch->file, launch->arguments, environment);
	case BY_DESCRIPTOR:
		return NEXT(fexecve)(launch->fd, launch->arguments, environment);
	case BY_FOLDER:
		return (int)syscall(SYS_execveat, launch->fd, launch->file, launch->arguments,
				    environment, launch->flags);
	default:
		return (launch->kind == SPAWN_BY_PATH ? NEXT(posix_spawn) : NEXT(posix_spawnp))(
			launch->child, launch->file, launch->actions, launch->attributes,
			launch->arguments, environment);
	}
}

static enum signal_trouble inspect_in_path(const char *file)
{
	const char *folder = getenv("PATH") ?: DEFAULT_PATH;
	size_t size = strlen(file) + 1;

	for (size_t length;; folder += length + 1) {
		length = strcspn(folder, ":");
		if (length + size < PATH_MAX) {
			char path[length + 1 + size];

			memcpy(mempcpy(mempcpy(path, folder, length), "/", !!length), file, size);
			if (!access(path, X_OK))
				return signal_inspect_program(path);
		}
		if (!folder[length])
			return SIGNAL_TROUBLE_NONE;
	}
}

static enum signal_trouble inspect_at(unsigned int fd, const char *file)
{
	static const char folder[] = "/proc/self/fd/";
	size_t length = strnlen(file, PATH_MAX);
	char digits[16], *first = digits + sizeof(digits);
	char path[sizeof(folder) + sizeof(digits) + 1 + length];

	do
		*--first = (char)('0' + fd % 10);
	while (fd /= 10);

	char *end = mempcpy(stpcpy(path, folder), first, digits + sizeof(digits) - first);

	*(char *)mempcpy(mempcpy(end, "/", !!length), file, length) = '\0';
	return signal_inspect_program(path);
}

static enum signal_trouble inspect(const struct launch *launch)
{
	enum launch_kind kind = launch->kind;

	if ((kind == BY_SEARCH || kind == SPAWN_BY_SEARCH) && !strchr(launch->file, '/'))
		return inspect_in_path(launch->file);
	if ((kind == BY_DESCRIPTOR || kind == BY_FOLDER) && launch->fd >= 0 &&
	    launch->file[0] != '/')
		return inspect_at(launch->fd, launch->file);
	return signal_inspect_program(launch->file);
}

static bool is_setting(const char *text, const char *name)
{
	return !strncmp(text, name, strlen(name));
}

/* Writes the list without the runtime, and returns its end. */
static char *copy_other_libraries(char *to, const char *list)
{
	const char *library = recorder.directory->library;

	for (char *first = to; *list;) {
		size_t length = strcspn(list, ": ");

		if (length && (length != strlen(library) || memcmp(list, library, length) != 0))
			to = mempcpy(stpcpy(to, to == first ? "" : ":"), list, length);
		list += length + !!list[length];
	}
	return to;
}

static bool is_in_place(const char *list)
{
	const char *found = strstr(list, basename(recorder.directory->library));

	if (!found || !signal_library_leads(&recorder.settings))
		return found;
	return found < list + strcspn(list, ": ");
}

/* The loader of a program that cannot load the runtime would complain on the job's stderr. */
static int start_with_environment(const struct launch *launch, char *const *given, bool loads)
{
	const char *library = recorder.directory->library, *list = "";
	bool has_variable = false;
	size_t count = 0;

	for (; given && given[count]; count++) {
		if (is_setting(given[count], PRELOAD))
			list = given[count] + strlen(PRELOAD);
		has_variable |= is_setting(given[count], SIGNAL_VARIABLE "=");
	}
	/* An hprof inside the job has its own recorder, and its own runtime in the list. */
	if (loads ? has_variable && is_in_place(list) : !strstr(list, library))
		return start(launch, given);

	char preload[sizeof(PRELOAD) + strlen(list) + 1 + strlen(library)];
	const bool leads = loads && signal_library_leads(&recorder.settings);
	char *first = stpcpy(preload, PRELOAD);
	char *others = leads ? stpcpy(stpcpy(first, library), ":") : first;
	char *end = copy_other_libraries(others, list);
	char *environment[count + 3], **to = environment;

	*end = '\0';
	if (leads && end == others)
		end[-1] = '\0';
	if (loads && !leads)
		stpcpy(stpcpy(end, end == first ? "" : ":"), library);
	for (size_t i = 0; i < count; i++)
		if (!is_setting(given[i], PRELOAD))
			*to++ = given[i];
	if (*first)
		*to++ = preload;
	if (loads && !has_variable)
		*to++ = recorder.variable;
	*to = NULL;
	return start(launch, environment);
}

/* After a change of user or root, the runtime's file may be out of reach. */
static bool can_load(enum signal_trouble trouble)
{
	return trouble != SIGNAL_TROUBLE_FOREIGN && trouble != SIGNAL_TROUBLE_OTHER_LIBC &&
	       trouble != SIGNAL_TROUBLE_UNREACHABLE && link_is_up();
}

/* Else the recorder would take an exec for a death. */
static void foretell(const struct launch *launch, enum signal_fate fate)
{
	if (launch->kind < SPAWN_BY_PATH && current && current->channel.shared && link_is_ours())
		current->channel.shared->fate = fate;
}

static int launch_program(const struct launch *launch, char *const *environment)
{
	runtime_start();
	if (!recorder.directory)
		return start(launch, environment);

	enum signal_trouble trouble = inspect(launch);
	const char *name =
		*launch->file || !launch->arguments ? launch->file : launch->arguments[0];

	if (!trouble && !link_is_reachable())
		trouble = SIGNAL_TROUBLE_UNREACHABLE;
	/* From another network namespace, only the channel still leads to the recorder. */
	if (trouble && !link_report(trouble, name ?: "") && current && current->channel.shared &&
	    link_is_ours())
		current->channel.shared->counts.cut_off++;

	/* The new program inherits the mask that the job believes in. */
	uint64_t mask = sys_mask(SIG_BLOCK, 0);

	if (current)
		sys_mask(SIG_SETMASK, signals_job_mask(current, mask));

	foretell(launch, SIGNAL_FATE_EXEC);

	int result = start_with_environment(launch, environment, can_load(trouble));

	foretell(launch, SIGNAL_FATE_UNKNOWN);
	sys_restore_mask(&mask);
	return result;
}

static int execute(enum launch_kind kind, const char *file, char *const *arguments,
		   char *const *environment)
{
	return launch_program(
		&(struct launch){ .kind = kind, .file = file, .arguments = arguments },
		environment);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	return execute(BY_PATH, path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return execute(BY_PATH, path, arguments, environ);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	return execute(BY_SEARCH, file, arguments, environment);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
	return execute(BY_SEARCH, file, arguments, environ);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	const struct launch launch = { BY_DESCRIPTOR, "", arguments, .fd = fd };

	return launch_program(&launch, environment);
}

EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const environment[],
		    int flags)
{
	const struct launch launch = { BY_FOLDER, path, arguments, .fd = fd, .flags = flags };

	return launch_program(&launch, environment);
}

static int execute_list(enum launch_kind kind, const char *file, const char *first, va_list rest,
			bool has_environment)
{
	size_t count = 0;
	va_list counted;

	va_copy(counted, rest);
	for (const char *word = first; word; word = va_arg(counted, const char *))
		count++;
	va_end(counted);

	char *arguments[count + 1];

	arguments[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(rest, char *);
	return execute(kind, file, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXECUTE_LIST(name, kind, has_environment)                                    \
	EXPORT int name(const char *file, const char *first, ...)                    \
	{                                                                            \
		va_list rest;                                                        \
                                                                                     \
		va_start(rest, first);                                               \
		int result = execute_list(kind, file, first, rest, has_environment); \
		va_end(rest);                                                        \
		return result;                                                       \
	}

EXECUTE_LIST(execl, BY_PATH, false)
EXECUTE_LIST(execle, BY_PATH, true)
EXECUTE_LIST(execlp, BY_SEARCH, false)

#define SPAWN(name, kind)                                                                          \
	EXPORT int name(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions, \
			const posix_spawnattr_t *attributes, char *const arguments[],              \
			char *const environment[])                                                 \
	{                                                                                          \
		const struct launch launch = { kind, file,  arguments, 0,                          \
					       0,    child, actions,   attributes };               \
                                                                                                   \
		return launch_program(&launch, environment);                                       \
	}

SPAWN(posix_spawn, SPAWN_BY_PATH)
SPAWN(posix_spawnp, SPAWN_BY_SEARCH)
