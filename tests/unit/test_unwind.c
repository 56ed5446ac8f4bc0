// SPDX-License-Identifier: GPL-2.0-only
/* The walker and the validation of tables, on an imaginary process. */
#include <hprof/unwind_trail.h>

#include "harness.h"
#include "image/cfi_table.h"

#define STACK 0x100000
#define STACK_WORDS 4096
#define MAX_FRAMES 1100
#define FUNCTION_SIZE 0x100
#define RBX 3

/* An address in the middle of each function, or of a mapping that has no compiled. */
enum {
	ROOT = 0x1080,
	PLAIN = 0x1180,	     /* a frame of two words */
	FRAMED = 0x1280,     /* with a frame pointer */
	SAVES_RBX = 0x1380,  /* a frame of two words */
	BY_RBX = 0x1480,     /* its CFA is %rbx + 8 */
	TRAMPOLINE = 0x1580, /* it finds the PC and SP at its SP */
	LEAF = 0x1680,	     /* arm64: the link register holds its return address */
	UNSUPPORTED = 0x1780,
	BEFORE_ROOT = 0x1880,
	NO_RULE = 0x1980,
	PENDING = 0x10080,
	FAILED = 0x20080,
	GENERATED = 0x30080,
	UNMAPPED = 0x40080,
};

static struct buffer compiled;
static struct hprof_unwind walker;
static uint64_t stack[STACK_WORDS];
static size_t finds;
static bool pending_has_come;

static uint64_t slot(size_t number)
{
	return STACK + number * sizeof(*stack);
}

static __always_inline bool hprof_unwind_read(UNUSED struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word)
{
	if (address - STACK > sizeof(stack) - size)
		return false;
	*word = 0;
	memcpy(word, (char *)stack + (address - STACK), size);
	return true;
}

static inline enum hprof_unwind_found hprof_unwind_find(UNUSED struct hprof_unwind *walk,
							__u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	finds++;
	*table = (const void *)compiled.bytes;
	*offset = address;
	if (pending_has_come && address >> 16 == PENDING >> 16) {
		*offset = PLAIN;
		return HPROF_UNWIND_TABLE;
	}
	return MIN(address >> 16, HPROF_UNWIND_UNMAPPED);
}

static void add_function(struct cfi_table *builder, uint64_t middle, struct cfi_rule rule)
{
	while (rule.ops[rule.summary.op_count].target)
		rule.summary.op_count++;
	cfi_table_extend(builder, middle + FUNCTION_SIZE / 2, cfi_table_rule(builder, &rule));
}

static struct hprof_unwind_op load(uint8_t target, int32_t offset)
{
	return (struct hprof_unwind_op){ offset, HPROF_UNWIND_LOAD, target, HPROF_UNWIND_CFA, 0 };
}

static struct cfi_rule rule_of(uint8_t kind, uint8_t base, int32_t cfa_offset)
{
	return (struct cfi_rule){ .summary = { cfa_offset, -8, .kind = kind, .base = base },
				  .ops = { load(HPROF_UNWIND_PC, -8) } };
}

