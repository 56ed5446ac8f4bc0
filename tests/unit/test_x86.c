// SPDX-License-Identifier: GPL-2.0-only
/* The x86 driver, over a model of each kind of PMU. */
#include "base/macros.h"
#include "x86_rig.h"

#define SEEDS 40
#define STEPS 1500
#define CYCLES PERF_COUNT_HW_CPU_CYCLES
#define INSTRUCTIONS PERF_COUNT_HW_INSTRUCTIONS
#define BRANCHES PERF_COUNT_HW_BRANCH_INSTRUCTIONS

static void sample(const struct hprof_event *events, unsigned int count)
{
	ck_assert_uint_eq(configure(events, count, false), count);
	start_all();
}

static void sample_cycles(__u64 period)
{
	struct hprof_event event = generic(CYCLES, 0, period);

	sample(&event, 1);
}

static void configure_at_random(void)
{
	static const __u64 kinds[] = { CYCLES, INSTRUCTIONS, BRANCHES, PERF_COUNT_HW_CACHE_MISSES };
	static const __u32 modes[] = { 0, HPROF_EVENT_EXCLUDE_USER, HPROF_EVENT_EXCLUDE_KERNEL };
	struct hprof_event events[HPROF_MAX_EVENTS];
	unsigned int count = 1 + draw(HPROF_X86_SLOTS);

	for (unsigned int i = 0; i < count; i++)
		events[i] = generic(kinds[draw(ARRAY_SIZE(kinds))], modes[draw(ARRAY_SIZE(modes))],
				    1 + draw(1U << draw(18)));
	configure(events, count, draw(2));
	rig.access_cycles = draw(300);
	rig.latency_ns = draw(2) ? draw(HPROF_AMD_LATENCY_NS) : draw(500);
}

static void sleep_and_wake(void)
{
	hprof_x86_give_back(&rig.core, rig.now_ns);
	REQUIRE(!model_is_counting(&rig.model));
	await_nmis();
	model_power_up(&rig.model);
	REQUIRE(!hprof_x86_take(&rig.core, rig.now_ns));
}

/* Returns how many foreign NMIs were claimed. */
static unsigned int live_at_random(bool strangers)
{
	unsigned int claimed = 0;

	configure_at_random();
	start_all();
	for (int step = 0; step < STEPS; step++) {
		struct tally *tally = &rig.tallies[draw(rig.count)];
		unsigned int choice = draw(100);

		if (choice < 75)
			work(1 + draw(1U << draw(15)), draw(2));
		else if (choice < 90)
			settle();
		else if (choice < 93)
			(tally->started ? stop : start)(tally);
		else if (choice < 94)
			sleep_and_wake();
		else if (strangers)
			claimed += !!take_nmi();
	}
	finish();
	return claimed;
}

START_TEST(weights_and_remainder_equal_the_count_and_every_nmi_is_claimed)
{
	unsigned int empty = 0, interrupted = 0, overflows_in_nmi = 0, settled = 0;

	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		boot(model_cpus[_i], seed);
		live_at_random(false);
		ck_assert_msg(!rig.unclaimed, "%s, seed %u", model_cpus[_i].name, seed);
		empty += rig.empty;
		interrupted += rig.interrupted_driver;
		overflows_in_nmi += rig.overflows_in_nmi;
		settled += rig.tallies[0].settled;
	}
	ck_assert(empty && interrupted && overflows_in_nmi && settled);
}
END_TEST

/* A stranger that finds our overflow is served as ours, and then ours may stand for it. */
START_TEST(foreign_nmis_cost_no_count_and_make_no_more_unknown_ones)
{
	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		unsigned int claimed;

		boot(model_cpus[_i], seed);
		claimed = live_at_random(true);
		ck_assert_uint_le(rig.unclaimed, claimed);
	}
}
END_TEST

START_TEST(foreign_nmis_are_not_claimed)
{
	boot(model_cpus[_i], 0);
	ck_assert(!take_nmi());
	sample_cycles(1000000);
	for (int step = 0; step < 1000; step++) {
		work(100000, true);
		work(HPROF_AMD_LATENCY_NS, false);
		REQUIRE(step % 20 == 19 || step % 20 == 6 || step % 20 == 13 || !take_nmi());
	}
	ck_assert_uint_eq(rig.tallies[0].samples, 150);
	finish();
}
END_TEST

