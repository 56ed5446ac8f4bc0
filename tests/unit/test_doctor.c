// SPDX-License-Identifier: GPL-2.0-only
/* The doctor's reading of a machine's settings, and the self-test's verdicts. */
#include <sys/stat.h>

#include "base/text.h"
#include "cmd/doctor_findings.h"
#include "cmd/doctor_self_test.h"
#include "harness.h"
#include "profile/profile.h"

#define SYSCTL "proc/sys/kernel/"
#define LOCKDOWN "sys/kernel/security/lockdown"

static const struct {
	const char *file, *contents, *topic;
	enum finding_status status;
	const char *fix;
} settings[] = {
	{ SYSCTL "nmi_watchdog", "1\n", "watchdog", FINDING_NOTE, "kernel.nmi_watchdog=0" },
	{ SYSCTL "nmi_watchdog", "0\n", "watchdog", FINDING_OK, NULL },
	{ SYSCTL "perf_event_paranoid", "4\n", "perf_event_paranoid", FINDING_WARNING, "=2" },
	{ SYSCTL "perf_event_paranoid", "2\n", "perf_event_paranoid", FINDING_NOTE, "=1" },
	{ SYSCTL "perf_event_paranoid", "-1\n", "perf_event_paranoid", FINDING_OK, NULL },
	{ "nothing", "", "perf_event_paranoid", FINDING_WARNING, "--source signal" },
	{ SYSCTL "perf_event_max_sample_rate", "250\n", "max_sample_rate", FINDING_WARNING, "=1" },
	{ LOCKDOWN, "[none] integrity confidentiality\n", "lockdown", FINDING_OK, NULL },
	{ LOCKDOWN, "none [integrity] confidentiality\n", "lockdown", FINDING_NOTE, "sign" },
	{ LOCKDOWN, "none integrity [confidentiality]\n", "lockdown", FINDING_WARNING, "boot" },
	{ "nothing", "", "lockdown", FINDING_NOTE, "securityfs" },
	{ "proc/cpuinfo", "flags\t: fpu hypervisor\n", "virtual_machine", FINDING_NOTE, "PMU" },
	{ "proc/cpuinfo", "flags\t: fpu\n", "virtual_machine", FINDING_OK, NULL },
	{ "proc/kallsyms", "00 A percpu\nffff8000 T _text\n", "kptr_restrict", FINDING_OK, NULL },
	{ "proc/kallsyms", "00000000 T _text\n", "kptr_restrict", FINDING_NOTE, "kptr_restrict=0" },
	{ "proc/kallsyms", "", "kptr_restrict", FINDING_NOTE, "CONFIG_KALLSYMS" },
};

START_TEST(a_setting_gets_its_status_and_fix)
{
	static const char *const folders[] = { "proc", "proc/sys",   SYSCTL,
					       "sys",  "sys/kernel", "sys/kernel/security" };
	SCOPED(findings_free) struct findings findings = { 0 };
	int found = 0;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		ck_assert(!mkdir(scratch_path(folders[i]), 0700));
	scratch_file(settings[_i].file, settings[_i].contents, strlen(settings[_i].contents));
	findings_of_settings(&findings, scratch_dir());
	vector_for_each(finding, &findings.list) {
		if (strcmp(finding->topic, settings[_i].topic) != 0)
			continue;
		found++;
		ck_assert_int_eq(finding->status, settings[_i].status);
		ck_assert(settings[_i].fix ? !!strstr(finding->fix, settings[_i].fix)
					   : !finding->fix);
	}
	ck_assert_int_eq(found, 1);
}
END_TEST

#define NO_DRIVER "initcall_blacklist=armv8_pmu_driver_init"

