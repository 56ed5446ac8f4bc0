// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) "hprof: " format

#include <linux/delay.h>

#include "pmu/backend.h"
#include "session.h"

#define SELF_TEST_MS 500

#if !defined(CONFIG_ARM64) && !defined(CONFIG_X86_64)
static int no_native_driver(struct hprof_verdict *verdict)
{
	return hprof_unfit(verdict, -ENODEV, "there is no driver for this architecture");
}

const struct hprof_backend hprof_native_backend = { .name = "native", .probe = no_native_driver };
#endif

static const struct hprof_backend timer_backend = {
	.name = "timer",
	.merit = "needs no PMU, and samples by the clock",
};

/* The best first. */
static const struct hprof_backend *const backends[] = {
	&hprof_native_backend,
	&hprof_shared_backend,
	&timer_backend,
};

static const struct hprof_backend *chosen;
static bool has_counters;
static struct hprof_verdict last_verdict;
static char why[HPROF_TEXT_SIZE];

int hprof_unfit(struct hprof_verdict *verdict, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict->why_not, sizeof(verdict->why_not), format, arguments);
	va_end(arguments);
	return error;
}

bool hprof_await_overflow(const bool *flag)
{
	for (int waited_us = 0; waited_us < SELF_TEST_MS * USEC_PER_MSEC; waited_us += 10) {
		if (READ_ONCE(*flag))
			return true;
		udelay(10);
	}
	return false;
}

static __printf(1, 2) void explain(const char *format, ...)
{
	size_t used = strlen(why);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why + used, sizeof(why) - used, format, arguments);
	va_end(arguments);
}

static int probe(const struct hprof_backend *backend)
{
	int error = backend->probe ? backend->probe(&last_verdict) : 0;

	has_counters = !error && backend->hardware;
	return error;
}

static int probe_unasked(const struct hprof_backend *backend)
{
	if (backend->only_by_name)
		return hprof_unfit(&last_verdict, -EPERM, "%s", backend->only_by_name);
	return probe(backend);
}

static void choose_best(void)
{
	int i;

	for (i = 0; probe_unasked(backends[i]); i++)
		explain("not %s, because %s; ", backends[i]->name, last_verdict.why_not);
	chosen = backends[i];
	explain("%s %s", i ? chosen->name : "it", chosen->merit);
}

static int choose_named(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(backends); i++) {
		int error;

		if (!sysfs_streq(name, backends[i]->name))
			continue;
		error = probe(backends[i]);
		if (error && !backends[i]->loads_without_counters) {
			pr_err("cannot use backend %s: %s\n", name, last_verdict.why_not);
			return error;
		}
		chosen = backends[i];
		explain("it was asked for");
		if (error)
			explain(", though %s", last_verdict.why_not);
		return 0;
	}
	pr_err("there is no backend \"%s\": use auto, native, shared or timer\n", name);
	return -EINVAL;
}

int hprof_backend_choose(const char *name)
{
	if (sysfs_streq(name, "auto")) {
		choose_best();
	} else {
		int error = choose_named(name);

		if (error)
			return error;
	}
	pr_info("backend %s: %s\n", chosen->name, why);
	return 0;
}

void hprof_backend_release(void)
{
	if (chosen->remove)
		chosen->remove();
}

void hprof_backend_describe(struct hprof_info *info)
{
	info->flags = has_counters ? HPROF_INFO_COUNTERS : 0;
	strscpy(info->backend, chosen->name, sizeof(info->backend));
	strscpy(info->why, why, sizeof(info->why));
	strscpy(info->pmu_holder, last_verdict.holder, sizeof(info->pmu_holder));
}

const struct hprof_counter_ops *hprof_backend_ops(const struct hprof_event *event)
{
	if (event->type == HPROF_TYPE_OFF_CPU)
		return NULL;
	if (hprof_is_clock(event))
		return &hprof_timer_ops;
	if (event->type == PERF_TYPE_SOFTWARE)
		return &hprof_shared_ops;
	return has_counters ? chosen->hardware : NULL;
}

int hprof_backend_refuse(struct hprof_config *config, u32 event)
{
	return hprof_refuse(config, -EOPNOTSUPP, event,
			    "the module's %s backend has no hardware counters (%s): use cpu-clock",
			    chosen->name, why);
}
