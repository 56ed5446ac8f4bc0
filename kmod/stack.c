// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes a sample's stack: the kernel's frames, and then the user's through the shared walker.
 * Everything here but creation and destruction may run in an NMI, and counts as an RCU reader.
 */
#include "stack.h"

#include <linux/module.h>
#include <linux/stacktrace.h>
#include <linux/vmalloc.h>

#include "compat/sched.h"
#include "mapping.h"
#include "stack_arch.h"
#include "stream.h"
#include "user_memory.h"

#define hprof_unwind_open(walk) ((void)(walk), hprof_user_open())
#define hprof_unwind_close(walk) ((void)(walk), hprof_user_close())
#define hprof_unwind_read_slowly read_resident
#define hprof_trail_finds_ra(walk, at, ra) ((void)(walk), hprof_user_holds(at, ra))

static bool read_resident(struct hprof_unwind *walk, u64 address, unsigned int size, u64 *word);

#include <hprof/unwind_trail.h>

#define CACHED_RULES 16384
#define ROOT_FRAME_BYTES 64 /* of the main stack, above where the program found its SP */
#define STALE_INTERVAL HZ

struct hprof_walker {
	struct hprof_unwind walk;
	struct hprof_maps *maps;
	const struct hprof_layout *layout; /* during a walk; NULL if the process has none */
	bool wants_copy;		   /* the walk has met a file whose table is yet to come */

	/* A process was found running code that the hook never reported. */
	struct irq_work report_stale;
	u32 stale_pid;
	unsigned long stale_jiffies;

	struct hprof_trail trail; /* the user frames that the stream's reader remembers */
	u64 kernel_frames[HPROF_MAX_KERNEL_FRAMES + HPROF_HANDLER_FRAMES];
	u64 user_frames[HPROF_MAX_USER_FRAMES];
	struct hprof_unwind_cached cache[CACHED_RULES] ____cacheline_aligned;
};

static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, u64 address,
					      unsigned int size, u64 *word)
{
	return hprof_user_read(address, size, word);
}

static bool read_resident(struct hprof_unwind *walk, u64 address, unsigned int size, u64 *word)
{
	bool done;

	hprof_user_open();
	done = hprof_user_read(address, size, word);
	hprof_user_close();
	if (likely(done))
		return true;
	*word = 0;
	return hprof_user_copy(word, address, size) == size;
}

static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk, u64 address,
							const struct hprof_unwind_table **table,
							u64 *offset)
{
	struct hprof_walker *walker = container_of(walk, struct hprof_walker, walk);
	const struct hprof_range *range;
	const struct hprof_file *file;

	range = walker->layout ? hprof_layout_find(walker->layout, address) : NULL;
	if (!range)
		return HPROF_UNWIND_UNMAPPED;
	if (range->file == HPROF_FILE_NONE)
		return HPROF_UNWIND_ANONYMOUS;
	file = hprof_file_find(&walker->maps->files, range->file);
	if (!file)
		return HPROF_UNWIND_FAILED;
	/* Pairs with the upload's release of `uploaded`. */
	if (!smp_load_acquire(&file->uploaded)) {
		walker->wants_copy = true;
		return HPROF_UNWIND_PENDING;
	}
	*table = file->table;
	*offset = address + range->bias;
	return file->table ? HPROF_UNWIND_TABLE : HPROF_UNWIND_FAILED;
}

/* The frames of a task that is leaving the CPU, without those of the hook. */
static u32 frames_from_here(u64 *frames)
{
	u32 count = stack_trace_save((unsigned long *)frames,
				     HPROF_MAX_KERNEL_FRAMES + HPROF_HANDLER_FRAMES, 0);
	u32 from = 0, to = 0;

	while (from < count && within_module(frames[from], THIS_MODULE))
		from++;
	while (from < count && to < HPROF_MAX_KERNEL_FRAMES)
		frames[to++] = frames[from++] - 1;
	return to;
}

static noinline u32 take_kernel_frames(struct hprof_walker *walker, struct pt_regs *regs)
{
	return regs ? hprof_kernel_frames(regs, walker->kernel_frames)
		    : frames_from_here(walker->kernel_frames);
}

static __always_inline void find_layout(struct hprof_walker *walker)
{
	struct hprof_space *space = hprof_space_find(&walker->maps->spaces, current->mm);

	walker->layout = space ? rcu_dereference_sched(space->layout) : NULL;
	walker->walk.generation = walker->layout ? walker->layout->generation : 0;
}

/*
 * From the moment that exec takes a new mm until it starts the program, the saved registers are
 * those of the old one. The loader sets `end_code` just before it replaces them.
 */
