// SPDX-License-Identifier: GPL-2.0-only
/* Reads the PMUs from sysfs. What cannot be read is taken not to be there. */
#include "events/pmu.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/directory.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_BYTES (64 * KIB)
#define UNCORE_PREFIX "uncore_"

static VECTOR(struct pmu) pmus;

static const char *path_of(const char *pmu, const char *folder, const char *file, struct buffer *to)
{
	buffer_printf(to, "%s/bus/event_source/devices/%s/%s%s",
		      secure_getenv("SYSFS_PATH") ?: "/sys", pmu, folder, file);
	return buffer_text(to);
}

/* The first line, which the caller frees; or NULL. */
static char *read_line(const char *pmu, const char *folder, const char *file)
{
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_error)
	struct error *error = file_read(path_of(pmu, folder, file, &path), MAX_FILE_BYTES, &text);

	return error ? NULL : strndup(buffer_text(&text), strcspn(buffer_text(&text), "\r\n"));
}

static DIR *open_folder(const char *pmu, const char *folder)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	return opendir(path_of(pmu, folder, "", &path));
}

static void add_pmu(const char *name)
{
	SCOPED(drop_memory) char *type = read_line(name, "", "type");
	struct pmu pmu = { .kind = PMU_CORE };
	uint64_t number;

	if (!type || !text_to_count(type, &number) || number > UINT32_MAX ||
	    snprintf(pmu.name, sizeof(pmu.name), "%s", name) >= (int)sizeof(pmu.name))
		return;
	pmu.type = number;
	pmu.cpus = read_line(name, "", "cpus");
	if (!pmu.cpus && strcmp(name, "cpu") != 0) {
		pmu.cpus = read_line(name, "", "cpumask");
		pmu.kind = pmu.cpus ? PMU_UNCORE : PMU_OTHER;
	}

	/* A kind of core that is switched off keeps its PMU. */
	if ((pmu.cpus && !*pmu.cpus) || !vector_push(&pmus, pmu))
		free(pmu.cpus);
}

static int compare_pmus(const void *left, const void *right)
{
	const struct pmu *a = left, *b = right;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (a->kind == PMU_CORE && a->cpus && b->cpus && strcmp(a->cpus, b->cpus) != 0)
		return strverscmp(a->cpus, b->cpus);
	return strverscmp(a->name, b->name);
}

static void read_pmus(void)
{
	static bool read;

	if (read)
		return;
	read = true;

	SCOPED(drop_directory) DIR *devices = open_folder("", "");

	for (const struct dirent *entry; devices && (entry = readdir(devices));)
		if (entry->d_name[0] != '.')
			add_pmu(entry->d_name);
	vector_sort(&pmus, compare_pmus);
}

const struct pmu *pmu_next(const struct pmu *pmu)
{
	read_pmus();

	size_t index = pmu ? (size_t)(pmu - pmus.items) + 1 : 0;

	return index < pmus.count ? &pmus.items[index] : NULL;
}

unsigned int pmu_core_types(void)
{
	unsigned int count = 0;

	pmu_for_each_core(core)
		count++;
	return count;
}

void pmu_describe_cores(struct buffer *to)
{
	pmu_for_each_core(core)
		buffer_printf(to, "%s%s on CPUs %s", core == pmus.items ? "" : ", ", core->name,
			      core->cpus ?: "unknown");
}

const struct pmu *pmu_of_type(uint32_t type)
{
	pmu_for_each(pmu)
		if (pmu->type == type)
			return pmu;
	return NULL;
}

size_t pmu_stem_length(const struct pmu *pmu)
{
	size_t whole = strlen(pmu->name), length = whole;

	while (length && isdigit((unsigned char)pmu->name[length - 1]))
		length--;
	return length > 1 && length < whole && pmu->name[length - 1] == '_' ? length - 1 : whole;
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	size_t stem = pmu_stem_length(pmu);
	size_t prefix = text_starts_with(pmu->name, UNCORE_PREFIX) ? strlen(UNCORE_PREFIX) : 0;
	char name[PMU_NAME_SIZE];

	snprintf(name, sizeof(name), "%.*s", (int)stem, pmu->name);
	prefix = MIN(prefix, stem);
	return !fnmatch(pattern, pmu->name, FNM_CASEFOLD) || !strcasecmp(pattern, name) ||
	       !fnmatch(pattern, pmu->name + prefix, FNM_CASEFOLD) ||
	       !strcasecmp(pattern, name + prefix);
}

static int compare_files(const void *left, const void *right)
{
	return strcmp(((const struct pmu_file *)left)->name,
		      ((const struct pmu_file *)right)->name);
}

/* A server has a hundred PMUs, so each one's folders wait until they are needed. */
static const struct pmu_files *read_files(const char *pmu, const char *folder,
					  struct pmu_files *files)
{
	if (files->read)
		return files;
	files->read = true;

	SCOPED(drop_directory) DIR *directory = open_folder(pmu, folder);

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_name[0] == '.')
			continue;

		struct pmu_file file = { strdup(entry->d_name),
					 read_line(pmu, folder, entry->d_name) };

		if (!file.name || !file.text || !vector_push(&files->list, file)) {
			free(file.name);
			free(file.text);
		}
	}
	vector_sort(&files->list, compare_files);
	return files;
}

const struct pmu_files *pmu_formats(const struct pmu *pmu)
{
	return read_files(pmu->name, "format/", &pmus.items[pmu - pmus.items].formats);
}

const struct pmu_files *pmu_events(const struct pmu *pmu)
{
	return read_files(pmu->name, "events/", &pmus.items[pmu - pmus.items].events);
}

bool pmu_file_is_event(const struct pmu_file *file)
{
	static const char *const endings[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (text_ends_with(file->name, endings[i]))
			return false;
	return true;
}

const struct pmu_file *pmu_file_find(const struct pmu_files *files, const char *name)
{
	vector_for_each(file, &files->list)
		if (!strcasecmp(file->name, name))
			return file;
	return NULL;
}

bool pmu_list_has(const char *list, long number)
{
	for (char *end; isdigit((unsigned char)*list); list = end + (*end == ',')) {
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (first <= number && number <= last)
			return true;
	}
	return false;
}
