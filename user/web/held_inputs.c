// SPDX-License-Identifier: GPL-2.0-only
#include "web/held_inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

struct error *held_inputs_add(struct held_inputs *held, const char *name, int fd)
{
	if (vector_push(&held->inputs, (struct held_input){ name, fd }))
		return NULL;
	close(fd);
	return error_no_memory();
}

static struct error *add_copy(struct held_inputs *held, const char *path, int fd)
{
	SCOPED(buffer_free) struct buffer piece = { 0 };
	SCOPED(drop_fd) int copy = file_open_scratch();
	const char *name = strcmp(path, "-") ? path : "standard input";

	if (copy < 0)
		return error_os(errno, "cannot make a temporary copy of %s", name);
	do {
		piece.size = 0;
		TRY(file_read_some(fd, name, MIB, &piece));
		TRY(file_write_scratch(copy, name, piece.bytes, piece.size));
	} while (piece.size);
	return held_inputs_add(held, path, take_fd(&copy));
}

static int open_path(const char *path)
{
	return strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
}

struct error *held_inputs_add_path(struct held_inputs *held, const char *path)
{
	SCOPED(drop_fd) int fd = open_path(path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	if (S_ISREG(status.st_mode))
		return held_inputs_add(held, path, take_fd(&fd));
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
		return add_copy(held, path, fd);
	return NULL;
}

/* The copies share one position, which is safe as one reading ends before the next begins. */
static int open_held(void *context, const char *path)
{
	struct held_inputs *held = context;

	vector_for_each(input, &held->inputs) {
		if (strcmp(input->name, path) != 0)
			continue;
		return lseek(input->fd, 0, SEEK_SET) ? -1 : fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	}
	return open_path(path);
}

void held_inputs_attach(struct held_inputs *held, struct input_formats *formats)
{
	formats->open = open_held;
	formats->held = held;
}

void held_inputs_free(struct held_inputs *held)
{
	vector_for_each(input, &held->inputs)
		close(input->fd);
	vector_free(&held->inputs);
}