static void build_table(enum hprof_unwind_arch arch)
{
	uint8_t sp = hprof_unwind_sp_number(arch), fp = hprof_unwind_fp_number(arch);
	struct cfi_rule plain = rule_of(HPROF_UNWIND_BY_SP, sp, 16), saves = plain, before = plain;
	struct cfi_rule framed = rule_of(HPROF_UNWIND_BY_FP, fp, 16);
	struct cfi_rule trampoline = rule_of(HPROF_UNWIND_GENERAL, sp, 8);
	struct cfi_rule leaf = rule_of(HPROF_UNWIND_BY_LINK, sp, 0);
	SCOPED(cfi_table_free) struct cfi_table builder;

	framed.summary.fp_offset = -16;
	framed.ops[1] = load(fp, -16);
	saves.ops[1] = load(RBX, -16);
	before.summary.flags = HPROF_UNWIND_BEFORE_ROOT;
	trampoline.summary.flags = HPROF_UNWIND_SIGNAL;
	trampoline.ops[1] = load(sp, 0);
	trampoline.ops[2] = load(HPROF_UNWIND_ARM64_LINK, 8);
	leaf.ops[0] = (struct hprof_unwind_op){ .target = HPROF_UNWIND_PC,
						.base = HPROF_UNWIND_ARM64_LINK };
	cfi_table_init(&builder, arch);
	cfi_table_start(&builder, ROOT - FUNCTION_SIZE / 2);
	cfi_table_extend(&builder, ROOT + FUNCTION_SIZE / 2, CFI_RULE_ROOT);
	add_function(&builder, PLAIN, plain);
	add_function(&builder, FRAMED, framed);
	add_function(&builder, SAVES_RBX, saves);
	add_function(&builder, BY_RBX, rule_of(HPROF_UNWIND_GENERAL, RBX, 8));
	add_function(&builder, TRAMPOLINE, trampoline);
	add_function(&builder, LEAF, arch == HPROF_UNWIND_ARM64 ? leaf : plain);
	add_function(&builder, UNSUPPORTED, rule_of(HPROF_UNWIND_UNSUPPORTED, 0, 0));
	add_function(&builder, BEFORE_ROOT, before);
	ck_assert_ptr_null(cfi_table_finish(&builder, "the table", &compiled));
	ck_assert(hprof_unwind_table_valid(compiled.bytes, compiled.size));
}

static void set_up(void)
{
	static struct hprof_unwind_cached cache[4096];
	static __u64 frames[MAX_FRAMES];

	build_table(HPROF_UNWIND_X86_64);
	walker = (struct hprof_unwind){ .cache = cache,
					.cache_mask = ARRAY_SIZE(cache) - 1,
					.generation = 1,
					.frames = frames,
					.max_frames = MAX_FRAMES };
}

static void start_at(uint64_t pc, uint64_t sp, uint64_t fp, uint64_t link)
{
	enum hprof_unwind_arch arch = ((const struct hprof_unwind_table *)compiled.bytes)->arch;

	memset(walker.registers, 0, sizeof(walker.registers));
	walker.registers[hprof_unwind_sp_number(arch)] = sp;
	walker.registers[hprof_unwind_fp_number(arch)] = fp;
	walker.registers[HPROF_UNWIND_ARM64_LINK] = link;
	hprof_unwind_start(&walker, arch, pc, arch == HPROF_UNWIND_ARM64 ? UINT32_MAX : UINT16_MAX,
			   0);
}

/* Starts with SP at the first slot, and FP and the link register as given. */
static enum hprof_stop walk_from(uint64_t pc, uint64_t fp, uint64_t link)
{
	start_at(pc, STACK, fp, link);
	return hprof_unwind_run(&walker);
}

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

static void put_stack(size_t at, const uint64_t *words, size_t size)
{
	memcpy(stack + at, words, size);
}

static void assert_frames(const uint64_t *frames, size_t size)
{
	ck_assert_uint_eq(walker.count, size / sizeof(*frames));
	for (size_t i = 0; i < walker.count; i++)
		ck_assert_uint_eq(walker.frames[i], frames[i]);
}

/* The cache is cold for the first walk, and warm for the second. */
static void assert_walk(uint64_t pc, uint64_t fp, uint64_t link, enum hprof_stop stop,
			const uint64_t *frames, size_t size)
{
	walker.generation++;
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(walk_from(pc, fp, link), stop);
		assert_frames(frames, size);
	}
}

START_TEST(cached_walk_needs_no_table_until_the_generation_changes)
{
	put_stack(0, WORDS(0, FRAMED, 0, 0, 0, ROOT));
	assert_walk(PLAIN, slot(4), 0, HPROF_STOP_ROOT, WORDS(PLAIN, FRAMED - 1, ROOT - 1));
	finds = 0;
	walk_from(PLAIN, slot(4), 0);
	ck_assert_uint_eq(finds, 0);
	walker.generation++;
	walk_from(PLAIN, slot(4), 0);
	ck_assert_uint_eq(finds, 3);
}