START_TEST(one_nmi_serves_counters_that_overflow_together)
{
	struct hprof_event events[HPROF_MAX_EVENTS];

	boot(model_cpus[_i], 0);
	for (int i = 0; i < HPROF_MAX_EVENTS; i++)
		events[i] = generic(BRANCHES, 0, 50000);
	ck_assert_uint_eq(configure(events, HPROF_MAX_EVENTS, false),
			  model_cpus[_i].general - model_has(&rig.model, MODEL_TSX_FORCE_ABORT));
	start_all();
	for (int step = 0; step < 100; step++)
		work(50000, true);
	ck_assert_uint_eq(rig.nmis, 100);
	ck_assert_uint_eq(rig.most_served, rig.count);
	for (unsigned int i = 0; i < rig.count; i++)
		ck_assert_uint_eq(rig.tallies[i].samples, 100);
	finish();
}
END_TEST

START_TEST(a_late_nmi_is_claimed_once)
{
	enum {
		SETTLED,
		STOPPED,
		GIVEN_BACK
	};

	for (int how = SETTLED; how <= GIVEN_BACK; how++) {
		boot(model_cpus[_i], 1);
		sample_cycles(100000);
		rig.latency_ns = HPROF_X86_PATIENCE_NS;
		work(100001, true);
		ck_assert_uint_eq(rig.nmis, 0);
		if (how == SETTLED)
			settle();
		else if (how == STOPPED)
			stop(&rig.tallies[0]);
		else
			hprof_x86_give_back(&rig.core, rig.now_ns);
		ck_assert_uint_eq(rig.tallies[0].settled, 1);
		await_nmis();
		ck_assert(rig.nmis == 1 && !rig.unclaimed && !take_nmi());
		finish();
	}
}
END_TEST

START_TEST(an_nmi_that_never_comes_is_not_awaited_for_ever)
{
	boot(model_cpus[_i], 1);
	sample_cycles(100000);
	rig.latency_ns = HPROF_X86_PATIENCE_NS;
	work(100001, true);
	settle();
	rig.now_ns += HPROF_X86_PATIENCE_NS + 1;
	ck_assert(!take_nmi());
}
END_TEST

/* Each access outlasts the period, so the counter overflows whenever it runs. */
START_TEST(a_storm_in_the_handler_is_bounded_and_backs_off)
{
	boot(model_cpus[_i], 0);
	rig.access_cycles = 200;
	sample_cycles(1);
	for (int step = 0; step < 1000; step++)
		work(1000, true);
	ck_assert_uint_le(rig.most_served, HPROF_X86_MAX_ROUNDS);
	ck_assert_uint_eq(rig.most_served > 1, model_has(&rig.model, MODEL_UNMASK_LAST));
	ck_assert(rig.tallies[0].period.backoffs >= 10 && !rig.unclaimed);
	finish();
}
END_TEST

START_TEST(a_period_may_be_longer_than_a_load)
{
	struct hprof_event events[] = { generic(CYCLES, 0, HPROF_MAX_PERIOD),
					generic(BRANCHES, 0, HPROF_MAX_PERIOD) };

	boot(model_cpus[_i], 0);
	sample(events, ARRAY_SIZE(events));
	for (int step = 0; step < 2500; step++)
		work(HPROF_MAX_PERIOD / 1000, true);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		ck_assert(rig.tallies[i].samples == 2 &&
			  rig.tallies[i].weights == 2 * HPROF_MAX_PERIOD);
	finish();
}
END_TEST

START_TEST(a_counter_may_stop_and_start_while_the_cpu_sleeps)
{
	struct hprof_event events[] = { generic(CYCLES, 0, 10000), generic(BRANCHES, 0, 10000) };
	__u64 writes;

	boot(model_cpus[_i], 0);
	configure(events, ARRAY_SIZE(events), false);
	start(&rig.tallies[0]);
	work(4000, true);
	hprof_x86_give_back(&rig.core, rig.now_ns);
	writes = rig.model.writes;
	stop(&rig.tallies[0]);
	start(&rig.tallies[1]);
	ck_assert_uint_eq(rig.model.writes, writes);
	model_power_up(&rig.model);
	ck_assert(!hprof_x86_take(&rig.core, rig.now_ns));
	work(10000, true);
	ck_assert(rig.tallies[0].remainder == 4000 && rig.tallies[1].samples == 1);
	finish();
}
END_TEST

