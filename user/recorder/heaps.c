// SPDX-License-Identifier: GPL-2.0-only
/* An account is a call stack, a thread and a path of regions. */
#include "recorder/heaps.h"

#include <math.h>

#include "recorder/heap_book.h"
#include "source/signal_protocol.h"

/* Of one process. A thread for each task must not make the accounts grow with the run. */
#define MAX_THREADS 256
#define LATER_THREADS "[later threads]"

/* A thread in a path of regions. Its blocks may outlive what `tasks` knows of it. */
struct owner {
	struct recording_thread thread;
	char name[HPROF_NAME_SIZE + 1];
	uint32_t number, numbered_in;
};

struct heap {
	struct heap_book book;
	struct map sites;	  /* site_of() by the job's name for it */
	struct map owner_numbers; /* 1 + an index, by tid and path */
	struct map threads;	  /* that have accounts of their own */
	VECTOR(struct owner) owners;
	char name[HPROF_NAME_SIZE + 1];
	bool is_due, has_ended, has_exited;
	size_t closed; /* accounts, since it has ended */
};

static uint64_t site_of(uint32_t node, enum hprof_stop stop)
{
	return (uint64_t)(stop + 1) << 32 | node;
}

static enum hprof_stop stop_of(uint64_t site)
{
	return (site >> 32) - 1;
}

void heaps_init(struct heaps *heaps, struct tasks *tasks)
{
	*heaps = (struct heaps){ .tasks = tasks, .stacks.images = tasks->images };
}

static void free_heap(struct heap *heap)
{
	heap_book_free(&heap->book);
	map_free(&heap->sites);
	map_free(&heap->owner_numbers);
	map_free(&heap->threads);
	vector_free(&heap->owners);
	free(heap);
}

static struct error *add_site(struct heaps *heaps, struct heap *heap,
			      const struct heap_record *record)
{
	const struct process *process = map_get_pointer(&heaps->tasks->processes, record->pid, 0);
	uint32_t node;

	if (record->record.flags == HEAP_FIRST_SITE)
		map_free(&heap->sites);
	TRY(heap_stacks_add(&heaps->stacks, process ? process->space : NULL, record->frames,
			    heap_frame_count(record), &node));
	TRY_ALLOC(map_put(&heap->sites, record->site, 0, site_of(node, record->stop)));
	return NULL;
}

static struct error *find_owner(struct heaps *heaps, struct heap *heap,
				const struct heap_record *record, uint32_t *number)
{
	struct tasks *tasks = heaps->tasks;
	const uint64_t time_ns = record->record.time_ns;
	const struct thread *thread = tasks_find(tasks, record->pid, record->tid);
	uint32_t path = 0, tid = record->tid;

	if (!thread)
		TRY_ALLOC(thread = tasks_add_stranger(tasks, record->pid, tid, time_ns));
	if (tasks->find_path)
		tasks->find_path(tasks, thread, time_ns, &path);
	if (heap->threads.count == MAX_THREADS && !map_get(&heap->threads, tid, 0))
		tid = 0;
	if (!(*number = map_get(&heap->owner_numbers, tid, path))) {
		struct owner owner = { tasks_describe(thread), .name = LATER_THREADS };

		owner.thread.tid = tid;
		owner.thread.region_path = path;
		TRY_ALLOC((!tid || map_put(&heap->threads, tid, 0, true)) &&
			  vector_push(&heap->owners, owner) &&
			  map_put(&heap->owner_numbers, tid, path, *number = heap->owners.count));
	}
	if (tid)
		memcpy(heap->owners.items[*number - 1].name, thread->name, sizeof(thread->name));
	memcpy(heap->name, thread->process->name, sizeof(heap->name));
	return NULL;
}

static struct error *make_due(struct heaps *heaps, struct heap *heap)
{
	TRY_ALLOC(heap->is_due || vector_push(&heaps->due, heap));
	heap->is_due = true;
	return NULL;
}

static struct error *end_heap(struct heaps *heaps, struct heap *heap,
			      const struct heap_record *record)
{
	TRY(make_due(heaps, heap));
	map_remove(&heaps->by_number, record->heap, 0);
	heap->has_ended = true;
	heap->has_exited = record->stop == SIGNAL_FATE_EXIT;
	return NULL;
}

static struct error *find_heap(struct heaps *heaps, uint32_t number, struct heap **heap)
{
	if (likely(*heap = map_get_pointer(&heaps->by_number, number, 0)))
		return NULL;
	TRY_ALLOC(*heap = calloc(1, sizeof(**heap)));
	if (map_put_pointer(&heaps->by_number, number, 0, *heap))
		return NULL;
	free(*heap);
	return error_no_memory();
}

