// SPDX-License-Identifier: GPL-2.0-only
/* Address spaces as sorted arrays, which are copied on write and read under RCU. */
#include "spaces.h"

#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "files.h"

#define MIN_PRUNE_AT 64

/*
 * Past this many ranges, two of generated code with no file between them become one. That only
 * weakens the check of a guessed frame, and a JIT with thousands of regions stays cheap to follow.
 */
#define CROWDED 256

static void layout_put(struct hprof_layout *layout)
{
	if (layout && refcount_dec_and_test(&layout->users))
		kvfree_rcu(layout, rcu);
}

static struct hprof_layout *layout_of(const struct hprof_space *space)
{
	return rcu_dereference_protected(space->layout, true);
}

static struct hprof_space *find(struct hprof_spaces *spaces, const struct mm_struct *mm)
{
	struct hprof_space *space;

	rcu_read_lock();
	space = hprof_space_find(spaces, mm);
	rcu_read_unlock();
	return space;
}

/* Takes over the reference to @layout. If the mm has got a space meanwhile, that one stands. */
static struct hprof_space *add(struct hprof_spaces *spaces, struct mm_struct *mm,
			       struct hprof_layout *layout, gfp_t gfp)
{
	struct hprof_space *space, *fresh = kmalloc(sizeof(*fresh), gfp);

	spin_lock(&spaces->lock);
	space = hprof_space_find(spaces, mm);
	if (!space && fresh) {
		mmgrab(mm);
		fresh->mm = mm;
		RCU_INIT_POINTER(fresh->layout, layout);
		hash_add_rcu(spaces->by_mm, &fresh->node, (unsigned long)mm);
		spin_unlock(&spaces->lock);
		return fresh;
	}
	spin_unlock(&spaces->lock);
	kfree(fresh);
	layout_put(layout);
	return space;
}

static bool same_code(const struct hprof_range *a, const struct hprof_range *b)
{
	return a->file == b->file && (a->file == HPROF_FILE_NONE || a->bias == b->bias);
}

/* A JIT compiler toggles the protection of the same pages many times a second. */
static bool covers(const struct hprof_layout *layout, const struct hprof_range *range)
{
	const struct hprof_range *old = layout ? hprof_layout_find(layout, range->start) : NULL;

	return old && old->end >= range->end && same_code(old, range);
}

struct builder {
	struct hprof_layout *layout;
	bool crowded;
	struct mm_struct *prune_by; /* if set, ranges that it has unmapped are left out */
};

/* Appends the part of @range that lies in [@start, @end). */
static void append(struct builder *builder, struct hprof_range range, u64 start, u64 end)
{
	struct hprof_layout *layout = builder->layout;
	struct hprof_range *next = layout->ranges + layout->count;

	range.start = max(range.start, start);
	range.end = min(range.end, end);
	if (range.start >= range.end)
		return;
	if (builder->prune_by && !find_vma_intersection(builder->prune_by, range.start, range.end))
		return;
	if (layout->count && same_code(next - 1, &range) &&
	    (next[-1].end == range.start || (builder->crowded && range.file == HPROF_FILE_NONE))) {
		next[-1].end = range.end;
		return;
	}
	*next = range;
	layout->count++;
}