START_TEST(a_cache_of_one_slot_serves)
{
	walker.cache_mask = 0;
	put_stack(0, WORDS(0, FRAMED, 0, 0, 0, ROOT));
	assert_walk(PLAIN, slot(4), 0, HPROF_STOP_ROOT, WORDS(PLAIN, FRAMED - 1, ROOT - 1));
}

START_TEST(depth_is_cut_only_beyond_the_limit)
{
	for (size_t i = 0; i < MAX_FRAMES; i++)
		stack[2 * i + 1] = PLAIN;
	ck_assert_int_eq(walk_from(PLAIN, 0, 0), HPROF_STOP_DEPTH);
	ck_assert_uint_eq(walker.count, MAX_FRAMES);
	stack[2 * (MAX_FRAMES - 2) + 1] = ROOT;
	ck_assert_int_eq(walk_from(PLAIN, 0, 0), HPROF_STOP_ROOT);
	ck_assert_uint_eq(walker.count, MAX_FRAMES);
}

START_TEST(each_stop_has_its_reason)
{
	static const uint64_t reasons[][2] = {
		{ UNMAPPED, HPROF_STOP_NO_MAPPING }, { PENDING, HPROF_STOP_NO_TABLE },
		{ FAILED, HPROF_STOP_NO_TABLE },     { NO_RULE, HPROF_STOP_NO_RULE },
		{ GENERATED, HPROF_STOP_NO_RULE },   { UNSUPPORTED, HPROF_STOP_BAD_RULE },
		{ BY_RBX, HPROF_STOP_UNREADABLE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		stack[1] = reasons[i][0];
		assert_walk(PLAIN, 0, 0, reasons[i][1], WORDS(PLAIN, stack[1] - 1));
	}
	put_stack(0, WORDS(slot(0), FRAMED));
	assert_walk(FRAMED, slot(0), 0, HPROF_STOP_NO_PROGRESS, WORDS(FRAMED, FRAMED - 1));
}

START_TEST(roots_without_a_call)
{
	stack[1] = 0;
	assert_walk(PLAIN, 0, 0, HPROF_STOP_ROOT, WORDS(PLAIN));
	put_stack(0, WORDS(0, BEFORE_ROOT, 0, UNMAPPED));
	assert_walk(PLAIN, 0, 0, HPROF_STOP_ROOT, WORDS(PLAIN, BEFORE_ROOT));
	assert_walk(BEFORE_ROOT, 0, 0, HPROF_STOP_ROOT, WORDS(BEFORE_ROOT, BEFORE_ROOT));
}

START_TEST(lagging_registers_catch_up)
{
	put_stack(0, WORDS(0, SAVES_RBX, slot(9), PLAIN, 0, BY_RBX, 0, 0, 0, ROOT));
	assert_walk(PLAIN, 0, 0, HPROF_STOP_ROOT,
		    WORDS(PLAIN, SAVES_RBX - 1, PLAIN - 1, BY_RBX - 1, ROOT - 1));
}

START_TEST(signal_frames_may_lead_to_a_lower_stack)
{
	put_stack(0, WORDS(0, TRAMPOLINE, TRAMPOLINE, slot(2000), 0, 0, 0, 0, 0, 0, ROOT));
	put_stack(2000, WORDS(PLAIN, slot(9)));
	assert_walk(PLAIN, 0, 0, HPROF_STOP_ROOT,
		    WORDS(PLAIN, TRAMPOLINE, TRAMPOLINE, PLAIN, ROOT - 1));

	put_stack(2000, WORDS(TRAMPOLINE, slot(2)));
	ck_assert_int_eq(walk_from(PLAIN, 0, 0), HPROF_STOP_NO_PROGRESS);
}

START_TEST(guessed_frames_are_marked)
{
	put_stack(0, WORDS(0, 0, 0, PLAIN, 0, ROOT));
	assert_walk(GENERATED, slot(2), 0, HPROF_STOP_ROOT,
		    WORDS(GENERATED, (PLAIN - 1) | HPROF_FRAME_GUESSED, ROOT - 1));
	assert_walk(GENERATED, slot(2) + 1, 0, HPROF_STOP_NO_RULE, WORDS(GENERATED));
	stack[3] = UNMAPPED;
	assert_walk(GENERATED, slot(2), 0, HPROF_STOP_NO_RULE, WORDS(GENERATED));
}

START_TEST(a_copy_resumes_where_a_table_was_missing)
{
	SCOPED(drop_memory) struct hprof_stack_copy *copy = calloc(1, sizeof(*copy));

	put_stack(0, WORDS(slot(7), PENDING, 0, BY_RBX, 0, 0, 0, ROOT));
	ck_assert_int_eq(walk_from(SAVES_RBX, 0, 0), HPROF_STOP_NO_TABLE);
	hprof_unwind_to_copy(&walker, copy);
	assert_frames(WORDS(SAVES_RBX));
	ck_assert_uint_eq(copy->address, slot(2));

	pending_has_come = true;
	hprof_unwind_from_copy(&walker, HPROF_UNWIND_X86_64, copy);
	ck_assert_int_eq(hprof_unwind_run(&walker), HPROF_STOP_ROOT);
	assert_frames(WORDS(PENDING - 1, BY_RBX - 1, ROOT - 1));
}

START_TEST(reads_stay_inside_a_copy)
{
	SCOPED(drop_memory) struct hprof_stack_copy *copy = calloc(1, sizeof(*copy) + 12);
	__u64 word;

	copy->address = STACK;
	copy->size = 12;
	ck_assert(hprof_unwind_read_copy(copy, copy->bytes, STACK + 4, 8, &word));
	ck_assert(hprof_unwind_read_copy(copy, copy->bytes, STACK + 8, 4, &word));
	ck_assert(!hprof_unwind_read_copy(copy, copy->bytes, STACK + 5, 8, &word));
	ck_assert(!hprof_unwind_read_copy(copy, copy->bytes, STACK - 1, 4, &word));
}

START_TEST(arm64_link_register_and_signed_addresses)
{
	const uint64_t signature = 0x55ULL << 48;

	build_table(HPROF_UNWIND_ARM64);
	walker.pointer_auth_mask = 0x7fULL << 48;
	put_stack(0, WORDS(0, ROOT | signature));
	assert_walk(LEAF, 0, PLAIN | signature, HPROF_STOP_ROOT, WORDS(LEAF, PLAIN - 1, ROOT - 1));

	/* Only an interrupted frame has a link register. */
	put_stack(0, WORDS(0, LEAF));
	assert_walk(PLAIN, 0, ROOT, HPROF_STOP_BAD_RULE, WORDS(PLAIN, LEAF - 1));
	put_stack(0, WORDS(0, TRAMPOLINE, LEAF, slot(9), ROOT));
	assert_walk(PLAIN, 0, 0, HPROF_STOP_ROOT, WORDS(PLAIN, TRAMPOLINE, LEAF, ROOT - 1));
}

/* What a reader of the module's stream would hold, root first, and how it came by it. */
static struct {
	struct hprof_trail trail;
	__u64 frames[MAX_FRAMES];
	size_t joins, hand_overs;
} stream;

static enum hprof_stop walk_along_trail(uint64_t pc, uint64_t sp, uint64_t fp, uint64_t link)
{
	enum hprof_unwind_arch arch = ((const struct hprof_unwind_table *)compiled.bytes)->arch;
	struct hprof_trail *trail = &stream.trail;
	enum hprof_stop stop = HPROF_STOP_ROOT;
	struct hprof_trail_climb climb;
	__u64 changed[MAX_FRAMES];
	uint32_t kept;

	if (hprof_trail_walk(&walker, trail, arch, (struct hprof_unwind_frame){ pc, sp, fp, 0 },
			     link, &climb)) {
		kept = hprof_trail_kept(trail, &climb);
		hprof_trail_advance(&walker, trail, &climb, kept, changed);
		stream.joins += climb.joined > 1;
	} else {
		start_at(pc, sp, fp, link);
		hprof_trail_hand_over(&walker, trail, &climb);
		stop = hprof_unwind_run(&walker);
		kept = hprof_trail_shares(trail, &walker);
		hprof_trail_replace(trail, &walker, kept, changed);
		stream.hand_overs += climb.steps > 1;
	}
	for (size_t i = kept; i < trail->count; i++)
		stream.frames[i] = changed[trail->count - 1 - i];
	return stop;
}

/* The plain walk has a cache of its own, so that it cannot inherit a wrong rule. */
static void assert_trail_agrees(uint64_t pc, uint64_t sp, uint64_t fp, uint64_t link)
{
	static struct hprof_unwind_cached own_cache[4096];
	const enum hprof_stop stop = walk_along_trail(pc, sp, fp, link);
	struct hprof_unwind_cached *cache = walker.cache;

	walker.cache = own_cache;
	start_at(pc, sp, fp, link);
	REQUIRE(hprof_unwind_run(&walker) == stop && walker.count == stream.trail.count);
	for (size_t i = 0; i < walker.count; i++)
		REQUIRE(walker.frames[i] == stream.frames[walker.count - 1 - i]);
	walker.cache = cache;
}

START_TEST(the_trail_notices_other_callers_above_the_same_frames)
{
	hprof_trail_forget(&stream.trail);
	put_stack(0, WORDS(0, PLAIN, 0, PLAIN, 0, PLAIN, 0, ROOT));
	assert_trail_agrees(PLAIN, STACK, 0, 0);
	assert_trail_agrees(PLAIN, STACK, 0, 0);
	ck_assert_uint_eq(stream.joins, 1);
	stack[5] = SAVES_RBX;
	assert_trail_agrees(PLAIN, STACK, 0, 0);
	ck_assert_uint_eq(stream.frames[1], SAVES_RBX - 1);

	/* Every return address is as it was, but a saved frame pointer now leads past one. */
	put_stack(0, WORDS(slot(2), FRAMED, slot(4), FRAMED, slot(6), FRAMED, 0, ROOT));
	assert_trail_agrees(FRAMED, STACK, slot(0), 0);
	ck_assert_uint_eq(stream.trail.count, 5);
	stack[2] = slot(6);
	assert_trail_agrees(FRAMED, STACK, slot(0), 0);
	ck_assert_uint_eq(stream.trail.count, 4);
}

static const struct hprof_unwind_cached *cache_slot_of(uint64_t address)
{
	return hprof_unwind_slot(walker.cache, walker.cache_mask, walker.generation, address);
}

/* Of a leaf or a caller. The stack stays as it is, and the old rule lies where a new one would. */
START_TEST(the_trail_forgets_code_that_is_unmapped)
{
	const uint64_t leaf = _i ? PENDING : PLAIN, gone = _i ? PENDING : PENDING - 1;
	const struct hprof_unwind_cached *stale = cache_slot_of(gone);

	hprof_trail_forget(&stream.trail);
	put_stack(0, WORDS(0, PLAIN, 0, _i ? PLAIN : PENDING, 0, ROOT));
	pending_has_come = true;
	assert_trail_agrees(leaf, STACK, 0, 0);
	ck_assert_uint_eq(stream.trail.sound, 3);

	pending_has_come = false;
	do
		walker.generation++;
	while (cache_slot_of(gone) != stale);
	ck_assert_uint_eq(stale->address, gone);
	assert_trail_agrees(leaf, STACK, 0, 0);
	ck_assert_uint_eq(stream.frames[0], gone);
}

START_TEST(the_trail_joins_at_signed_addresses)
{
	const uint64_t signature = 0x55ULL << 48, other = 0x2aULL << 48;

	build_table(HPROF_UNWIND_ARM64);
	walker.pointer_auth_mask = signature | other;
	hprof_trail_forget(&stream.trail);
	put_stack(0, WORDS(0, SAVES_RBX | signature, 0, ROOT | signature));
	assert_trail_agrees(LEAF, STACK, 0, PLAIN | signature);
	assert_trail_agrees(LEAF, STACK, 0, PLAIN | other);
	stack[1] = SAVES_RBX | other;
	assert_trail_agrees(LEAF, STACK, 0, PLAIN | other);
	ck_assert_uint_eq(stream.joins, 2);
	ck_assert_uint_eq(stream.frames[1], SAVES_RBX - 1);
}

static uint64_t draw(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (state >> 33) % limit;
}

static uint64_t draw_code(bool only_cached)
{
	static const uint64_t usual[] = { PLAIN, PLAIN, SAVES_RBX, FRAMED };
	static const uint64_t rare[] = { ROOT,	      BY_RBX,	   TRAMPOLINE, LEAF,
					 UNSUPPORTED, BEFORE_ROOT, NO_RULE,    PENDING,
					 GENERATED,   UNMAPPED,	   0 };

	if (only_cached || draw(40))
		return usual[draw(ARRAY_SIZE(usual))] + draw(2);
	return rare[draw(ARRAY_SIZE(rare))];
}

/* Frames of two words, of which a few change between samples. */
START_TEST(the_trail_gives_what_a_plain_walk_does)
{
	enum {
		DEPTH = 24
	};

	if (_i & 1)
		build_table(HPROF_UNWIND_ARM64);
	if (_i & 2)
		walker.max_frames = DEPTH / 2;
	if (_i & 4)
		walker.cache_mask = 3;
	hprof_trail_forget(&stream.trail);
	for (size_t i = 0; i < DEPTH; i++)
		put_stack(2 * i, WORDS(slot(2 * i + 2), i + 1 < DEPTH ? draw_code(true) : ROOT));

	for (int sample = 0; sample < 40000; sample++) {
		const size_t frame = draw(DEPTH - 1), leaf = draw(DEPTH);

		if (draw(2))
			stack[2 * frame + 1] = draw_code(false);
		else if (draw(2))
			stack[2 * frame] = slot(2 * MIN(frame + 1 + !draw(4), (size_t)DEPTH - 1));
		walker.generation += !draw(500);
		pending_has_come = walker.generation % 2;
		assert_trail_agrees(draw(4) ? draw_code(false) : ROOT + draw(NO_RULE - ROOT),
				    slot(2 * leaf), slot(2 * (leaf + !draw(4))), draw_code(false));
	}
	ck_assert_uint_gt(stream.joins, 500);
	ck_assert_uint_gt(stream.hand_overs, 1000);
}

/* Rows that begin inside a span, at its start and at a page's. */
START_TEST(a_span_has_one_rule)
{
	static const uint64_t ends[] = { 0x1001, 0x1040, 0x10bf, 0x1101, 0x2000, 0x4020, 0x5000 };
	SCOPED(cfi_table_free) struct cfi_table builder;
	size_t spanned = 0;

	cfi_table_init(&builder, HPROF_UNWIND_X86_64);
	cfi_table_start(&builder, 0x1000);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		add_function(&builder, ends[i] - FUNCTION_SIZE / 2,
			     rule_of(HPROF_UNWIND_BY_SP, 7, 8 + 8 * (int)i));
	compiled.size = 0;
	ck_assert_ptr_null(cfi_table_finish(&builder, "the table", &compiled));

	const struct hprof_unwind_table *table = (const void *)compiled.bytes;

	for (uint64_t at = 0x1000; at < 0x5000; at++) {
		const uint64_t start = at - at % HPROF_TRAIL_SPAN;
		const bool spans = hprof_unwind_row_spans(table, hprof_unwind_rows_until(table, at),
							  at, HPROF_TRAIL_SPAN);

		REQUIRE(spans == (hprof_unwind_lookup(table, start) ==
				  hprof_unwind_lookup(table, start + HPROF_TRAIL_SPAN - 1)));
		spanned += spans;
	}
	ck_assert_uint_eq(spanned, 0x4000 - 4 * HPROF_TRAIL_SPAN);
}

#define assert_invalid_with(field, value)                                                        \
	do {                                                                                     \
		__typeof__(field) before = (field);                                              \
		(field) = (value);                                                               \
		ck_assert_msg(!hprof_unwind_table_valid(compiled.bytes, compiled.size), #field); \
		(field) = before;                                                                \
	} while (0)

START_TEST(validation_refuses_each_flaw)
{
	struct hprof_unwind_table *header = (void *)compiled.bytes;
	__u32 *pages = (void *)hprof_unwind_pages(header),
	      *rows = (void *)hprof_unwind_rows(header);
	struct hprof_unwind_rule *plain = (void *)hprof_unwind_lookup(header, PLAIN);
	struct hprof_unwind_op *op = (void *)hprof_unwind_ops(header);

	for (size_t size = 0; size < compiled.size; size++)
		ck_assert(!hprof_unwind_table_valid(compiled.bytes, size));
	assert_invalid_with(header->magic, 0);
	assert_invalid_with(header->arch, HPROF_UNWIND_ARCHES);
	assert_invalid_with(header->row_count, header->row_count + (1U << 30));
	assert_invalid_with(pages[0], 1);
	assert_invalid_with(pages[1], header->row_count + 1);
	assert_invalid_with(pages[1], header->row_count - 1);
	assert_invalid_with(rows[0], header->rule_count);
	assert_invalid_with(rows[2], rows[1]);
	assert_invalid_with(plain->summary.kind, HPROF_UNWIND_KINDS);
	assert_invalid_with(plain->summary.kind, HPROF_UNWIND_BY_LINK);
	assert_invalid_with(plain->summary.cfa_offset, 0);
	assert_invalid_with(plain->summary.base, HPROF_REGISTERS);
	assert_invalid_with(plain->summary.flags, HPROF_UNWIND_RULE_FLAGS + 1);
	assert_invalid_with(plain->first_op, UINT32_MAX);
	assert_invalid_with(op->how, HPROF_UNWIND_HOWS);
	assert_invalid_with(op->target, HPROF_UNWIND_VG);
	assert_invalid_with(op->base, HPROF_UNWIND_PC);
	assert_invalid_with(op->reserved, 1);
	ck_assert(hprof_unwind_table_valid(compiled.bytes, compiled.size));
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("unwind");
	TCase *cases = tcase_create("walker");

	tcase_add_checked_fixture(cases, set_up, NULL);
	tcase_add_test(cases, cached_walk_needs_no_table_until_the_generation_changes);
	tcase_add_test(cases, a_cache_of_one_slot_serves);
	tcase_add_test(cases, depth_is_cut_only_beyond_the_limit);
	tcase_add_test(cases, each_stop_has_its_reason);
	tcase_add_test(cases, roots_without_a_call);
	tcase_add_test(cases, lagging_registers_catch_up);
	tcase_add_test(cases, signal_frames_may_lead_to_a_lower_stack);
	tcase_add_test(cases, guessed_frames_are_marked);
	tcase_add_test(cases, a_copy_resumes_where_a_table_was_missing);
	tcase_add_test(cases, reads_stay_inside_a_copy);
	tcase_add_test(cases, arm64_link_register_and_signed_addresses);
	tcase_add_test(cases, the_trail_notices_other_callers_above_the_same_frames);
	tcase_add_loop_test(cases, the_trail_forgets_code_that_is_unmapped, 0, 2);
	tcase_add_test(cases, the_trail_joins_at_signed_addresses);
	tcase_add_loop_test(cases, the_trail_gives_what_a_plain_walk_does, 0, 8);
	tcase_add_test(cases, a_span_has_one_rule);
	tcase_add_test(cases, validation_refuses_each_flaw);
	suite_add_tcase(suite, cases);
	return suite;
}
