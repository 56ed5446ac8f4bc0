// SPDX-License-Identifier: GPL-2.0-only
/* The table compiler, on images that are put together here byte by byte. */
#include <dwarf.h>
#include <errno.h>
#include <hprof/unwind_table.h>

#include "harness.h"
#include "image/cfi.h"
#include "image/cfi_program.h"

/* The code is mapped at BASE plus its offset. */
#define BASE 0x400000
#define CODE 0x1000
#define CODE_SIZE 0x3000
#define INDEX (CODE + CODE_SIZE)
#define FRAMES (INDEX + 8)
#define ARM64_NOP 0x1f, 0x20, 0x03, 0xd5

#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define ADVANCE(by) (DW_CFA_advance_loc + (by))
#define SAVE(column, slots) DW_CFA_offset + (column), (slots)

static struct {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	uint8_t padding[CODE - sizeof(Elf64_Ehdr) - 2 * sizeof(Elf64_Phdr)];
	uint8_t code[CODE_SIZE], index[8], frames[1024];
} image;

static struct buffer frames, table;
static size_t last_common;

static void add_entry(const struct buffer *entry)
{
	buffer_put_u32(&frames, entry->size);
	buffer_put(&frames, entry->bytes, entry->size);
}

static void add_common(const char *augmentation)
{
	SCOPED(buffer_free) struct buffer entry = { 0 };

	buffer_put(&entry, BYTES(0, 0, 0, 0, 1));
	buffer_put_string(&entry, augmentation);
	if (image.header.e_machine == EM_AARCH64)
		buffer_put(&entry, BYTES(4, 0x78, 30, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, 31, 0));
	else
		buffer_put(&entry, BYTES(1, 0x78, 16, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, 7, 8,
					 SAVE(16, 1)));
	last_common = frames.size;
	add_entry(&entry);
}

static void add_function(uint32_t start, uint32_t size, const uint8_t *program, size_t length)
{
	SCOPED(buffer_free) struct buffer entry = { 0 };

	buffer_put_u32(&entry, frames.size + 4 - last_common);
	buffer_put_u32(&entry, BASE + CODE + start);
	buffer_put_u32(&entry, size);
	buffer_put_u8(&entry, 0);
	buffer_put(&entry, program, length);
	add_entry(&entry);
}

static void put_code(size_t at, const uint8_t *bytes, size_t size)
{
	memcpy(image.code + at, bytes, size);
}

static void start_image(uint16_t machine)
{
	memset(&image, 0, sizeof(image));
	image.header = (Elf64_Ehdr){
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 2,
	};
	image.segments[0] =
		(Elf64_Phdr){ PT_LOAD, PF_X, .p_vaddr = BASE, .p_filesz = sizeof(image) };
	image.segments[1] = (Elf64_Phdr){ PT_GNU_EH_FRAME, .p_vaddr = BASE + INDEX };
	memcpy(image.index, (uint32_t[]){ 1 | DW_EH_PE_udata4 << 8, BASE + FRAMES }, 8);
	if (machine != EM_AARCH64) { /* where zeros are traps already */
		memset(image.padding, 0xcc, sizeof(image.padding));
		memset(image.code, 0xcc, sizeof(image.code));
	}
	frames.size = 0;
	add_common("zR");
}

static struct error *try_to_compile(void)
{
	memcpy(image.frames, frames.bytes, frames.size);
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)&image, sizeof(image));
	struct error *error = cfi_compile(elf, NULL, "the image", &table);

	elf_end(elf);
	return error;
}

static void compile(void)
{
	ck_assert_ptr_null(try_to_compile());
	ck_assert(hprof_unwind_table_valid(table.bytes, table.size));
}

static void describe_op(struct buffer *text, const struct hprof_unwind_op *op)
{
	static const char *const forms[] = { "%d=%d%+d", "%d=[%d%+d]", "%d+=%d*%d", "%d=?" };

	buffer_printf(text, " ");
	buffer_printf(text, forms[op->how], op->target, op->base, op->offset);
}

