// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts that hprof has no hand in, on an arm64 guest with one CPU whose PMU hprof owns. Load it
 * after hprof, which resets the PMU. With `free_running=0` it only increments, on any guest.
 *
 * `cycles` reads event counter 0, which hprof takes last. It runs free and raises no interrupt.
 * Writing N to `increment` raises every counter's software increment exactly N times.
 */
#include <linux/module.h>

#ifdef CONFIG_ARM64
#include <asm/sysreg.h>

#define CPU_CYCLES 0x11

static bool free_running = true;
module_param(free_running, bool, 0);

static void select_first_counter(void)
{
	write_sysreg(0, pmselr_el0);
	isb();
}

static int get_cycles_text(char *text, const struct kernel_param *parameter)
{
	u32 cycles;

	local_irq_disable();
	select_first_counter();
	cycles = read_sysreg(pmxevcntr_el0);
	local_irq_enable();
	return sprintf(text, "%u\n", cycles);
}

static int increment(const char *text, const struct kernel_param *parameter)
{
	unsigned int count;
	int error = kstrtouint(text, 10, &count);

	while (!error && count--)
		write_sysreg(GENMASK(30, 0), pmswinc_el0);
	return error;
}

module_param_call(cycles, NULL, get_cycles_text, NULL, 0444);
module_param_call(increment, increment, NULL, NULL, 0200);

static int __init witness_init(void)
{
	if (!free_running)
		return 0;
	local_irq_disable();
	select_first_counter();
	write_sysreg(CPU_CYCLES, pmxevtyper_el0);
	write_sysreg(BIT(0), pmcntenset_el0);
	local_irq_enable();
	return 0;
}

static void __exit witness_exit(void)
{
}

module_init(witness_init);
module_exit(witness_exit);
#endif

MODULE_DESCRIPTION("Independent counts for hprof's tests");
MODULE_LICENSE("GPL");
