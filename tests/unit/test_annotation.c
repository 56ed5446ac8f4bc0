// SPDX-License-Identifier: GPL-2.0-only
/* The disassembler, source text, names that people type, and code that a recording embeds. */
#include <elf.h>

#include "base/spelling.h"
#include "profile/load.h"
#include "profile/lookup.h"
#include "profile_rig.h"
#include "report/source_files.h"

#define BYTES(text) text, sizeof(text) - 1

/* At address 0x1000. The sizes and targets are those that GNU objdump gives. */
static const struct {
	unsigned int machine;
	const char *code;
	size_t size;
	const char *mnemonic;
	uint64_t target;
} instructions[] = {
	{ EM_X86_64, BYTES("\xe8\x10\x00\x00\x00"), "callq", 0x1015 },
	{ EM_X86_64, BYTES("\x75\xfe"), "jne", 0x1000 },
	{ EM_X86_64, BYTES("\xff\xd0"), "callq", 0 },
	{ EM_X86_64, BYTES("\x68\x00\x10\x00\x00"), "pushq", 0 },
	{ EM_X86_64, BYTES("\xc5\xf8\x77"), "vzeroupper", 0 },
	{ EM_X86_64, BYTES("\xc4\xe3\x7d\x19\xc1\x01"), "vextractf128", 0 },
	{ EM_X86_64, BYTES("\xc5\xfb\x93\xc0"), NULL, 0 },
	{ EM_X86_64, BYTES("\x62\xf3\x7d\x20\x3f\x44\x17\x01\x00"), NULL, 0 },
	{ EM_X86_64, BYTES("\x62\xf5\x7c\x48\x58\x05\x01\x00\x00\x00"), NULL, 0 },
	{ EM_386, BYTES("\xe8\x10\x00\x00\x00"), "calll", 0x1015 },
	{ EM_386, BYTES("\xc5\x00"), "ldsl", 0 },
	{ EM_AARCH64, BYTES("\x04\x00\x00\x94"), "bl", 0x1010 },
	{ EM_AARCH64, BYTES("\xff\xff\xff\x17"), "b", 0xffc },
	{ EM_AARCH64, BYTES("\x41\x00\x00\x54"), "b.ne", 0x1008 },
	{ EM_AARCH64, BYTES("\x40\x00\x18\x36"), "tbz", 0x1008 },
	{ EM_AARCH64, BYTES("\x40\x00\x00\xb4"), "cbz", 0x1008 },
	{ EM_AARCH64, BYTES("\x00\x00\x3f\xd6"), "blr", 0 },
	{ EM_AARCH64, BYTES("\xff\xff\xff\xff"), ".inst", 0 },
};

START_TEST(instructions_have_their_size_and_target)
{
	SCOPED(drop_disassembler) struct disassembler *disassembler = NULL;
	uint8_t code[32];

	memset(code, 0x90, sizeof(code));
	memcpy(code, instructions[_i].code, instructions[_i].size);
	expect_success(disassembler_open(instructions[_i].machine, SYNTAX_ATT, &disassembler));

	struct instruction decoded = disassembler_decode(disassembler, code, sizeof(code), 0x1000);

	ck_assert_uint_eq(decoded.size, instructions[_i].size);
	ck_assert_str_eq(decoded.mnemonic, instructions[_i].mnemonic ?: decoded.mnemonic);
	ck_assert_uint_eq(decoded.has_target ? decoded.target : 0, instructions[_i].target);

	/* Cut short, it stays within the bytes that there are. */
	decoded = disassembler_decode(disassembler, code, instructions[_i].size - 1, 0x1000);
	ck_assert(decoded.size && decoded.size < instructions[_i].size);
}
END_TEST

static const struct {
	const char *bytes;
	size_t size;
} sources[] = {
	{ BYTES("a\n\n        x;      // \xc3\xa9\n") },
	{ BYTES("a\r\n\r\n\tx;\t// \xc3\xa9  \r\n") },
	{ BYTES("a\r\r\tx;\t// \xc3\xa9") },
	{ BYTES("\xef\xbb\xbf"
		"a\n\f\n\tx;\t// \xc3\xa9\n") },
	{ BYTES("a\n\n\tx;\t// \xe9\n") },
	{ BYTES("\xff\xfe"
		"a\0\n\0\n\0\t\0x\0;\0\t\0/\0/\0 \0\xe9\0") },
};

static const char *line_of(struct source_files *files, const char *path, uint32_t line)
{
	return source_files_line(files, &(struct annotation){ 0 },
				 (struct source_place){ path, line });
}

START_TEST(a_source_reads_the_same_however_it_was_saved)
{
	const char *path = scratch_file("a.c", sources[_i].bytes, sources[_i].size);
	SCOPED(source_files_free) struct source_files files = { 0 };

	ck_assert_pstr_eq(line_of(&files, path, 1), "a");
	ck_assert_pstr_eq(line_of(&files, path, 2), "");
	ck_assert_pstr_eq(line_of(&files, path, 3), "x;      // \xc3\xa9");
	ck_assert_ptr_null(line_of(&files, path, 4));
	expect_text(files.files.items[0].problem->message, "not the file that was compiled");
	ck_assert_ptr_null(line_of(&files, "/dev/zero", 1));
}
END_TEST

START_TEST(slips_are_near_and_other_words_are_not)
{
	ck_assert(spelling_is_near("reprot", "report") && spelling_is_near("INFO", "info"));
	ck_assert(spelling_is_near("expot", "export") && spelling_is_near("anotatte", "annotate"));
	ck_assert(!spelling_is_near("import", "export") && !spelling_is_near("", "top"));
}
END_TEST

