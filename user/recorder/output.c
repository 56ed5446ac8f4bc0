// SPDX-License-Identifier: GPL-2.0-only
/* Two buffers take turns: one is being written while the other fills. */
#include "recorder/output.h"

#include <errno.h>

/* An empty buffer that a slow or full disk has grown past this gives its memory back. */
#define MAX_IDLE_CAPACITY (4 * MIB)

static bool means_full(int code)
{
	return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

struct error *output_error(const struct output *output, int code)
{
	errno = code;
	return error_coded(code, "cannot write %s: %m; %s", output->series->path,
			   means_full(code)
				   ? "make room, or record elsewhere with -o"
				   : "what it holds is readable; record elsewhere with -o");
}

static void found_full(struct output *output, int code)
{
	output->full = code;
	output->made_room = code != EFBIG && budget_make_room(&output->series->budget);
}

static struct error *write_rest(struct output *output)
{
	struct error *error = output->series->fd < 0 ? series_create_file(output->series) : NULL;

	if (error && means_full(error->code)) {
		found_full(output, error->code);
		error_free(error);
		return NULL;
	}
	TRY(error);

	int64_t offset =
		output->start < 0 ? LOOP_NO_OFFSET : output->start + (int64_t)output->written;

	return loop_write(output->loop, &output->request, output->series->fd,
			  output->sending.bytes + output->sent, output->sending.size - output->sent,
			  offset);
}

static struct error *wrote(struct loop_request *request, long result)
{
	struct output *output = container_of(request, struct output, request);
	const int code = result ? (int)-result : ENOSPC;

	if (code == EINTR || code == EAGAIN)
		return write_rest(output);
	if (means_full(code)) {
		found_full(output, code);
		return NULL;
	}
	if (result < 0)
		return output_error(output, code);

	output->sent += result;
	output->written += result;
	if (output->sent < output->sending.size)
		return write_rest(output);
	output->sent = output->sending.size = 0;
	if (output->sending.capacity > MAX_IDLE_CAPACITY)
		buffer_free(&output->sending);
	if (!output->pending.size)
		output->full = 0;
	return output_send(output);
}

void output_init(struct output *output, struct loop *loop, struct series *series)
{
	*output = (struct output){ .loop = loop, .series = series, .request.done = wrote };
	if (series->fd >= 0)
		output->start = lseek(series->fd, 0, SEEK_CUR);
}

struct error *output_send(struct output *output)
{
	if (output->request.in_flight || !output_backlog(output))
		return NULL;
	if (!output->sending.size) {
		struct buffer spare = output->sending;

		output->sending = output->pending;
		output->pending = spare;
	}
	return write_rest(output);
}

size_t output_backlog(const struct output *output)
{
	return output->pending.size + output->sending.size - output->sent;
}

bool output_is_stuck(const struct output *output)
{
	return output->full && !output->request.in_flight;
}

static bool overwrite(int fd, const struct buffer *bytes, off_t at)
{
	return pwrite(fd, bytes->bytes, bytes->size, at) == (ssize_t)bytes->size;
}

/*
 * Overwriting needs no new blocks, whereas another program may take those that truncating frees.
 * That is left for file systems that copy on write.
 */
bool output_replace_end(struct output *output, uint64_t offset, const struct buffer *end)
{
	const int fd = output->series->fd;
	const off_t at = output->start + (off_t)offset;

	/* An inherited descriptor is appended to, and what it leads to is not ours to cut. */
	if (fd < 0 || !output->series->is_file)
		return false;
	if (!overwrite(fd, end, at) && (ftruncate(fd, at) || !overwrite(fd, end, at)))
		return false;
	if (ftruncate(fd, at + (off_t)end->size))
		return false;
	output->written = offset + end->size;
	output->pending.size = output->sending.size = output->sent = 0;
	return true;
}

void output_free(struct output *output)
{
	loop_cancel(output->loop, &output->request);
	buffer_free(&output->pending);
	buffer_free(&output->sending);
}
