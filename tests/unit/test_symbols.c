// SPDX-License-Identifier: GPL-2.0-only
/* Symbol tables from perf maps and from the kernel's lists, and maps of ranges. */
#include <errno.h>
#include <inttypes.h>

#include "harness.h"
#include "image/kernel_symbols.h"
#include "image/perf_map.h"
#include "image/range_map.h"
#include "image/symbol_table.h"

#define SPACE 300
#define RANGES 40

static void describe_table(const struct buffer *block, struct buffer *to)
{
	struct symbol_table table;
	struct symbol symbol;

	ck_assert_ptr_null(symbol_table_view(block->bytes, block->size, &table));
	for (size_t i = 0; symbol_table_at(&table, i, &symbol); i++)
		buffer_printf(to, "%" PRIx64 "+%" PRIx64 " %s|", symbol.offset, symbol.size,
			      symbol.name);
}

#define CLEAN "a0+10 JS:*hot loop|b0+8 b|"

static const struct {
	const char *text, *table;
	size_t bad_lines;
} perf_maps[] = {
	{ "", "", 0 },
	{ "a0 10 JS:*hot loop\nb0 8 b\n", CLEAN, 0 },
	{ "b0 8 b\r\na0 10 JS:*hot loop\r\n", CLEAN, 0 },
	{ "\xef\xbb\xbf"
	  "a0 10 JS:*hot loop\nb0 8 b\n",
	  CLEAN, 0 },
	{ "\n  0xA0\t0X10\t JS:*hot loop \t\n\r\n\n0x00000000000000b0  0x8  b\n\n", CLEAN, 0 },
	{ "a0 10 JS:*hot loop\rb0 8 b\r", CLEAN, 0 },
	{ "a0 10 JS:*hot loop\nb0 8 b", CLEAN, 0 },
	{ "a0 10 JS:*hot loop\nb0 8 b\nc0 8", CLEAN, 0 },
	{ "a0 10 JS:*hot loop\nc0 8\nzz 1 x\nffffffffffffffff 2 x\n10000000000000000 1 x\nb0 8 b\n",
	  CLEAN, 4 },
	{ "0 30 old\n10 10 new\n", "0+10 old|10+10 new|20+10 old|", 0 },
	{ "10 10 old\n0 30 new\n40 0 empty\n", "0+30 new|", 0 },
};

START_TEST(perf_maps_are_read_as_people_save_them)
{
	SCOPED(buffer_free) struct buffer block = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t bad_lines;

	ck_assert_ptr_null(
		perf_map_parse(perf_maps[_i].text, strlen(perf_maps[_i].text), &block, &bad_lines));
	describe_table(&block, &text);
	ck_assert_str_eq(buffer_text(&text), perf_maps[_i].table);
	ck_assert_uint_eq(bad_lines, perf_maps[_i].bad_lines);
}
END_TEST

START_TEST(a_name_that_a_full_buffer_cut_is_not_used)
{
	SCOPED(buffer_free) struct buffer map = { 0 };
	SCOPED(buffer_free) struct buffer block = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t bad_lines;

	buffer_printf(&map, "%-4079s\nb0 8 half of a name\n", "a0 10 whole");
	ck_assert_ptr_null(perf_map_parse((char *)map.bytes, 4096, &block, &bad_lines));
	describe_table(&block, &text);
	ck_assert_str_eq(buffer_text(&text), "a0+10 whole|");
}
END_TEST

/* Random ranges, and for each address the numbers of the first and the last that hold it. */
struct painting {
	struct address_range ranges[RANGES];
	size_t first[2 * SPACE], last[2 * SPACE];
};

static struct painting paint(unsigned int seed)
{
	struct painting painting = { 0 };

	for (size_t number = 1; number <= RANGES; number++) {
		uint64_t start = rand_r(&seed) % SPACE;
		uint64_t end = start + rand_r(&seed) % (number % 8 ? 12 : SPACE);

		painting.ranges[number - 1] = (struct address_range){ start, end, number };
		for (uint64_t at = start; at < end; at++) {
			painting.first[at] = painting.first[at] ?: number;
			painting.last[at] = number;
		}
	}
	return painting;
}

START_TEST(a_later_line_takes_its_addresses)
{
	const struct painting painting = paint(_i);
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(buffer_free) struct buffer block = { 0 };
	struct symbol_table table;
	struct symbol symbol;
	size_t bad_lines;

	for (const struct address_range *at = painting.ranges; at < painting.ranges + RANGES; at++)
		buffer_printf(&text, "%" PRIx64 " %" PRIx64 " %zu\n", at->start,
			      at->end - at->start, at->value);
	ck_assert_ptr_null(perf_map_parse((char *)text.bytes, text.size, &block, &bad_lines));
	ck_assert_ptr_null(symbol_table_view(block.bytes, block.size, &table));
	for (uint64_t at = 0; at < ARRAY_SIZE(painting.last); at++)
		ck_assert_uint_eq(
			symbol_table_find(&table, at, &symbol) ? strtoul(symbol.name, NULL, 10) : 0,
			painting.last[at]);
}
END_TEST

