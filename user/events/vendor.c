// SPDX-License-Identifier: GPL-2.0-only
/* libpfm4, loaded on demand. */
#include "events/vendor.h"

#include <dlfcn.h>
#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#define LIBRARY "libpfm.so.4"

/* A library that is newer than our headers has more PMUs than they know. */
#define MAX_PMUS (4 * PFM_PMU_MAX)

static struct {
	bool tried, ready;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_strerror) *strerror;
	__typeof__(pfm_find_event) *find_event;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
} pfm;

#define BIND(library, name) (pfm.name = dlsym(library, "pfm_" #name))

static bool load(void)
{
	if (pfm.tried)
		return pfm.ready;

	void *library = dlopen(LIBRARY, RTLD_NOW);

	pfm.tried = true;
	pfm.ready = library && BIND(library, initialize) && BIND(library, strerror) &&
		    BIND(library, find_event) && BIND(library, get_pmu_info) &&
		    BIND(library, get_event_next) && BIND(library, get_event_info) &&
		    BIND(library, get_event_attr_info) && BIND(library, get_os_event_encoding) &&
		    pfm.initialize() == PFM_SUCCESS;
	return pfm.ready;
}

static bool describe_pmu(pfm_pmu_t number, pfm_pmu_info_t *pmu)
{
	*pmu = (pfm_pmu_info_t){ .size = sizeof(*pmu) };
	return pfm.get_pmu_info(number, pmu) == PFM_SUCCESS;
}

static bool is_present_core(pfm_pmu_t number, pfm_pmu_info_t *pmu)
{
	return describe_pmu(number, pmu) && pmu->is_present && pmu->type == PFM_PMU_TYPE_CORE;
}

const char *vendor_pmu(void)
{
	const char *name = NULL;
	pfm_pmu_info_t pmu;

	/* Intel's architectural events are present beside the model's own. */
	for (int number = 0; load() && number < MAX_PMUS; number++)
		if (is_present_core(number, &pmu) && (!name || pmu.is_dfl))
			name = pmu.name;
	return name;
}

const char *vendor_problem(void)
{
	if (!load())
		return "vendors' names need " LIBRARY ", which Debian's libpfm4 has";
	return vendor_pmu() ? NULL : "the installed libpfm4 does not know this CPU";
}

static bool describe_event(int index, pfm_event_info_t *event)
{
	*event = (pfm_event_info_t){ .size = sizeof(*event) };
	return pfm.get_event_info(index, PFM_OS_NONE, event) == PFM_SUCCESS;
}

static bool is_uncore(const char *name)
{
	pfm_event_info_t event;
	pfm_pmu_info_t pmu;

	return describe_event(pfm.find_event(name), &event) && describe_pmu(event.pmu, &pmu) &&
	       pmu.type == PFM_PMU_TYPE_UNCORE;
}

/* What the event asks for that no source would pass on, with the remedy; or NULL. */
static const char *inexpressible(const struct perf_event_attr *attr)
{
	if (attr->config1 || attr->config2)
		return "needs a second register (config1), which hprof does not program; use another event";
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return "is a tracepoint, which hprof does not sample; use another event";
	if (attr->precise_ip)
		return "asks for precise sampling, which hprof does not do; leave out precise=";
	if (attr->sample_period)
		return "sets a rate of its own; use -c or -F";
	if (attr->exclusive || attr->exclude_host || !attr->exclude_guest ||
	    (attr->exclude_user && attr->exclude_kernel))
		return "has a modifier that hprof does not pass on; use only :u, :k and the counter's own";
	return NULL;
}

struct error *vendor_encode(const char *name, struct event *event)
{
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	/* The library would stop at a comma, and take what is before it. */
	if (!load() || strchr(name, ','))
		return error_coded(ENOENT, "there is no event %s", name);
	if (is_uncore(name))
		return error_coded(
			EOPNOTSUPP,
			"%s is an uncore event, which belongs to no thread and cannot be sampled; use an event of the core",
			name);

	int code = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
					     &request);

	if (code != PFM_SUCCESS)
		return error_coded(code == PFM_ERR_NOTFOUND || code == PFM_ERR_ATTR ? ENOENT
										    : EINVAL,
				   "event %s: %s; use a form that `hprof list %.*s` shows", name,
				   pfm.strerror(code), (int)strcspn(name, ":."), name);
	if (inexpressible(&attr))
		return error_coded(EOPNOTSUPP, "%s %s", name, inexpressible(&attr));
	event->type = attr.type;
	event->config = attr.config;
	event->exclude_user |= attr.exclude_user;
	event->exclude_kernel |= attr.exclude_kernel;
	if (event->exclude_user && event->exclude_kernel)
		return error_new(
			"%s is kept both to user code and to the kernel; use :u or :k once", name);
	return NULL;
}

static struct error *visit_event(const pfm_event_info_t *event, vendor_visitor *visit,
				 void *context)
{
	bool has_masks = false;

	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		char name[EVENT_NAME_SIZE];

		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		snprintf(name, sizeof(name), "%s:%s", event->name, mask.name);
		TRY(visit(context, name, mask.desc));
	}
	return has_masks ? NULL : visit(context, event->name, event->desc);
}

/* Two PMUs may share a name, which then means the first one's event. */
static bool is_shadowed(const pfm_event_info_t *event)
{
	pfm_event_info_t meant;

	return describe_event(pfm.find_event(event->name), &meant) && meant.pmu != event->pmu;
}

struct error *vendor_for_each(vendor_visitor *visit, void *context)
{
	pfm_event_info_t event;
	pfm_pmu_info_t pmu;

	for (int number = 0; load() && number < MAX_PMUS; number++) {
		if (!is_present_core(number, &pmu))
			continue;
		for (int at = pmu.first_event; at >= 0; at = pfm.get_event_next(at))
			if (describe_event(at, &event) && !is_shadowed(&event))
				TRY(visit_event(&event, visit, context));
	}
	return NULL;
}
