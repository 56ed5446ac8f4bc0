/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Letters between the processes that share an analysis. They work in rounds: each sends what it
 * has, all deliver, and each reads what it got. A process that is alone writes to itself, so the
 * same code gives the same result for any number.
 *
 * A letter is a struct as it lies in memory, so all processes are of one build. Those of a round
 * are of one type, and those from one process keep their order.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Zeroed, it is that of a process that is alone. */
struct post {
	uint32_t index, count;

	/* All call it together. It fills the empty in[i] with what process i has in out[index]. */
	struct error *(*exchange)(void *context, const struct buffer *out, struct buffer *in);
	void *context;

	struct buffer *out, *in; /* by process */
};

/* Before anything is sent. */
MUST_CHECK struct error *post_open(struct post *post);
void post_close(struct post *post);

/* Running out of memory is sticky, and the delivery reports it. */
#define post_send(post, process, ...)                                         \
	do {                                                                  \
		__typeof__(__VA_ARGS__) letter_ = (__VA_ARGS__);              \
		buffer_put(&(post)->out[process], &letter_, sizeof(letter_)); \
	} while (0)

/* Ends a round. The letters of the round before are gone. */
MUST_CHECK struct error *post_deliver(struct post *post);

/* Over what was delivered. The body may send, and `sender` is the process to answer. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define post_for_each(type, letter, sender, post)                                          \
	for (uint32_t sender = 0; sender < (post)->count; sender++)                        \
		for (const type *letter = (const void *)(post)->in[sender].bytes;          \
		     letter && (const uint8_t *)(letter + 1) <=                            \
				       (post)->in[sender].bytes + (post)->in[sender].size; \
		     letter++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A round of its own each: every process gets the sum, or the greatest, of all their values. */
MUST_CHECK struct error *post_sum(struct post *post, uint64_t *value);
MUST_CHECK struct error *post_greatest(struct post *post, uint64_t *value);
