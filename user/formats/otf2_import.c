// SPDX-License-Identifier: GPL-2.0-only
/*
 * libotf2 trusts its input, so a child process runs it and makes a recording of the archive. That
 * comes through a pipe only once it is whole.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/progress.h"
#include "base/text.h"
#include "formats/copier.h"
#include "formats/importers.h"
#include "formats/otf2_archive.h"

/* After a chunk's type and its byte order. */
#define MAGIC "OTF2"
#define MAGIC_OFFSET 2

/* In memory that the child shares. */
struct verdict {
	bool is_given;
	uint64_t size;
	int code;
	char failure[4096];
};

struct conversion {
	struct input_formats formats;
	struct import import;
	struct verdict *verdict;
};

static bool recognises(const uint8_t *head, size_t size)
{
	return size >= MAGIC_OFFSET + sizeof(MAGIC) &&
	       !memcmp(head + MAGIC_OFFSET, MAGIC, sizeof(MAGIC));
}

bool otf2_find_anchor(int directory_fd, char name[NAME_MAX + 1])
{
	SCOPED(drop_fd) int fd = openat(directory_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	size_t anchors = 0, recordings = 0;

	if (!listing)
		return false;
	for (const struct dirent *entry; !recordings && (entry = readdir(listing));) {
		recordings += text_ends_with(entry->d_name, ".hprof");
		if (text_ends_with(entry->d_name, OTF2_ANCHOR_SUFFIX) && entry->d_type != DT_DIR &&
		    !anchors++)
			snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
	}
	fd = -1;
	closedir(listing);
	return anchors == 1 && !recordings;
}

static struct error *read_directly(const struct input_formats *formats, UNUSED int fd,
				   UNUSED const char *name, const struct recording_visitor *visitor,
				   void *context, struct recording_summary *summary)
{
	const struct conversion *conversion =
		container_of(formats, const struct conversion, formats);
	struct import import = conversion->import;

	*summary = (struct recording_summary){ .finished = true };
	import.visitor = visitor;
	import.context = context;
	import.summary = summary;
	TRY(otf2_read_archive(&import));
	conversion->verdict->size = summary->file_size;
	return NULL;
}

static _Noreturn void convert(const struct import *import, int to, struct verdict *verdict)
{
	struct conversion conversion = { { .read = read_directly }, *import, verdict };
	struct copy_job job = { &import->path, 1, .formats = &conversion.formats };
	struct copy_result result;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	dup2(to, STDOUT_FILENO);
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	progress_stop();

	const struct error *error = copy_inputs(&job, "-", &result);

	if (error) {
		verdict->code = error->code;
		snprintf(verdict->failure, sizeof(verdict->failure), "%s", error->message);
	}
	verdict->is_given = true;
	_exit(0);
}

static struct error *read_from_child(struct import *import, struct verdict *verdict)
{
	int ends[2], status = 0;

	if (pipe2(ends, O_CLOEXEC))
		return error_os(errno, "cannot read %s", import->name);
	progress_begin(0, "reading %s", import->name);

	SCOPED(drop_fd) int from = ends[0], to = ends[1];
	pid_t child = fork();

	if (child < 0)
		return error_os(errno, "cannot start a process to read %s", import->name);
	if (!child) {
		drop_fd(&from);
		convert(import, to, verdict);
	}
	drop_fd(&to);

	SCOPED(drop_error)
	struct error *error = recording_read(from, import->name, import->visitor, import->context,
					     import->summary);

	drop_fd(&from);
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	if (verdict->code == EPIPE || (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE))
		return take(error);
	if (*verdict->failure)
		return error_coded(verdict->code, "%s", verdict->failure);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		return error_new("the process that read %s was killed; check for a lack of memory",
				 import->name);
	return verdict->is_given ? take(error) : otf2_damaged(import, "libotf2 crashes on it");
}

static struct error *read_otf2(struct import *import)
{
	TRY(import_check_siblings(import));

	struct error *error = otf2_load();

	if (error)
		return error_wrap(error, "cannot read %s", import->name);
	if (!text_ends_with(import->path, OTF2_ANCHOR_SUFFIX) || import->file.was_packed)
		return error_coded(
			ENOTSUP,
			"%s is only the anchor of an OTF2 archive; name it as NAME" OTF2_ANCHOR_SUFFIX
			", unpacked and beside NAME.def and the directory NAME",
			import->name);

	struct verdict *verdict = mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	TRY_ALLOC(verdict != MAP_FAILED);
	error = read_from_child(import, verdict);
	import->summary->file_size = verdict->size;
	munmap(verdict, sizeof(*verdict));
	return error;
}

const struct importer otf2_importer = { .what = "OTF2",
					.recognises = recognises,
					.read = read_otf2 };
