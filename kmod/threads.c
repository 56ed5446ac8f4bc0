// SPDX-License-Identifier: GPL-2.0-only
/*
 * A task's entry lies within WINDOW places of its hash, and is claimed by compare-and-exchange. Its
 * key is the task's address, which unlike its ID lasts through an exec. An NMI may claim a second
 * entry for the task that it interrupted, which does no harm: a thread's records add up.
 */
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "stream.h"
#include "threads.h"

#define WINDOW 64U
#define MOST_THREADS (1U << 22)
#define VACANT 0UL
#define ENDED 1UL /* and not yet reported, since the ring was full */

static unsigned int max_threads = 32768;
module_param(max_threads, uint, 0644);
MODULE_PARM_DESC(max_threads, "the size of a session's table of living threads");

struct hprof_threads {
	u32 size; /* a power of two */
	u32 entry_bytes;
	atomic_t reach; /* so many places of a window have ever been used; no search needs more */
	raw_spinlock_t lock; /* held to report an entry, or to vacate it */
	struct mutex reader_lock;
	void *entries;
	unsigned long keys[];
};

static struct hprof_thread *entry_at(struct hprof_threads *threads, u32 index)
{
	return threads->entries + (size_t)index * threads->entry_bytes;
}

static u32 index_in_window(struct hprof_threads *threads, struct task_struct *task, u32 step)
{
	return (hash_ptr(task, 32) + step) & (threads->size - 1);
}

static void extend_reach(struct hprof_threads *threads, int wanted)
{
	int reach = atomic_read(&threads->reach);

	while (reach < wanted && !atomic_try_cmpxchg(&threads->reach, &reach, wanted))
		cpu_relax();
}

/* The reach grows first, so whoever can know of an entry also searches far enough for it. */
static struct hprof_thread *claim(struct hprof_threads *threads, struct task_struct *task)
{
	for (u32 step = 0; step < WINDOW; step++) {
		u32 index = index_in_window(threads, task, step);
		unsigned long *key = &threads->keys[index];
		struct hprof_thread *thread = entry_at(threads, index);

		if (READ_ONCE(*key) != VACANT)
			continue;
		extend_reach(threads, step + 1);
		if (cmpxchg(key, VACANT, (unsigned long)task) != VACANT)
			continue;
		WRITE_ONCE(thread->pid, task->tgid);
		hprof_thread_renumber(thread, task);
		/* NAMED: pairs with take_figures(), which sees no figure without the IDs. */
		smp_wmb();
		return thread;
	}
	return NULL;
}

struct hprof_thread *hprof_thread_of(struct hprof_session *session, struct task_struct *task)
{
	struct hprof_threads *threads = session->threads;
	u32 reach = atomic_read(&threads->reach);

	for (u32 step = 0; step < reach; step++) {
		u32 index = index_in_window(threads, task, step);

		if (READ_ONCE(threads->keys[index]) == (unsigned long)task)
			return entry_at(threads, index);
	}
	/* Its last switch may be over already, and then nothing would vacate the entry. */
	return hprof_task_is_dead(task) ? NULL : claim(threads, task);
}

void hprof_thread_lost(struct hprof_counter *counter, struct task_struct *task,
		       enum hprof_loss cause, struct hprof_overflow overflow)
{
	struct hprof_thread *thread = hprof_thread_of(counter->cpu->session, task);

	if (!thread)
		return;
	atomic64_add(1 + overflow.coalesced, &thread->accounts[counter->event].lost[cause]);
	atomic64_add(overflow.weight, &thread->accounts[counter->event].lost_weight);
}

static u64 take_figure(atomic64_t *figure, bool *any)
{
	if (!atomic64_read(figure))
		return 0;
	*any = true;
	return atomic64_xchg(figure, 0);
}

/* Returns whether there was anything to report. */
static bool take_figures(struct hprof_session *session, struct hprof_thread *thread, u32 event,
			 struct hprof_thread_ledger *ledger)
{
	struct hprof_account *account = &thread->accounts[event];
	bool any = false;

	*ledger = (struct hprof_thread_ledger){
		.record = { .size = sizeof(*ledger), .type = HPROF_RECORD_THREAD_LEDGER },
		.event = event,
		.count = HPROF_UNKNOWN,
	};
	if (session->followed && event != session->off_cpu_event)
		ledger->count = take_figure(&account->count, &any);
	for (int cause = 0; cause < HPROF_LOSS_CAUSES; cause++)
		ledger->lost[cause] = take_figure(&account->lost[cause], &any);
	ledger->lost_weight = take_figure(&account->lost_weight, &any);
	/* NAMED: the exchanges above are full barriers. */
	ledger->pid = READ_ONCE(thread->pid);
	ledger->tid = READ_ONCE(thread->tid);
	return any;
}

static void put_figures_back(struct hprof_thread *thread, const struct hprof_thread_ledger *ledger)
{
	struct hprof_account *account = &thread->accounts[ledger->event];

	if (ledger->count != HPROF_UNKNOWN)
		atomic64_add(ledger->count, &account->count);
	for (int cause = 0; cause < HPROF_LOSS_CAUSES; cause++)
		atomic64_add(ledger->lost[cause], &account->lost[cause]);
	atomic64_add(ledger->lost_weight, &account->lost_weight);
}

