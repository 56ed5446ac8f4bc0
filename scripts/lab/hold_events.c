// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a disabled counter of each busy software event open for as long as a guest runs.
 *
 * The kernel patches its own code for an event's first counter and again after its last. QEMU can
 * miss such a patch on a CPU that runs the code at that moment: see docs/kernels.md.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static void hold(enum perf_sw_ids event)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = event,
		.disabled = 1,
	};

	if (syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) < 0)
		err(1, "perf_event_open");
}

int main(void)
{
	hold(PERF_COUNT_SW_PAGE_FAULTS);
	hold(PERF_COUNT_SW_PAGE_FAULTS_MIN);
	hold(PERF_COUNT_SW_CONTEXT_SWITCHES);
	hold(PERF_COUNT_SW_CPU_MIGRATIONS);
	if (daemon(0, 0))
		err(1, "daemon");
	for (;;)
		pause();
}
