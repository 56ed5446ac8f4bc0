// SPDX-License-Identifier: GPL-2.0-only
/* Findings from what /proc and /sys say. */
#include <limits.h>

#include "base/file.h"
#include "cmd/doctor_findings.h"
#include "events/event.h"

#define ABSENT LONG_MIN
#define FILE_HEAD_BYTES (16 * KIB)

/* The file's beginning, or "". */
static const char *read_head(const char *root, const char *name, char head[FILE_HEAD_BYTES])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", root, name);

	SCOPED(drop_stream) FILE *file = fopen(path, "re");

	head[file ? fread(head, 1, FILE_HEAD_BYTES - 1, file) : 0] = '\0';
	return head;
}

static long read_sysctl(const char *root, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/sys/kernel/%s", root, name);
	return file_read_number(path, ABSENT);
}

static const char *sign_of_hypervisor(const char *root)
{
	static const struct {
		const char *file, *text, *sign;
	} signs[] = {
		{ "/sys/class/dmi/id/sys_vendor", "QEMU", "QEMU's firmware" },
		{ "/sys/firmware/devicetree/base/compatible", "dummy-virt", "a virtual board" },
		{ "/sys/hypervisor/type", "xen", "Xen" },
		{ "/proc/cpuinfo", " hypervisor", "the CPU's hypervisor flag" },
		{ "/sys/class/dmi/id/product_name", "Virtual", "the firmware says so" },
	};
	char head[FILE_HEAD_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (strstr(read_head(root, signs[i].file, head), signs[i].text))
			return signs[i].sign;
	return NULL;
}

static void examine_hypervisor(struct findings *findings, const char *root)
{
	const char *sign = sign_of_hypervisor(root);

	if (sign)
		findings_add(
			findings, "virtual_machine", FINDING_NOTE,
			"if counters are missing, have the host pass its PMU on (QEMU: -cpu host,pmu=on)",
			"a virtual machine (%s): interrupts cost more, and the host decides on counters",
			sign);
	else
		findings_add(findings, "virtual_machine", FINDING_OK, NULL,
			     "no sign of a hypervisor");
}

static void examine_watchdog(struct findings *findings, const char *root)
{
	if (read_sysctl(root, "nmi_watchdog") > 0)
		findings_add(
			findings, "watchdog", FINDING_NOTE, "sudo sysctl kernel.nmi_watchdog=0",
			"the NMI watchdog is on; where perf drives it, it takes a counter on each CPU");
	else
		findings_add(findings, "watchdog", FINDING_OK, NULL, "no NMI watchdog runs");
}

static void examine_lockdown(struct findings *findings, const char *root)
{
	char head[FILE_HEAD_BYTES];
	const char *modes = read_head(root, "/sys/kernel/security/lockdown", head);

	if (strstr(modes, "[confidentiality]"))
		findings_add(
			findings, "lockdown", FINDING_WARNING,
			"boot without lockdown=confidentiality, or sample with :u",
			"the kernel is locked down for confidentiality: no source can sample it, and the module cannot be used");
	else if (strstr(modes, "[integrity]"))
		findings_add(
			findings, "lockdown", FINDING_NOTE,
			"sign hprof.ko with a key that mokutil has enrolled",
			"the kernel is locked down for integrity: it loads only signed modules");
	else if (*modes)
		findings_add(findings, "lockdown", FINDING_OK, NULL,
			     "the kernel is not locked down");
	else
		findings_add(findings, "lockdown", FINDING_NOTE,
			     "sudo mount -t securityfs none /sys/kernel/security",
			     "unknown: securityfs is not mounted, or the kernel has no lockdown");
}

static void examine_paranoia(struct findings *findings, const char *root)
{
	const char *topic = "perf_event_paranoid";
	long level = read_sysctl(root, topic);

	if (level == ABSENT)
		findings_add(findings, topic, FINDING_WARNING,
			     "use --source signal, or a kernel with CONFIG_PERF_EVENTS",
			     "the setting is absent: this kernel shows no perf events");
	else if (level > 2)
		findings_add(findings, topic, FINDING_WARNING,
			     "sudo sysctl kernel.perf_event_paranoid=2",
			     "%ld: on Debian's and Ubuntu's kernels only root has perf events",
			     level);
	else if (level == 2)
		findings_add(findings, topic, FINDING_NOTE,
			     "sudo sysctl kernel.perf_event_paranoid=1",
			     "2: users can sample their own programs, but not the kernel");
	else
		findings_add(findings, topic, FINDING_OK, NULL, "%ld: users can sample %s", level,
			     level == 1 ? "their own programs, in the kernel too"
					: "the whole machine");
}

static void examine_sample_rate(struct findings *findings, const char *root)
{
	long rate = read_sysctl(root, "perf_event_max_sample_rate");

	if (rate != ABSENT)
		findings_add(findings, "max_sample_rate",
			     rate < EVENT_DEFAULT_HZ ? FINDING_WARNING : FINDING_OK,
			     "sudo sysctl kernel.perf_event_max_sample_rate=100000",
			     "perf throttles a counter above %ld samples a second", rate);
}

/* Who sees addresses depends on two settings and a capability, so the list itself is asked. */
static void examine_kernel_addresses(struct findings *findings, const char *root)
{
	const char *topic = "kptr_restrict";
	char head[FILE_HEAD_BYTES];
	const char *function = strstr(read_head(root, "/proc/kallsyms", head), " T ");
	long level = read_sysctl(root, topic);

	if (!function)
		function = strstr(head, " t ");
	while (function && function > head && function[-1] != '\n')
		function--;
	if (!function)
		findings_add(findings, topic, FINDING_NOTE,
			     "use a kernel with CONFIG_KALLSYMS, outside a container that masks it",
			     "/proc/kallsyms lists no functions, so the kernel's have no names");
	else if (strtoull(function, NULL, 16))
		findings_add(findings, topic, FINDING_OK, NULL,
			     "%ld: you can see the kernel's addresses", level);
	else
		findings_add(
			findings, topic, FINDING_NOTE,
			"sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
			"%ld: the kernel's addresses are hidden from you, so its functions have no names",
			level);
}

static bool blocks_initcall(const char *command_line, const char *function)
{
	static const char parameter[] = "initcall_blacklist=";

	for (const char *at = command_line; (at = strstr(at, parameter)); at++)
		if (memmem(at, strcspn(at, " \n"), function, strlen(function)))
			return true;
	return false;
}

/* Until Linux 6.2, the ACPI code takes the PMU's interrupt before there is a driver for it. */
static bool acpi_takes_interrupt(const char *root)
{
	char head[FILE_HEAD_BYTES], path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/sys/firmware/acpi", root);
	return !access(path, F_OK) &&
	       strverscmp(read_head(root, "/proc/sys/kernel/osrelease", head), "6.2") < 0;
}

/* On arm64, perf's driver never lets go of the PMU. */
static void examine_native(struct findings *findings, const char *root)
{
	char head[FILE_HEAD_BYTES];

	if (!strstr(read_head(root, "/proc/cpuinfo", head), "CPU implementer"))
		return;

	bool acpi = acpi_takes_interrupt(root);
	const char *line = read_head(root, "/proc/cmdline", head);
	const char *fix =
		acpi ? "to free it, boot with initcall_blacklist=armv8_pmu_driver_init,arm_pmu_acpi_init"
		     : "to free it, boot with initcall_blacklist=armv8_pmu_driver_init";

	if (!blocks_initcall(line, "armv8_pmu_driver_init"))
		findings_add(
			findings, "native", FINDING_NOTE, fix,
			"the PMU is left to perf's driver, so the module can only borrow counters");
	else if (acpi && !blocks_initcall(line, "arm_pmu_acpi_init"))
		findings_add(
			findings, "native", FINDING_WARNING, fix,
			"perf's driver is kept off the PMU, but this kernel's ACPI code still takes its interrupt");
	else
		findings_add(findings, "native", FINDING_OK, NULL,
			     "perf's driver is kept off the PMU, so the module can own it");
}

void findings_of_settings(struct findings *findings, const char *root)
{
	examine_native(findings, root);
	examine_hypervisor(findings, root);
	examine_watchdog(findings, root);
	examine_lockdown(findings, root);
	examine_paranoia(findings, root);
	examine_sample_rate(findings, root);
	examine_kernel_addresses(findings, root);
}