static bool is_between_programs(const struct hprof_walker *walker, struct pt_regs *user)
{
	return current->in_execve &&
	       (!current->mm->end_code || !walker->layout ||
		!hprof_layout_find(walker->layout, instruction_pointer(user)));
}

static void report_stale(struct irq_work *work)
{
	struct hprof_walker *walker = container_of(work, struct hprof_walker, report_stale);

	if (!READ_ONCE(walker->maps->stopped))
		hprof_emit_gap(walker->maps->session, walker->stale_pid);
}

/*
 * The task is running at an address with no range: mremap has grown a mapping in place, or kprobes
 * were switched off. A GAP record has the recorder scan the process, which repairs the layout.
 */
static noinline void note_stale(struct hprof_walker *walker, struct pt_regs *regs)
{
	if (instruction_pointer(regs) >= current->mm->task_size ||
	    time_before(jiffies, walker->stale_jiffies + STALE_INTERVAL))
		return;
	walker->stale_jiffies = jiffies;
	walker->stale_pid = current->tgid;
	irq_work_queue(&walker->report_stale);
}

/*
 * No stack runs across the start of the main one, or across the thread's own data, which C
 * libraries put just above a thread's stack. The distance to a limit below @sp wraps around.
 */
static u64 stack_extent(u64 sp)
{
	u64 main_top = current->mm->start_stack + ROOT_FRAME_BYTES;

	return min3(main_top - sp, hprof_thread_pointer() - sp, (u64)HPROF_MAX_STACK_COPY);
}

/*
 * Fills @copy with at most @room bytes of the stack, from where the walk stopped. A large frame has
 * pages that were never touched. The copy has them as zeros, but neither starts nor ends with one.
 */
static void copy_stack(struct hprof_unwind *walk, struct hprof_stack_copy *copy, u32 room)
{
	u64 size, at = 0;

	hprof_unwind_to_copy(walk, copy);
	size = min_t(u64, room, stack_extent(copy->address));
	while (at < size) {
		u64 address = copy->address + at;
		u64 piece = min_t(u64, size - at, PAGE_SIZE - offset_in_page(address));

		if (!hprof_user_page_is_untouched(address)) {
			if (hprof_user_copy(copy->bytes + at, address, piece) != piece)
				break;
			at += piece;
			copy->size = at;
		} else if (at) {
			memset(copy->bytes + at, 0, piece);
			at += piece;
		} else {
			copy->address += piece;
			size -= piece;
		}
	}
	copy->size = round_down(copy->size, sizeof(u32));
	memset(copy->bytes + copy->size, 0, copy->size % sizeof(u64));
}

/*
 * Appends the frames so far and a copy to a record of @size bytes, and returns its new size, or 0
 * if there is too little room. One copy takes at most half, so that later samples are not starved.
 */
static noinline u32 append_copy(struct hprof_walker *walker, struct hprof_sample *sample, u32 size,
				u32 room)
{
	struct hprof_unwind *walk = &walker->walk;
	u32 frame_bytes = walk->depth * sizeof(u64);
	struct hprof_stack_copy *copy = (void *)sample + size + frame_bytes;
	u32 fixed = size + frame_bytes + sizeof(*copy);

	if (fixed + PAGE_SIZE > room)
		return 0;
	copy_stack(walk, copy, round_down((room - fixed) / 2, sizeof(u64)));
	memcpy((void *)sample + size, walk->frames, frame_bytes);
	sample->user_frames = walk->depth;
	sample->record.flags |= HPROF_SAMPLE_COPY;
	return fixed + ALIGN(copy->size, sizeof(u64));
}

/* Makes room for the frames that have changed, and returns what append_copy() does. */
static __always_inline u32 count_frames(struct hprof_sample *sample, u32 size, u32 room, u32 count,
					u32 kept)
{
	sample->user_frames = count - kept;
	sample->kept_frames = kept;
	size += (count - kept) * sizeof(u64);
	return likely(size <= room) ? size : 0;
}

/* Finishes a walk that has met a rule which is not cached, or none, or a page that faults. */
static noinline u32 append_hard_stack(struct hprof_walker *walker, struct hprof_sample *sample,
				      u32 size, u32 room, struct pt_regs *user, bool interrupted,
				      struct hprof_trail_climb climb)
{
	struct hprof_unwind *walk = &walker->walk;
	u32 end = 0;

	hprof_walk_start(walk, user);
	hprof_trail_hand_over(walk, &walker->trail, &climb);
	walker->wants_copy = false;
	pagefault_disable();
	sample->stop = hprof_unwind_run(walk);
	if (sample->stop == HPROF_STOP_NO_TABLE && walker->wants_copy)
		end = append_copy(walker, sample, size, room);
	pagefault_enable();
	if (end)
		return end;