/* The thread will count no further. */
static void give_up_places(struct hprof_cpu *cpu, struct hprof_thread *thread)
{
	for (u32 event = 0; event < cpu->session->event_count; event++) {
		struct hprof_place *place = &thread->accounts[event].place;

		cpu->counters[event].ledger.remainder += place->armed - place->left;
		*place = (struct hprof_place){};
	}
}

static bool report_to_ring(struct hprof_session *session, struct hprof_thread *thread)
{
	struct hprof_thread_ledger ledger;

	for (u32 event = 0; event < session->event_count; event++) {
		if (take_figures(session, thread, event, &ledger) &&
		    !hprof_emit_if_room(session, &ledger.record)) {
			put_figures_back(thread, &ledger);
			return false;
		}
	}
	return true;
}

void hprof_thread_ended(struct hprof_cpu *cpu)
{
	struct hprof_threads *threads = cpu->session->threads;
	u32 reach = atomic_read(&threads->reach);

	for (u32 step = 0; step < reach; step++) {
		u32 index = index_in_window(threads, current, step);
		bool reported;

		if (READ_ONCE(threads->keys[index]) != (unsigned long)current)
			continue;
		give_up_places(cpu, entry_at(threads, index));
		raw_spin_lock(&threads->lock);
		/* First, so that an NMI in what follows adds nothing to it. */
		WRITE_ONCE(threads->keys[index], ENDED);
		reported = report_to_ring(cpu->session, entry_at(threads, index));
		/* VACATED: pairs with claim()'s exchange, which must find the entry empty. */
		smp_store_release(&threads->keys[index], reported ? VACANT : ENDED);
		raw_spin_unlock(&threads->lock);
	}
}

/* Returns whether it has filled @ledger. An entry's events are collected in order. */
static bool collect(struct hprof_session *session, u32 index, u32 event,
		    struct hprof_thread_ledger *ledger, bool had_ended)
{
	struct hprof_threads *threads = session->threads;
	bool any;

	raw_spin_lock_irq(&threads->lock);
	any = take_figures(session, entry_at(threads, index), event, ledger);
	if (READ_ONCE(threads->keys[index]) == ENDED) {
		ledger->record.flags = HPROF_THREAD_ENDED;
		if (had_ended && event + 1 == session->event_count)
			/* VACATED: as above. */
			smp_store_release(&threads->keys[index], VACANT);
	}
	raw_spin_unlock_irq(&threads->lock);
	ledger->record.time_ns = ktime_get_mono_fast_ns();
	return any;
}

/* Allocates nothing, so that a recorder outlasts a shortage of memory. */
static int read_entry(struct hprof_session *session, struct hprof_read_threads *request,
		      bool had_ended)
{
	struct hprof_thread_ledger ledger;

	for (u32 event = 0; event < session->event_count; event++) {
		void __user *to = u64_to_user_ptr(request->buffer) + request->used;

		/* What has been taken cannot be put back, so try the buffer first. */
		if (clear_user(to, sizeof(ledger)))
			return -EFAULT;
		if (!collect(session, request->next, event, &ledger, had_ended))
			continue;
		if (copy_to_user(to, &ledger, sizeof(ledger)))
			return -EFAULT;
		request->used += sizeof(ledger);
	}
	return 0;
}

int hprof_threads_read(struct hprof_session *session, struct hprof_read_threads *request)
{
	u32 entry_bytes = session->event_count * sizeof(struct hprof_thread_ledger);
	struct hprof_threads *threads = session->threads;
	u32 size = atomic_read(&threads->reach) ? threads->size : 0;
	int error = 0;

	if (request->reserved || request->capacity < HPROF_MIN_READ)
		return -EINVAL;
	if (mutex_lock_killable(&threads->reader_lock))
		return -EINTR;
	for (request->used = 0;
	     !error && request->next < size && request->used + entry_bytes <= HPROF_MIN_READ;
	     request->next++) {
		unsigned long key = READ_ONCE(threads->keys[request->next]);

		if (key != VACANT)
			error = read_entry(session, request, key == ENDED);
	}
	mutex_unlock(&threads->reader_lock);
	request->done = request->next >= size;
	return error;
}

int hprof_threads_create(struct hprof_session *session)
{
	u32 size = roundup_pow_of_two(clamp(READ_ONCE(max_threads), 1U, MOST_THREADS));
	struct hprof_threads *threads = vzalloc(struct_size(threads, keys, size));

	if (!threads)
		return -ENOMEM;
	session->threads = threads;
	mutex_init(&threads->reader_lock);
	raw_spin_lock_init(&threads->lock);
	threads->size = size;
	/* Whole cache lines, so that two threads that run at once write to none in common. */
	threads->entry_bytes = L1_CACHE_ALIGN(sizeof(struct hprof_thread) +
					      session->event_count * sizeof(struct hprof_account));
	threads->entries = vzalloc(array_size(size, threads->entry_bytes));
	return threads->entries ? 0 : -ENOMEM;
}

void hprof_threads_close(struct hprof_session *session)
{
	struct hprof_threads *threads = session->threads;
	struct hprof_cpu *cpu;

	if (!threads || !atomic_read(&threads->reach))
		return;
	cpu = per_cpu_ptr(session->cpus, cpumask_first(session->chosen_cpus));
	for (u32 index = 0; index < threads->size; index++)
		if (READ_ONCE(threads->keys[index]) > ENDED)
			give_up_places(cpu, entry_at(threads, index));
}

void hprof_threads_free(struct hprof_session *session)
{
	if (session->threads)
		vfree(session->threads->entries);
	vfree(session->threads);
}
