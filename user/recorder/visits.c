// SPDX-License-Identifier: GPL-2.0-only
/* The path of an event from a thread's stream to its sums and the writer. */
#include "recorder/visits.h"

#include "base/clock.h"

/* So that a thread with very many paths does not fill the file with their sums. */
#define NS_PER_SUM_WRITTEN (2 * NS_PER_MS)
#define MAX_SUMS_DELAY_NS (60 * NS_PER_S)

void visits_init(struct visits *visits, struct region_book *book, uint32_t pid, uint32_t tid)
{
	*visits = (struct visits){
		.book = book,
		.pid = pid,
		.tid = tid,
		.sums = { .paths = &book->paths, .counters = book->counter_names },
	};
}

struct thread *visits_thread(const struct visits *visits)
{
	struct tasks *tasks = visits->book->tasks;

	return tasks_find(tasks, visits->pid, visits->tid)
		       ?: tasks_add_stranger(tasks, visits->pid, visits->tid, visits->time_ns);
}

static struct error *renumber(struct visits *visits)
{
	struct tasks *tasks = visits->book->tasks;
	struct thread *thread = visits_thread(visits);

	TRY_ALLOC(thread);
	region_book_describe_ranks(visits->book);
	visits->number = tasks_number_in(tasks, thread, 0);
	visits->numbered_in = tasks->images->segment;
	return NULL;
}

static struct error *find_call_site(struct visits *visits, uint64_t return_address, uint32_t *frame)
{
	struct stacks *stacks = visits->book->stacks;
	const struct thread *thread = visits_thread(visits);
	const uint64_t address = return_address - 1;

	TRY_ALLOC(thread);

	const struct space *space = thread->process->space;
	struct cached_frame *slot = stacks_slot(stacks->cache, address, space_version(space));

	if (slot->address != address || slot->space_version != space_version(space))
		TRY(stacks_fill_slot(stacks, space, address, slot));
	*frame = slot->frame;
	return NULL;
}

static inline struct error *write_event(struct visits *visits, struct recording_trace_event *event)
{
	struct region_book *book = visits->book;

	if (unlikely(visits->numbered_in != book->tasks->images->segment))
		TRY(renumber(visits));
	if (event->kind <= HPROF_TRACE_LEAVE)
		region_book_describe(book, event->region);
	event->thread = visits->number;
	writer_put_trace_event(region_book_writer(book), event);
	return NULL;
}

static inline struct error *begin(struct visits *visits, struct open_region *open,
				  uint64_t return_address, bool is_cut)
{
	const struct region_book *book = visits->book;
	struct thread_sums *sums = &visits->sums;
	struct recording_trace_event event = {
		.time_ns = visits->time_ns,
		.kind = HPROF_TRACE_ENTER,
		.has_iteration = open->has_iteration,
		.is_cut = is_cut,
		.region = open->region,
		.iteration = open->iteration,
	};

	TRY(thread_sums_enter(sums, &event, !open->is_counted));
	open->is_counted = true;
	if (region_book_get(book, open->region)->kind == HPROF_REGION_USER &&
	    sums->open.items[sums->open.count - 1].sum)
		open->sample_path = sums->open.items[sums->open.count - 1].path;
	if (!book->request->keeps_events)
		return NULL;
	if (return_address)
		TRY(find_call_site(visits, return_address, &event.call_site));
	return write_event(visits, &event);
}

static inline struct error *end(struct visits *visits, const struct open_region *open, bool is_cut)
{
	TRY(thread_sums_leave(&visits->sums, visits->time_ns, is_cut));
	if (!visits->book->request->keeps_events)
		return NULL;
	return write_event(visits, &(struct recording_trace_event){ .time_ns = visits->time_ns,
								    .kind = HPROF_TRACE_LEAVE,
								    .is_cut = is_cut,
								    .region = open->region });
}

struct error *visits_enter(struct visits *visits, struct open_region region,
			   uint64_t return_address, bool is_cut)
{
	region.sample_path = visits_sample_path(visits);
	TRY_ALLOC(vector_push(&visits->open, region));
	if (unlikely(visits->book->is_suspended))
		return NULL;
	return begin(visits, &visits->open.items[visits->open.count - 1], return_address, is_cut);
}

struct error *visits_leave(struct visits *visits, bool is_cut)
{
	if (unlikely(!visits->open.count))
		return NULL;
	visits->open.count--;
	if (unlikely(visits->book->is_suspended))
		return NULL;
	return end(visits, &visits->open.items[visits->open.count], is_cut);
}