static const struct {
	const char *release, *command_line;
	bool acpi;
	enum finding_status status;
	const char *fix_ends;
} boots[] = {
	{ "6.1.0-30-arm64", "quiet", true, FINDING_NOTE, NO_DRIVER ",arm_pmu_acpi_init" },
	{ "6.1.0-30-arm64", NO_DRIVER " x=arm_pmu_acpi_init", true, FINDING_WARNING, "acpi_init" },
	{ "6.1.0-30-arm64", NO_DRIVER ",arm_pmu_acpi_init\n", true, FINDING_OK, NULL },
	{ "6.1.0-30-arm64", "quiet", false, FINDING_NOTE, NO_DRIVER },
	{ "6.12.9-arm64", "initcall_blacklist=other", true, FINDING_NOTE, NO_DRIVER },
	{ "6.12.9-arm64", NO_DRIVER, true, FINDING_OK, NULL },
};

static void put_file(const char *name, const char *text)
{
	scratch_file(name, text, strlen(text));
}

START_TEST(arm64_is_told_the_parameter_that_frees_its_pmu)
{
	static const char *const folders[] = { "proc", "proc/sys", SYSCTL, "sys", "sys/firmware" };
	SCOPED(findings_free) struct findings findings = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		ck_assert(!mkdir(scratch_path(folders[i]), 0700));
	ck_assert(!boots[_i].acpi || !mkdir(scratch_path("sys/firmware/acpi"), 0700));
	put_file("proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\n");
	put_file("proc/cmdline", boots[_i].command_line);
	put_file(SYSCTL "osrelease", boots[_i].release);
	findings_of_settings(&findings, scratch_dir());

	const struct finding *found = findings.list.items;

	ck_assert_str_eq(found->topic, "native");
	ck_assert_int_eq(found->status, boots[_i].status);
	ck_assert(!found->fix || text_ends_with(found->fix, boots[_i].fix_ends));
}
END_TEST

static const struct measurement sound = {
	.samples = 1500,
	.weight = 1500000,
	.witness = 1510000,
	.percents = { 59, 31.5, 9.5 },
	.other_weight = 2000,
	.ledger = { .interrupts = 1500, .overflows = 1503, .stored = 1500, .coalesced = 3 },
};

static void expect_fault(const struct measurement *found, const char *words)
{
	SCOPED(drop_error) struct error *error = self_test_judge(found);

	ck_assert_msg(error && strstr(error->message, words), "%s", words);
}

#define EXPECT_FAULT(change, words)               \
	do {                                      \
		struct measurement found = sound; \
		change;                           \
		expect_fault(&found, words);      \
	} while (0)

START_TEST(each_fault_of_a_backend_fails_the_self_test)
{
	ck_assert_ptr_null(self_test_judge(&sound));
	EXPECT_FAULT(found.samples = 3, "fewer than");
	EXPECT_FAULT(found.samples--, "and the file 1499");
	EXPECT_FAULT(found.ledger.overflows++, "does not add up");
	EXPECT_FAULT((found.ledger.overflows++, found.ledger.lost[HPROF_LOSS_RING_FULL]++), "lost");
	EXPECT_FAULT((found.ledger.overflows += 16, found.ledger.lost[LOSS_OTHER] = 16), "lost");
	EXPECT_FAULT(found.other_weight = found.weight / 4, "miss the workload");
	EXPECT_FAULT(found.percents[0] = 50, "60% came out as 50.0%");
	EXPECT_FAULT(found.percents[2] = 0, "10% came out as 0.0%");
	EXPECT_FAULT(found.weight *= 2, "add up to 3000000");
	EXPECT_FAULT(found.weight = 1100000, "add up to 1100000");

	struct measurement nearly = sound;

	nearly.ledger.overflows += nearly.ledger.lost[LOSS_OTHER] = 15;
	ck_assert_ptr_null(self_test_judge(&nearly));
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("doctor");
	TCase *tests = tcase_create("doctor");

	tcase_add_loop_test(tests, a_setting_gets_its_status_and_fix, 0, ARRAY_SIZE(settings));
	tcase_add_loop_test(tests, arm64_is_told_the_parameter_that_frees_its_pmu, 0,
			    ARRAY_SIZE(boots));
	tcase_add_test(tests, each_fault_of_a_backend_fails_the_self_test);
	suite_add_tcase(suite, tests);
	return suite;
}