START_TEST(a_pmu_in_use_is_not_written_to)
{
	for (unsigned int user = 0; user < MODEL_FIXED + 2; user++) {
		const struct model_cpu *cpu = &model_cpus[_i];
		__u32 msr;

		REQUIRE(!plug_in(*cpu, 0));
		if (user < cpu->general)
			rig.model.select[user] = 0x43003c;
		else if (user == MODEL_FIXED && cpu->fixed)
			rig.model.fixed_control = 2 << 4 * (cpu->fixed - 1);
		else if (user > MODEL_FIXED && model_has(&rig.model, MODEL_TRACE))
			rig.model.trace_control = 1;
		else
			continue;
		msr = hprof_x86_take(&rig.core, 0);
		ck_assert(msr && model_read(&rig.model, msr));
		hprof_x86_give_back(&rig.core, 0);
		ck_assert(!take_nmi() && !rig.model.writes && rig.model.masked && !rig.model.fault);
	}
}
END_TEST

START_TEST(a_counter_that_another_reprograms_is_noticed)
{
	boot(model_cpus[_i], 0);
	sample_cycles(10000);
	rig.model.fixed_control = 0;
	memset(rig.model.select, 0, sizeof(rig.model.select));
	hprof_x86_freeze(&rig.core, rig.now_ns);
	ck_assert(rig.core.disturbances);
}
END_TEST

/* As perf's handler does while Intel PT runs. */
START_TEST(an_overflow_that_another_acknowledges_is_still_served)
{
	boot(cpu_named("skylake"), 1);
	sample_cycles(10000);
	rig.latency_ns = 100000;
	work(10000, true);
	rig.model.status = 0;
	rig.model.masked = false;
	await_nmis();
	ck_assert(rig.tallies[0].samples == 1 && !rig.unclaimed);
	finish();
}
END_TEST

START_TEST(a_spurious_interrupt_does_not_end_sampling)
{
	boot(cpu_named("haswell"), 0);
	sample_cycles(10000);
	rig.model.masked = true;
	ck_assert(take_nmi() && !take_nmi());
	work(10000, true);
	ck_assert_uint_eq(rig.tallies[0].samples, 1);
	finish();
}
END_TEST

START_TEST(events_go_to_counters_that_can_count_them)
{
	/* The first two must make way for the third and the fourth. */
	struct hprof_event events[] = { raw(0x01d1, 1),
					raw(0x02d1, 1),
					raw(0x0148, 1),
					raw(0x01c0, 1),
					generic(CYCLES, 0, 1),
					generic(CYCLES, 0, 1),
					generic(INSTRUCTIONS, 0, 1),
					generic(PERF_COUNT_HW_REF_CPU_CYCLES, 0, 1),
					raw(0x04d1, 1) };

	boot(cpu_named("haswell"), 0);
	ck_assert_uint_eq(configure(events, ARRAY_SIZE(events), true), ARRAY_SIZE(events) - 1);
	start_all();
	for (int step = 0; step < 2000; step++)
		work(1 + draw(100), true);
	ck_assert(rig.model.fixed_control == 0xbbb);
	finish();
}
END_TEST