/* Its kind, flags, CFA and operations. 32 is the CFA, 33 the PC and 34 the vector length. */
static const char *rule_at(size_t at)
{
	static const char *const kinds[] = { "general", "sp",	"fp",	      "link",
					     "root",	"none", "unsupported" };
	static struct buffer text;
	const struct hprof_unwind_table *compiled = (const void *)table.bytes;
	const struct hprof_unwind_rule *rule = hprof_unwind_lookup(compiled, CODE + at);

	if (!rule)
		return "none";
	text.size = 0;
	buffer_printf(&text, "%s%s%s%s", kinds[rule->summary.kind],
		      rule->summary.flags & HPROF_UNWIND_SIGNAL ? ",signal" : "",
		      rule->summary.flags & HPROF_UNWIND_BEFORE_ROOT ? ",before-root" : "",
		      rule->summary.flags & HPROF_UNWIND_INFERRED ? ",inferred" : "");
	if (rule->summary.kind < HPROF_UNWIND_ROOT)
		buffer_printf(&text, " %d%+d", rule->summary.base, rule->summary.cfa_offset);
	for (size_t i = 0; i < rule->summary.op_count; i++)
		describe_op(&text, &hprof_unwind_ops(compiled)[rule->first_op + i]);
	return buffer_text(&text);
}

#define assert_rule(at, expected) ck_assert_str_eq(rule_at(at), expected)
#define assert_rule_has(at, part) ck_assert_msg(strstr(rule_at(at), part), "%s", rule_at(at))

START_TEST(rows_follow_prologue_and_epilogue)
{
	start_image(EM_X86_64);
	add_function(0xffe, 40,
		     BYTES(ADVANCE(1), DW_CFA_def_cfa_offset, 16, SAVE(6, 2), ADVANCE(3),
			   DW_CFA_def_cfa_register, 6, ADVANCE(10), DW_CFA_remember_state,
			   DW_CFA_def_cfa, 7, 8, DW_CFA_restore + 6, ADVANCE(1),
			   DW_CFA_restore_state));
	compile();
	assert_rule(0xffd, "none");
	assert_rule(0xffe, "sp 7+8 33=[32-8]");
	assert_rule(0x1001, "sp 7+16 33=[32-8] 6=[32-16]");
	assert_rule(0x1002, "fp 6+16 33=[32-8] 6=[32-16]");
	assert_rule(0x100c, "sp 7+8 33=[32-8]");
	assert_rule(0x100d, "fp 6+16 33=[32-8] 6=[32-16]");
	assert_rule(0xffe + 40, "none");
}

static const struct {
	const uint8_t *program;
	size_t length;
	const char *rule;
} programs[] = {
	{ BYTES(DW_CFA_undefined, 16), "root" },
	{ BYTES(DW_CFA_def_cfa, 3, 32), "general 3+32 33=[32-8]" },
	{ BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, 16, 5), "general 7+0 33=5+0" },
	{ BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x01), "sp 7+2097152 33=[32-8]" },
	{ BYTES(DW_CFA_val_offset_sf, 7, 0x7f), "general 7+8 33=[32-8] 7=32+8" },
	{ BYTES(SAVE(17, 2), DW_CFA_offset_extended, 99, 3), "sp 7+8 33=[32-8]" },
	/* gcc's realigned stack */
	{ BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref, DW_CFA_expression, 6,
		2, DW_OP_breg6, 0),
	  "general 6-8 32=[32+0] 33=[32-8] 6=[6+0]" },
	/* OpenSSL's */
	{ BYTES(DW_CFA_def_cfa_expression, 10, DW_OP_breg7, 8, DW_OP_breg9, 0, DW_OP_lit8,
		DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8),
	  "general 7+8 32+=9*8 32=[32+0] 32=32+8 33=[32-8]" },
	{ BYTES(DW_CFA_expression, 3, 2, DW_OP_lit8, DW_OP_and), "sp 7+8 33=[32-8] 3=?" },
	{ BYTES(DW_CFA_expression, 16, 2, DW_OP_lit8, DW_OP_and), "unsupported" },
	{ BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff), "unsupported" },
	{ BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_breg16, 0), "unsupported" },
	{ BYTES(DW_CFA_def_cfa_expression, 99), "unsupported" },
	{ BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x10), "unsupported" },
	{ BYTES(DW_CFA_def_cfa_register, 40), "unsupported" },
	{ BYTES(DW_CFA_restore_state), "unsupported" },
	{ BYTES(DW_CFA_high_user, 0), "unsupported" },
};