struct error *heaps_replay(struct heaps *heaps, const struct heap_record *record, uint64_t *samples,
			   uint64_t *stops)
{
	struct heap *heap;
	uint32_t owner = 0;
	uint64_t site;

	heaps->time_ns = record->record.time_ns;
	TRY(find_heap(heaps, record->heap, &heap));
	switch (record->record.flags) {
	case HEAP_ALLOCATE:
		site = map_get(&heap->sites, record->site, 0) ?: site_of(0, HPROF_STOP_UNREADABLE);
		++*samples;
		stops[stop_of(site)]++;
		TRY(find_owner(heaps, heap, record, &owner));
		return heap_book_add(&heap->book, site, owner, record->address, record->size,
				     record->weight);
	case HEAP_FREE:
		heap_book_remove(&heap->book, record->address);
		return NULL;
	case HEAP_END:
		return end_heap(heaps, heap, record);
	default:
		return add_site(heaps, heap, record);
	}
}

struct error *heaps_settle(struct heaps *heaps, uint64_t time_ns, bool end)
{
	heaps->time_ns = MAX(heaps->time_ns, time_ns);
	map_for_each(entry, &heaps->by_number)
		TRY(make_due(heaps, map_entry_pointer(entry)));
	if (!end)
		return NULL;
	map_for_each(entry, &heaps->by_number)
		((struct heap *)map_entry_pointer(entry))->has_ended = true;
	map_clear(&heaps->by_number);
	return NULL;
}

static uint32_t number_owner(struct images *images, const struct heap *heap, struct owner *owner)
{
	if (owner->numbered_in != images->segment) {
		struct recording_thread thread = owner->thread;

		thread.name = owner->name;
		thread.process_name = heap->name;
		owner->number = writer_put_thread(images->writer, &thread);
		owner->numbered_in = images->segment;
	}
	return owner->number;
}

static struct error *put(struct heaps *heaps, struct heap *heap, const struct heap_account *account,
			 enum heap_metric metric, struct heap_amount amount)
{
	struct images *images = heaps->stacks.images;

	if (!amount.count)
		return NULL;

	struct recording_sample sample = {
		.time_ns = heaps->time_ns,
		.weight = amount.bytes,
		.count = amount.count,
		.thread = number_owner(images, heap, &heap->owners.items[account->subkey - 1]),
		.event = metric,
		.stop = stop_of(account->key),
	};

	TRY(heap_stacks_number(&heaps->stacks, (uint32_t)account->key, &sample.stack));
	writer_put_sample(images->writer, &sample);
	return NULL;
}

static struct error *write_allocated(struct heaps *heaps, struct heap *heap,
				     struct heap_account *account)
{
	const struct heap_amount bytes = account->allocated;
	const struct heap_amount blocks = { (uint64_t)fmin(round(account->blocks), HEAP_MAX_WEIGHT),
					    bytes.count };

	account->allocated = (struct heap_amount){ 0 };
	account->blocks = 0;
	TRY(put(heaps, heap, account, HEAP_ALLOCATED, bytes));
	return put(heaps, heap, account, HEAP_ALLOCATIONS, blocks);
}

static struct error *close_account(struct heaps *heaps, struct heap *heap,
				   const struct heap_account *account)
{
	TRY(put(heaps, heap, account, HEAP_PEAK, heap_book_at_peak(&heap->book, account)));
	TRY(put(heaps, heap, account, HEAP_LIVE, account->live));
	return heap->has_exited ? put(heaps, heap, account, HEAP_LEAKED, account->live) : NULL;
}

struct error *heaps_write(struct heaps *heaps)
{
	while (heaps->due.count && !writer_chunk_is_full(heaps->stacks.images->writer)) {
		struct heap *heap = heaps->due.items[heaps->due.count - 1];
		struct heap_book *book = &heap->book;

		if (book->active.count) {
			uint32_t index = book->active.items[--book->active.count];

			TRY(write_allocated(heaps, heap, &book->accounts.items[index]));
		} else if (heap->has_ended && heap->closed < book->accounts.count) {
			TRY(close_account(heaps, heap, &book->accounts.items[heap->closed++]));
		} else {
			heaps->due.count--;
			heap->is_due = false;
			if (heap->has_ended)
				free_heap(heap);
		}
	}
	return NULL;
}

void heaps_free(struct heaps *heaps)
{
	vector_for_each(heap, &heaps->due)
		if ((*heap)->has_ended)
			free_heap(*heap);
	map_for_each(entry, &heaps->by_number)
		free_heap(map_entry_pointer(entry));
	vector_free(&heaps->due);
	map_free(&heaps->by_number);
	heap_stacks_free(&heaps->stacks);
}