struct error *visits_cut_to(struct visits *visits, size_t depth)
{
	while (visits->open.count > depth)
		TRY(visits_leave(visits, true));
	return NULL;
}

struct error *visits_put(struct visits *visits, struct recording_trace_event *event)
{
	if (visits->book->is_suspended)
		return NULL;
	event->time_ns = visits->time_ns;
	TRY(thread_sums_take(&visits->sums, event));
	return visits->book->request->keeps_events ? write_event(visits, event) : NULL;
}

static const char *process_name(const struct visits *visits)
{
	const struct thread *thread = visits_thread(visits);

	return thread ? thread->process->name : "a program";
}

void visits_note_mismatch(struct visits *visits, uint32_t region, uint32_t inner)
{
	struct region_book *book = visits->book;
	const char *name = region_book_get(book, region)->name;

	if (inner)
		region_book_note(
			book,
			"%s ends the region '%.200s' while '%.200s' is open inside it, so both end there; end the inner one first",
			process_name(visits), name, region_book_get(book, inner)->name);
	else
		region_book_note(
			book,
			"%s ends the region '%.200s', which is not open in that thread, so that is ignored; check its name, and that each end has a begin",
			process_name(visits), name);
}

/* The innermost that its thread should have left: functions are not, when they call exit(). */
static const struct recording_region *find_unended(const struct visits *visits, bool has_exited)
{
	for (size_t depth = visits->open.count; depth--;) {
		const struct open_region *open = &visits->open.items[depth];
		const struct recording_region *region = region_book_get(visits->book, open->region);

		if (!open->is_inherited && !open->is_until_exit &&
		    (!has_exited || region->kind == HPROF_REGION_USER))
			return region;
	}
	return NULL;
}

struct error *visits_end(struct visits *visits, bool has_exited)
{
	while (visits->open.count && visits->open.items[visits->open.count - 1].is_until_exit)
		TRY(visits_leave(visits, false));

	const struct recording_region *region = find_unended(visits, has_exited);
	const struct recording_rank *rank =
		region ? region_book_rank(visits->book, visits->pid) : NULL;
	char who[64] = "";

	if (rank)
		snprintf(who, sizeof(who), " (rank %u)", rank->rank);
	if (region && has_exited)
		region_book_note(
			visits->book,
			"%s%s never ends the region '%.200s', so it lasts until its thread ends; end it on every path",
			process_name(visits), who, region->name);
	else if (region)
		region_book_note(
			visits->book,
			"%s%s was killed, aborted or called _exit() inside '%.200s'; all that it did until then is recorded",
			process_name(visits), who, region->name);
	TRY(visits_cut_to(visits, 0));
	return visits_write_sums(visits, visits->time_ns, true);
}

struct error *visits_suspend(struct visits *visits)
{
	for (size_t depth = visits->open.count; depth--;)
		TRY(end(visits, &visits->open.items[depth], true));
	return NULL;
}

struct error *visits_resume(struct visits *visits)
{
	uint32_t sample_path = visits->sums.base_path;

	vector_for_each(open, &visits->open) {
		open->sample_path = sample_path;
		TRY(begin(visits, open, 0, true));
		sample_path = open->sample_path;
	}
	return NULL;
}

static struct error *put_sum(void *context, const struct recording_region_sum *sum)
{
	TRY(region_book_describe_path(context, sum->path));
	writer_put_region_sum(region_book_writer(context), sum);
	return NULL;
}

static struct error *put_traffic(void *context, const struct recording_traffic *traffic)
{
	writer_put_traffic(region_book_writer(context), traffic);
	return NULL;
}

struct error *visits_write_sums(struct visits *visits, uint64_t time_ns, bool is_last)
{
	static const struct recording_visitor visitor = { .region_sum = put_sum,
							  .traffic = put_traffic };
	struct thread_sums *sums = &visits->sums;
	const size_t count = sums->changed.count + sums->open.count + sums->traffic.count;

	if (is_last ? !count && !sums->sums.count : !count || time_ns < visits->sums_due_ns)
		return NULL;
	visits->sums_due_ns = time_ns + MIN(count * NS_PER_SUM_WRITTEN, MAX_SUMS_DELAY_NS);

	/* What has been summed stays so, even if a gap turns out to have begun earlier. */
	visits->time_ns = MAX(visits->time_ns, time_ns);
	TRY(renumber(visits));
	TRY(thread_sums_give(sums, visits->number, time_ns, is_last, &visitor, visits->book));
	if (is_last && !sums->open.count)
		thread_sums_free(sums);
	return NULL;
}

void visits_free(struct visits *visits)
{
	vector_free(&visits->open);
	thread_sums_free(&visits->sums);
}
