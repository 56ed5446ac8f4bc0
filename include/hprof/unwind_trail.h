/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A shorter walk, for a user of unwind.h who takes stack after stack and wants only what differs.
 *
 * Where a cached rule leads depends on nothing but the frame's address, SP and FP, and one or two
 * words of the stack. The trail is the last stack, with those words and where they lay. A walk
 * first reads them again, from the root down, until one has changed. Then it climbs from the leaf
 * until it meets a frame of the unchanged part, whose callers a full walk would only find again.
 * So every return address is still read in every sample, but few rules are looked up.
 *
 * If hprof_trail_walk() succeeds, hprof_trail_kept() and hprof_trail_advance() follow. If not,
 * these do: hprof_unwind_start(), hprof_trail_hand_over(), hprof_unwind_run(), hprof_trail_shares()
 * and hprof_trail_replace(). Either way the trail is unchanged until the last of them.
 *
 * Mappings must begin and end at multiples of HPROF_TRAIL_SPAN, and words have 8 bytes.
 */
#ifndef HPROF_UNWIND_TRAIL_H
#define HPROF_UNWIND_TRAIL_H

#include <hprof/unwind.h>

/* A leaf may be at any instruction, so one slot serves this many bytes if they have one rule. */
#define HPROF_TRAIL_SPAN 64
#define HPROF_TRAIL_SPANS 0x80 /* in the kind of such a slot's tag */

#define HPROF_TRAIL_STRIDE 4U /* frames that are checked for each test of the trail's end */

struct hprof_trail_frame {
	__u64 sp, address;
	__u64 ra_at, ra; /* the return address as it lay on the stack */
	__u64 fp_at, fp; /* where its caller's FP lay, or 0 if in the register; and its own FP */
};

struct hprof_trail {
	__u32 count;
	__u32 sound;	  /* of the outermost frames, so many have more than their address */
	__u32 free_of_fp; /* and so many of those lead to the root whatever FP holds */
	__u64 generation; /* for which they do */
	struct hprof_trail_frame frames[1 + HPROF_MAX_USER_FRAMES]; /* a stop, the root, and on */
	struct hprof_trail_frame fresh[HPROF_MAX_USER_FRAMES];	    /* the leaf's caller, and on */
};

/* How far one walk has come. */
struct hprof_trail_climb {
	__u64 leaf;
	__u32 steps;	/* from the leaf; at the root one more */
	__u32 joined;	/* frames of the trail that the last step led to */
	__u32 up_to_fp; /* fresh frames, up to the outermost whose rule needs FP */
};

/* Also sets up one that is zeroed. */
static inline void hprof_trail_forget(struct hprof_trail *trail)
{
	trail->frames[0].sp = ~0ULL;
	trail->count = 0;
	trail->sound = 0;
	trail->free_of_fp = 0;
}

/* Returns the slot that now has the rule for `address`, or NULL if no slot can. */
static HPROF_OUT_OF_LINE const struct hprof_unwind_cached *
hprof_trail_learn(struct hprof_unwind *walk, enum hprof_unwind_arch arch, __u64 address, bool leaf)
{
	const struct hprof_unwind_table *table = NULL;
	const struct hprof_unwind_rule *rule;
	struct hprof_unwind_cached *slot;
	__u64 offset = 0;
	__u32 row, kind;

	if (hprof_unwind_find(walk, address, &table, &offset) != HPROF_UNWIND_TABLE ||
	    table->arch != arch)
		return NULL;
	row = hprof_unwind_rows_until(table, offset);
	rule = hprof_unwind_rule_after(table, row);
	if (!rule || !hprof_unwind_can_cache(&rule->summary))
		return NULL;
	kind = rule->summary.kind;
	if (leaf && !((address ^ offset) % HPROF_TRAIL_SPAN) &&
	    hprof_unwind_row_spans(table, row, offset, HPROF_TRAIL_SPAN)) {
		address -= address % HPROF_TRAIL_SPAN;
		kind |= HPROF_TRAIL_SPANS;
	}
	slot = hprof_unwind_slot(walk->cache, walk->cache_mask, walk->generation, address);
	slot->address = address;
	slot->tag = hprof_unwind_tag(walk->generation, kind);
	slot->summary = rule->summary;
	return slot;
}

