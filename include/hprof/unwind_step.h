/* SPDX-License-Identifier: GPL-2.0-only */
/* The walker's slow path, for unwind.h alone: cache misses, general rules and guesses. */
#ifndef HPROF_UNWIND_STEP_H
#define HPROF_UNWIND_STEP_H

#include <hprof/unwind_state.h>

#define HPROF_UNWIND_GO_ON HPROF_STOP_NOT_WALKED
#define HPROF_UNWIND_MAX_DETOURS 32
#define HPROF_UNWIND_MIN_SWITCH 4096	     /* anything closer below SP is not another stack */
#define HPROF_UNWIND_MAX_GUESSED (16U << 20) /* the size of a frame that has no rule */

/* The includer of unwind.h defines these two. */
static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word);
static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk, __u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset);

#ifndef hprof_unwind_read_slowly
#define hprof_unwind_read_slowly hprof_unwind_read
#endif

/* The caller's registers, while a rule computes them. */
struct hprof_unwind_result {
	__u64 values[HPROF_UNWIND_PC + 1];
	__u64 set, forgotten; /* a bit for each target */
};

static HPROF_OUT_OF_LINE bool hprof_unwind_load(struct hprof_unwind *walk, __u64 address,
						__u64 *word)
{
	if (walk->arch == HPROF_UNWIND_I386)
		return hprof_unwind_read_slowly(walk, (__u32)address, 4, word);
	return hprof_unwind_read_slowly(walk, address, 8, word);
}

/* `*rule` is NULL if there is none. */
static inline enum hprof_unwind_found hprof_unwind_locate(struct hprof_unwind *walk,
							  const struct hprof_unwind_table **table,
							  const struct hprof_unwind_rule **rule)
{
	__u64 offset = 0;
	enum hprof_unwind_found found =
		hprof_unwind_find(walk, hprof_unwind_address(&walk->frame), table, &offset);

	*rule = NULL;
	if (found == HPROF_UNWIND_TABLE && (*table)->arch == walk->arch)
		*rule = hprof_unwind_lookup(*table, offset);
	return found;
}

static inline bool hprof_unwind_register(const struct hprof_unwind *walk, unsigned int number,
					 __u64 *value)
{
	if (number == hprof_unwind_sp_number(walk->arch)) {
		*value = walk->frame.sp;
	} else if (number == hprof_unwind_fp_number(walk->arch)) {
		*value = walk->frame.fp;
	} else if (number == HPROF_UNWIND_VG) {
		*value = walk->vector_granules;
	} else {
		*value = walk->registers[number];
		return !walk->lag && walk->known >> number & 1;
	}
	return *value != 0;
}

static inline enum hprof_stop hprof_unwind_run_op(struct hprof_unwind *walk,
						  const struct hprof_unwind_op *op,
						  struct hprof_unwind_result *result)
{
	__u64 cfa = result->values[HPROF_UNWIND_CFA], value = cfa;

	if (op->how == HPROF_UNWIND_FORGET ||
	    (op->base != HPROF_UNWIND_CFA && !hprof_unwind_register(walk, op->base, &value)))
		return HPROF_STOP_BAD_RULE;
	if (op->how == HPROF_UNWIND_ADD_SCALED)
		value = cfa + value * (__u64)(__s64)op->offset;
	else
		value += (__u64)(__s64)op->offset;
	if (op->how == HPROF_UNWIND_LOAD) {
		__u64 slot = value;

		/* Compilers still name a slot once it is popped, and a copy starts above it. */
		if (!hprof_unwind_load(walk, slot, &value) &&
		    (op->target >= HPROF_REGISTERS || op->base != HPROF_UNWIND_CFA ||
		     walk->frame.sp - slot - 1 >= HPROF_REGISTERS * sizeof(value) ||
		     !hprof_unwind_register(walk, op->target, &value)))
			return HPROF_STOP_UNREADABLE;
	}
	result->values[op->target] = walk->arch == HPROF_UNWIND_I386 ? (__u32)value : value;
	result->set |= 1ULL << op->target;
	return HPROF_UNWIND_GO_ON;
}

/* Changes nothing in the walk. While the registers lag, it computes only PC, SP and FP. */
static HPROF_OUT_OF_LINE enum hprof_stop
hprof_unwind_evaluate(struct hprof_unwind *walk, const struct hprof_unwind_table *table,
		      const struct hprof_unwind_rule *rule, struct hprof_unwind_result *result)
{
	const struct hprof_unwind_op *op = hprof_unwind_ops(table) + rule->first_op;
	const struct hprof_unwind_op *end = op + rule->summary.op_count;
	unsigned int sp = hprof_unwind_sp_number(walk->arch);
	unsigned int fp = hprof_unwind_fp_number(walk->arch);
	__u64 base;

	if (!hprof_unwind_register(walk, rule->summary.base, &base))
		return HPROF_STOP_BAD_RULE;
	result->values[HPROF_UNWIND_CFA] = base + (__u64)(__s64)rule->summary.cfa_offset;
	result->set = 0;
	result->forgotten = 0;
	for (; op < end; op++) {
		bool vital = op->target >= HPROF_REGISTERS || op->target == sp;
		enum hprof_stop stop;

		if (walk->lag && !vital && op->target != fp)
			continue;
		stop = hprof_unwind_run_op(walk, op, result);
		if (stop == HPROF_UNWIND_GO_ON)
			continue;
		if (vital || (walk->lag && stop == HPROF_STOP_BAD_RULE))
			return stop;
		result->forgotten |= 1ULL << op->target;
	}
	if (!(result->set >> sp & 1))
		result->values[sp] = result->values[HPROF_UNWIND_CFA];
	if (!(result->set >> fp & 1))
		result->values[fp] = result->forgotten >> fp & 1 ? 0 : walk->frame.fp;
	return result->set >> HPROF_UNWIND_PC & 1 ? HPROF_UNWIND_GO_ON : HPROF_STOP_BAD_RULE;
}