START_TEST(each_program_gives_its_rule)
{
	start_image(EM_X86_64);
	add_function(0, 8, programs[_i].program, programs[_i].length);
	add_function(8, 8, BYTES(DW_CFA_nop));
	compile();
	assert_rule(7, programs[_i].rule);
	assert_rule(8, "sp 7+8 33=[32-8]");
}

START_TEST(remembering_has_a_limit)
{
	uint8_t program[CFI_MAX_REMEMBERED + 2];

	memset(program, DW_CFA_remember_state, sizeof(program));
	program[CFI_MAX_REMEMBERED] = ADVANCE(1);
	start_image(EM_X86_64);
	add_function(0, 8, program, sizeof(program));
	compile();
	assert_rule(0, "sp 7+8 33=[32-8]");
	assert_rule(1, "unsupported");
}

START_TEST(plt_expression_becomes_rows)
{
	start_image(EM_X86_64);
	add_function(16, 64,
		     BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
			   DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
			   DW_OP_plus));
	compile();
	for (size_t at = 16; at < 80; at++)
		assert_rule(at, at % 16 < 11 ? "sp 7+8 33=[32-8]" : "sp 7+16 33=[32-8]");
}

START_TEST(functions_may_be_unordered_overlapping_or_outside)
{
	start_image(EM_X86_64);
	add_function(32, 8, BYTES(DW_CFA_def_cfa_offset, 32));
	add_function(0, 64, BYTES(DW_CFA_def_cfa_offset, 16, ADVANCE(36), DW_CFA_undefined, 16));
	add_function(64, UINT32_MAX, BYTES(DW_CFA_nop));
	add_function(1 << 24, 8, BYTES(DW_CFA_nop));
	add_function(-BASE - CODE, 2 * CODE, BYTES(DW_CFA_nop));
	compile();
	assert_rule(31, "sp 7+16 33=[32-8]");
	assert_rule(39, "sp 7+32 33=[32-8]");
	assert_rule(64, "none");
}

START_TEST(signal_rule_covers_the_byte_before)
{
	start_image(EM_X86_64);
	add_common("zRS");
	add_function(16, 9, BYTES(DW_CFA_nop));
	compile();
	assert_rule(14, "none");
	assert_rule(15, "general,signal 7+8 33=[32-8]");
}

START_TEST(arm64_rules)
{
	start_image(EM_AARCH64);
	add_common("zRB");
	add_function(0, 16,
		     BYTES(ADVANCE(1), DW_CFA_AARCH64_negate_ra_state, ADVANCE(1),
			   DW_CFA_def_cfa_offset, 32, SAVE(29, 4), SAVE(30, 3), ADVANCE(1),
			   DW_CFA_def_cfa_expression, 10, DW_OP_breg31, 0, DW_OP_bregx, 46, 0,
			   DW_OP_lit16, DW_OP_mul, DW_OP_plus, DW_OP_plus_uconst, 32));
	compile();
	assert_rule(4, "link 31+0 33=30+0");
	assert_rule(8, "sp 31+32 33=[32-24] 29=[32-32]");
	assert_rule(12, "general 31+32 32+=34*16 33=[32-24] 29=[32-32]");
}

