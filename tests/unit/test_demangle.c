// SPDX-License-Identifier: GPL-2.0-only
/* Linker names, as each language's source has them. */
#include <string.h>

#include "base/scoped.h"
#include "harness.h"
#include "image/demangle.h"

/* `full` is NULL where it is the symbol itself. */
static const struct {
	const char *symbol, *brief, *full;
} names[] = {
	{ "", "", NULL },
	{ "main", "main", NULL },
	{ "größe.cold", "größe", NULL },
	{ "dispatch.cold.1", "dispatch", NULL },
	{ "scan.constprop.0.isra.0.cold", "scan", NULL },
	{ "scan.lto_priv.12", "scan", NULL },
	{ "scan.llvm.8173646", "scan", NULL },
	{ "nested.0", "nested", NULL },
	{ "main._omp_fn.2", "main [OpenMP region 2]", NULL },
	{ "main.omp_outlined", "main [OpenMP region 0]", NULL },
	{ "main.omp_outlined.3", "main [OpenMP region 3]", NULL },
	{ "labs@plt", "labs@plt", NULL },
	{ "@plt", "@plt", NULL },
	{ "kernel.avx2", "kernel.avx2", NULL },
	{ "runtime.partition", "runtime.partition", NULL },
	{ "JS:*hot loop 1.5", "JS:*hot loop 1.5", NULL },
	{ ".omp_outlined.", ".omp_outlined.", NULL },

	{ "_ZNK3geo4GridIdLi3EE5relaxEi", "geo::Grid<double, 3>::relax",
	  "geo::Grid<double, 3>::relax(int) const" },
	{ "_Z5twiceIiET_S0_.isra.0", "twice<int>", "int twice<int>(int) [clone .isra.0]" },
	{ "_Z5solvev._omp_fn.0.cold", "solve [OpenMP region 0]",
	  "solve() [clone ._omp_fn.0.cold]" },
	{ "_Z5solvev.avx2", "solve [clone .avx2]", "solve() [clone .avx2]" },
	{ "_Z4nameB5cxx11v", "name", "name[abi:cxx11]()" },
	{ "_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt" },
	{ "_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()",
	  "main::{lambda(int)#1}::operator()(int) const" },
	{ "_ZN3geo", "_ZN3geo", NULL },

	{ "__solver_MOD_halo", "solver::halo", "solver::halo" },
	{ "__solver_MOD_relax._omp_fn.0", "solver::relax [OpenMP region 0]",
	  "solver::relax [clone ._omp_fn.0]" },
	{ "__solver.impl_MOD_step.part.0", "solver.impl::step",
	  "solver.impl::step [clone .part.0]" },
	{ "_QMsolverPhalo", "solver::halo", "solver::halo" },
	{ "solver_mp_halo_", "solver::halo", "solver::halo" },
	{ "__MOD_x", "__MOD_x", NULL },
	{ "EVP_MOD_exp", "EVP_MOD_exp", NULL },
	{ "s_mp_add", "s_mp_add", NULL },
	{ "dgemm_", "dgemm_", NULL },

	{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "core::fmt::write" },
	{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write",
	  "core::fmt::write" },
	{ "_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE",
	  "<T as core::any::Any>::type_id", "<T as core::any::Any>::type_id" },
	{ "_RNvNtCs1234_7mycrate4grid5relax", "mycrate::grid::relax", "mycrate::grid::relax" },
	{ "_RINvCs1234_7mycrate4sortjE.llvm.9", "mycrate::sort::<usize>",
	  "mycrate::sort::<usize>" },
	{ "_RNvC4opts10CFGBuilder", "opts::CFGBuilder", "opts::CFGBuilder" },
	{ "_RNvC1a1bINvC1a1bFGzzzzzzzzz_EuE", "_RNvC1a1bINvC1a1bFGzzzzzzzzz_EuE", NULL },
	{ "_RC0", "_RC0", NULL },
	{ "_RTLD_main", "_RTLD_main", NULL },
};

START_TEST(names_read_as_in_the_source)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	buffer_put_u8(&text, '>');
	ck_assert_str_eq(demangle(&text, names[_i].symbol, NAME_SHORT) + 1, names[_i].brief);
	text.size = 0;
	ck_assert_str_eq(demangle(&text, names[_i].symbol, NAME_FULL),
			 names[_i].full ?: names[_i].symbol);
}
END_TEST

START_TEST(expression_templates_are_read)
{
	SCOPED(buffer_free) struct buffer symbol = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };

	buffer_printf(&symbol, "_Z4evalI");
	for (int i = 0; i < 500; i++)
		buffer_printf(&symbol, "7Term%03d", i);
	buffer_printf(&symbol, "Evv");
	ck_assert_ptr_nonnull(
		strstr(demangle(&text, buffer_text(&symbol), NAME_SHORT), "Term498, Term499>"));
}
END_TEST

/* Each argument is a pair of the one before, so the name would have 2^30 parts. */
static void put_doubling_symbol(struct buffer *symbol)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	buffer_printf(symbol, "_Z1fI1PIiiE");
	for (int i = 1; i <= 30; i++)
		buffer_printf(symbol, "S0_IS%c_S%c_E", digits[i], digits[i]);
	buffer_printf(symbol, "Evv");
}

START_TEST(names_past_the_limits_stay_mangled)
{
	SCOPED(buffer_free) struct buffer symbol = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };

	if (_i) {
		buffer_printf(&symbol, "_Z1fI");
		while (symbol.size < 8 * KIB * _i - 10)
			buffer_put_u8(&symbol, 'P');
		buffer_printf(&symbol, "iEvv");
	} else {
		put_doubling_symbol(&symbol);
	}
	ck_assert(!strcmp(demangle(&text, buffer_text(&symbol), NAME_SHORT), buffer_text(&symbol)));
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("demangle");
	TCase *tests = tcase_create("names");

	tcase_add_loop_test(tests, names_read_as_in_the_source, 0, ARRAY_SIZE(names));
	tcase_add_test(tests, expression_templates_are_read);
	tcase_add_loop_test(tests, names_past_the_limits_stay_mangled, 0, 4);
	suite_add_tcase(suite, tests);
	return suite;
}