static __always_inline const struct hprof_unwind_summary *
hprof_trail_leaf_rule(struct hprof_unwind *walk, enum hprof_unwind_arch arch, __u64 address)
{
	const __u64 generation = walk->generation, start = address - address % HPROF_TRAIL_SPAN;
	const struct hprof_unwind_cached *slot =
		hprof_unwind_slot(walk->cache, walk->cache_mask, generation, start);

	if (slot->address == start &&
	    slot->tag - hprof_unwind_tag(generation, HPROF_TRAIL_SPANS) < HPROF_UNWIND_KINDS)
		return &slot->summary;
	slot = hprof_unwind_slot(walk->cache, walk->cache_mask, generation, address);
	if (slot->address != address || slot->tag >> 8 != generation)
		slot = hprof_trail_learn(walk, arch, address, true);
	return slot ? &slot->summary : NULL;
}

static __always_inline bool hprof_trail_finds(struct hprof_unwind *walk, __u64 at, __u64 expected)
{
	__u64 word;

	if (hprof_unwind_rare(!hprof_unwind_read(walk, at, sizeof(word), &word)))
		return false;
	return word == expected;
}

/* As that, but `ra` leads to code with a rule, so a failed read may stand for any other word. */
#ifndef hprof_trail_finds_ra
#define hprof_trail_finds_ra hprof_trail_finds
#endif

/* Returns the innermost frame whose words, and those of all its callers, are as they were. */
static __always_inline const struct hprof_trail_frame *
hprof_trail_check(struct hprof_unwind *walk, const struct hprof_trail *trail)
{
	const struct hprof_trail_frame *root = trail->frames + 1, *frame = root + 1;
	const struct hprof_trail_frame *end = root + trail->sound;
	const struct hprof_trail_frame *free_end = root + trail->free_of_fp;
	const struct hprof_trail_frame *strides_end;
	unsigned int i;

	if (hprof_unwind_rare(trail->generation != walk->generation || !trail->sound))
		return trail->frames;
	strides_end = frame + ((trail->free_of_fp - 1) & -HPROF_TRAIL_STRIDE);
	for (; frame != strides_end; frame += HPROF_TRAIL_STRIDE) {
#pragma GCC unroll 4
		for (i = 0; i < HPROF_TRAIL_STRIDE; i++)
			if (!hprof_trail_finds_ra(walk, frame[i].ra_at, frame[i].ra))
				return frame + i - 1;
	}
	for (; frame != free_end; frame++)
		if (!hprof_trail_finds_ra(walk, frame->ra_at, frame->ra))
			return frame - 1;
	for (; frame != end; frame++)
		if (!hprof_trail_finds(walk, frame->ra_at, frame->ra) ||
		    (frame != free_end && frame->fp_at &&
		     !hprof_trail_finds(walk, frame->fp_at, frame[-1].fp)))
			break;
	return frame - 1;
}

/* What the CFA is an offset from. False unless the summary is enough, and leads up the stack. */
static __always_inline bool hprof_trail_find_base(const struct hprof_unwind_summary *summary,
						  const struct hprof_trail_frame *frame,
						  __u64 *base)
{
	*base = frame->sp;
	if (summary->kind == HPROF_UNWIND_BY_SP)
		return true;
	*base = frame->fp;
	return summary->kind == HPROF_UNWIND_BY_FP &&
	       frame->fp + (__u64)(__s64)summary->cfa_offset > frame->sp;
}

/* Reads a frame's words, and makes `sp` and `fp` its caller's. */
static __always_inline bool hprof_trail_step(struct hprof_unwind *walk,
					     const struct hprof_unwind_summary *summary, __u64 base,
					     struct hprof_trail_frame *frame)
{
	const __u64 cfa = base + (__u64)(__s64)summary->cfa_offset;
	const __s64 fp_offset = summary->fp_offset;
	__u64 fp;

