// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the blocks to track, and tells the recorder of them. See docs/heap.md. */
#include "runtime/heap/track.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "runtime/heap/set.h"
#include "runtime/heap/stack.h"
#include "runtime/link.h"
#include "runtime/next.h"
#include "source/heap_protocol.h"

#define ROOM_POLL_NS (250 * NS_PER_US)
#define POLLS_PER_PROBE 256

/* A job that has no descriptor left cannot find out that the recorder has died. */
#define MAX_POLLS (60 * NS_PER_S / ROOM_POLL_NS)

/* A forked child finds it zeroed, however it was forked, and begins a heap of its own. */
struct heap {
	pthread_mutex_t lock; /* for all up to `spare_lock` */
	bool is_open, has_given_up, has_knocked;
	uint64_t time_ns;
	struct set sampled;
	struct set sites; /* that the recorder knows, of this generation of mappings */
	uint64_t generation;
	struct channel channel;
	uint64_t site[sizeof(struct heap_record) / sizeof(uint64_t) + HPROF_MAX_USER_FRAMES];

	/* For threads that the C library starts for itself, and those that are ending. */
	pthread_mutex_t spare_lock;
	uint8_t spare_stack[THREAD_WORK_STACK] __attribute__((aligned(16)));
	struct thread spare;
};

__thread struct heap_thread heap_thread;
uint8_t heap_filter[HEAP_FILTER_SLOTS];

static struct heap *heap; /* NULL if nobody records it */
static bool started, is_wiped_at_fork;

static void unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

static pthread_mutex_t *locked(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	return lock;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LOCK_FOR_SCOPE(lock) SCOPED(unlock) UNUSED pthread_mutex_t *held_ = locked(lock)

static void begin_child(void)
{
	if (!is_wiped_at_fork)
		memset(heap, 0, sizeof(*heap));
	if (recorder.settings.period)
		memset(heap_filter, 0, sizeof(heap_filter));
	heap_thread.countdown = heap_thread.period = 0;
}

/* A program that takes malloc()'s address may have an undefined symbol with a value. */
static bool is_bypassed(void)
{
	const ElfW(Sym) *symbol = NULL;
	Dl_info found, own;

	return dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &found, (void **)&symbol, RTLD_DL_SYMENT) &&
	       symbol && symbol->st_shndx != SHN_UNDEF && dladdr(&started, &own) &&
	       found.dli_fbase != own.dli_fbase;
}

/* Other libraries' constructors allocate before this one's has run. */
static void start(void)
{
	/* The runtime may be starting just now, and be the one that allocates. */
	if (!environ || !runtime_start() || exchange(&started, true) ||
	    recorder.settings.driver != SIGNAL_DRIVER_HEAP)
		return;
	if (is_bypassed())
		link_report_own(SIGNAL_TROUBLE_OWN_MALLOC);
	heap = sys_map(sizeof(*heap), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!heap || pthread_atfork(NULL, NULL, begin_child)) {
		heap = NULL;
		link_report_own(SIGNAL_TROUBLE_HEAP_CUT);
		return;
	}
	is_wiped_at_fork = !sys(madvise, heap, sizeof(*heap), MADV_WIPEONFORK);
	if (!recorder.settings.period)
		memset(heap_filter, 1, sizeof(heap_filter));
}

__attribute__((constructor(101))) static void at_start(void)
{
	int job_errno = errno;

	heap_thread.depth = HEAP_INSIDE;
	start();
	heap_thread.depth = HEAP_OUTSIDE;
	errno = job_errno;
}

/* With a record missing, all later ones would mislead. */
static void give_up(void)
{
	store_release(&heap->has_given_up, true);
	if (heap->channel.shared)
		heap->channel.shared->fate = SIGNAL_FATE_CUT;
	link_report_own(SIGNAL_TROUBLE_HEAP_CUT);
}

static bool is_recording(void)
{
	if (!heap || !link_is_up() || load_acquire(&heap->has_given_up))
		return false;
	if (likely(load_acquire(&heap->is_open)))
		return is_wiped_at_fork || link_is_ours();
	if (!link_is_ours())
		return false;

	LOCK_FOR_SCOPE(&heap->lock);

	if (channel_open(&heap->channel))
		store_release(&heap->is_open, true);
	else
		give_up();
	return heap->is_open;
}

/* A knock brings the recorder's next round forward, so that the ring seldom fills. */
static bool await_room(size_t size)
{
	const bool is_filling = channel_room(&heap->channel) < recorder.settings.ring_bytes / 2;

	if (is_filling && !heap->has_knocked)
		link_probe();
	heap->has_knocked = is_filling;
	for (uint64_t polls = 1; is_filling && channel_room(&heap->channel) < size; polls++) {
		if (polls == MAX_POLLS || !(polls % POLLS_PER_PROBE ? link_is_up() : link_probe()))
			return false;
		sys_sleep(ROOM_POLL_NS);
	}
	return true;
}

/* These three need the lock. */
static void put(struct heap_record *record, enum heap_record_kind kind, size_t frame_count)
{
	record->record = (struct hprof_record){ sizeof(*record) + frame_count * sizeof(__u64),
						HEAP_RECORD, kind, heap->time_ns };
	if (!heap->has_given_up &&
	    !(await_room(record->record.size) && channel_write(&heap->channel, &record->record)))
		give_up();
}