static const struct {
	const char *cpu;
	__u32 type, flags;
	__u64 config, select; /* 0 if it is refused */
} encodings[] = {
	{ "skylake", PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_CACHE_MISSES, 0x13412e },
	{ "skylake", PERF_TYPE_HARDWARE, HPROF_EVENT_EXCLUDE_KERNEL, BRANCHES, 0x1100c4 },
	{ "skylake", PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 0 },
	{ "skylake", PERF_TYPE_HARDWARE, 0, 4ULL << 32, 0 },
	{ "skylake", PERF_TYPE_HW_CACHE, 0, 0, 0 },
	{ "skylake", PERF_TYPE_RAW, HPROF_EVENT_EXCLUDE_USER, 0x5301d1, 0x1201d1 },
	{ "skylake", PERF_TYPE_RAW, 0, 0x1084010e, 0x1097010e },
	{ "skylake", PERF_TYPE_RAW, 0, 0x20003c, 0 },
	{ "skylake", PERF_TYPE_RAW, 0, 0x10000003c, 0 },
	{ "skylake", PERF_TYPE_RAW, 0, 0x01b7, 0 },
	{ "sapphire-rapids", PERF_TYPE_RAW, 0, 0x012a, 0 },
	{ "sapphire-rapids", PERF_TYPE_RAW, 0, 0x0400, 0 },
	{ "k10", PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_CACHE_MISSES, 0x13077e },
	{ "k10", PERF_TYPE_RAW, 0, 0x07e0, 0 },
	{ "zen2", PERF_TYPE_HARDWARE, HPROF_EVENT_EXCLUDE_USER, CYCLES, 0x120076 },
	{ "zen2", PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_REF_CPU_CYCLES, 0 },
	{ "zen2", PERF_TYPE_RAW, 0, 0xff03, 0 },
	{ "zen4", PERF_TYPE_HARDWARE, 0, PERF_COUNT_HW_REF_CPU_CYCLES, 0x100130120 },
	{ "zen4", PERF_TYPE_RAW, 0, 0x1000001a0, 0x1001301a0 },
	{ "zen4", PERF_TYPE_RAW, 0, 1ULL << 40 | 0x76, 0 },
};

START_TEST(an_event_is_encoded_or_refused)
{
	struct hprof_event event = { encodings[_i].type, encodings[_i].flags, encodings[_i].config,
				     1, 0 };
	struct hprof_x86_event encoded;

	REQUIRE(!plug_in(cpu_named(encodings[_i].cpu), 0));
	ck_assert_uint_eq(hprof_x86_encode(&rig.core.pmu, &event, &encoded) ? 0 : encoded.select,
			  encodings[_i].select);
}
END_TEST

START_TEST(no_raw_code_reaches_a_reserved_bit)
{
	boot(model_cpus[_i], 0);
	for (int round = 0; round < 2000; round++) {
		struct hprof_event event = raw(draw(1 << 16) | 1ULL << draw(64), 1000);
		struct hprof_x86_event encoded;

		if (hprof_x86_encode(&rig.core.pmu, &event, &encoded))
			continue;
		REQUIRE(configure(&event, 1, false));
		start_all();
		work(1500, true);
		stop(&rig.tallies[0]);
		REQUIRE(!rig.model.fault && rig.tallies[0].samples);
	}
}
END_TEST

START_TEST(an_event_that_cpuid_disowns_is_refused)
{
	struct hprof_event misses = generic(PERF_COUNT_HW_BRANCH_MISSES, 0, 1);
	struct model_cpu cpu = cpu_named("ivy-bridge");
	struct hprof_x86_event encoded;

	cpu.missing_events = 1 << 6;
	REQUIRE(!plug_in(cpu, 0));
	ck_assert(hprof_x86_encode(&rig.core.pmu, &misses, &encoded));
}
END_TEST

static const struct {
	struct model_cpu cpu;
	const char *reason;
} refusals[] = {
	{ { "alder-lake", 0x90672, MODEL_HYBRID, 5, 6, 3, 48, 0 }, "hybrid" },
	{ { "clearwater-forest", 0xd06d0, 0, 6, 8, 3, 48, 0 }, "version 6" },
	{ { "nehalem", 0x106a5, 0, 3, 4, 3, 48, 0 }, "errata" },
	{ { "virtual", 0x50654, 0, 0, 0, 0, 0, 0 }, "virtual machine" },
	{ { "narrow", 0x50654, 0, 4, 4, 3, 16, 0 }, "no counters" },
	{ { "empty", 0xa10f11, MODEL_AMD | MODEL_CORE_EXTENSION | MODEL_PERFMON_V2, 0, 0, 0, 48,
	    0 },
	  "no counters" },
};

