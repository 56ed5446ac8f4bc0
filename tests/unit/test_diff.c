// SPDX-License-Identifier: GPL-2.0-only
/* What comparisons are made of: distributions, portable names, and lines that moved. */
#include <math.h>
#include <string.h>

#include "harness.h"
#include "profile/line_pairing.h"
#include "profile/portable_names.h"
#include "profile/statistics.h"

/* From printed tables. */
static const struct {
	double chance, freedom, value;
} critical_values[] = {
	{ 0.05, 1, 12.706 },	    { 0.05, 8, 2.306 },	   { 0.001, 8, 5.041 },
	{ 0.01, 30, 2.750 },	    { 0.5, 4, 0.741 },	   { 0.05, INFINITY, 1.960 },
	{ 0.001, INFINITY, 3.291 }, { 0.05, 1000, 1.962 },
};

START_TEST(critical_values_are_students)
{
	ck_assert_double_eq_tol(
		student_critical_value(critical_values[_i].chance, critical_values[_i].freedom),
		critical_values[_i].value, 0.001);
}
END_TEST

START_TEST(spread_of_log_variance_is_trigamma)
{
	ck_assert_double_eq_tol(log_variance_spread(1), M_PI * M_PI / 2, 1e-5);
	ck_assert_double_eq_tol(log_variance_spread(2), M_PI * M_PI / 6, 1e-5);
}
END_TEST

START_TEST(median_follows_weights)
{
	struct weighted items[] = { { 3, 1 }, { 1, 1 }, { 9, 5 }, { 2, 1 } };

	ck_assert_double_eq(weighted_median(items, ARRAY_SIZE(items)), 9);
	ck_assert_double_eq(weighted_median(items, 3), 2);
}
END_TEST

/* `result` is NULL where the name stays. */
static const struct {
	const char *(*convert)(struct buffer *to, const char *name);
	const char *name, *result;
} names[] = {
	{ portable_function_name, "", NULL },
	{ portable_function_name, "geo::Grid::relax(int, double (*)(int)) const",
	  "geo::Grid::relax" },
	{ portable_function_name, "unsigned int sum<long, 3>(long*) [clone .isra.0]",
	  "sum<long, 3>" },
	{ portable_function_name, "Field::operator()(int)", "Field::operator()" },
	{ portable_function_name, "Field::operator()", NULL },
	{ portable_function_name, "bool operator< <int>(A, A)", "operator< <int>" },
	{ portable_function_name, "operator new(unsigned long)", "operator new" },
	{ portable_function_name, "(anonymous namespace)::step(int)",
	  "(anonymous namespace)::step" },
	{ portable_function_name, "run(int) const::{lambda(int)#1}", NULL },
	{ portable_function_name, "std::__cxx11::list<std::__1::set<int> >::name[abi:cxx11]()",
	  "std::list<std::set<int>>::name" },
	{ portable_function_name, "descend'2", "descend" },
	{ portable_function_name, "memcpy@@GLIBC_2.14", "memcpy" },
	{ portable_function_name, "memcpy@plt", NULL },
	{ portable_function_name, "vfs_read+0x1c", "vfs_read" },
	{ portable_function_name, "main.(*Server).Serve", NULL },
	{ portable_function_name, "(below main)", NULL },
	{ portable_function_name, "<module> (app.py:3)", NULL },
	{ portable_function_name, "a)", NULL },
	{ loose_function_name, "DGEMM_", "dgemm" },
	{ loose_function_name, "Grid<long unsigned int, 3>::at", "grid::at" },
	{ loose_function_name, "Grid<int>::operator<<", "grid::operator<<" },
	{ loose_function_name, "__memcpy_avx_unaligned_erms", "memcpy" },
	{ loose_function_name, "__GI___libc_free", "libc_free" },
	{ loose_function_name, "solve_avx2", NULL },
	{ loose_function_name, "__", NULL },
	{ portable_image_name, "libm.so.6", "libm.so" },
	{ portable_image_name, "libc-2.31.so", "libc.so" },
	{ portable_image_name, "libpython3.11.so.1.0", "libpython.so" },
	{ portable_image_name, "libbz2.so.1", "libbz2.so" },
	{ portable_image_name, "_fft.cpython-311-x86_64-linux-gnu.so", "_fft.so" },
	{ portable_image_name, "ld-linux-aarch64.so.1", "ld.so" },
	{ portable_image_name, "[kernel.kallsyms]", "[kernel]" },
	{ portable_image_name, "heat.solver", NULL },
	{ portable_image_name, "[unknown]", "" },
};

