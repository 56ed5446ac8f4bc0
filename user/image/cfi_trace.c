// SPDX-License-Identifier: GPL-2.0-only
/* Abstract interpretation of the stack's height, and of where FP and the return address are. */
#include "image/cfi_trace.h"

#define MAX_STEPS 8192
#define MAX_FRAME_SIZE (1 << 28)

/* By DWARF number, without FP. */
static const uint32_t callee_saved[HPROF_UNWIND_ARCHES] = {
	[HPROF_UNWIND_X86_64] = 1 << 3 | 0xf << 12,
	[HPROF_UNWIND_I386] = 1 << 3 | 3 << 6,
	[HPROF_UNWIND_ARM64] = 0x3ff << 19,
};

static const uint8_t return_columns[HPROF_UNWIND_ARCHES] = {
	[HPROF_UNWIND_X86_64] = 16,
	[HPROF_UNWIND_I386] = 8,
	[HPROF_UNWIND_ARM64] = HPROF_UNWIND_ARM64_LINK,
};

struct cfi_frame cfi_frame_at_entry(enum hprof_unwind_arch arch)
{
	int32_t pushed = arch == HPROF_UNWIND_ARM64 ? 0 : (int32_t)hprof_unwind_word_size(arch);

	return (struct cfi_frame){ .sp = pushed, .slots[CFI_SAVED_LINK] = pushed };
}

bool cfi_frame_advance(struct cfi_frame *frame, const struct cfi_instruction *instruction,
		       enum hprof_unwind_arch arch)
{
	int64_t sp = (int64_t)(instruction->leaves ? frame->fp : frame->sp) + instruction->growth;

	if (instruction->flow == CFI_FLOW_UNKNOWN || (instruction->leaves && !frame->fp) ||
	    (instruction->flow == CFI_FLOW_CALL && !frame->slots[CFI_SAVED_LINK]) ||
	    sp < cfi_frame_at_entry(arch).sp || sp > MAX_FRAME_SIZE)
		return false;
	frame->sp = (int32_t)sp;
	for (int i = 0; i < CFI_SAVED_COUNT; i++) {
		if (instruction->saved[i].may_change && !frame->slots[i])
			return false;
		if (instruction->saved[i].stored && !frame->slots[i] &&
		    instruction->saved[i].offset >= 0)
			frame->slots[i] = MAX(frame->sp - instruction->saved[i].offset, 0);
		/* Code that gives up a slot has restored its register. */
		if (frame->slots[i] > frame->sp)
			frame->slots[i] = 0;
	}
	if (instruction->sets_frame)
		frame->fp = frame->sp;
	else if (instruction->saved[CFI_SAVED_FP].may_change || !frame->slots[CFI_SAVED_FP])
		frame->fp = 0;
	return true;
}

uint32_t cfi_frame_rule(const struct cfi_frame *frame, struct cfi_table *table)
{
	enum hprof_unwind_arch arch = table->arch;
	const struct cfi_section section = { .common.return_column = return_columns[arch] };
	const unsigned int columns[CFI_SAVED_COUNT] = { hprof_unwind_fp_number(arch),
							return_columns[arch] };
	struct cfi_row row = { .cfa_register = hprof_unwind_sp_number(arch),
			       .cfa_offset = frame->sp };
	struct cfi_rule rule;

	for (int i = 0; i < CFI_SAVED_COUNT; i++)
		if (frame->slots[i])
			cfi_row_set(&row, columns[i], CFI_AT_OFFSET, -frame->slots[i]);
	/* A frame may hold any of the others, and then its register holds something else. */
	if (frame->sp != cfi_frame_at_entry(arch).sp)
		for (uint32_t left = callee_saved[arch]; left; left &= left - 1)
			cfi_row_set(&row, __builtin_ctz(left), CFI_UNDEFINED, 0);
	cfi_rule_from_row(&rule, &row, &section, &(struct cfi_machine){ .arch = arch });
	rule.summary.flags |= HPROF_UNWIND_INFERRED;
	return cfi_table_rule(table, &rule);
}