struct loaded {
	struct profile profile;
	struct annotator annotator;
	struct function_matches matches;
	struct annotation annotation;
};

static void loaded_free(struct loaded *loaded)
{
	annotation_free(&loaded->annotation);
	function_matches_free(&loaded->matches);
	hot_code_free(&loaded->annotator.code);
	profile_free(&loaded->profile);
}

static void load_and_match(struct loaded *loaded, const char *typed)
{
	static const struct image_search nowhere;

	loaded->annotator = (struct annotator){ .profile = &loaded->profile, .search = &nowhere };
	expect_success(profile_load(&loaded->profile, finish_recording(),
				    &(struct load_options){ .keep_embedded = true }));
	expect_success(hot_code_find(&loaded->profile, &(struct selection){ .event = 1 },
				     &loaded->annotator.code));
	expect_success(profile_match_functions(&loaded->profile, &loaded->annotator.code.functions,
					       NULL, typed, &loaded->matches));
}

#define GRID_DOUBLE "_ZN3geo4GridIdLi3EE5relaxEi"

static const struct {
	const char *typed;
	enum name_match quality;
	size_t count;
	const char *first;
} lookups[] = {
	{ GRID_DOUBLE, MATCH_EXACT, 1, GRID_DOUBLE },
	{ "geo::Grid<double, 3>::relax", MATCH_EXACT, 1, GRID_DOUBLE },
	{ "geo::Grid<double, 3>::relax(int)", MATCH_NAME, 1, GRID_DOUBLE },
	{ "Grid<double,3>::relax", MATCH_LOOSE, 1, GRID_DOUBLE },
	{ "Grid::relax", MATCH_LOOSE, 2, GRID_DOUBLE },
	{ "relax", MATCH_LOOSE, 2, GRID_DOUBLE },
	{ "lax", MATCH_SIMILAR, 2, GRID_DOUBLE },
	{ "HALO", MATCH_LOOSE, 1, "__solver_MOD_halo" },
	{ "f", MATCH_NAME, 2, "_Z1fi" },
	{ "f(double)", MATCH_EXACT, 1, "_Z1fd" },
	{ "nothing", MATCH_NONE, 0, NULL },
};

START_TEST(functions_are_found_by_any_of_their_names)
{
	SCOPED(loaded_free) struct loaded loaded = { 0 };

	begin_recording("x86_64", 1, true);
	put_stack("_ZN3geo4GridIfLi2EE5relaxEi " GRID_DOUBLE, 2);
	put_stack("__solver_MOD_halo _Z1fd _Z1fi", 1);
	load_and_match(&loaded, lookups[_i].typed);
	ck_assert_int_eq(loaded.matches.quality, lookups[_i].quality);
	ck_assert_uint_eq(loaded.matches.rows.count, lookups[_i].count);
	if (lookups[_i].first)
		ck_assert_str_eq(
			loaded.profile.functions.items[loaded.matches.rows.items[0]->function]
				.symbol,
			lookups[_i].first);
}
END_TEST

START_TEST(embedded_kernel_code_needs_no_file)
{
	/* sub x0, x0, #1; bl k_callee; cbnz x0, back to the bl; ret */
	static const uint32_t code[] = { 0xd1000400, 0x9400003f, 0xb5ffffe0, 0xd65f03c0 };
	SCOPED(loaded_free) struct loaded loaded = { 0 };

	begin_recording("aarch64", 1, true);
	put_stack("k_loop", 3);
	put_stack("k_loop+8", 4);
	put_stack("k_loop+7 k_callee k_loop+7 k_callee", 5);
	put_stack("k_loop+64", 6);
	writer_put_blob(rig.writer, &(struct recording_blob){ KERNEL_IMAGE, RECORDING_BLOB_CODE,
							      offset_of("k_loop"), sizeof(code),
							      code, sizeof(code) });
	load_and_match(&loaded, "k_loop");
	expect_success(annotation_build(&loaded.annotator, loaded.matches.rows.items[0],
					&loaded.annotation));

	const struct annotated_instruction *listed = loaded.annotation.instructions.items;

	ck_assert_uint_eq(loaded.annotation.instructions.count, 5);
	ck_assert_str_eq(listed[0].operands, "x0, x0, #1");
	ck_assert_uint_eq(listed[0].self.weight, 3);
	ck_assert_pstr_eq(listed[1].target, "k_callee");
	ck_assert(listed[1].is_call && listed[1].is_jump_target && listed[1].callee_weight == 5);
	ck_assert_uint_eq(listed[2].self.weight, 4);
	ck_assert(!listed[4].size && listed[4].self.weight == 6);
	ck_assert(!loaded.annotation.code_problem && loaded.annotation.lines_problem);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("annotation");
	TCase *tests = tcase_create("parts");

	tcase_add_loop_test(tests, instructions_have_their_size_and_target, 0,
			    ARRAY_SIZE(instructions));
	tcase_add_loop_test(tests, a_source_reads_the_same_however_it_was_saved, 0,
			    ARRAY_SIZE(sources));
	tcase_add_test(tests, slips_are_near_and_other_words_are_not);
	tcase_add_loop_test(tests, functions_are_found_by_any_of_their_names, 0,
			    ARRAY_SIZE(lookups));
	tcase_add_test(tests, embedded_kernel_code_needs_no_file);
	suite_add_tcase(suite, tests);
	return suite;
}