	if (sample->stop == HPROF_STOP_NO_MAPPING && interrupted && walk->count == 1)
		note_stale(walker, user);
	end = count_frames(sample, size, room, walk->count,
			   hprof_trail_shares(&walker->trail, walk));
	if (end)
		hprof_trail_replace(&walker->trail, walk, sample->kept_frames,
				    (void *)sample + size);
	return end;
}

/* @user are the task's user registers, and @interrupted says that they are the sample's too. */
static __always_inline u32 append_user_stack(struct hprof_walker *walker,
					     struct hprof_sample *sample, u32 size, u32 room,
					     struct pt_regs *user, bool interrupted)
{
	struct hprof_trail *trail = &walker->trail;
	struct hprof_trail_climb climb = {};
	bool whole = false;
	u32 kept, end;

	if (likely(hprof_user_is_64bit(user))) {
		pagefault_disable();
		whole = hprof_trail_walk(&walker->walk, trail, HPROF_UNWIND_NATIVE,
					 hprof_user_leaf(user), hprof_user_link(user), &climb);
		pagefault_enable();
	}
	if (unlikely(!whole))
		return append_hard_stack(walker, sample, size, room, user, interrupted, climb);

	sample->stop = HPROF_STOP_ROOT;
	kept = hprof_trail_kept(trail, &climb);
	end = count_frames(sample, size, room, climb.joined + climb.steps, kept);
	if (likely(end))
		hprof_trail_advance(&walker->walk, trail, &climb, kept, (void *)sample + size);
	return end;
}

/* Returns the registers of a task in the kernel, or else says in @sample why there are none. */
static struct pt_regs *find_user_side(struct hprof_walker *walker, struct hprof_sample *sample,
				      struct pt_regs *regs)
{
	struct pt_regs *user = task_pt_regs(current);

	sample->stop = HPROF_STOP_ROOT;
	if (!current->mm || current->flags & NO_USER_SIDE)
		return NULL;
	find_layout(walker);
	/* A helper that the kernel has started has no user registers until its exec. */
	if (!user_mode(user) || is_between_programs(walker, user))
		return NULL;
	sample->stop = HPROF_STOP_UNREADABLE;
	if ((regs && !hprof_user_regs_are_saved(regs)) || !hprof_user_memory_is_loaded())
		return NULL;
	return user;
}

u32 hprof_stack_write(struct hprof_cpu *cpu, struct hprof_sample *sample, u32 room,
		      struct pt_regs *regs, bool user_only)
{
	struct hprof_walker *walker = cpu->walker;
	u32 size = sizeof(*sample);
	struct pt_regs *user = regs;

	if (likely(regs && user_mode(regs) && current->mm)) {
		find_layout(walker);
	} else {
		user = find_user_side(walker, sample, regs);
		if (!user_only || !user) {
			sample->kernel_frames = take_kernel_frames(walker, regs);
			size += sample->kernel_frames * sizeof(u64);
			if (size > room)
				goto lost;
			memcpy(sample->frames, walker->kernel_frames, size - sizeof(*sample));
		}
		if (!user)
			return size;
	}
	size = append_user_stack(walker, sample, size, room, user, regs == user);
	if (likely(size))
		return size;
lost:
	hprof_trail_forget(&walker->trail);
	return 0;
}

int hprof_stacks_create(struct hprof_session *session)
{
	unsigned int cpu;

	if (!(session->flags & HPROF_CONFIG_STACKS))
		return 0;
	for_each_possible_cpu(cpu) {
		struct hprof_walker *walker = vzalloc_node(sizeof(*walker), cpu_to_node(cpu));

		if (!walker)
			return -ENOMEM;
		walker->walk = (struct hprof_unwind){
			.cache = walker->cache,
			.cache_mask = CACHED_RULES - 1,
			.frames = walker->user_frames,
			.max_frames = HPROF_MAX_USER_FRAMES,
			.pointer_auth_mask = hprof_pointer_auth_mask(),
		};
		walker->maps = session->maps;
		hprof_trail_forget(&walker->trail);
		walker->stale_jiffies = jiffies - STALE_INTERVAL;
		init_irq_work(&walker->report_stale, report_stale);
		per_cpu_ptr(session->cpus, cpu)->walker = walker;
	}
	return 0;
}

void hprof_stacks_destroy(struct hprof_session *session)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct hprof_cpu *state = per_cpu_ptr(session->cpus, cpu);

		if (state->walker)
			irq_work_sync(&state->walker->report_stale);
		vfree(state->walker);
		state->walker = NULL;
	}
}
