// SPDX-License-Identifier: GPL-2.0-only
#include "trace/post.h"

#include <stdlib.h>
#include <sys/param.h>

struct error *post_open(struct post *post)
{
	post->count = MAX(post->count, 1);
	post->out = calloc(post->count, sizeof(*post->out));
	post->in = calloc(post->count, sizeof(*post->in));
	TRY_ALLOC(post->out && post->in);
	return NULL;
}

static void empty(const struct post *post, struct buffer *boxes)
{
	for (uint32_t i = 0; boxes && i < post->count; i++)
		buffer_free(&boxes[i]);
}

void post_close(struct post *post)
{
	empty(post, post->out);
	empty(post, post->in);
	free(post->out);
	free(post->in);
	post->out = post->in = NULL;
}

struct error *post_deliver(struct post *post)
{
	for (uint32_t i = 0; i < post->count; i++)
		TRY_ALLOC(!post->out[i].failed);
	empty(post, post->in);
	if (post->count == 1) {
		*post->in = *post->out;
		*post->out = (struct buffer){ 0 };
		return NULL;
	}
	TRY(post->exchange(post->context, post->out, post->in));
	empty(post, post->out);
	return NULL;
}

static struct error *tell_all(struct post *post, uint64_t value)
{
	for (uint32_t i = 0; i < post->count; i++)
		post_send(post, i, value);
	return post_deliver(post);
}

struct error *post_sum(struct post *post, uint64_t *value)
{
	TRY(tell_all(post, *value));
	*value = 0;
	post_for_each(uint64_t, part, sender, post)
		*value += *part;
	return NULL;
}

struct error *post_greatest(struct post *post, uint64_t *value)
{
	TRY(tell_all(post, *value));
	post_for_each(uint64_t, other, sender, post)
		*value = MAX(*value, *other);
	return NULL;
}