struct cfi_instruction cfi_trace_decode(const struct cfi_image *image, uint64_t offset,
					uint64_t end)
{
	struct cursor code = cursor_over(image->file->bytes + offset, end - offset);

	if (image->arch == HPROF_UNWIND_ARM64)
		return cfi_decode_arm64(code);
	return cfi_decode_x86(code, image->arch == HPROF_UNWIND_X86_64);
}

/* False if another path came here with another frame. */
static bool reach(struct cfi_trace *trace, struct cfi_range bounds, uint64_t offset,
		  const struct cfi_frame *frame)
{
	if (offset < bounds.start || offset >= bounds.end)
		return true;

	uint64_t known = map_get(&trace->step_numbers, offset, 0);

	if (known)
		return !memcmp(&trace->steps.items[known - 1].before, frame, sizeof(*frame));
	if (trace->steps.count == MAX_STEPS || !trace->budget)
		return false;
	trace->budget--;
	trace->out_of_memory |=
		!vector_push(&trace->steps,
			     (struct cfi_step){ .offset = offset, .before = *frame }) ||
		!map_put(&trace->step_numbers, offset, 0, trace->steps.count);
	return !trace->out_of_memory;
}

static bool is_within(enum cfi_scope scope, const struct cfi_instruction *instruction, bool empty)
{
	if (instruction->flow == CFI_FLOW_CALL)
		return scope >= (empty ? CFI_ANYTHING : CFI_CALLS);
	return !instruction->sets_frame || scope == CFI_ANYTHING;
}

static enum cfi_verdict take_step(struct cfi_trace *trace, struct cfi_range bounds, size_t number,
				  enum cfi_scope scope)
{
	enum hprof_unwind_arch arch = trace->image->arch;
	uint64_t offset = trace->steps.items[number].offset;
	struct cfi_frame frame = trace->steps.items[number].before;
	struct cfi_instruction instruction = cfi_trace_decode(trace->image, offset, bounds.end);
	enum cfi_flow flow = instruction.flow;

	trace->steps.items[number].instruction = instruction;
	if (!is_within(scope, &instruction, frame.sp == cfi_frame_at_entry(arch).sp) ||
	    !cfi_frame_advance(&frame, &instruction, arch))
		return CFI_REFUTED;

	bool empty = frame.sp == cfi_frame_at_entry(arch).sp;

	if (flow == CFI_FLOW_RETURN || flow == CFI_FLOW_TAIL_CALL)
		return empty ? CFI_PROVED : CFI_REFUTED;
	if ((flow == CFI_FLOW_BRANCH || flow == CFI_FLOW_JUMP) &&
	    !reach(trace, bounds, offset + instruction.distance, &frame))
		return CFI_REFUTED;
	/* A dispatch from inside a frame stays in the function, whose next case follows it. */
	if ((flow < CFI_FLOW_JUMP || (flow == CFI_FLOW_DISPATCH && !empty)) &&
	    !reach(trace, bounds, offset + instruction.size, &frame))
		return CFI_REFUTED;
	return CFI_UNPROVED;
}

static int compare_steps(const void *left, const void *right)
{
	const struct cfi_step *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

enum cfi_verdict cfi_trace_run(struct cfi_trace *trace, struct cfi_range bounds, uint64_t start,
			       struct cfi_frame frame, enum cfi_scope scope)
{
	enum cfi_verdict verdict = CFI_UNPROVED;

	/* Clearing the map would cost as much as the longest trace so far. */
	vector_for_each(step, &trace->steps)
		map_remove(&trace->step_numbers, step->offset, 0);
	trace->steps.count = 0;
	if (!reach(trace, bounds, start, &frame))
		return CFI_REFUTED;
	for (size_t i = 0; i < trace->steps.count; i++) {
		enum cfi_verdict of_step = take_step(trace, bounds, i, scope);

		if (of_step == CFI_REFUTED)
			return CFI_REFUTED;
		verdict = MAX(verdict, of_step);
	}
	if (verdict == CFI_PROVED)
		vector_sort(&trace->steps, compare_steps);
	return verdict;
}

void cfi_trace_free(struct cfi_trace *trace)
{
	vector_free(&trace->steps);
	map_free(&trace->step_numbers);
}