	frame->ra_at = cfa + (__u64)(__s64)summary->ra_offset;
	frame->fp_at = 0;
	if (hprof_unwind_rare(!hprof_unwind_read(walk, frame->ra_at, 8, &frame->ra)))
		return false;
	if (fp_offset) {
		frame->fp_at = cfa + (__u64)fp_offset;
		if (hprof_unwind_rare(!frame->fp_at ||
				      !hprof_unwind_read(walk, frame->fp_at, 8, &fp)))
			return false;
		frame->fp = fp;
	}
	frame->sp = cfa;
	return true;
}

static __always_inline bool hprof_trail_leave_leaf(struct hprof_unwind *walk,
						   const struct hprof_unwind_summary *summary,
						   struct hprof_trail_frame *frame)
{
	__u64 base;

	if (summary->kind == HPROF_UNWIND_BY_LINK) {
		frame->sp += (__u64)summary->cfa_offset;
		return true;
	}
	return hprof_trail_find_base(summary, frame, &base) &&
	       hprof_trail_step(walk, summary, base, frame);
}

/* May a walk that has this frame's address and SP end there? */
static __always_inline bool hprof_trail_can_join(const struct hprof_unwind *walk,
						 const struct hprof_trail *trail,
						 const struct hprof_trail_frame *known, __u64 fp,
						 __u64 steps)
{
	const __u64 joined = known - trail->frames;

	return joined && (joined <= trail->free_of_fp || known->fp == fp) &&
	       joined + steps <= walk->max_frames;
}

/*
 * True if the stack is whole, and the walk ends with hprof_trail_advance(). Of `walk` it needs only
 * what is set before a start, without the registers. `link` is arm64's link register.
 */
static __always_inline bool hprof_trail_walk(struct hprof_unwind *walk, struct hprof_trail *trail,
					     enum hprof_unwind_arch arch,
					     struct hprof_unwind_frame leaf, __u64 link,
					     struct hprof_trail_climb *climb)
{
	const __u64 generation = walk->generation, strip = walk->pointer_auth_mask;
	const __u64 by_sp = hprof_unwind_tag(generation, HPROF_UNWIND_BY_SP);
	struct hprof_trail_frame now = { .sp = leaf.sp, .fp = leaf.fp, .ra = link };
	const __u64 mask = walk->cache_mask;
	const __u32 most_steps = walk->max_frames - 1;
	struct hprof_unwind_cached *cache = walk->cache;
	struct hprof_trail_frame *to = trail->fresh;
	const struct hprof_unwind_summary *summary;
	const struct hprof_trail_frame *known;
	bool whole = false;

	*climb = (struct hprof_trail_climb){ .leaf = hprof_unwind_address(&leaf) };
	summary = hprof_trail_leaf_rule(walk, arch, climb->leaf);
	if (hprof_unwind_rare(!summary))
		return false;
	hprof_unwind_open(walk);
	if (hprof_unwind_rare(!hprof_trail_leave_leaf(walk, summary, &now))) {
		hprof_unwind_close(walk);
		return false;
	}
	known = hprof_trail_check(walk, trail);
	for (climb->steps = 1;; climb->steps++, to++) {
		const __u64 address = (now.ra & ~strip) - 1;
		const struct hprof_unwind_cached *slot;
		__u64 base = now.sp;

		if (known->sp <= now.sp) {
			while (known->sp < now.sp)
				known--;
			if (known->sp == now.sp && known->address == address &&
			    hprof_trail_can_join(walk, trail, known, now.fp, climb->steps)) {
				climb->joined = known - trail->frames;
				whole = true;
				break;
			}
		}
		to->address = address;
		to->sp = now.sp;
		to->fp = now.fp;
		if (hprof_unwind_rare(climb->steps == most_steps))
			break;
		slot = hprof_unwind_slot(cache, mask, generation, address);
		if (hprof_unwind_rare(slot->address != address || slot->tag != by_sp)) {
			if (slot->address != address || slot->tag >> 8 != generation) {
				hprof_unwind_close(walk);
				slot = hprof_trail_learn(walk, arch, address, false);
				hprof_unwind_open(walk);
			}
			if (!slot)
				break;
			if (slot->summary.kind == HPROF_UNWIND_ROOT) {
				climb->steps++;
				whole = true;
				break;
			}
			if (!hprof_trail_find_base(&slot->summary, &now, &base))
				break;
			if (slot->summary.kind == HPROF_UNWIND_BY_FP)
				climb->up_to_fp = climb->steps;
		}
		if (!hprof_trail_step(walk, &slot->summary, base, &now))
			break;
		to->ra_at = now.ra_at;
		to->ra = now.ra;
		to->fp_at = now.fp_at;
	}
	hprof_unwind_close(walk);
	return whole;
}