static inline void hprof_unwind_commit(struct hprof_unwind *walk,
				       const struct hprof_unwind_rule *rule,
				       const struct hprof_unwind_result *result)
{
	__u32 set = (__u32)result->set;
	unsigned int i;

	walk->frame.pc = result->values[HPROF_UNWIND_PC] & ~walk->pointer_auth_mask;
	walk->frame.sp = result->values[hprof_unwind_sp_number(walk->arch)];
	walk->frame.fp = result->values[hprof_unwind_fp_number(walk->arch)];
	walk->frame.flags = rule->summary.flags & HPROF_UNWIND_SIGNAL ? 0 : HPROF_COPY_CALLER;
	if (walk->lag) {
		walk->lag++;
		return;
	}
	walk->anchor = walk->frame;
	walk->known &= ~((__u32)result->forgotten | 1U << HPROF_UNWIND_ARM64_LINK);
	walk->known |= set;
	for (i = 0; set; i++, set >>= 1)
		if (set & 1)
			walk->registers[i] = result->values[i];
}

/* Brings the registers up to the current frame, or else forgets them. No step is retaken twice. */
static HPROF_OUT_OF_LINE void hprof_unwind_catch_up(struct hprof_unwind *walk,
						    struct hprof_unwind_result *scratch)
{
	struct hprof_unwind_frame goal = walk->frame;
	__u32 steps = walk->lag;

	walk->frame = walk->anchor;
	for (walk->lag = 0; steps; steps--) {
		const struct hprof_unwind_table *table = NULL;
		const struct hprof_unwind_rule *rule;

		hprof_unwind_locate(walk, &table, &rule);
		if (!rule ||
		    hprof_unwind_evaluate(walk, table, rule, scratch) != HPROF_UNWIND_GO_ON)
			break;
		hprof_unwind_commit(walk, rule, scratch);
	}
	if (steps || walk->frame.pc != goal.pc || walk->frame.sp != goal.sp)
		walk->known = 0;
	walk->frame = goal;
	walk->anchor = goal;
}

/* A frameless function leaves SP as it is, and a few steps may cross to a stack that lies lower. */
static inline bool hprof_unwind_progresses(struct hprof_unwind *walk, __u64 pc, __u64 sp)
{
	const struct hprof_unwind_frame *frame = &walk->frame;

	if (sp > frame->sp)
		return true;
	if (sp == frame->sp ? pc == frame->pc : frame->sp - sp < HPROF_UNWIND_MIN_SWITCH)
		return false;
	return ++walk->detours <= HPROF_UNWIND_MAX_DETOURS;
}

static HPROF_OUT_OF_LINE enum hprof_stop hprof_unwind_follow(struct hprof_unwind *walk,
							     const struct hprof_unwind_table *table,
							     const struct hprof_unwind_rule *rule)
{
	struct hprof_unwind_result result;
	enum hprof_stop stop = hprof_unwind_evaluate(walk, table, rule, &result);

	if (stop == HPROF_STOP_BAD_RULE && walk->lag) {
		hprof_unwind_catch_up(walk, &result);
		stop = hprof_unwind_evaluate(walk, table, rule, &result);
	}
	if (stop != HPROF_UNWIND_GO_ON)
		return stop;
	if (!hprof_unwind_progresses(walk, result.values[HPROF_UNWIND_PC],
				     result.values[hprof_unwind_sp_number(walk->arch)]))
		return HPROF_STOP_NO_PROGRESS;
	hprof_unwind_commit(walk, rule, &result);
	walk->depth++;
	return HPROF_UNWIND_GO_ON;
}

/* Believes the frame pointer only if it leads up this stack, and to an address of code. */
static HPROF_OUT_OF_LINE enum hprof_stop hprof_unwind_guess(struct hprof_unwind *walk,
							    enum hprof_stop otherwise)
{
	struct hprof_unwind_frame *frame = &walk->frame;
	unsigned int word = hprof_unwind_word_size(walk->arch);
	const struct hprof_unwind_table *table;
	__u64 fp, pc, offset;