static void put_site(const struct heap_stack *stack)
{
	struct heap_record *site = (void *)heap->site;
	const bool is_first = stack->generation != heap->generation;

	if (is_first)
		set_free(&heap->sites);
	else if (likely(set_has(&heap->sites, stack->hash)))
		return;
	heap->generation = stack->generation;

	/* Later than the mappings that the walk has found, whatever the job's clock says. */
	heap->time_ns = MAX(heap->time_ns, sys_now_ns());
	*site = (struct heap_record){ .stop = stack->stop, .site = stack->hash };
	memcpy(site->frames, stack->frames, stack->count * sizeof(*stack->frames));
	put(site, is_first ? HEAP_FIRST_SITE : HEAP_SITE, stack->count);
	if (!set_add(&heap->sites, stack->hash))
		give_up();
}

/* A slot that has reached its limit stays there. */
static void count_in_filter(const void *block, int change)
{
	uint8_t *slot = heap_filter_slot(block);

	if (*slot != UINT8_MAX)
		__atomic_store_n(slot, *slot + change, __ATOMIC_RELAXED);
}

static void put_block(struct thread *thread, pid_t tid, void *block, size_t size, uint64_t weight)
{
	const uint64_t now_ns = monotonic_ns();
	struct heap_stack stack;

	heap_stack_take(thread, now_ns, &stack);

	struct heap_record record = { .tid = tid,
				      .address = (uintptr_t)block,
				      .size = size,
				      .weight = weight,
				      .site = stack.hash };
	LOCK_FOR_SCOPE(&heap->lock);

	heap->time_ns = MAX(heap->time_ns, now_ns);
	put_site(&stack);
	put(&record, HEAP_ALLOCATE, 0);
	if (!recorder.settings.period || set_has(&heap->sampled, record.address))
		return;
	if (set_add(&heap->sampled, record.address))
		count_in_filter(block, 1);
	else
		give_up();
}

static void put_strangers_block(void *block, size_t size, uint64_t weight)
{
	LOCK_FOR_SCOPE(&heap->spare_lock);

	if (!heap->spare.work_stack_top) {
		heap->spare.work_stack_top = heap->spare_stack + sizeof(heap->spare_stack);
		capture_init(&heap->spare.capture, 0, 0);
	}
	put_block(&heap->spare, (pid_t)sys(gettid), block, size, weight);
}

/* Moves on to the next window's point. */
static void draw(struct heap_thread *self, uint64_t period)
{
	uint64_t random = self->random += 0x9e3779b97f4a7c15;

	random = (random ^ random >> 32) * 0xd6e8feb86659fd93;
	random = (random ^ random >> 32) * 0xd6e8feb86659fd93;

	const uint64_t point = 1 + (uint64_t)((__uint128_t)random * period >> 64);

	self->countdown += self->window_rest + point;
	self->window_rest = period - point;
}

/*
 * A thread's small blocks are laid end to end and cut into windows of a period each. One random
 * byte of each window stands for all of it, so every byte has the same chance, the first too.
 * A block of a period or more stands for itself.
 */
static uint64_t weigh(struct heap_thread *self, uint64_t size, uint64_t period)
{
	uint64_t weight = 0;

	if (size >= period)
		return size;
	if (!self->period) {
		self->period = period;
		self->random = sys_now_ns() ^ (uint64_t)sys(gettid) << 40;
		self->window_rest = 0;
		draw(self, period);
	}
	for (; self->countdown <= size; weight += period)
		draw(self, period);
	self->countdown -= size;
	return weight;
}

static void track(void *block, size_t size)
{
	if (unlikely(!load_acquire(&started)))
		start();
	if (!is_recording())
		return;

	const uint64_t period = recorder.settings.period,
		       weight = weigh(&heap_thread, size, period);

	if ((period && !weight) || link_is_paused())
		return;
	if (current)
		put_block(current, current->tid, block, size, weight);
	else
		put_strangers_block(block, size, weight);
}

void heap_track(void *block, size_t size)
{
	int job_errno = errno;

	track(block, size);
	errno = job_errno;
}

/* Needs the lock. */
static void put_free(void *block)
{
	struct heap_record record = { .address = (uintptr_t)block };

	if (recorder.settings.period) {
		if (!set_remove(&heap->sampled, record.address))
			return;
		count_in_filter(block, -1);
	}
	put(&record, HEAP_FREE, 0);
}

/* Until a forked child has allocated, all its blocks are its parent's. */
static bool has_blocks(void)
{
	return heap && load_acquire(&heap->is_open) && is_recording();
}

void heap_untrack(void *block)
{
	if (!has_blocks())
		return;

	LOCK_FOR_SCOPE(&heap->lock);

	put_free(block);
}

/* The lock keeps another thread from reporting the old address before it is reported free. */
void *heap_resize(void *(*resize)(void *, size_t), void *block, size_t size)
{
	if (!has_blocks())
		return resize(block, size);

	LOCK_FOR_SCOPE(&heap->lock);

	void *resized = resize(block, size);

	if (resized || !size)
		put_free(block);
	return resized;
}

/* Later destructors still free their blocks. It takes no lock, as a signal's handler may exit. */
__attribute__((destructor)) static void at_exit(void)
{
	if (!heap || !link_is_ours() || heap->has_given_up)
		return;

	struct signal_channel *channel = current ? current->channel.shared : heap->channel.shared;

	if (channel)
		channel->fate = SIGNAL_FATE_EXIT;
}

/* It ends in the C library's own _exit(), and runs no destructors. */
EXPORT void quick_exit(int status)
{
	at_exit();
	NEXT(quick_exit)(status);
	__builtin_unreachable();
}

EXPORT void _exit(int status)
{
	at_exit();
	NEXT(_exit)(status);
	__builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));