/* After hprof_unwind_start() at the same leaf: lets hprof_unwind_run() go on from the last step. */
static inline void hprof_trail_hand_over(struct hprof_unwind *walk, const struct hprof_trail *trail,
					 const struct hprof_trail_climb *climb)
{
	const struct hprof_trail_frame *frame = trail->fresh;
	__u32 i;

	if (!climb->steps)
		return;
	walk->frames[0] = climb->leaf;
	for (i = 1; i < climb->steps; i++, frame++)
		walk->frames[i] = frame->address;
	walk->frame = (struct hprof_unwind_frame){ frame->address + 1, frame->sp, frame->fp,
						   HPROF_COPY_CALLER };
	walk->depth = climb->steps;
	walk->lag = climb->steps;
}

/* How many outermost frames of a whole stack the trail has: also those of another thread's. */
static __always_inline __u32 hprof_trail_kept(const struct hprof_trail *trail,
					      const struct hprof_trail_climb *climb)
{
	const __u32 callers = climb->steps - 1;
	__u32 kept = 0;

	if (__builtin_expect(climb->joined != 0, 1))
		return climb->joined;
	while (kept < callers && kept < trail->count &&
	       trail->frames[1 + kept].address == trail->fresh[callers - 1 - kept].address)
		kept++;
	return kept;
}

/* Makes a whole stack the trail, and writes all of it but the `kept` frames, leaf first. */
static __always_inline void hprof_trail_advance(const struct hprof_unwind *walk,
						struct hprof_trail *trail,
						const struct hprof_trail_climb *climb, __u32 kept,
						__u64 *changed)
{
	const __u32 count = climb->joined + climb->steps;
	struct hprof_trail_frame *to = trail->frames + count;
	const struct hprof_trail_frame *from = trail->fresh;
	const __u64 *end;

	to->address = climb->leaf;
	*changed++ = climb->leaf;
	for (end = changed + (count - kept - 1); changed != end; changed++, from++) {
		*changed = from->address;
		*--to = *from;
	}
	for (; hprof_unwind_rare(kept != climb->joined); kept--)
		trail->frames[kept] = trail->fresh[count - 1 - kept];
	if (climb->joined <= trail->free_of_fp)
		trail->free_of_fp = count - 1 - climb->up_to_fp;
	trail->count = count;
	trail->sound = count - 1;
	trail->generation = walk->generation;
}

/* As hprof_trail_kept(), for the frames of hprof_unwind_run(). */
static inline __u32 hprof_trail_shares(const struct hprof_trail *trail,
				       const struct hprof_unwind *walk)
{
	const struct hprof_trail_frame *old = trail->frames + 1;
	const __u64 *end = walk->frames + walk->count, *now = end;
	const __u64 *limit = end - (walk->count < trail->count ? walk->count : trail->count);

	for (; now != limit && now[-1] == old->address; now--)
		old++;
	return end - now;
}

/* As hprof_trail_advance(), likewise. What was known of the `kept` frames is still true. */
static inline void hprof_trail_replace(struct hprof_trail *trail, const struct hprof_unwind *walk,
				       __u32 kept, __u64 *changed)
{
	struct hprof_trail_frame *to = trail->frames + walk->count;
	const __u64 *from = walk->frames;

	for (; to != trail->frames + kept; to--) {
		to->address = *from++;
		*changed++ = to->address;
	}
	trail->count = walk->count;
	if (trail->sound > kept)
		trail->sound = kept;
	if (trail->free_of_fp > kept)
		trail->free_of_fp = kept;
}

#endif /* HPROF_UNWIND_TRAIL_H */
