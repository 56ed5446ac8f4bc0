// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: rows [--inferred] FILE [COPY [DEBUG_FILE]]
 * Holds the table of FILE against libdw at every byte of its code, and prints counts as JSON. Both
 * unwind one frame of an imaginary machine in which all registers and words of memory differ.
 * The table is that of COPY, if there is one: FILE in another form. With --inferred, COPY lacks
 * some call-frame information, and only the rules that stand in for that are checked.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <hprof/unwind.h>
#include <inttypes.h>

#include "image/cfi.h"
#include "image/elf_file.h"

#define MAX_SHOWN 20
#define VECTOR_GRANULES 4
#define DWARF_VG 46
#define STACK 0x40000000

enum verdict {
	EQUAL,
	PARTIAL,  /* the table forgets a register other than PC, SP and FP */
	ROOTED,	  /* the table knows a root that the file does not declare */
	REPAIRED, /* the machine code contradicts the file's rules, and the table follows the code
		   */
	BACKWARD, /* the file's rule leads down the stack, and the walker refuses it */
	UNSUPPORTED,
	DIFFERENT,
	UNCHECKED,
	VERDICTS
};

static const char *const verdict_names[] = { "equal",	 "partial",	"rooted",    "repaired",
					     "backward", "unsupported", "different", "unchecked" };

static const struct hprof_unwind_table *compiled;
static uint64_t here, file_offset; /* of the byte in question */
static bool inferring;

static uint64_t narrowed(uint64_t value)
{
	return compiled->arch == HPROF_UNWIND_I386 ? (uint32_t)value : value;
}

/* SP is the lowest, and memory holds the highest, so that every step goes up the stack. */
static uint64_t register_value(uint64_t number)
{
	if (number == hprof_unwind_sp_number(compiled->arch))
		return STACK;
	if (compiled->arch == HPROF_UNWIND_ARM64)
		return number == DWARF_VG ? VECTOR_GRANULES : STACK + (number + 1) * 0x100010;
	return number == 2ULL * hprof_unwind_word_size(compiled->arch)
		       ? here
		       : STACK + (number + 1) * 0x100010;
}

static uint64_t word_at(uint64_t address)
{
	return narrowed(address) * 0x9e3779b97f4a7c15 >> 34 | 1U << 31;
}

static __always_inline bool hprof_unwind_read(UNUSED struct hprof_unwind *walk, __u64 address,
					      UNUSED unsigned int size, __u64 *word)
{
	*word = word_at(address);
	return true;
}

static inline enum hprof_unwind_found hprof_unwind_find(UNUSED struct hprof_unwind *walk,
							__u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	*table = compiled;
	*offset = file_offset;
	return address == here ? HPROF_UNWIND_TABLE : HPROF_UNWIND_UNMAPPED;
}

static uint64_t combined(uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << (b & 63);
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		fprintf(stderr, "%#" PRIx64 ": this check lacks DWARF operation %#x\n", here, atom);
		exit(1);
	}
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t cfa, bool is_location)
{
	uint64_t stack[64] = { 0 }, *top = stack + ARRAY_SIZE(stack) / 2;

	for (const Dwarf_Op *op = ops; op < ops + MIN(count, ARRAY_SIZE(stack) / 2 - 1); op++) {
		switch (op->atom) {
		case DW_OP_call_frame_cfa:
			*++top = cfa;
			break;
		case DW_OP_lit0 ... DW_OP_lit31:
			*++top = op->atom - DW_OP_lit0;
			break;
		case DW_OP_const1u ... DW_OP_consts:
			*++top = op->number;
			break;
		case DW_OP_breg0 ... DW_OP_breg31:
			*++top = register_value(op->atom - DW_OP_breg0) + op->number;
			break;
		case DW_OP_bregx:
			*++top = register_value(op->number) + op->number2;
			break;
		case DW_OP_regx:
			return register_value(op->number);
		case DW_OP_plus_uconst:
			*top += op->number;
			break;
		case DW_OP_deref:
			*top = word_at(*top);
			break;
		case DW_OP_drop:
			top--;
			break;
		case DW_OP_stack_value:
			is_location = false;
			break;
		default:
			top--;
			*top = combined(op->atom, top[0], top[1]);
		}
	}
	return is_location ? word_at(*top) : narrowed(*top);
}