START_TEST(a_range_map_gives_the_winner)
{
	const struct painting painting = paint(_i);
	const size_t *winners = _i % 2 ? painting.last : painting.first;
	SCOPED(drop_vector) struct range_map map = { 0 };

	for (const struct address_range *at = painting.ranges; at < painting.ranges + RANGES; at++)
		ck_assert(range_map_add(&map, at->start, at->end, at->value));
	ck_assert(range_map_seal(&map, _i % 2 ? HIGHEST_WINS : LOWEST_WINS));
	for (uint64_t at = 0; at < ARRAY_SIZE(painting.last); at++) {
		const struct address_range *found = range_map_find(&map, at);

		ck_assert_uint_eq(found ? found->value : 0, winners[at]);
	}
}
END_TEST

START_TEST(a_cut_block_is_refused)
{
	SCOPED(buffer_free) struct buffer block = { 0 };
	struct symbol_table table;
	size_t bad_lines;

	ck_assert_ptr_null(perf_map_parse("1 2 a\n", strlen("1 2 a\n"), &block, &bad_lines));
	for (size_t size = 1; size < block.size; size++) {
		SCOPED(drop_error)
		struct error *error = symbol_table_view(block.bytes, size, &table);

		ck_assert(error && !table.count);
	}
}
END_TEST

static struct error *parse_kernel(const char *kallsyms, const char *modules, struct buffer *text)
{
	SCOPED(kernel_images_free) struct kernel_images images = { 0 };

	TRY(kernel_images_parse(kallsyms, strlen(kallsyms), modules, strlen(modules), &images));
	vector_for_each(image, &images.list) {
		buffer_printf(text, "%s %" PRIx64 "-%" PRIx64 " from %" PRIx64 ": ", image->name,
			      image->start, image->end, image->base);
		describe_table(&image->symbols, text);
	}
	return NULL;
}

START_TEST(the_kernel_its_modules_and_generated_code_are_images)
{
	static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
				       "ffffffff81000000 T _stext\n"
				       "ffffffff81000000 T startup_64\n"
				       "ffffffff81000100 T __sched_text_start\n"
				       "ffffffff81000100 t __schedule\n"
				       "ffffffff81000200 T __memcpy\n"
				       "ffffffff81000200 W memcpy\n"
				       "ffffffff81000300 T _etext\n"
				       "ffffffff82000000 T start_kernel\n"
				       "ffffffffc0001040 t ext4_write\t[ext4]\n"
				       "ffffffffc0001010 T ext4_read\t[ext4]\n"
				       "ffffffffc0001020 t $x\t[ext4]\n"
				       "ffffffffc0001800 d ext4_table\t[ext4]\n"
				       "ffffffffc0009000 t ext4_init\t[ext4]\n"
				       "ffffffffc0100000 t bpf_prog_1\t[bpf]\n";
	SCOPED(buffer_free) struct buffer text = { 0 };

	ck_assert_ptr_null(
		parse_kernel(kallsyms, "ext4 4096 1 - Live 0xffffffffc0001000 (E)\n", &text));
	ck_assert_str_eq(buffer_text(&text),
			 "[kernel] ffffffff81000000-ffffffff81000300 from ffffffff81000000: "
			 "0+100 startup_64|100+100 __schedule|200+100 memcpy|"
			 "[ext4] ffffffffc0001010-ffffffffc0001800 from ffffffffc0001000: "
			 "10+30 ext4_read|40+7c0 ext4_write|"
			 "[bpf] ffffffffc0100000-ffffffffc0104000 from 0: "
			 "ffffffffc0100000+4000 bpf_prog_1|");
}
END_TEST

START_TEST(hidden_addresses_name_the_sysctl)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	SCOPED(drop_error)
	struct error *hidden = parse_kernel("0000000000000000 T _stext\n"
					    "0000000000000000 T startup_64\n"
					    "0000000000000000 T _etext\n",
					    "", &text);
	SCOPED(drop_error) struct error *empty = parse_kernel("", "", &text);

	ck_assert(hidden && hidden->code == EPERM && strstr(hidden->message, "kptr_restrict"));
	ck_assert(empty && strstr(empty->message, "CONFIG_KALLSYMS"));
}
END_TEST

START_TEST(the_build_id_is_found_among_other_notes)
{
	static const char notes[] = "\4\0\0\0\2\0\0\0\3\0\0\0Xen\0\1\2\0\0"
				    "\4\0\0\0\3\0\0\0\3\0\0\0GNU\0\xab\xcd\xef";
	struct image_id id = image_id_from_notes(notes, sizeof(notes) - 1);
	struct image_id cut = image_id_from_notes(notes, sizeof(notes) - 2);
	struct image_id_text hex = image_id_hex(&id);

	ck_assert_str_eq(hex.text, "abcdef");
	ck_assert(image_id_equal(&id, &id) && !image_id_equal(&cut, &cut));
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("symbols");
	TCase *tests = tcase_create("tables");

	tcase_add_loop_test(tests, perf_maps_are_read_as_people_save_them, 0,
			    ARRAY_SIZE(perf_maps));
	tcase_add_loop_test(tests, a_later_line_takes_its_addresses, 0, 20);
	tcase_add_loop_test(tests, a_range_map_gives_the_winner, 0, 20);
	tcase_add_test(tests, a_name_that_a_full_buffer_cut_is_not_used);
	tcase_add_test(tests, a_cut_block_is_refused);
	tcase_add_test(tests, the_kernel_its_modules_and_generated_code_are_images);
	tcase_add_test(tests, hidden_addresses_name_the_sysctl);
	tcase_add_test(tests, the_build_id_is_found_among_other_notes);
	suite_add_tcase(suite, tests);
	return suite;
}
