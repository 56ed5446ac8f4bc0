// SPDX-License-Identifier: GPL-2.0-only
/* Event names, and the processor's. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>

#include "events/event.h"
#include "events/preset.h"
#include "harness.h"
#include "recorder/describe.h"
#include "source/request.h"

static const struct {
	const char *typed, *name, *unit;
	uint32_t type;
	uint64_t config;
} known[] = {
	{ "cycles", "cycles", "events", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "CPU-Cycles:U", "cycles:u", "events", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "branches:uk", "branches", "events", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "task-clock:k", "task-clock:k", "ns", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "r1A8", "r1a8", "events", PERF_TYPE_RAW, 0x1a8 },
	{ "l1-DCACHE-load-misses:u", "L1-dcache-load-misses:u", "events", PERF_TYPE_HW_CACHE,
	  0x10000 },
	{ "LLC-stores", "LLC-stores", "events", PERF_TYPE_HW_CACHE, 0x102 },
	{ "cs", "context-switches", "events", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "papi_tot_ins:k", "PAPI_TOT_INS:k", "events", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_INSTRUCTIONS },
};

START_TEST(known_events_get_one_name)
{
	struct event event;

	ck_assert_ptr_null(event_parse(known[_i].typed, &event));
	ck_assert_str_eq(event.name, known[_i].name);
	ck_assert_str_eq(event_unit(&event), known[_i].unit);
	ck_assert_uint_eq(event.type, known[_i].type);
	ck_assert_uint_eq(event.config, known[_i].config);
	ck_assert_ptr_null(dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD));
}
END_TEST

static const char *const unknown[] = {
	"cycels",   "r", "r11g", "r11111111111111111", "cycles:",
	"cycles:x", "",	 ":u",	 "PAPI_TOT_CYC:pppp",  "iTLB-stores"
};

START_TEST(unknown_events_get_a_remedy)
{
	struct event event;
	SCOPED(drop_error) struct error *error = event_parse(unknown[_i], &event);

	ck_assert_ptr_nonnull(error);
	ck_assert_ptr_nonnull(strstr(error->message, unknown[_i]));
	ck_assert_ptr_nonnull(strstr(error->message, "; use "));
}
END_TEST

#ifdef __x86_64__
/* The codes are those of Intel's and AMD's manuals. */
static const struct {
	const char *pmu, *typed, *name;
	uint64_t config;
	bool exclude_kernel;
} vendors[] = {
	{ "skx", "l1d.replacement", "L1D.REPLACEMENT", 0x0151, false },
	{ "skx", "INST_RETIRED:ANY_P:u", "INST_RETIRED:ANY_P:u", 0xc0, true },
	{ "skx", "INST_RETIRED:u:ANY_P", "INST_RETIRED:U:ANY_P:u", 0xc0, true },
	{ "skx", "INST_RETIRED:ANY_P:c=1:i", "INST_RETIRED:ANY_P:C=1:I", 0x018000c0, false },
	{ "icx", "PAPI_LD_INS:u", "PAPI_LD_INS:u", 0x81d0, true },
	{ "amd64_fam19h_zen3", "PAPI_L2_DCM", "PAPI_L2_DCM", 0x0864, false },
	{ "amd64_fam19h_zen3", "PAPI_BR_MSP", "PAPI_BR_MSP", 0xc3, false },
};

START_TEST(vendors_names_get_their_codes)
{
	struct event event;

	setenv("LIBPFM_FORCE_PMU", vendors[_i].pmu, true);
	ck_assert_ptr_null(event_parse(vendors[_i].typed, &event));
	ck_assert_str_eq(event.name, vendors[_i].name);
	ck_assert_uint_eq(event.type, PERF_TYPE_RAW);
	ck_assert_uint_eq(event.config, vendors[_i].config);
	ck_assert(event.exclude_kernel == vendors[_i].exclude_kernel && !event.exclude_user);
}
END_TEST

START_TEST(a_vendors_name_may_set_a_second_register)
{
	struct event event;

	setenv("LIBPFM_FORCE_PMU", "skx", true);
	ck_assert_ptr_null(
		event_parse("MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30:precise=2", &event));
	ck_assert(event.config == 0x1cd && event.config1 == 30 && event.precise == 2);
}
END_TEST

