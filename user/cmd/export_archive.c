// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/export_archive.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/message.h"
#include "base/progress.h"

#define ANCHOR EXPORT_ARCHIVE_NAME ".otf2"
#define DEEPEST 4

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static struct error *put_in_place(const char *draft, const char *out)
{
	SCOPED(drop_memory) char *moved_to = NULL;

	if (!rename(draft, out))
		return NULL;
	if (errno != ENOTEMPTY && errno != EEXIST)
		return error_os(errno, "cannot create the directory %s", out);

	SCOPED(drop_fd) int fd = open(out, O_PATH | O_CLOEXEC);

	if (faccessat(fd, ANCHOR, F_OK, 0))
		return error_new("%s is a directory with other things in it; name a new one", out);
	TRY(file_move_aside(out, &moved_to));
	message("the earlier %s is now %s", out, moved_to);
	return rename(draft, out) ? error_os(errno, "cannot create the directory %s", out) : NULL;
}

struct error *export_archive(const struct exporter *exporter, struct timeline *timeline,
			     const char *out)
{
	SCOPED(drop_memory) char *name = strdup(out);
	SCOPED(drop_memory) char *draft = NULL;
	mode_t mask = umask(0);

	umask(mask);
	TRY_ALLOC(name);
	for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
		name[--length] = '\0';
	TRY_ALLOC(asprintf(&draft, "%s.XXXXXX", name) >= 0);
	if (!mkdtemp(draft))
		return error_os(errno, "cannot create the directory %s", name);
	chmod(draft, 0777 & ~mask);
	signal(SIGXFSZ, SIG_IGN);

	struct error *error = exporter->write_archive(timeline, draft, name);

	progress_end();
	error = error ?: put_in_place(draft, name);
	if (error)
		nftw(draft, remove_entry, DEEPEST, FTW_DEPTH | FTW_PHYS);
	else
		message("wrote %s/" ANCHOR, name);
	return error;
}
