// SPDX-License-Identifier: GPL-2.0-only
/* Two buffers take turns: one is being written while the other fills. */
#include "recorder/output.h"

#include <errno.h>

static struct error *write_rest(struct output *output)
{
	int64_t offset =
		output->start < 0 ? LOOP_NO_OFFSET : output->start + (int64_t)output->written;

	return loop_write(output->loop, &output->request, output->fd,
			  output->sending.bytes + output->sent, output->sending.size - output->sent,
			  offset);
}

static struct error *write_failed(const struct output *output, int code)
{
	errno = code;
	return error_coded(code, "cannot write %s: %m; what it holds is readable; %s", output->path,
			   code == ENOSPC || code == EDQUOT || code == EFBIG
				   ? "make room, or record elsewhere with -o"
				   : "record elsewhere with -o");
}

static struct error *wrote(struct loop_request *request, long result)
{
	struct output *output = container_of(request, struct output, request);

	if (result == -EINTR || result == -EAGAIN)
		return write_rest(output);
	if (result <= 0)
		return write_failed(output, result ? (int)-result : ENOSPC);

	output->sent += result;
	output->written += result;
	if (output->sent < output->sending.size)
		return write_rest(output);
	output->sent = output->sending.size = 0;
	return output_send(output);
}

void output_init(struct output *output, struct loop *loop, int fd, const char *path)
{
	*output = (struct output){ .loop = loop, .fd = fd, .path = path, .request.done = wrote };
	output->start = lseek(fd, 0, SEEK_CUR);
}

struct error *output_send(struct output *output)
{
	if (output->sending.size || !output->pending.size)
		return NULL;

	struct buffer spare = output->sending;

	output->sending = output->pending;
	output->pending = spare;
	return write_rest(output);
}

size_t output_backlog(const struct output *output)
{
	return output->pending.size + output->sending.size - output->sent;
}

void output_free(struct output *output)
{
	loop_cancel(output->loop, &output->request);
	buffer_free(&output->pending);
	buffer_free(&output->sending);
}
