// SPDX-License-Identifier: GPL-2.0-only
/* libpfm4, loaded on demand. */
#include "events/vendor.h"

#include <errno.h>
#include <string.h>

#include "base/library.h"

#if __has_include(<perfmon/pfmlib_perf_event.h>)
#include <perfmon/pfmlib_perf_event.h>

#define LIBRARY "libpfm.so.4"

/* A library that is newer than our headers has more PMUs than they know. */
#define MAX_PMUS (4 * PFM_PMU_MAX)

/* clang-format off */
#define FUNCTIONS(each) \
	each(initialize) each(strerror) each(find_event) each(get_pmu_info) each(get_event_next) \
	each(get_event_info) each(get_event_attr_info) each(get_os_event_encoding)
/* clang-format on */

#define DECLARE(name) LIBRARY_MEMBER(pfm_, name)
#define BIND(name) LIBRARY_FUNCTION(pfm, pfm_, name)

static struct {
	bool tried, ready;
	VECTOR(pfm_pmu_info_t) present;
	FUNCTIONS(DECLARE)
} pfm;

static bool describe_pmu(pfm_pmu_t number, pfm_pmu_info_t *pmu)
{
	*pmu = (pfm_pmu_info_t){ .size = sizeof(*pmu) };
	return pfm.get_pmu_info(number, pmu) == PFM_SUCCESS;
}

static bool find_present(void)
{
	pfm_pmu_info_t pmu;

	for (int number = 0; number < MAX_PMUS; number++)
		if (describe_pmu(number, &pmu) && pmu.is_present && !vector_push(&pfm.present, pmu))
			return false;
	return true;
}

static bool load(void)
{
	static const char *const files[] = { LIBRARY, NULL };
	static const struct library_function functions[] = { FUNCTIONS(BIND){ 0 } };
	static struct library library = {
		.feature = "an event", .package = "libpfm4", .files = files, .functions = functions
	};

	if (pfm.tried)
		return pfm.ready;

	SCOPED(drop_error) struct error *missing = library_load(&library);

	pfm.tried = true;
	pfm.ready = !missing && pfm.initialize() == PFM_SUCCESS && find_present();
	return pfm.ready;
}

const char *vendor_pmu(void)
{
	const char *name = NULL;

	if (!load())
		return NULL;
	/* Intel's architectural events are present beside the model's own. */
	vector_for_each(pmu, &pfm.present)
		if (pmu->type == PFM_PMU_TYPE_CORE && (!name || pmu->is_dfl))
			name = pmu->name;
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

/* The library's search knows none of perf's modifiers, so it gets the bare event. */
static pfm_pmu_type_t pmu_type_of(const char *name)
{
	const char *own = strstr(name, "::") ? strstr(name, "::") + 2 : name;
	char bare[EVENT_NAME_SIZE];
	pfm_event_info_t event;
	pfm_pmu_info_t pmu;

	snprintf(bare, sizeof(bare), "%.*s", (int)(own + strcspn(own, ":.") - name), name);
	if (!load() || !describe_event(pfm.find_event(bare), &event) ||
	    !describe_pmu(event.pmu, &pmu))
		return PFM_PMU_TYPE_UNKNOWN;
	return pmu.type;
}

bool vendor_is_of_core(const char *name)
{
	return pmu_type_of(name) == PFM_PMU_TYPE_CORE;
}

static int encode(const char *name, struct perf_event_attr *attr)
{
	pfm_perf_encode_arg_t request = { .attr = attr, .size = sizeof(request) };

	*attr = (struct perf_event_attr){ 0 };
	return pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
					 &request);
}

/* The library tells a PMU's type only along with an event, and some events need a unit mask. */
static bool has_type(const pfm_pmu_info_t *pmu, uint32_t type)
{
	struct perf_event_attr attr;
	pfm_event_info_t event;
	char name[EVENT_NAME_SIZE];

	for (int at = pmu->first_event; describe_event(at, &event); at = pfm.get_event_next(at)) {
		snprintf(name, sizeof(name), "%s::%s", pmu->name, event.name);
		if (encode(name, &attr) == PFM_SUCCESS)
			return attr.type == type;
	}
	return false;
}

const char *vendor_pmu_of_type(uint32_t type)
{
	const char *name = NULL;

	if (!load())
		return NULL;
	vector_for_each(pmu, &pfm.present)
		if (pmu->type == PFM_PMU_TYPE_CORE && (!name || pmu->is_dfl) && has_type(pmu, type))
			name = pmu->name;
	return name;
}

/* An uncore PMU has no privilege levels, for which the library excludes them all. */
static struct error *use_uncore(const char *name, int code, const struct perf_event_attr *attr,
				struct event *event)
{
	event->pmu = code == PFM_SUCCESS ? pmu_of_type(attr->type) : NULL;
	if (!event_is_uncore(event))
		return error_coded(
			EOPNOTSUPP,
			"%s is an uncore event whose PMU this kernel does not have; use one that hprof list uncore shows",
			name);
	event->type = attr->type;
	event->config = attr->config;
	event->config1 = attr->config1;
	event->config2 = attr->config2;
	return NULL;
}

