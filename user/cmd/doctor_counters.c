// SPDX-License-Identifier: GPL-2.0-only
/* Findings about the kinds of event that this machine has. */
#include "base/buffer.h"
#include "cmd/doctor_findings.h"
#include "events/cores.h"
#include "events/vendor.h"
#include "source/probe.h"

static void examine_cores(struct findings *findings)
{
	SCOPED(buffer_free) struct buffer kinds = { 0 };

	if (!pmu_is_hybrid())
		return;
	pmu_describe_cores(&kinds);
	findings_add(
		findings, "hybrid", FINDING_NOTE,
		"to compare runs, keep them on one kind of core with taskset -c",
		"%s: each kind of core has its own events, and a sum over them mixes fast and slow cores",
		buffer_text(&kinds));
}

static void examine_vendor_names(struct findings *findings)
{
	const char *fix =
		"install a libpfm4 that is newer than the CPU, or use generic names and raw codes";
	const char *topic = "vendor_events";

	if (vendor_problem()) {
		findings_add(findings, topic, FINDING_NOTE, fix, "%s", vendor_problem());
		return;
	}
	if (getenv("LIBPFM_FORCE_PMU")) {
		findings_add(findings, topic, FINDING_WARNING, "unset LIBPFM_FORCE_PMU",
			     "names are encoded for %s, whatever this CPU is", vendor_pmu());
		return;
	}
	pmu_for_each_core(core) {
		if (pmu_is_hybrid() && !core_own_vendor_pmu(core)) {
			findings_add(
				findings, topic, FINDING_NOTE, fix,
				"libpfm4 knows %s but not %s, which has only the events that the kernel lists",
				vendor_pmu(), core->name);
			return;
		}
	}
	findings_add(findings, topic, FINDING_OK, NULL, "libpfm4 knows this CPU as %s",
		     vendor_pmu());
}

static void examine_precision(struct findings *findings)
{
	for (int i = 0; i < SOURCE_KINDS; i++) {
		struct source_offer offer;
		SCOPED(drop_error)
		struct error *refusal = source_probe(&source_kinds[i], "cycles:P", &offer);

		if (!refusal && offer.precise) {
			findings_add(findings, "precise", FINDING_OK, NULL,
				     "the %s source samples cycles:%.*s", source_kinds[i].name,
				     (int)offer.precise, "ppp");
			return;
		}
	}
	findings_add(
		findings, "precise", FINDING_NOTE,
		"on Intel or AMD, use bare metal, and the perf source or the module with backend=shared",
		"no source samples cycles precisely, so a sample may land a few instructions late");
}

static void examine_uncore(struct findings *findings)
{
	unsigned int count = 0;

	pmu_for_each(pmu)
		count += pmu->kind == PMU_UNCORE;
	if (count)
		findings_add(findings, "uncore", FINDING_OK, NULL,
			     "%u PMUs count for hprof stat: see hprof list uncore", count);
}

void findings_of_counters(struct findings *findings)
{
	if (secure_getenv("SYSFS_PATH"))
		findings_add(findings, "sysfs", FINDING_WARNING, "unset SYSFS_PATH",
			     "PMUs are read from %s, whatever this machine has",
			     secure_getenv("SYSFS_PATH"));
	examine_cores(findings);
	examine_vendor_names(findings);
	examine_precision(findings);
	examine_uncore(findings);
}