START_TEST(a_cpu_that_cannot_be_served_is_refused_with_the_reason)
{
	const char *why_not = plug_in(refusals[_i].cpu, 0);

	ck_assert(why_not && strstr(why_not, refusals[_i].reason));
	ck_assert(!rig.model.writes && !rig.model.fault);
}
END_TEST

START_TEST(hollow_registers_are_found_out)
{
	boot(model_cpus[_i], 0);
	ck_assert(hprof_x86_holds_a_count(&rig.core.pmu) && !rig.model.fault);
	rig.model.cpu.traits |= MODEL_HOLLOW;
	ck_assert(!hprof_x86_holds_a_count(&rig.core.pmu));
}
END_TEST

static const struct {
	const char *cpu;
	__u32 msr;
	__u64 value;
} bad_writes[] = {
	{ "skylake", 0x186, 1ULL << 40 },
	{ "skylake", 0x18a, 0 },
	{ "skylake", 0x38f, 1 << 4 },
	{ "skylake", 0x390, 1ULL << 35 },
	{ "skylake", 0x38e, 0 },
	{ "skylake", 0x309, ~0ULL },
	{ "skylake", 0xc1, 0xfffe00000000 },
	{ "silvermont", 0x309, 1ULL << 40 },
	{ "k10", 0xc0010200, 0 },
	{ "zen2", 0xc0000301, 0 },
	{ "zen4", 0xc0010201, 1ULL << 48 },
	{ "zen4", 0xc0010200, 1 << 21 },
};

START_TEST(the_model_faults_on_a_bad_write)
{
	boot(cpu_named(bad_writes[_i].cpu), 0);
	ck_assert(!rig.model.fault);
	hprof_x86_write(bad_writes[_i].msr, bad_writes[_i].value);
	ck_assert(rig.model.fault);
}
END_TEST

START_TEST(the_model_faults_on_a_missed_unmask)
{
	boot(cpu_named("skylake"), 0);
	sample_cycles(10000);
	rig.deaf = true;
	work(10000, true);
	ck_assert_pstr_eq(rig.model.fault, "LVTPC was left masked");
	work(10000, true);
	ck_assert_uint_eq(rig.nmis, 1);
}
END_TEST

Suite *test_suite(void)
{
	const TTest *const on_every_cpu[] = {
		weights_and_remainder_equal_the_count_and_every_nmi_is_claimed,
		foreign_nmis_cost_no_count_and_make_no_more_unknown_ones,
		foreign_nmis_are_not_claimed,
		one_nmi_serves_counters_that_overflow_together,
		a_late_nmi_is_claimed_once,
		an_nmi_that_never_comes_is_not_awaited_for_ever,
		a_storm_in_the_handler_is_bounded_and_backs_off,
		a_period_may_be_longer_than_a_load,
		a_counter_may_stop_and_start_while_the_cpu_sleeps,
		a_pmu_in_use_is_not_written_to,
		a_counter_that_another_reprograms_is_noticed,
		no_raw_code_reaches_a_reserved_bit,
		hollow_registers_are_found_out,
	};
	Suite *suite = suite_create("x86");
	TCase *tests = tcase_create("x86");

	for (size_t i = 0; i < ARRAY_SIZE(on_every_cpu); i++)
		tcase_add_loop_test(tests, on_every_cpu[i], 0, MODEL_CPUS);
	tcase_add_test(tests, an_overflow_that_another_acknowledges_is_still_served);
	tcase_add_test(tests, a_spurious_interrupt_does_not_end_sampling);
	tcase_add_test(tests, events_go_to_counters_that_can_count_them);
	tcase_add_loop_test(tests, an_event_is_encoded_or_refused, 0, ARRAY_SIZE(encodings));
	tcase_add_test(tests, an_event_that_cpuid_disowns_is_refused);
	tcase_add_loop_test(tests, a_cpu_that_cannot_be_served_is_refused_with_the_reason, 0,
			    ARRAY_SIZE(refusals));
	tcase_add_loop_test(tests, the_model_faults_on_a_bad_write, 0, ARRAY_SIZE(bad_writes));
	tcase_add_test(tests, the_model_faults_on_a_missed_unmask);
	suite_add_tcase(suite, tests);
	return suite;
}