static const char *const sums[][2] = {
	{ "PAPI_L2_DCM:u,cache-references:u",
	  "PAPI_L2_DCM:u is sampled as its parts: cache-references:u - L2_RQSTS:CODE_RD_MISS:u" },
	{ "cycles PAPI_DP_OPS",
	  "PAPI_DP_OPS is sampled as its parts: FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + 2*" },
};

START_TEST(a_derived_preset_is_sampled_as_its_terms)
{
	SCOPED(buffer_free) struct buffer said = { 0 };
	struct source_request request = { 0 };

	setenv("LIBPFM_FORCE_PMU", "skx", true);
	ck_assert_ptr_null(request_add_names(&request, sums[_i][0]));
	request_explain(&request, &said);
	ck_assert_msg(strstr(buffer_text(&said), sums[_i][1]), "%s", buffer_text(&said));
	ck_assert_uint_eq(request.event_count, _i ? 5 : 2);
}
END_TEST

static const struct {
	const char *typed, *said;
	int code;
} refused[] = {
	{ "skx_unc_imc0::UNC_M_CAS_COUNT:RD", "uncore", EOPNOTSUPP },
	{ "INST_RETIRED:ANY_P:period=200", "use -c", EOPNOTSUPP },
	{ "INST_RETIRED:ANY_P:mg", "does not pass on", EOPNOTSUPP },
	{ "INST_RETIRED:u:ANY_P:k", "both", 0 },
	{ "INST_RETIRED:ANY_P:c=999", "hprof list INST_RETIRED`", EINVAL },
	{ "PAPI_L2_DCM", "a sum of events", EOPNOTSUPP },
	{ "PAPI_FSQ_INS", "not defined for this CPU (skx)", EOPNOTSUPP },
	{ "context-switches:u", "only in the kernel", EOPNOTSUPP },
	{ "dummy", "counts nothing", EOPNOTSUPP },
	{ "PAPI_L2_DMC", "use PAPI_L2_DCM,", ENOENT },
	{ "TOT_CYC", "use PAPI_TOT_CYC,", ENOENT },
	{ "LLC-lods", "use LLC-loads,", ENOENT },
	{ "L1D:REPLACMENT", "use L1D:REPLACEMENT,", ENOENT },
	{ "L1D:NOTHING_LIKE_IT", "L1D:REPLACEMENT", ENOENT },
};

START_TEST(what_cannot_be_sampled_is_refused_with_the_reason)
{
	bool elsewhere = strstr(refused[_i].typed, "::");
	struct event event;

	setenv(elsewhere ? "LIBPFM_ENCODE_INACTIVE" : "LIBPFM_FORCE_PMU", elsewhere ? "1" : "skx",
	       true);

	SCOPED(drop_error) struct error *error = event_parse(refused[_i].typed, &event);

	ck_assert_ptr_nonnull(error);
	ck_assert_msg(strstr(error->message, refused[_i].said), "%s", error->message);
	ck_assert_int_eq(error->code, refused[_i].code);
}
END_TEST
#endif

START_TEST(a_name_that_does_not_fit_is_refused)
{
	char name[2 * EVENT_NAME_SIZE] = "cycles";
	struct event event;

	while (strlen(name) < EVENT_NAME_SIZE)
		memcpy(name + strlen(name), ":u", sizeof(":u"));

	SCOPED(drop_error) struct error *error = event_parse(name, &event);

	ck_assert(error && strstr(error->message, "longer than"));
}
END_TEST

START_TEST(a_list_is_not_split_between_slashes)
{
	char list[] = " cycles,,cpu/event=1, umask=2/u\r\n\tr11 cpu/a,b", *rest = list;

	ck_assert_str_eq(event_list_next(&rest), "cycles");
	ck_assert_str_eq(event_list_next(&rest), "cpu/event=1, umask=2/u");
	ck_assert_str_eq(event_list_next(&rest), "r11");
	ck_assert_str_eq(event_list_next(&rest), "cpu/a,b");
	ck_assert_ptr_null(event_list_next(&rest));
}
END_TEST