	if (!frame->sp || frame->fp & (word - 1) ||
	    frame->fp - frame->sp > HPROF_UNWIND_MAX_GUESSED)
		return otherwise;
	if (!hprof_unwind_load(walk, frame->fp, &fp) ||
	    !hprof_unwind_load(walk, frame->fp + word, &pc))
		return frame->flags & HPROF_COPY_GUESSED ? HPROF_STOP_UNREADABLE : otherwise;
	pc &= ~walk->pointer_auth_mask;
	if (!pc || hprof_unwind_find(walk, pc - 1, &table, &offset) == HPROF_UNWIND_UNMAPPED)
		return otherwise;
	frame->pc = pc;
	frame->sp = frame->fp + 2ULL * word;
	frame->fp = fp;
	frame->flags = HPROF_COPY_CALLER | HPROF_COPY_GUESSED;
	walk->anchor = *frame;
	walk->known = 0;
	walk->lag = 0;
	walk->depth++;
	return HPROF_UNWIND_GO_ON;
}

/*
 * An arm64 frame record may lie anywhere in its frame, so a guess gives only a lower bound of the
 * caller's SP. If the caller has a record too, its rule says how far that is from its SP.
 */
static inline void hprof_unwind_refine_sp(struct hprof_unwind *walk,
					  const struct hprof_unwind_summary *summary)
{
	__u64 sp = walk->frame.fp - (__u64)((__s64)summary->fp_offset + summary->cfa_offset);

	if (walk->arch == HPROF_UNWIND_ARM64 && summary->kind == HPROF_UNWIND_BY_SP &&
	    summary->fp_offset && summary->ra_offset == summary->fp_offset + 8LL &&
	    sp - walk->frame.sp <= HPROF_UNWIND_MAX_GUESSED)
		walk->frame.sp = sp;
}

static inline bool hprof_unwind_can_cache(const struct hprof_unwind_summary *summary)
{
	return summary->kind != HPROF_UNWIND_GENERAL && summary->kind <= HPROF_UNWIND_ROOT &&
	       !(summary->flags & (HPROF_UNWIND_SIGNAL | HPROF_UNWIND_BEFORE_ROOT));
}

/* True if the fast path has a rule to try that it did not have before. */
static inline bool hprof_unwind_remember(struct hprof_unwind *walk, __u64 address,
					 const struct hprof_unwind_summary *summary)
{
	struct hprof_unwind_cached *slot =
		hprof_unwind_slot(walk->cache, walk->cache_mask, walk->generation, address);
	__u64 tag = hprof_unwind_tag(walk->generation, summary->kind);

	if (!hprof_unwind_can_cache(summary) || (slot->address == address && slot->tag == tag))
		return false;
	slot->address = address;
	slot->tag = tag;
	slot->summary = *summary;
	return true;
}

/* Emits the current frame. Then it stops, caches the frame's rule, or steps to the caller. */
static HPROF_OUT_OF_LINE enum hprof_stop hprof_unwind_step(struct hprof_unwind *walk)
{
	const struct hprof_unwind_frame *frame = &walk->frame;
	bool caller = frame->flags & HPROF_COPY_CALLER, guessed = frame->flags & HPROF_COPY_GUESSED;
	__u64 address = hprof_unwind_address(frame), *emitted = &walk->frames[walk->depth];
	const struct hprof_unwind_table *table = NULL;
	const struct hprof_unwind_rule *rule;
	enum hprof_unwind_found found;
	unsigned int kind, flags;

	walk->count = walk->depth;
	if (caller && !frame->pc)
		return HPROF_STOP_ROOT;
	found = hprof_unwind_locate(walk, &table, &rule);
	kind = rule ? rule->summary.kind : HPROF_UNWIND_NO_RULE;
	flags = rule && caller ? rule->summary.flags : 0;

	/* No call precedes a trampoline, so the byte before it belongs to something else. */
	*emitted = flags & (HPROF_UNWIND_SIGNAL | HPROF_UNWIND_BEFORE_ROOT) ? frame->pc : address;
	*emitted = (*emitted & ~HPROF_FRAME_GUESSED) | (guessed ? HPROF_FRAME_GUESSED : 0);
	walk->count++;

	if (found == HPROF_UNWIND_UNMAPPED)
		return HPROF_STOP_NO_MAPPING;
	if (found == HPROF_UNWIND_PENDING)
		return HPROF_STOP_NO_TABLE;
	if (rule && !guessed && hprof_unwind_remember(walk, address, &rule->summary))
		return HPROF_UNWIND_GO_ON;
	if (kind == HPROF_UNWIND_ROOT || flags & HPROF_UNWIND_BEFORE_ROOT)
		return HPROF_STOP_ROOT;
	if (walk->count == walk->max_frames)
		return HPROF_STOP_DEPTH;
	if (kind == HPROF_UNWIND_NO_RULE)
		return hprof_unwind_guess(walk, found == HPROF_UNWIND_FAILED ? HPROF_STOP_NO_TABLE
									     : HPROF_STOP_NO_RULE);
	if (kind == HPROF_UNWIND_UNSUPPORTED)
		return HPROF_STOP_BAD_RULE;
	if (guessed)
		hprof_unwind_refine_sp(walk, &rule->summary);
	return hprof_unwind_follow(walk, table, rule);
}

#endif /* HPROF_UNWIND_STEP_H */
