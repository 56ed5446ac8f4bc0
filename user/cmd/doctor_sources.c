// SPDX-License-Identifier: GPL-2.0-only
/* Findings from trying the PMU, the module and the other sources. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <hprof/abi.h>

#include "base/file.h"
#include "cmd/doctor_findings.h"
#include "source/probe.h"

/* What the perf source needs on each CPU to copy whole 64 KiB stacks: see perf_memory.c. */
#define STACK_RINGS_KIB 2304

/* `backend` is empty unless the module answered. */
static struct hprof_info ask_module(void)
{
	SCOPED(drop_fd) int device = open(HPROF_DEVICE, O_RDWR | O_CLOEXEC);
	struct hprof_info info = { .size = sizeof(info) };

	if (device < 0 || ioctl(device, HPROF_IOC_INFO, &info) ||
	    info.abi_version != HPROF_ABI_VERSION)
		return (struct hprof_info){ 0 };
	return info;
}

static void examine_pmu(struct findings *findings, const struct hprof_info *module)
{
	SCOPED(buffer_free) struct buffer drivers = { 0 };
	SCOPED(buffer_free) struct buffer able = { 0 };
	bool module_is_silent = !*module->backend && !access("/sys/module/hprof", F_OK);
	struct source_offer offer;

	pmu_for_each_core(core)
		buffer_printf(&drivers, "%s%s", drivers.size ? ", " : "", core->name);
	for (int i = 0; i < SOURCE_KINDS; i++) {
		SCOPED(drop_error)
		struct error *refusal = source_probe(&source_kinds[i], "cycles", &offer);

		if (!refusal)
			buffer_printf(&able, "%s%s", able.size ? ", " : "", source_kinds[i].name);
	}
	if (able.size)
		findings_add(findings, "pmu", FINDING_OK, NULL, "cycles can be sampled through: %s",
			     buffer_text(&able));
	else if (drivers.size || module->flags & HPROF_INFO_COUNTERS)
		findings_add(
			findings, "pmu", FINDING_WARNING,
			"mend a source below; `hprof record -e cycles true` gives each one's reason",
			"there is a PMU, but no source can sample cycles for you now");
	else if (module_is_silent)
		findings_add(
			findings, "pmu", FINDING_WARNING,
			"run as root, to record through the module",
			"perf has no hardware counters, and any that the module has are not open to you");
	else
		findings_add(
			findings, "pmu", FINDING_WARNING,
			"for hardware events, use bare metal or a virtual machine that has a PMU",
			"no driver offers hardware counters, so recordings sample cpu-clock");

	if (*module->pmu_holder)
		findings_add(findings, "pmu_holder", FINDING_OK, NULL, "%.*s holds the PMU",
			     HPROF_TEXT_SIZE, module->pmu_holder);
	else if (drivers.size)
		findings_add(findings, "pmu_holder", FINDING_OK, NULL, "perf (%s) holds the PMU",
			     buffer_text(&drivers));
	else if (module_is_silent)
		findings_add(findings, "pmu_holder", FINDING_NOTE, "ask again as root",
			     "not perf; the module is loaded, and may hold the PMU");
	else
		findings_add(findings, "pmu_holder", FINDING_OK, NULL,
			     "no driver is seen to hold a PMU");
}

static void examine_source(struct findings *findings, const struct source_kind *kind)
{
	struct source_offer offer;
	SCOPED(drop_error) struct error *refusal = source_probe(kind, "cpu-clock", &offer);
	bool optional = kind->open == module_source_open && refusal &&
			(refusal->code == ENOENT || refusal->code == EACCES);

	if (refusal)
		findings_add_error(findings, kind->name, optional ? FINDING_NOTE : FINDING_WARNING,
				   "use another source meanwhile", refusal);
	else
		findings_add(findings, kind->name, FINDING_OK, NULL, "this source samples %s",
			     offer.samples_kernel ? "user code and the kernel" : "user code");
}