/* A register of the caller, according to libdw. 0 if it is undefined. */
static uint64_t expected(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count))
		return 0;

	uint64_t cfa = evaluate(ops, count, 0, false);

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return 0;
	if (count)
		return evaluate(ops, count, cfa, true);
	/* libdw leaves it to the architecture that a caller's SP is the CFA. */
	if (number == (int)hprof_unwind_sp_number(compiled->arch))
		return cfa;
	return ops ? 0 : register_value(number);
}

/* Takes one step, with every register or else through the rule cache. */
static enum hprof_stop step(struct hprof_unwind *walk, bool cached)
{
	static struct hprof_unwind_cached cache[1];
	static __u64 frames[2];

	cache[0] = (struct hprof_unwind_cached){ 0 };
	*walk = (struct hprof_unwind){ .cache = cache,
				       .generation = 1,
				       .frames = frames,
				       .max_frames = ARRAY_SIZE(frames),
				       .vector_granules = VECTOR_GRANULES };
	for (int i = 0; i < HPROF_REGISTERS; i++)
		walk->registers[i] = register_value(i);
	hprof_unwind_start(walk, compiled->arch, here,
			   compiled->arch == HPROF_UNWIND_ARM64 ? UINT32_MAX : UINT16_MAX, 0);
	if (cached)
		return hprof_unwind_run(walk);
	return hprof_unwind_follow(walk, compiled, hprof_unwind_lookup(compiled, file_offset));
}

static enum verdict compare_registers(Dwarf_Frame *frame, const struct hprof_unwind *walk)
{
	int count = compiled->arch == HPROF_UNWIND_ARM64
			    ? HPROF_UNWIND_ARM64_LINK
			    : 2 * (int)hprof_unwind_word_size(compiled->arch);
	enum verdict verdict = EQUAL;

	for (int i = 0; i < count; i++) {
		uint64_t value = expected(frame, i);

		if (!value || i == (int)hprof_unwind_sp_number(compiled->arch))
			continue;
		if (!(walk->known >> i & 1))
			verdict = PARTIAL;
		else if (walk->registers[i] != value)
			return DIFFERENT;
	}
	return verdict;
}

/* For a while, a saved value is in its register and in its slot, and either answer is right. */
static bool may_agree(uint64_t ours, uint64_t theirs, int number)
{
	return ours == theirs || ours == register_value(number) || theirs == register_value(number);
}

static enum verdict compare(Dwarf_Frame *frame)
{
	const struct hprof_unwind_rule *rule = hprof_unwind_lookup(compiled, file_offset);
	int fp_number = (int)hprof_unwind_fp_number(compiled->arch);
	bool is_signal;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	uint64_t pc = expected(frame, return_column), fp = expected(frame, fp_number);
	uint64_t sp = expected(frame, (int)hprof_unwind_sp_number(compiled->arch));
	struct hprof_unwind slow, fast;

	if (!rule || rule->summary.kind == HPROF_UNWIND_NO_RULE)
		return inferring ? UNCHECKED : DIFFERENT;
	if (inferring && !(rule->summary.flags & HPROF_UNWIND_INFERRED))
		return UNCHECKED;
	if (rule->summary.kind == HPROF_UNWIND_UNSUPPORTED)
		return UNSUPPORTED;
	if (rule->summary.kind == HPROF_UNWIND_ROOT)
		return pc ? ROOTED : EQUAL;
	if (rule->summary.flags & HPROF_UNWIND_INFERRED && !inferring)
		return REPAIRED;
	/* By default libdw takes scratch registers for undefined, even one named as the link. */
	if (!pc && compiled->arch == HPROF_UNWIND_ARM64 && return_column != HPROF_UNWIND_ARM64_LINK)
		pc = register_value(return_column);
	if (sp < STACK && !inferring && step(&slow, false) == HPROF_STOP_NO_PROGRESS)
		return BACKWARD;
	if (step(&slow, false) != HPROF_UNWIND_GO_ON ||
	    step(&fast, true) != HPROF_STOP_NO_MAPPING || fast.frame.pc != slow.frame.pc ||
	    fast.frame.sp != slow.frame.sp || fast.frame.fp != slow.frame.fp ||
	    is_signal == !!(fast.frame.flags & HPROF_COPY_CALLER))
		return DIFFERENT;
	if (inferring && (!pc || sp - STACK >= register_value(0) - STACK))
		return UNCHECKED; /* the file's rule is not relative to SP */
	if (inferring)
		return slow.frame.sp == sp && may_agree(slow.frame.pc, pc, return_column) &&
				       may_agree(slow.frame.fp, fp, fp_number)
			       ? EQUAL
			       : DIFFERENT;
	if (slow.frame.pc != pc || slow.frame.sp != sp || (fp && slow.frame.fp != fp))
		return DIFFERENT;
	return compare_registers(frame, &slow);
}

