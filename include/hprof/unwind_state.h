/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of a stack walk, and the rule cache. Include this to hold them, unwind.h to walk. */
#ifndef HPROF_UNWIND_STATE_H
#define HPROF_UNWIND_STATE_H

#include <hprof/unwind_table.h>

/*
 * A cache is a zeroed array of these, a power of two long, which one walk uses at a time.
 * It points into no table, so tables can be freed without flushing it.
 */
struct hprof_unwind_cached {
	__u64 address;
	__u64 tag; /* see hprof_unwind_tag() */
	struct hprof_unwind_summary summary;
};

_Static_assert(sizeof(struct hprof_unwind_cached) == 32, "a slot's offset is masked in bytes");

/* What lies at an address of code. */
enum hprof_unwind_found {
	HPROF_UNWIND_TABLE,	/* a file with a valid table */
	HPROF_UNWIND_PENDING,	/* a file whose table may yet come: the walk stops, to be resumed */
	HPROF_UNWIND_FAILED,	/* a file that will have no table: the walk guesses */
	HPROF_UNWIND_ANONYMOUS, /* generated code: the walk guesses */
	HPROF_UNWIND_UNMAPPED,
};

/* All that most rules need to know of a frame. */
struct hprof_unwind_frame {
	__u64 pc, sp, fp; /* a register that is not known is 0 */
	__u32 flags;	  /* HPROF_COPY_CALLER, HPROF_COPY_GUESSED */
};

struct hprof_unwind {
	/* The user sets these before hprof_unwind_start() or hprof_unwind_from_copy(). */
	struct hprof_unwind_cached *cache;
	__u64 cache_mask; /* its length - 1 */
	__u64 generation; /* of the address space: new whenever an address comes to mean other code
			   */
	__u64 *frames;
	__u32 max_frames;
	__u32 vector_granules; /* arm64: the thread's SVE vector length / 8, or 0 if unknown */

	/* The user sets these before hprof_unwind_start(). */
	__u64 pointer_auth_mask;	  /* bits to clear in a return address */
	__u64 registers[HPROF_REGISTERS]; /* by DWARF number */

	__u32 count; /* the result: how many of `frames` are filled */

	/*
	 * The walker's own. Few rules need a register other than SP and FP, so `registers` lag:
	 * they belong to the frame `anchor`, which is `lag` steps before `frame`, and those steps
	 * are taken again in full when a rule does need one.
	 */
	struct hprof_unwind_frame frame, anchor;
	__u32 known, lag;
	__u32 depth; /* the index of `frame` in `frames` */
	__u32 arch;
	__u32 detours; /* steps that did not go up the stack */
};

/*
 * `known` has a bit for each of `registers` that is set. `flags` is 0 for an interrupted `pc`,
 * and HPROF_COPY_CALLER for one that follows a call or a system call that is still running.
 */
static inline void hprof_unwind_start(struct hprof_unwind *walk, enum hprof_unwind_arch arch,
				      __u64 pc, __u32 known, __u32 flags)
{
	unsigned int sp = hprof_unwind_sp_number(arch), fp = hprof_unwind_fp_number(arch);

	walk->frame.pc = pc;
	walk->frame.sp = known >> sp & 1 ? walk->registers[sp] : 0;
	walk->frame.fp = known >> fp & 1 ? walk->registers[fp] : 0;
	walk->frame.flags = flags & (HPROF_COPY_CALLER | HPROF_COPY_GUESSED);
	walk->anchor = walk->frame;
	walk->known = known;
	walk->arch = arch;
	walk->count = 0;
	walk->lag = 0;
	walk->depth = 0;
	walk->detours = 0;
}

/* Starts at a copy's frame. `machine` is the 64-bit architecture that made the copy. */
static inline void hprof_unwind_from_copy(struct hprof_unwind *walk, enum hprof_unwind_arch machine,
					  const struct hprof_stack_copy *copy)
{
	__u32 known = copy->known_registers;
	unsigned int i;

	for (i = 0; i < HPROF_REGISTERS; i++)
		walk->registers[i] = copy->registers[i];
	walk->pointer_auth_mask = copy->pointer_auth_mask;
	if (copy->flags & HPROF_COPY_32BIT) {
		if (machine == HPROF_UNWIND_ARM64)
			known = 0; /* 32-bit Arm has no tables */
		machine = HPROF_UNWIND_I386;
	}
	hprof_unwind_start(walk, machine, copy->pc, known, copy->flags);
}

/* For a hprof_unwind_read() over a copy, whose HPROF_STOP_UNREADABLE means COPY_ENDED. */
static __always_inline bool hprof_unwind_read_copy(const struct hprof_stack_copy *copy,
						   const __u8 *bytes, __u64 address,
						   unsigned int size, __u64 *word)
{
	__u64 at = address - copy->address;
	__u32 half;

	if (at >= copy->size || copy->size - at < size)
		return false;
	if (size == sizeof(*word)) {
		__builtin_memcpy(word, bytes + at, sizeof(*word));
	} else {
		__builtin_memcpy(&half, bytes + at, sizeof(half));
		*word = half;
	}
	return true;
}

/* The address whose rule applies: one inside the instruction that is running. */
static inline __u64 hprof_unwind_address(const struct hprof_unwind_frame *frame)
{
	return frame->pc - !!(frame->flags & HPROF_COPY_CALLER);
}

static __always_inline struct hprof_unwind_cached *
hprof_unwind_slot(struct hprof_unwind_cached *cache, __u64 mask, __u64 generation, __u64 address)
{
	/* Scaled to bytes before it is masked, which spares the walk's loop two instructions. */
	__u64 hash = address * 0x9e3779b97f4a7c15ULL + (generation << 40);

	return (void *)((char *)cache +
			(hash / ((1ULL << 40) / sizeof(*cache)) & mask * sizeof(*cache)));
}

/* One comparison then says that a slot is of this address space, and has this kind of rule. */
static __always_inline __u64 hprof_unwind_tag(__u64 generation, enum hprof_unwind_kind kind)
{
	return generation << 8 | kind;
}

#endif /* HPROF_UNWIND_STATE_H */