static void examine_backend(struct findings *findings, const struct hprof_info *module)
{
	if (*module->backend)
		findings_add(
			findings, "backend",
			module->flags & HPROF_INFO_COUNTERS ? FINDING_OK : FINDING_NOTE,
			"it has no hardware events; once there is a PMU for it, load it again with backend=auto",
			"%.*s: %.*s", HPROF_NAME_SIZE, module->backend, HPROF_TEXT_SIZE,
			module->why);
}

static void examine_sessions(struct findings *findings, const struct hprof_info *module)
{
	if (module->owner_pid)
		findings_add(
			findings, "sessions", FINDING_NOTE,
			"ask for no more events than there are free counters, or stop it",
			"%.*s (process %u) is using the module: others run beside it, but not with events that take turns",
			HPROF_NAME_SIZE, module->owner_name, module->owner_pid);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void examine_permissions(struct findings *findings)
{
	SCOPED(buffer_free) struct buffer lacking = { 0 };
	const struct {
		bool held;
		const char *name;
	} needs[] = {
		{ has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN), "CAP_PERFMON" },
		{ has_capability(CAP_SYS_PTRACE), "CAP_SYS_PTRACE" },
		{ has_capability(CAP_DAC_READ_SEARCH), "CAP_DAC_READ_SEARCH" },
		{ !faccessat(AT_FDCWD, HPROF_DEVICE, R_OK | W_OK, AT_EACCESS) || errno == ENOENT,
		  "access to " HPROF_DEVICE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (!needs[i].held)
			buffer_printf(&lacking, "%s%s", lacking.size ? ", " : "", needs[i].name);
	if (lacking.size)
		findings_add(
			findings, "permissions", FINDING_NOTE,
			"run as root, or give a container these with --cap-add; your own programs need none of them",
			"for the module, you lack %s", buffer_text(&lacking));
	else
		findings_add(findings, "permissions", FINDING_OK, NULL,
			     "you have the capabilities that the module asks for");
}

static bool may_lock_any_amount(void)
{
	return file_read_number("/proc/sys/kernel/perf_event_paranoid", 0) < 0 ||
	       has_capability(CAP_IPC_LOCK);
}

/* The perf source raises the soft limit to the hard one by itself. */
static void examine_locked_memory(struct findings *findings)
{
	long cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_max == RLIM_INFINITY || may_lock_any_amount()) {
		findings_add(findings, "mlock", FINDING_OK, NULL, "perf's rings have no limit");
		return;
	}

	long kib = file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 0) +
		   (long)(limit.rlim_max / KIB / cpus);

	findings_add(findings, "mlock", kib < STACK_RINGS_KIB ? FINDING_WARNING : FINDING_OK,
		     "sudo sysctl kernel.perf_event_mlock_kb=17000, or raise ulimit -l",
		     "perf's rings may lock %ld KiB for each CPU%s", kib,
		     kib < STACK_RINGS_KIB ? ", so -g may cut deep stacks and lose samples" : "");
}

static void examine_io_uring(struct findings *findings)
{
	struct loop *loop = NULL;
	SCOPED(drop_error) struct error *error = loop_open(1, &loop);

	findings->failed |= !!error;
	if (error)
		return;
	if (loop_uses_io_uring(loop))
		findings_add(findings, "io_uring", FINDING_OK, NULL, "recorders use io_uring");
	else
		findings_add(
			findings, "io_uring", FINDING_NOTE,
			"sudo sysctl kernel.io_uring_disabled=0, or allow it in the container's seccomp profile",
			"io_uring is not available, so recorders use plain reads and writes");
	loop_close(loop);
}

void findings_of_sources(struct findings *findings)
{
	const struct hprof_info module = ask_module();

	examine_pmu(findings, &module);
	findings_of_counters(findings);
	examine_permissions(findings);
	for (int i = 0; i < SOURCE_KINDS; i++) {
		examine_source(findings, &source_kinds[i]);
		if (source_kinds[i].open != module_source_open)
			continue;
		examine_backend(findings, &module);
		examine_sessions(findings, &module);
	}
	examine_locked_memory(findings);
	examine_io_uring(findings);
}
