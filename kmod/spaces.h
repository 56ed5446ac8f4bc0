/* SPDX-License-Identifier: GPL-2.0-only */
/* The executable ranges of each address space, for the stack walk. */
#ifndef HPROF_SPACES_H
#define HPROF_SPACES_H

#include <linux/hashtable.h>
#include <linux/mm_types.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>

#define HPROF_MAX_RANGES 8192 /* of one address space */
#define HPROF_SPACE_HASH_BITS 12

struct hprof_files;

struct hprof_range {
	u64 start, end;
	u64 bias; /* an address plus this is its offset in the file */
	u32 file;
};

/*
 * Sorted ranges that never change. A forked process shares its parent's, and so its cached rules.
 * The kernel reports no unmapping, so a range stays until something replaces it or it is pruned.
 */
struct hprof_layout {
	u64 generation; /* unique, and never 0 */
	u32 count;
	u32 prune_at;
	refcount_t users;
	struct rcu_head rcu;
	struct hprof_range ranges[];
};

/* It holds its mm_struct, though not that one's memory, so the pointer cannot name another. */
struct hprof_space {
	struct hlist_node node;
	struct mm_struct *mm;
	struct hprof_layout __rcu *layout; /* replaced under the mm's mmap_lock */
	struct rcu_head rcu;
};

struct hprof_spaces {
	spinlock_t lock; /* for adding and removing */
	DECLARE_HASHTABLE(by_mm, HPROF_SPACE_HASH_BITS);
	atomic64_t generation;
};

/* Under the lock or RCU, also in an NMI. A space lasts as long as its mm has a user. */
static inline struct hprof_space *hprof_space_find(struct hprof_spaces *spaces,
						   const struct mm_struct *mm)
{
	struct hprof_space *space;

	hash_for_each_possible_rcu(spaces->by_mm, space, node, (unsigned long)mm, true)
		if (space->mm == mm)
			return space;
	return NULL;
}

static inline const struct hprof_range *hprof_layout_find(const struct hprof_layout *layout,
							  u64 address)
{
	const struct hprof_range *first = layout->ranges;
	u32 count = layout->count;

	while (count) {
		const struct hprof_range *middle = first + count / 2;

		if (address < middle->start) {
			count /= 2;
		} else if (address >= middle->end) {
			first = middle + 1;
			count -= count / 2 + 1;
		} else {
			return middle;
		}
	}
	return NULL;
}

/*
 * Makes the sorted @ranges all that lies in [@start, @end). The caller holds the mmap_lock, and
 * excludes other callers for this mm. On failure the space is left empty, rather than wrong.
 */
int hprof_space_replace(struct hprof_spaces *spaces, struct mm_struct *mm, u64 start, u64 end,
			const struct hprof_range *ranges, u32 count, gfp_t gfp);

/* Does not sleep. */
int hprof_space_fork(struct hprof_spaces *spaces, struct mm_struct *parent,
		     struct mm_struct *child);

/* These may sleep. */
void hprof_spaces_init(struct hprof_spaces *spaces);
/* Frees the spaces that no task uses any more, or else @all of them. */
void hprof_spaces_reap(struct hprof_spaces *spaces, bool all);
void hprof_spaces_mark_files(struct hprof_spaces *spaces, struct hprof_files *files);

#endif /* HPROF_SPACES_H */
