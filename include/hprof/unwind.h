/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stack walker of the module, the recorder and the sampler inside a process. It takes no lock,
 * allocates nothing, calls no library and needs under 1 KiB of stack.
 *
 * The one file that includes this defines two functions, which reach their own data by embedding
 * the struct hprof_unwind:
 *
 *	static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, __u64 address,
 *						      unsigned int size, __u64 *word);
 *
 * reads `size` bytes, a constant 4 or 8, and extends them with zeros. The address may be anything.
 *
 *	static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk,
 *		__u64 address, const struct hprof_unwind_table **table, __u64 *offset);
 *
 * says what is mapped at `address`. With HPROF_UNWIND_TABLE it gives a validated table that lasts
 * until the walker returns, and the address's offset in the file.
 *
 * Where reading has a price, the includer may define three macros. hprof_unwind_open(walk) and
 * hprof_unwind_close(walk) bracket the fast path, which makes no call. Outside it,
 * hprof_unwind_read_slowly() then reads, and retries whatever the fast path failed to.
 *
 * A walk is hprof_unwind_start() or hprof_unwind_from_copy(), then hprof_unwind_run().
 */
#ifndef HPROF_UNWIND_H
#define HPROF_UNWIND_H

#include <hprof/unwind_step.h>

#define hprof_unwind_rare(condition) __builtin_expect(!!(condition), 0)

#ifndef hprof_unwind_open
#define hprof_unwind_open(walk) ((void)0)
#define hprof_unwind_close(walk) ((void)0)
#endif

/* Takes the first step of a walk that starts in a function whose return address is not saved. */
static __always_inline void hprof_unwind_by_link(struct hprof_unwind *walk)
{
	__u64 address = hprof_unwind_address(&walk->frame);
	const struct hprof_unwind_cached *slot =
		hprof_unwind_slot(walk->cache, walk->cache_mask, walk->generation, address);

	if (slot->tag != hprof_unwind_tag(walk->generation, HPROF_UNWIND_BY_LINK) ||
	    slot->address != address || walk->depth + 1 >= walk->max_frames)
		return;
	walk->frames[walk->depth++] = address;
	walk->frame.pc = walk->registers[HPROF_UNWIND_ARM64_LINK] & ~walk->pointer_auth_mask;
	walk->frame.sp += (__u64)slot->summary.cfa_offset;
	walk->frame.flags = HPROF_COPY_CALLER;
	walk->lag = 1;
}

/* Steps for as long as cached summaries serve. True at the root. */
static __always_inline bool hprof_unwind_by_cache(struct hprof_unwind *walk,
						  __u64 *__restrict frames, unsigned int word)
{
	__u64 *first = frames + walk->depth, *last = frames + walk->max_frames - 1, *to = first;
	__u64 address = hprof_unwind_address(&walk->frame);
	__u64 sp = walk->frame.sp, fp = walk->frame.fp;
	const __u64 mask = walk->cache_mask, generation = walk->generation;
	const __u64 strip = walk->pointer_auth_mask;
	struct hprof_unwind_cached *cache = walk->cache;

	hprof_unwind_open(walk);
	for (; to != last; to++) {
		const struct hprof_unwind_cached *slot =
			hprof_unwind_slot(cache, mask, generation, address);
		const struct hprof_unwind_summary *summary = &slot->summary;
		const __u64 cached = slot->address, tag = slot->tag;
		const __s64 cfa_offset = summary->cfa_offset, ra_offset = summary->ra_offset;
		__u64 ra, saved_fp, cfa = sp + (__u64)cfa_offset;

		if (hprof_unwind_rare(cached != address))
			break;
		if (hprof_unwind_rare(tag != hprof_unwind_tag(generation, HPROF_UNWIND_BY_SP))) {
			if (tag == hprof_unwind_tag(generation, HPROF_UNWIND_ROOT)) {
				hprof_unwind_close(walk);
				*to = address;
				walk->count = to + 1 - frames;
				return true;
			}
			cfa = fp + (__u64)cfa_offset;
			if (tag != hprof_unwind_tag(generation, HPROF_UNWIND_BY_FP) || cfa <= sp)
				break;
		}
		if (hprof_unwind_rare(!hprof_unwind_read(walk, cfa + (__u64)ra_offset, word, &ra)))
			break;
		if (summary->fp_offset) {
			if (hprof_unwind_rare(!hprof_unwind_read(
				    walk, cfa + (__u64)(__s64)summary->fp_offset, word, &saved_fp)))
				break;
			fp = saved_fp;
		}
		*to = address;
		address = (ra & ~strip) - 1;
		sp = cfa;
	}
	hprof_unwind_close(walk);
	if (to != first) {
		walk->frame = (struct hprof_unwind_frame){ address + 1, sp, fp, HPROF_COPY_CALLER };
		walk->depth += to - first;
		walk->lag += to - first;
	}
	return false;
}

/*
 * Fills `frames`, leaf first, and `count`. The last frame is the one at which the walk stopped.
 * After any stop but ROOT, calling it again tries that frame again.
 */
static inline enum hprof_stop hprof_unwind_run(struct hprof_unwind *walk)
{
	enum hprof_stop stop;

	if (!walk->max_frames)
		return HPROF_STOP_DEPTH;
	do {
		if (walk->frame.flags & HPROF_COPY_GUESSED) {
			/* Only the slow path marks frames. */
		} else if (hprof_unwind_rare(walk->arch == HPROF_UNWIND_I386)) {
			if (hprof_unwind_by_cache(walk, walk->frames, 4))
				return HPROF_STOP_ROOT;
		} else {
			if (!walk->lag && walk->known >> HPROF_UNWIND_ARM64_LINK & 1)
				hprof_unwind_by_link(walk);
			if (hprof_unwind_by_cache(walk, walk->frames, 8))
				return HPROF_STOP_ROOT;
		}
		stop = hprof_unwind_step(walk);
	} while (stop == HPROF_UNWIND_GO_ON);
	return stop;
}

/*
 * Hands the frame at which a walk stopped, short of the root, over to a copy, and takes it out of
 * `count`. The caller goes on to fill `bytes` from `address`, which is that frame's SP, and to set
 * `size`. It reads the stack and finds tables, as a walk does.
 */
static inline void hprof_unwind_to_copy(struct hprof_unwind *walk, struct hprof_stack_copy *copy)
{
	unsigned int sp = hprof_unwind_sp_number(walk->arch);
	unsigned int fp = hprof_unwind_fp_number(walk->arch);
	struct hprof_unwind_result scratch;
	unsigned int i;

	if (walk->lag)
		hprof_unwind_catch_up(walk, &scratch);
	for (i = 0; i < HPROF_REGISTERS; i++)
		copy->registers[i] = walk->known >> i & 1 ? walk->registers[i] : 0;
	copy->pc = walk->frame.pc;
	copy->registers[sp] = walk->frame.sp;
	copy->registers[fp] = walk->frame.fp;
	copy->address = walk->frame.sp;
	copy->pointer_auth_mask = walk->pointer_auth_mask;
	copy->known_registers = walk->known | 1U << sp | 1U << fp;
	copy->size = 0;
	copy->flags = walk->frame.flags | (walk->arch == HPROF_UNWIND_I386 ? HPROF_COPY_32BIT : 0);
	copy->reserved = 0;
	walk->count = walk->depth;
}

#endif /* HPROF_UNWIND_H */
