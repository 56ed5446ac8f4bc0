// SPDX-License-Identifier: GPL-2.0-only
/* Findings about debug files and the cache. They search as a report does, but download nothing. */
#include <limits.h>
#include <link.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/doctor_findings.h"
#include "image/locate.h"

static bool has_debug_information(const struct image_request *request)
{
	struct image_files files = { 0 };
	struct places places = { 0 };
	SCOPED(drop_error)
	struct error *error = places_init(&places, &(struct image_search){ 0 }, request->path);

	error = error ?: image_files_locate(request, &places, &files);

	bool found = !error && image_files_have_dwarf(&files);

	image_files_close(&files);
	places_free(&places);
	return found;
}

static int find_libc(struct dl_phdr_info *object, size_t size UNUSED, void *context)
{
	struct image_request *libc = context;

	if (!text_starts_with(path_name(object->dlpi_name), "libc.so"))
		return 0;
	libc->path = object->dlpi_name;
	for (int i = 0; i < object->dlpi_phnum && libc->id.kind == IMAGE_ID_NONE; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_NOTE)
			libc->id = image_id_from_notes(
				(void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz);
	}
	return 1;
}

static void examine_libc(struct findings *findings)
{
	struct image_request libc = { .kind = IMAGE_FILE, .image_fd = -1, .debug_fd = -1 };

	if (dl_iterate_phdr(find_libc, &libc) && has_debug_information(&libc))
		findings_add(findings, "libc_symbols", FINDING_OK, NULL,
			     "the C library's debug information is here");
	else
		findings_add(
			findings, "libc_symbols", FINDING_WARNING,
			"install its debug package; on Debian, sudo apt-get install libc6-dbg",
			"the C library has no debug information, so its inner functions, such as memcpy's, have no names");
}

static void examine_kernel(struct findings *findings)
{
	SCOPED(buffer_free) struct buffer notes = { 0 };
	SCOPED(buffer_free) struct buffer fix = { 0 };
	struct utsname system = { 0 };

	uname(&system);
	error_free(file_read("/sys/kernel/notes", MIB, &notes));

	const struct image_request kernel = {
		.kind = IMAGE_KERNEL,
		.path = "[kernel]",
		.id = image_id_from_notes(buffer_text(&notes), notes.size),
		.kernel_release = system.release,
		.image_fd = -1,
		.debug_fd = -1,
	};

	buffer_printf(
		&fix,
		"install its debug package; on Debian, sudo apt-get install linux-image-%s-dbg",
		system.release);
	if (has_debug_information(&kernel))
		findings_add(findings, "kernel_symbols", FINDING_OK, NULL,
			     "the kernel's debug information is here");
	else
		findings_add(findings, "kernel_symbols", FINDING_NOTE, buffer_text(&fix),
			     "the kernel has no debug information, so its functions have no lines");
}

static void examine_cache(struct findings *findings)
{
	char folder[PATH_MAX];
	uint64_t capacity;
	SCOPED(drop_error) struct error *problem = image_cache_check(folder, &capacity);

	if (problem)
		findings_add_error(findings, "cache", FINDING_WARNING, "set HPROF_CACHE", problem);
	else
		findings_add(findings, "cache", FINDING_OK, NULL,
			     "%s keeps up to %g MB of profiled binaries", folder,
			     (double)capacity / 1e6);
}

void findings_of_files(struct findings *findings)
{
	examine_libc(findings);
	examine_kernel(findings);
	examine_cache(findings);
}