START_TEST(arm64_lazy_binding_counts_what_the_plt_pushed)
{
	start_image(EM_AARCH64);
	add_function(0, 8,
		     BYTES(DW_CFA_offset_extended_sf, 30, 0x7f, ADVANCE(1),
			   DW_CFA_def_cfa_offset_sf, 2));
	compile();
	assert_rule(0, "sp,inferred 31+16 33=[32-8]");
	assert_rule(4, "link,inferred 31+0 33=30+0");
}

START_TEST(undescribed_sigreturn_is_recognised)
{
	start_image(EM_AARCH64);
	put_code(16, BYTES(ARM64_NOP, 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4));
	compile();
	assert_rule_has(19, "general,signal,inferred 31+312 33=[32+256] 0=[32+0] ");
	assert_rule_has(27, " 29=[32+232] 30=[32+240] 31=[32+248]");
	assert_rule(28, "none");

	start_image(EM_X86_64);
	put_code(16, BYTES(0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05));
	compile();
	assert_rule_has(15, "general,signal,inferred 7+40 33=[32+128] ");
	assert_rule_has(24, " 6=[32+80] 7=[32+120] ");
}

START_TEST(entry_point_is_a_root_unless_in_a_library)
{
	start_image(EM_X86_64);
	image.header.e_entry = BASE + CODE;
	put_code(0, BYTES(0x50, 0xe8, 0, 1, 0, 0, 0xf4)); /* push, call, hlt */
	compile();
	assert_rule(0, "none");
	image.header.e_type = ET_EXEC;
	compile();
	assert_rule(6, "root");
	assert_rule(7, "none");

	image.header.e_type = ET_DYN;
	put_code(0, BYTES(0x48, 0x89, 0xe7, 0xe8, 0, 1, 0, 0, 0xff, 0xe0)); /* the loader's */
	compile();
	assert_rule(7, "root");
}

START_TEST(start_of_a_context_is_a_root)
{
	start_image(EM_X86_64);
	add_function(0, 16, BYTES(DW_CFA_nop));
	add_function(16, 26, BYTES(DW_CFA_nop));
	put_code(16, BYTES(0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff));
	compile();
	assert_rule(14, "sp 7+8 33=[32-8]");
	assert_rule(15, "sp,before-root 7+8 33=[32-8]");
	assert_rule(16, "root");
}

START_TEST(leaves_are_inferred)
{
	start_image(EM_X86_64);
	/* push %rbp; sub $16, %rsp; jmp *%rax; then two cases that undo that and return */
	put_code(0, BYTES(0x55, 0x48, 0x83, 0xec, 16, 0xff, 0xe0, 0x48, 0x83, 0xc4, 16, 0x5d, 0xc3,
			  0x48, 0x83, 0xc4, 16, 0x5d, 0xc3));
	compile();
	assert_rule(0, "sp,inferred 7+8 33=[32-8]");
	assert_rule(5, "sp,inferred 7+32 33=[32-8] 3=? 6=[32-16] 12=? 13=? 14=? 15=?");
	assert_rule_has(13, "sp,inferred 7+32 ");
	assert_rule(18, "sp,inferred 7+8 33=[32-8]");

	start_image(EM_X86_64);
	put_code(0, BYTES(0x88, 0x26, 0x0f, 0xb6, 0xc5, 0xc3)); /* %ah and %ch are not SP and FP */
	compile();
	assert_rule(0, "sp,inferred 7+8 33=[32-8]");

	start_image(EM_AARCH64);
	/* stp x30, x19, [sp, #-16]!; ldp x30, x19, [sp], #16; ret; and a linker's veneer */
	put_code(0, BYTES(0xfe, 0x4f, 0xbf, 0xa9, 0xfe, 0x4f, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6,
			  0x10, 0, 0, 0x90, 0x00, 0x02, 0x1f, 0xd6));
	compile();
	assert_rule_has(4, "sp,inferred 31+16 33=[32-16] ");
	assert_rule(8, "link,inferred 31+0 33=30+0");
	assert_rule(12, "link,inferred 31+0 33=30+0");
}

