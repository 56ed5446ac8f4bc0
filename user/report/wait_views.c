// SPDX-License-Identifier: GPL-2.0-only
/* Time off the CPU: each thread's wall time, and the stacks that waited. */
#include "profile/tree.h"
#include "profile/wall_time.h"
#include "report/figures.h"
#include "report/table.h"
#include "report/views.h"

/* Unless the user asks for all. */
#define MAX_THREADS_SHOWN 20
#define MAX_WAITS_SHOWN 10
#define MAX_FRAMES_SHOWN 24

#define STACK_INDENT (PERCENT_WIDTH + 2)

static size_t how_many(const struct section *section, size_t count, size_t most)
{
	return section->options->percent_limit > 0 ? MIN(count, most) : count;
}

static void print_rest(struct output *output, size_t rest, const char *noun)
{
	if (rest)
		output_paragraph(output, STYLE_FAINT, 0,
				 "and %s; --comms chooses some, and --percent-limit 0 shows all",
				 as_count_of(rest, noun).text);
}

struct error *wall_times_print(struct output *output, const struct section *section)
{
	static const char *const headings[] = { "Elapsed", "Sum", "Running", "Runnable",
						"Blocked" };
	SCOPED(wall_times_free) struct wall_times times = { 0 };
	SCOPED(table_free) struct table table = { 0 };

	TRY(wall_times_measure(section->profile, &section->selection, &times));

	size_t shown = how_many(section, times.threads.count, MAX_THREADS_SHOWN);

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_add_column(&table, headings[i], ALIGN_RIGHT);
	table_add_column(&table, "Thread", ALIGN_LEFT);
	for (size_t row = 0; row < shown; row++) {
		const struct thread_time *time = &times.threads.items[row];
		const struct profile_thread *thread =
			&section->profile->threads.items[time->thread];
		uint64_t figures[] = { thread_time_elapsed_ns(time), thread_time_wall_ns(time),
				       time->running_ns, time->runnable_ns, time->blocked_ns };

		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			table_add(&table, STYLE_PLAIN, "%s", as_duration(figures[i]).text);
		table_add(&table, STYLE_PLAIN, "%s (%u)", thread->name, thread->tid);
	}
	TRY(table_print(&table, output, 0));
	print_rest(output, times.threads.count - shown, "more thread");
	return NULL;
}

struct error *wall_times_put(struct json_stream *json, const struct section *section)
{
	const struct profile *profile = section->profile;
	SCOPED(wall_times_free) struct wall_times times = { 0 };

	TRY(wall_times_measure(profile, &section->selection, &times));
	json_begin_array(json, "threads");
	vector_for_each(time, &times.threads) {
		const struct profile_thread *thread = &profile->threads.items[time->thread];
		const struct profile_process *process = profile_process_of(profile, time->thread);
		const struct json_member members[] = {
			{ "command", json_text(process->name) },
			{ "run", json_figure(process->run) },
			{ "pid", json_figure(process->pid) },
			{ "tid", json_figure(thread->tid) },
			{ "thread", json_text(thread->name) },
			{ "elapsed_ns", json_figure(thread_time_elapsed_ns(time)) },
			{ "wall_ns", json_figure(thread_time_wall_ns(time)) },
			{ "running_ns", json_figure(time->running_ns) },
			{ "runnable_ns", json_figure(time->runnable_ns) },
			{ "blocked_ns", json_figure(time->blocked_ns) },
			{ 0 },
		};

		json_put(json, NULL, json_of_members(members));
	}
	json_end(json);
	return NULL;
}

struct waits {
	struct tree_view view;
	VECTOR(const struct tree_node *) leaves; /* longest first */
	VECTOR(const struct tree_node *) stack;	 /* of one of them, from the leaf to the process */
};

static void waits_free(struct waits *waits)
{
	tree_view_free(&waits->view);
	vector_free(&waits->leaves);
	vector_free(&waits->stack);
}

static int longest_first(const void *left, const void *right)
{
	const struct tree_node *a = *(const struct tree_node *const *)left;
	const struct tree_node *b = *(const struct tree_node *const *)right;

	return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(a, b);
}

