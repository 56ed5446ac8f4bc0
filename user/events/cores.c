// SPDX-License-Identifier: GPL-2.0-only
/* Hybrid CPUs, which have a PMU for each kind of core. */
#include "events/cores.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "events/modifiers.h"
#include "events/terms.h"
#include "events/vendor.h"

/* Before Linux 6.6 a generic event cannot name one of Arm's PMUs. These are the driver's choices.
 */
static const char *const arm_names[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
	[PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
	[PERF_COUNT_HW_CACHE_REFERENCES] = "l1d_cache",
	[PERF_COUNT_HW_CACHE_MISSES] = "l1d_cache_refill",
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "br_retired",
	[PERF_COUNT_HW_BRANCH_MISSES] = "br_mis_pred",
	[PERF_COUNT_HW_BUS_CYCLES] = "bus_cycles",
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stall_frontend",
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stall_backend",
};

bool core_event_is_portable(const struct event *event)
{
	return event->kind == EVENT_COUNTER && !event->pmu &&
	       (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
		event->type == PERF_TYPE_RAW);
}

void core_bind_code(const struct pmu *pmu, struct event *event)
{
	/* The module's own drivers know a raw code, and not the number that perf's was given. */
	bool only_core = pmu->kind == PMU_CORE && !pmu_is_hybrid();

	event->type = only_core ? PERF_TYPE_RAW : pmu->type;
	event->pmu = only_core || pmu->kind == PMU_OTHER ? NULL : pmu;
}

static bool use_arm_name(const struct pmu *core, struct event *event)
{
	struct event own = { 0 };

	if (event->type != PERF_TYPE_HARDWARE || event->config >= ARRAY_SIZE(arm_names))
		return false;

	SCOPED(drop_error) struct error *error = terms_encode(core, arm_names[event->config], &own);

	if (!error)
		event->config = own.config;
	return !error;
}

void core_bind_portable(const struct pmu *core, struct event *event)
{
	if (!pmu_is_hybrid())
		return;
	if (event->type == PERF_TYPE_RAW || use_arm_name(core, event)) {
		core_bind_code(core, event);
	} else {
		event->config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
		event->pmu = core;
	}
}

struct error *event_spread(const struct event *event, event_vector *parts)
{
	if (!core_event_is_portable(event) || !pmu_is_hybrid()) {
		TRY_ALLOC(vector_push(parts, *event));
		return NULL;
	}
	pmu_for_each_core(core) {
		struct event part = *event, ignored;

		snprintf(part.part_of, sizeof(part.part_of), "%s", event_whole_name(event));
		modifiers_take(part.name, &ignored);
		modifiers_name(&part, core->name, part.name);
		core_bind_portable(core, &part);
		TRY_ALLOC(vector_push(parts, part));
	}
	return NULL;
}

/* Where libpfm4 tells no kinds apart, it gives raw codes for the CPU that /proc/cpuinfo has first.
 */
const char *core_own_vendor_pmu(const struct pmu *core)
{
	const char *name = vendor_pmu_of_type(core->type);

	if (name || core != pmu_next(NULL) || pmu_of_type(PERF_TYPE_RAW))
		return name;
	return vendor_pmu_of_type(PERF_TYPE_RAW);
}

const char *core_vendor_pmu(const struct pmu *core)
{
	return (core && pmu_is_hybrid() ? core_own_vendor_pmu(core) : NULL) ?: vendor_pmu();
}

static struct error *encode_as(const struct pmu *core, const char *name, struct event *event)
{
	const char *own = core_own_vendor_pmu(core), *typed = strstr(name, "::");
	char qualified[EVENT_NAME_SIZE + PMU_NAME_SIZE];

	if (!own || (typed && (strlen(own) != (size_t)(typed - name) ||
			       strncasecmp(own, name, strlen(own)) != 0)))
		return error_coded(ENOENT, "%s has no event %s", core->name, name);
	snprintf(qualified, sizeof(qualified), "%s::%s", own, typed ? typed + 2 : name);
	return vendor_encode(qualified, event);
}

struct error *core_encode_vendors(const struct pmu *core, const char *name, struct event *event)
{
	if (!core || !pmu_is_hybrid())
		return vendor_encode(name, event);

	struct event encoded = *event;
	struct error *error = encode_as(core, name, &encoded);

	/* Another kind's code may mean anything here, unless the kernel vouches for it. */
	pmu_for_each_core(other) {
		if (!error || error->code != ENOENT || core_own_vendor_pmu(core) ||
		    strstr(name, "::"))
			break;
		encoded = *event;

		SCOPED(drop_error) struct error *theirs = encode_as(other, name, &encoded);

		if (!theirs && !encoded.config1 && terms_mean_the_same(other, core, encoded.config))
			error_free(take(error));
	}
	TRY(error);
	*event = encoded;
	core_bind_code(core, event);
	return NULL;
}