static const struct {
	const uint8_t *code;
	size_t size;
} unprovable[] = {
	{ BYTES(0x50, 0xc3) },			       /* it returns with a word left */
	{ BYTES(0x58, 0xc3) },			       /* or one too few */
	{ BYTES(0xff, 0xd0, 0xc3) },		       /* it calls */
	{ BYTES(0x55, 0x48, 0x89, 0xe5, 0xc9, 0xc3) }, /* it has a frame pointer */
	{ BYTES(0x48, 0x29, 0xc4, 0xc3) },	       /* sub %rax, %rsp */
	{ BYTES(0x31, 0xed, 0xc3) },		       /* it loses %rbp */
	{ BYTES(0x74, 1, 0x50, 0x58, 0xc3) },	       /* two paths disagree */
	{ BYTES(0xeb, 0xfe) },			       /* it never returns */
	{ BYTES(0x06, 0xc3) },			       /* not an instruction */
};

START_TEST(what_cannot_be_proved_has_no_rule)
{
	start_image(EM_X86_64);
	put_code(0, unprovable[_i].code, unprovable[_i].size);
	compile();
	assert_rule(0, "none");
}

START_TEST(pushes_that_a_description_omits_are_added)
{
	start_image(EM_X86_64);
	put_code(0, BYTES(0x53, 0x5b, 0xc3));
	add_function(0, 3, BYTES(DW_CFA_nop));
	compile();
	assert_rule_has(1, "sp,inferred 7+16 ");
}

START_TEST(other_machines_are_refused)
{
	start_image(EM_RISCV);

	SCOPED(drop_error) struct error *error = try_to_compile();

	ck_assert_int_eq(error->code, ENOEXEC);
	ck_assert_ptr_nonnull(strstr(error->message, "the image is not for x86-64"));
}

START_TEST(any_damaged_byte_leaves_a_valid_table)
{
	start_image(EM_X86_64);
	for (size_t i = 0; i < 8; i++)
		add_function(8 * i, 8, programs[i].program, programs[i].length);
	for (size_t at = 0; at < frames.size; at++) {
		frames.bytes[at] ^= 0x81 + at;
		compile();
		frames.bytes[at] ^= 0x81 + at;
	}
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("cfi");
	TCase *cases = tcase_create("compiler");

	tcase_add_test(cases, rows_follow_prologue_and_epilogue);
	tcase_add_loop_test(cases, each_program_gives_its_rule, 0, ARRAY_SIZE(programs));
	tcase_add_test(cases, remembering_has_a_limit);
	tcase_add_test(cases, plt_expression_becomes_rows);
	tcase_add_test(cases, functions_may_be_unordered_overlapping_or_outside);
	tcase_add_test(cases, signal_rule_covers_the_byte_before);
	tcase_add_test(cases, arm64_rules);
	tcase_add_test(cases, arm64_lazy_binding_counts_what_the_plt_pushed);
	tcase_add_test(cases, undescribed_sigreturn_is_recognised);
	tcase_add_test(cases, entry_point_is_a_root_unless_in_a_library);
	tcase_add_test(cases, start_of_a_context_is_a_root);
	tcase_add_test(cases, leaves_are_inferred);
	tcase_add_loop_test(cases, what_cannot_be_proved_has_no_rule, 0, ARRAY_SIZE(unprovable));
	tcase_add_test(cases, pushes_that_a_description_omits_are_added);
	tcase_add_test(cases, other_machines_are_refused);
	tcase_add_test(cases, any_damaged_byte_leaves_a_valid_table);
	suite_add_tcase(suite, cases);
	return suite;
}