/* What the event asks for that no source would pass on, with the remedy; or NULL. */
static const char *inexpressible(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return "is a tracepoint, which hprof does not sample; use another event";
	if (attr->sample_period)
		return "sets a rate of its own; use -c or -F";
	if (attr->exclusive || attr->exclude_host || !attr->exclude_guest ||
	    (attr->exclude_user && attr->exclude_kernel))
		return "has a modifier that hprof does not pass on; use only :u, :k, :p and the counter's own";
	return NULL;
}

struct error *vendor_encode(const char *name, struct event *event)
{
	struct perf_event_attr attr;

	/* The library would stop at a comma, and take what is before it. */
	if (!load() || strchr(name, ','))
		return error_coded(ENOENT, "there is no event %s", name);

	int code = encode(name, &attr);

	if (pmu_type_of(name) == PFM_PMU_TYPE_UNCORE &&
	    (code == PFM_SUCCESS || code == PFM_ERR_NOTSUPP || code == PFM_ERR_NOTFOUND))
		return use_uncore(name, code, &attr, event);
	if (code != PFM_SUCCESS)
		return error_coded(code == PFM_ERR_NOTFOUND || code == PFM_ERR_ATTR ? ENOENT
										    : EINVAL,
				   "event %s: %s; use a form that `hprof list %.*s` shows", name,
				   pfm.strerror(code), (int)strcspn(name, ":."), name);
	if (inexpressible(&attr))
		return error_coded(EOPNOTSUPP, "%s %s", name, inexpressible(&attr));
	event->type = attr.type;
	event->config = attr.config;
	event->config1 = attr.config1;
	event->config2 = attr.config2;
	event->precise = MAX(event->precise, (unsigned int)attr.precise_ip);
	event->exclude_user |= attr.exclude_user;
	event->exclude_kernel |= attr.exclude_kernel;
	if (event->exclude_user && event->exclude_kernel)
		return error_new(
			"%s is kept both to user code and to the kernel; use :u or :k once", name);
	return NULL;
}

static struct error *visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *event,
				 vendor_visitor *visit, void *context)
{
	bool uncore = pmu->type == PFM_PMU_TYPE_UNCORE, has_masks = false;
	char name[EVENT_NAME_SIZE];
	size_t length = snprintf(name, sizeof(name), "%s%s%s", uncore ? pmu->name : "",
				 uncore ? "::" : "", event->name);

	for (int i = 0; i < event->nattrs && length < sizeof(name); i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		snprintf(name + length, sizeof(name) - length, ":%s", mask.name);
		TRY(visit(context, name, mask.desc, uncore));
	}
	return has_masks ? NULL : visit(context, name, event->desc, uncore);
}

/* Two PMUs may share a name, which then means the first one's event. */
static bool is_shadowed(const pfm_event_info_t *event)
{
	pfm_event_info_t meant;

	return describe_event(pfm.find_event(event->name), &meant) && meant.pmu != event->pmu;
}

/* Dozens of boxes have the same events, and the library numbers them in a row. */
static bool is_first_box(const pfm_pmu_info_t *pmu)
{
	pfm_event_info_t ours, theirs;

	if (pmu->type != PFM_PMU_TYPE_UNCORE)
		return false;
	return pmu == pfm.present.items || pmu->nevents != pmu[-1].nevents ||
	       !describe_event(pmu->first_event, &ours) ||
	       !describe_event(pmu[-1].first_event, &theirs) || ours.name != theirs.name;
}

struct error *vendor_for_each(vendor_visitor *visit, void *context)
{
	pfm_event_info_t event;

	if (!load())
		return NULL;
	vector_for_each(pmu, &pfm.present) {
		bool core = pmu->type == PFM_PMU_TYPE_CORE;

		if (!core && !is_first_box(pmu))
			continue;
		for (int at = pmu->first_event; at >= 0; at = pfm.get_event_next(at))
			if (describe_event(at, &event) && !(core && is_shadowed(&event)))
				TRY(visit_event(pmu, &event, visit, context));
	}
	return NULL;
}

#else

const char *vendor_problem(void)
{
	return "vendors' names need an hprof that is built with libpfm4's headers, which Debian's libpfm4-dev has";
}

const char *vendor_pmu(void)
{
	return NULL;
}

const char *vendor_pmu_of_type(UNUSED uint32_t type)
{
	return NULL;
}

bool vendor_is_of_core(UNUSED const char *name)
{
	return false;
}

struct error *vendor_encode(const char *name, UNUSED struct event *event)
{
	return error_coded(ENOENT, "there is no event %s", name);
}

struct error *vendor_for_each(UNUSED vendor_visitor *visit, UNUSED void *context)
{
	return NULL;
}

#endif