static struct error *find_waits(const struct section *section, struct waits *waits)
{
	TRY(tree_view_build(section->profile, &section->selection, TREE_KEEP_IMAGES, &waits->view));
	interned_for_each(node, &waits->view.nodes)
		if (node->self.samples)
			TRY_ALLOC(vector_push(&waits->leaves, node));
	vector_sort(&waits->leaves, longest_first);
	return NULL;
}

static struct error *trace_stack(struct waits *waits, const struct tree_node *leaf)
{
	const struct tree_node *nodes = waits->view.nodes.items;

	waits->stack.count = 0;
	for (const struct tree_node *node = leaf; node != nodes; node = &nodes[node->parent])
		TRY_ALLOC(vector_push(&waits->stack, node));
	return NULL;
}

static bool is_in_kernel(const struct profile *profile, const struct tree_node *node)
{
	struct profile_frame frame = { .image = node->image };

	return node->image && profile_frame_in_kernel(profile, &frame);
}

static void print_frames(struct output *output, const struct section *section, enum style style,
			 const char *label, const struct tree_node *const *frames, size_t count)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t shown = how_many(section, count, MAX_FRAMES_SHOWN);

	for (size_t i = 0; i < shown; i++)
		buffer_printf(&text, "%s%s%s", i ? " <- " : "", frames[i]->name,
			      frames[i]->guessed ? " [guessed]" : "");
	if (count)
		output_paragraph(output, style, STACK_INDENT, "%s%s%s", label, buffer_text(&text),
				 shown < count ? " <- ..." : "");
}

static void print_wait(struct output *output, const struct section *section,
		       const struct waits *waits)
{
	const struct tree_node *const *stack = waits->stack.items;
	const struct amount *amount = &stack[0]->self;
	size_t frames = waits->stack.count - 1, in_kernel = frames;

	while (in_kernel && !is_in_kernel(section->profile, stack[in_kernel - 1]))
		in_kernel--;
	output_percent(output, amount->weight, section->total.weight);
	output_printf(output, STYLE_HEADING, "  %s", stack[frames]->name);
	output_printf(output, STYLE_PLAIN, ": %s blocked and %s runnable, in %s",
		      as_duration(amount_blocked_ns(amount)).text,
		      as_duration(amount->runnable_ns).text,
		      as_count_of(amount->samples, "wait").text);
	output_end_line(output);
	print_frames(output, section, STYLE_PLAIN, "", stack + in_kernel, frames - in_kernel);
	print_frames(output, section, STYLE_FAINT, "kernel: ", stack, in_kernel);
}

struct error *waits_print(struct output *output, const struct section *section)
{
	SCOPED(waits_free) struct waits waits = { 0 };

	TRY(find_waits(section, &waits));

	size_t most = how_many(section, waits.leaves.count, MAX_WAITS_SHOWN), shown = 0;

	output_paragraph(output, STYLE_HEADING, 0, "The stacks that waited longest, callee first");
	for (; shown < most && section_shows(section, waits.leaves.items[shown]->self.weight);
	     shown++) {
		TRY(trace_stack(&waits, waits.leaves.items[shown]));
		print_wait(output, section, &waits);
	}
	print_rest(output, waits.leaves.count - shown, "more stack");
	return NULL;
}

struct error *waits_put(struct rows *rows, const struct section *section)
{
	SCOPED(waits_free) struct waits waits = { 0 };

	TRY(find_waits(section, &waits));
	rows_begin(rows, "waits");
	vector_for_each(leaf, &waits.leaves) {
		if (!section_shows(section, (*leaf)->self.weight) || output_failed(rows->output))
			break;
		TRY(trace_stack(&waits, *leaf));

		size_t frames = waits.stack.count - 1;
		json_t *object =
			JSON_MEMBERS({ "command", json_text(waits.stack.items[frames]->name) });
		json_t *stack = json_array();

		while (frames--)
			stack = json_with_item(stack, json_text(waits.stack.items[frames]->name));
		object = json_with_self(object, &(*leaf)->self, section->total.weight);
		object = section_with_waiting(section, object, &(*leaf)->self);
		rows_put(rows, json_with_member(object, "stack", stack));
	}
	rows_end(rows);
	return NULL;
}