static struct hprof_layout *splice(const struct hprof_layout *old, struct mm_struct *mm, u64 start,
				   u64 end, const struct hprof_range *ranges, u32 count, gfp_t gfp)
{
	u32 old_count = old ? old->count : 0, prune_at = old ? old->prune_at : MIN_PRUNE_AT, i;
	struct builder builder = {
		/* One more, for an old range that is split in two. */
		.layout = kvmalloc(struct_size(old, ranges, old_count + count + 1), gfp),
		.crowded = old_count + count > CROWDED,
		.prune_by = old_count >= prune_at ? mm : NULL,
	};
	struct hprof_layout *layout = builder.layout;
	u32 later = 0;

	if (!layout)
		return NULL;
	layout->count = 0;
	for (i = 0; i < old_count; i++) {
		append(&builder, old->ranges[i], 0, start);
		later += old->ranges[i].end > end;
	}
	/* A full layout has no room for the upper part of a range that is split. */
	if (layout->count + later > HPROF_MAX_RANGES)
		later--;
	for (i = 0; i < count && layout->count + later < HPROF_MAX_RANGES; i++)
		append(&builder, ranges[i], start, end);
	for (i = old_count - later; i < old_count; i++)
		append(&builder, old->ranges[i], end, U64_MAX);

	if (builder.prune_by)
		prune_at = clamp_t(u32, 2 * layout->count, MIN_PRUNE_AT, HPROF_MAX_RANGES);
	layout->prune_at = prune_at;
	refcount_set(&layout->users, 1);
	return layout;
}

int hprof_space_replace(struct hprof_spaces *spaces, struct mm_struct *mm, u64 start, u64 end,
			const struct hprof_range *ranges, u32 count, gfp_t gfp)
{
	struct hprof_space *space = find(spaces, mm) ?: add(spaces, mm, NULL, gfp);
	struct hprof_layout *old, *layout;

	if (!space)
		return -ENOMEM;
	old = layout_of(space);
	if (count == 1 && ranges->start == start && ranges->end == end && covers(old, ranges))
		return 0;

	layout = splice(old, mm, start, end, ranges, count, gfp);
	if (layout)
		layout->generation = atomic64_inc_return(&spaces->generation);
	rcu_assign_pointer(space->layout, layout);
	layout_put(old);
	return layout ? 0 : -ENOMEM;
}

int hprof_space_fork(struct hprof_spaces *spaces, struct mm_struct *parent, struct mm_struct *child)
{
	struct hprof_space *space = find(spaces, parent);
	struct hprof_layout *layout;

	if (!space)
		return 0;
	/* Another thread may be replacing it, and publishes the new one before it drops the old. */
	rcu_read_lock();
	do
		layout = rcu_dereference(space->layout);
	while (layout && !refcount_inc_not_zero(&layout->users));
	rcu_read_unlock();
	return add(spaces, child, layout, GFP_NOWAIT | __GFP_NOWARN) ? 0 : -ENOMEM;
}

static struct hprof_space *take_unused(struct hprof_spaces *spaces, struct hlist_head *bucket,
				       bool all)
{
	struct hprof_space *space;

	if (hlist_empty(bucket))
		return NULL;
	spin_lock(&spaces->lock);
	hlist_for_each_entry(space, bucket, node) {
		if (all || !atomic_read(&space->mm->mm_users)) {
			hash_del_rcu(&space->node);
			break;
		}
	}
	spin_unlock(&spaces->lock);
	return space;
}

void hprof_spaces_reap(struct hprof_spaces *spaces, bool all)
{
	struct hprof_space *space;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(spaces->by_mm); i++) {
		while ((space = take_unused(spaces, &spaces->by_mm[i], all))) {
			layout_put(layout_of(space));
			mmdrop(space->mm);
			kfree_rcu(space, rcu);
			cond_resched();
		}
	}
}

void hprof_spaces_mark_files(struct hprof_spaces *spaces, struct hprof_files *files)
{
	const struct hprof_layout *layout;
	struct hprof_space *space;
	unsigned int i, at;

	for (i = 0; i < HASH_SIZE(spaces->by_mm); i++) {
		rcu_read_lock();
		hlist_for_each_entry_rcu(space, &spaces->by_mm[i], node) {
			layout = rcu_dereference(space->layout);
			for (at = 0; layout && at < layout->count; at++)
				hprof_file_mark(files, layout->ranges[at].file);
		}
		rcu_read_unlock();
		cond_resched();
	}
}

void hprof_spaces_init(struct hprof_spaces *spaces)
{
	spin_lock_init(&spaces->lock);
}