static bool has_expression(Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	return !dwarf_frame_cfa(frame, &ops, &count) && count > 1;
}

/* A byte needs no new comparison while both sides keep their rule, unless that is a formula. */
static enum verdict compare_row(Dwarf_Frame *frame, uint64_t end)
{
	const struct hprof_unwind_rule *last = NULL;
	enum verdict worst = UNCHECKED;

	for (bool varies = has_expression(frame); here < end; here++, file_offset++) {
		const struct hprof_unwind_rule *rule = hprof_unwind_lookup(compiled, file_offset);
		enum verdict verdict = varies || !rule || rule != last ? compare(frame) : UNCHECKED;

		last = rule;
		if (verdict != UNCHECKED)
			worst = worst == UNCHECKED ? verdict : MAX(worst, verdict);
	}
	return worst;
}

/* Where libdw has no row, the table may have only what it admits to have worked out itself. */
static bool is_invented(void)
{
	const struct hprof_unwind_rule *rule = hprof_unwind_lookup(compiled, file_offset);

	return rule && rule->summary.kind < HPROF_UNWIND_ROOT &&
	       !(rule->summary.flags & (HPROF_UNWIND_INFERRED | HPROF_UNWIND_SIGNAL));
}

static void compare_segment(Dwarf_CFI *const sections[2], const struct elf_segment *segment,
			    size_t counts[VERDICTS])
{
	uint64_t limit = segment->address + segment->size;

	for (here = segment->address, file_offset = segment->offset; here < limit;) {
		SCOPED(drop_memory) Dwarf_Frame *frame = NULL;
		Dwarf_Addr start = here, end;

		if (dwarf_cfi_addrframe(sections[0], here, &frame) &&
		    dwarf_cfi_addrframe(sections[1], here, &frame)) {
			counts[DIFFERENT] += is_invented();
			here++;
			file_offset++;
			continue;
		}
		dwarf_frame_info(frame, NULL, &end, NULL);

		enum verdict verdict = compare_row(frame, MIN(end, limit));

		if (++counts[verdict] <= MAX_SHOWN && verdict != EQUAL && verdict != UNCHECKED)
			fprintf(stderr, "%s: %#" PRIx64 "-%#" PRIx64 "\n", verdict_names[verdict],
				start, end);
	}
}

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(1);
	}
}

static struct elf_file *opened(const char *path)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY);
	struct elf_file *file;

	check(elf_file_open(fd, path, &file));
	return file;
}

int main(int argc, char **argv)
{
	struct buffer bytes = { 0 };
	size_t counts[VERDICTS] = { 0 };

	inferring = argc > 1 && !strcmp(argv[1], "--inferred");
	argv += inferring;
	argc -= inferring;
	if (argc < 2)
		return 2;

	struct elf_file *file = opened(argv[1]), *copy = opened(argv[argc > 2 ? 2 : 1]);

	check(cfi_compile(copy->elf, argc > 3 ? opened(argv[3])->elf : NULL, copy->name, &bytes));
	if (!hprof_unwind_table_valid(bytes.bytes, bytes.size))
		check(error_new("the table is not valid"));
	compiled = (const struct hprof_unwind_table *)bytes.bytes;

	Dwarf_CFI *sections[] = { dwarf_getcfi_elf(file->elf),
				  dwarf_getcfi(dwarf_begin_elf(file->elf, DWARF_C_READ, NULL)) };

	vector_for_each(segment, &file->segments)
		if (segment->executable)
			compare_segment(sections, segment, counts);
	printf("{\"bytes\": %zu", bytes.size);
	for (int i = 0; i < VERDICTS; i++)
		printf(", \"%s\": %zu", verdict_names[i], counts[i]);
	puts("}");
	return 0;
}