static const struct {
	const char *typed, *name;
	unsigned int precise;
	bool or_less;
} precisions[] = {
	{ "cycles:p", "cycles:p", 1, false },	   { "cycles:pup", "cycles:upp", 2, false },
	{ "r1:pp:k:p", "r1:kppp", 3, false },	   { "cycles:uP", "cycles:uP", 3, true },
	{ "faults:P", "page-faults:P", 0, false },
};

START_TEST(precision_is_counted_in_letters)
{
	struct event event;

	ck_assert_ptr_null(event_parse(precisions[_i].typed, &event));
	ck_assert_str_eq(event.name, precisions[_i].name);
	ck_assert_uint_eq(event.precise, precisions[_i].precise);
	ck_assert(event.or_less_precise == precisions[_i].or_less);
}
END_TEST

START_TEST(formulas_are_sums_with_factors)
{
	static const char *const malformed[] = {
		"", "A ", "A +", "A + ", "A * B", "2*", "A + B + C + D + E + F + G + H + I"
	};
	struct formula formula;

	ck_assert(formula_parse("0INST - 16*B:c=1 + ref-cycles", &formula));
	ck_assert_uint_eq(formula.count, 3);
	ck_assert(formula.terms[0].factor == 1 && !strcmp(formula.terms[0].event, "0INST"));
	ck_assert(formula.terms[1].factor == -16 && !strcmp(formula.terms[1].event, "B:c=1"));
	ck_assert(formula.terms[2].factor == 1 && !strcmp(formula.terms[2].event, "ref-cycles"));
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		ck_assert_msg(!formula_parse(malformed[i], &formula), "%s", malformed[i]);
}
END_TEST

START_TEST(every_definition_is_a_formula_of_a_known_preset)
{
	struct formula formula;

	for (const struct preset_family *family = preset_families; family->definitions; family++)
		for (const struct preset_definition *row = family->definitions; row->preset; row++)
			ck_assert_msg(preset_find(row->preset) &&
					      formula_parse(row->formula, &formula),
				      "%s", row->preset);
}
END_TEST

static const char *const processors[][2] = {
	{ "processor\t: 0\nmodel\t\t: 1\nmodel name\t: Some CPU @ 2GHz\nflags\t: fpu\n",
	  "Some CPU @ 2GHz" },
	{ "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd08\n",
	  "Arm implementer 0x41 part 0xd08 variant 0x0" },
	{ "model name", "unknown" },
};

START_TEST(the_processor_is_named)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	describe_cpu(processors[_i][0], &name);
	ck_assert_str_eq(buffer_text(&name), processors[_i][1]);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("events");
	TCase *tests = tcase_create("names");

	/* This machine's own PMUs would give some names more events. */
	setenv("SYSFS_PATH", "/dev/null", true);
	tcase_add_loop_test(tests, known_events_get_one_name, 0, ARRAY_SIZE(known));
	tcase_add_loop_test(tests, unknown_events_get_a_remedy, 0, ARRAY_SIZE(unknown));
#ifdef __x86_64__
	tcase_add_loop_test(tests, vendors_names_get_their_codes, 0, ARRAY_SIZE(vendors));
	tcase_add_loop_test(tests, what_cannot_be_sampled_is_refused_with_the_reason, 0,
			    ARRAY_SIZE(refused));
	tcase_add_test(tests, a_vendors_name_may_set_a_second_register);
	tcase_add_loop_test(tests, a_derived_preset_is_sampled_as_its_terms, 0, ARRAY_SIZE(sums));
#endif
	tcase_add_test(tests, a_name_that_does_not_fit_is_refused);
	tcase_add_test(tests, a_list_is_not_split_between_slashes);
	tcase_add_loop_test(tests, precision_is_counted_in_letters, 0, ARRAY_SIZE(precisions));
	tcase_add_test(tests, formulas_are_sums_with_factors);
	tcase_add_test(tests, every_definition_is_a_formula_of_a_known_preset);
	tcase_add_loop_test(tests, the_processor_is_named, 0, ARRAY_SIZE(processors));
	suite_add_tcase(suite, tests);
	return suite;
}