START_TEST(names_become_portable)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	ck_assert_str_eq(names[_i].convert(&text, names[_i].name),
			 names[_i].result ?: names[_i].name);
}
END_TEST

/* Lines end with a bar. */
static const struct {
	const char *old, *new;
	uint32_t moved[8];
} edits[] = {
	{ "", "a|", { 0 } },
	{ "a|}|b|}|", "new|a|}|b|}|", { 2, 3, 4, 5 } },
	{ "a|gone|b|", "a|b|", { 1, 0, 2 } },
	{ "f|x|}|g|x|}|", "g|x|}|f|x|}|", { 4, 5, 6, 1, 2, 3 } },
	{ "a|sum += x[i];|b|", "a|check();|sum += 2 * x[i];|b|", { 1, 3, 4 } },
	{ "a|old|b|", "a|rewritten|b|", { 1, 2, 3 } },
	{ "}|}|}|", "}|}|}|", { 1, 2, 3 } },
};

static void put_lines(struct buffer *to, const char *text)
{
	for (; *text; text++)
		buffer_put_u8(to, *text == '|' ? 0 : *text);
}

START_TEST(text_tells_where_lines_went)
{
	SCOPED(buffer_free) struct buffer old = { 0 }, new = { 0 };
	SCOPED(drop_memory) uint32_t *moved = NULL;
	size_t count;

	put_lines(&old, edits[_i].old);
	put_lines(&new, edits[_i].new);
	ck_assert_ptr_null(pair_lines_by_text(&old, &new, &moved, &count));
	ck_assert(count == ARRAY_SIZE(edits[_i].moved) || !edits[_i].moved[count]);
	ck_assert_mem_eq(moved + 1, edits[_i].moved, count * sizeof(*moved));
}
END_TEST

static const struct {
	double old[3][2], new[3][2]; /* lines and their samples */
	bool is_certain;
	int64_t shifts[3];
} patterns[] = {
	/* Text above the function, and text inside it. */
	{ { { 5, 90 }, { 6, 900 }, { 9, 300 } },
	  { { 8, 90 }, { 9, 990 }, { 12, 300 } },
	  false,
	  { 3, 3, 3 } },
	{ { { 5, 90 }, { 6, 900 }, { 9, 300 } },
	  { { 5, 90 }, { 6, 900 }, { 11, 300 } },
	  false,
	  { 0, 0, 2 } },
	/* Costs that change places are no move, and nor are a few stray samples. */
	{ { { 5, 99 }, { 6, 900 }, { 7, 99 } },
	  { { 5, 99 }, { 6, 99 }, { 7, 900 } },
	  false,
	  { 0, 0, 0 } },
	{ { { 5, 1 }, { 6, 1 }, { 19, 1 } },
	  { { 8, 1 }, { 9, 1 }, { 30, 1 } },
	  false,
	  { 0, 0, 0 } },
	{ { { 5, 90 }, { 6, 900 }, { 9, 300 } },
	  { { 8, 90 }, { 9, 990 }, { 12, 300 } },
	  true,
	  { 0, 0, 0 } },
};

START_TEST(costs_tell_where_lines_went)
{
	struct sampled_line old[3], new[3];

	for (size_t i = 0; i < ARRAY_SIZE(old); i++) {
		old[i] = (struct sampled_line){ .line = (uint32_t)patterns[_i].old[i][0],
						.samples = patterns[_i].old[i][1] };
		new[i] = (struct sampled_line){ .line = (uint32_t)patterns[_i].new[i][0],
						.samples = patterns[_i].new[i][1] };
	}
	ck_assert_ptr_null(pair_lines_by_cost((struct sampled_lines){ old, ARRAY_SIZE(old) },
					      (struct sampled_lines){ new, ARRAY_SIZE(new) }, 0,
					      patterns[_i].is_certain));
	for (size_t i = 0; i < ARRAY_SIZE(old); i++)
		ck_assert_int_eq(old[i].shift, patterns[_i].shifts[i]);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("diff");
	TCase *tests = tcase_create("parts");

	tcase_add_loop_test(tests, critical_values_are_students, 0, ARRAY_SIZE(critical_values));
	tcase_add_test(tests, spread_of_log_variance_is_trigamma);
	tcase_add_test(tests, median_follows_weights);
	tcase_add_loop_test(tests, names_become_portable, 0, ARRAY_SIZE(names));
	tcase_add_loop_test(tests, text_tells_where_lines_went, 0, ARRAY_SIZE(edits));
	tcase_add_loop_test(tests, costs_tell_where_lines_went, 0, ARRAY_SIZE(patterns));
	suite_add_tcase(suite, tests);
	return suite;
}
