// SPDX-License-Identifier: GPL-2.0-only
/* Numbers, times, sizes, CPUs and cgroups, as users type them. */
#include "cmd/option_values.h"

#include <ctype.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/format.h"

#define MAX_SECONDS 1e9
#define MAX_BYTES 1e18

struct error *option_count(const char *flag, const char *text, uint64_t most, uint64_t *count)
{
	SCOPED(buffer_free) struct buffer limit = { 0 };

	if (text_to_count(text, count) && *count && *count <= most)
		return NULL;
	return error_new("%s takes a whole number from 1 to %s, not '%s'", flag,
			 text_put_count(&limit, most), text);
}

struct error *option_pid(const char *text, pid_t *pid)
{
	uint64_t number;

	if (*pid || strchr(text, ','))
		return error_new("-p takes one process; give their common parent, or use -a");
	TRY(option_count("-p", text, INT_MAX, &number));
	*pid = (pid_t)number;
	return NULL;
}

struct error *option_duration(const char *flag, const char *text, uint64_t *duration_ns)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 },     { "ms", 0.001 }, { "s", 1 },    { "m", 60 },
		      { "min", 60 }, { "h", 3600 },   { "d", 86400 } };
	char *unit;
	double number = strtod(text, &unit), seconds = 0;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcmp(unit, units[i].name))
			seconds = number * units[i].seconds;
	if (!(seconds > 0 && seconds <= MAX_SECONDS))
		return error_new("%s takes a time such as 10, 0.5, 200ms, 5m or 2h, not '%s'", flag,
				 text);
	*duration_ns = MAX((uint64_t)(seconds * NS_PER_S), 1);
	return NULL;
}

/* 0 for what is no unit. */
static uint64_t size_unit(const char *name)
{
	static const char letters[] = "BKMGT";
	const char *letter = *name ? strchr(letters, toupper((unsigned char)*name)) : NULL;

	if (!letter)
		return 0;
	if (name[1] && (letter == letters ||
			(strcasecmp(name + 1, "B") != 0 && strcasecmp(name + 1, "iB") != 0)))
		return 0;
	return UINT64_C(1) << 10 * (letter - letters);
}

struct error *option_size(const char *flag, const char *text, uint64_t *bytes)
{
	char *unit;
	double size = strtod(text, &unit);

	size *= (double)size_unit(unit);
	if (!(size >= 1 && size <= MAX_BYTES))
		return error_new("%s takes a size with its unit, such as 500M or 1.5G, not '%s'",
				 flag, text);
	*bytes = (uint64_t)size;
	return NULL;
}

/* One that is offline may come online while the recording runs. */
static struct error *check_cpus_exist(const cpu_set_t *set, size_t size)
{
	SCOPED(buffer_free) struct buffer list = { 0 };
	SCOPED(drop_memory) cpu_set_t *possible = malloc(size);

	TRY_ALLOC(possible);
	error_free(file_read("/sys/devices/system/cpu/possible", 64 * KIB, &list));
	if (!list.size)
		buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	if (!cpu_list_parse(buffer_text(&list), possible, size))
		return NULL;
	list.size = 0;
	for (size_t cpu = 0; cpu < size * CHAR_BIT; cpu++)
		if (CPU_ISSET_S(cpu, size, set) && !CPU_ISSET_S(cpu, size, possible))
			return error_new("there is no CPU %zu; give -C some of %s", cpu,
					 cpu_list_put(&list, possible, size));
	return NULL;
}

struct error *option_cpus(const char *text, cpu_set_t **set, size_t *set_size)
{
	const size_t size = CPU_ALLOC_SIZE(MAX_CPUS);
	SCOPED(drop_memory) cpu_set_t *named = malloc(size);

	TRY_ALLOC(named);
	if (!cpu_list_parse(text, named, size))
		return error_new("-C takes a list of CPUs such as 0,2-5, not '%s'", text);
	TRY(check_cpus_exist(named, size));
	if (*set)
		CPU_OR_S(size, *set, *set, named);
	else
		*set = take(named);
	*set_size = size;
	return NULL;
}

static bool is_cgroup(const char *path)
{
	struct statfs system;
	struct stat status;

	return !statfs(path, &system) && system.f_type == CGROUP2_SUPER_MAGIC &&
	       !stat(path, &status) && S_ISDIR(status.st_mode);
}

static struct error *put_cgroup_root(struct buffer *to)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	for (const struct mntent *mount; mounts && !to->size && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup2"))
			buffer_printf(to, "%s", mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	if (to->size)
		return NULL;
	return error_new(
		"-G needs cgroup2, which is not mounted; run `mount -t cgroup2 none DIRECTORY`");
}

struct error *option_cgroup(const char *name, char **directory)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	if (*directory || !*name)
		return error_new("-G takes one cgroup; for several, give their common parent");
	if (*name == '/' && is_cgroup(name)) {
		buffer_printf(&path, "%s", name);
	} else {
		TRY(put_cgroup_root(&path));
		buffer_printf(&path, "/%s", name + strspn(name, "/"));
	}
	if (is_cgroup(buffer_text(&path)) && (*directory = realpath(buffer_text(&path), NULL)))
		return NULL;
	return error_new(
		"there is no cgroup %s; give -G one name, as it follows 0:: in /proc/PID/cgroup",
		buffer_text(&path));
}

struct error *option_path(const char *flag, const char *text, const char **path)
{
	*path = text;
	return *text ? NULL : error_new("%s needs a path", flag);
}

struct error *option_tag(const char *text, size_t *name_length)
{
	*name_length = strcspn(text, "=");
	if (!*name_length || !text[*name_length])
		return error_new("--tag takes NAME=VALUE, not '%s'", text);
	return NULL;
}
