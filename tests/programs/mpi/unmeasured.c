// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded, it drops the measured offsets of clocks, as a trace of another tool may lack them. */
#include <hprof/emit.h>

void hprof_emit_clock_offset(uint64_t time_ns, int64_t offset_ns, uint64_t error_ns)
{
	(void)time_ns;
	(void)offset_ns;
	(void)error_ns;
}
