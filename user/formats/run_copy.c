// SPDX-License-Identifier: GPL-2.0-only
/* Defines what a sample names when it is first needed. */
#include "formats/run_copy.h"

static bool is_defined(const struct run_copy *copy, const struct renumbering *as)
{
	return as->number && as->segment == copy->ended_segments;
}

struct error *run_copy_thread(struct run_copy *copy, const struct recording_thread *thread)
{
	struct copied_thread kept = { .thread = *thread };

	TRY_ALLOC(kept.thread.name = strings_intern(&copy->names, thread->name));
	TRY_ALLOC(kept.thread.process_name = strings_intern(&copy->names, thread->process_name));
	TRY_ALLOC(vector_push(&copy->threads, kept));
	return NULL;
}

static struct error *define_stack(struct run_copy *copy, uint32_t *number)
{
	struct copied_stack *stacks = copy->stacks.items;
	uint32_t at = *number;

	for (; at && !is_defined(copy, &stacks[at - 1].as); at = stacks[at - 1].stack.parent)
		TRY_ALLOC(vector_push(&copy->path, at));
	*number = at ? stacks[at - 1].as.number : 0;
	while (copy->path.count) {
		struct copied_stack *next = &stacks[copy->path.items[--copy->path.count] - 1];
		bool is_new;
		uint32_t frame = writer_intern_frame(
			copy->writer, &copy->frames.items[next->stack.frame - 1], &is_new);

		*number = writer_intern_stack(copy->writer, *number, &frame, 1, &frame);
		next->as = (struct renumbering){ copy->ended_segments, *number };
	}
	return NULL;
}

uint32_t run_copy_thread_number(struct run_copy *copy, uint32_t number)
{
	struct copied_thread *thread = &copy->threads.items[number - 1];

	if (!is_defined(copy, &thread->as))
		thread->as =
			(struct renumbering){ copy->ended_segments,
					      writer_put_thread(copy->writer, &thread->thread) };
	return thread->as.number;
}

struct error *run_copy_sample(struct run_copy *copy, const struct recording_sample *sample)
{
	struct recording_sample renumbered = *sample;

	renumbered.thread = run_copy_thread_number(copy, sample->thread);
	TRY(define_stack(copy, &renumbered.stack));
	writer_put_sample(copy->writer, &renumbered);
	return NULL;
}

void run_copy_trace_event(struct run_copy *copy, const struct recording_trace_event *event)
{
	struct recording_trace_event renumbered = *event;
	bool is_new;

	renumbered.thread = run_copy_thread_number(copy, event->thread);
	if (event->kind == HPROF_TRACE_ENTER && event->call_site)
		renumbered.call_site = writer_intern_frame(
			copy->writer, &copy->frames.items[event->call_site - 1], &is_new);
	writer_put_trace_event(copy->writer, &renumbered);
}

void run_copy_forget(struct run_copy *copy)
{
	vector_free(&copy->threads);
	vector_free(&copy->frames);
	vector_free(&copy->stacks);
	vector_free(&copy->path);
	strings_free(&copy->names);
}
