// SPDX-License-Identifier: GPL-2.0-only
/*
 * QEMU has no idle state that cuts the PMU's power, so this goes through one by hand, on arm64.
 *
 * Writing N to `rounds` raises the software increment of every counter 1000 N times, and powers
 * down and up after each hundred. Interrupts are off for a round, so overflows are often pending at
 * the time. Once a round the entry is first vetoed. With `unannounced`, no driver is told.
 */
#include <linux/module.h>

#ifdef CONFIG_ARM64
#include <linux/cpu_pm.h>
#include <linux/random.h>
#include <asm/sysreg.h>

#define NAPS_PER_ROUND 10
#define INCREMENTS_PER_NAP 100

static bool unannounced, vetoing;
module_param(unannounced, bool, 0644);

/* What the architecture allows after a reset: counting is off, and the rest is unknown. */
static void scramble(void)
{
	u32 counters = read_sysreg(pmcr_el0) >> 11 & 0x1f, noise = get_random_u32();

	write_sysreg(0, pmcr_el0);
	for (u32 number = 0; number < counters; number++) {
		write_sysreg(number, pmselr_el0);
		isb();
		write_sysreg(0x11, pmxevtyper_el0);
		write_sysreg(noise * (number + 3), pmxevcntr_el0);
	}
	write_sysreg(noise, pmccntr_el0);
	write_sysreg(~0U, pmccfiltr_el0);
	write_sysreg(~noise, pmcntenclr_el0);
	write_sysreg(noise, pmcntenset_el0);
	write_sysreg(~0U, pmovsclr_el0);
	write_sysreg(noise * 5, pmovsset_el0);
	write_sysreg(~0U, pmintenclr_el1);
	if (!unannounced)
		write_sysreg(noise * 7, pmintenset_el1);
	isb();
}

static void nap(void)
{
	WARN_ON(!unannounced && cpu_pm_enter());
	scramble();
	if (!unannounced)
		cpu_pm_exit();
}

static int veto(struct notifier_block *block, unsigned long change, void *unused)
{
	return change == CPU_PM_ENTER && vetoing ? NOTIFY_BAD : NOTIFY_OK;
}

static struct notifier_block last_notifier = { .notifier_call = veto, .priority = INT_MIN };

/* A whole nap follows the veto, since not every kernel's GIC driver recovers from one. */
static void run_round(void)
{
	local_irq_disable();
	vetoing = true;
	WARN_ON(!cpu_pm_enter());
	vetoing = false;
	for (int naps = 0; naps < NAPS_PER_ROUND; naps++) {
		for (int i = 0; i < INCREMENTS_PER_NAP; i++)
			write_sysreg(GENMASK(30, 0), pmswinc_el0);
		nap();
	}
	local_irq_enable();
}

static int run_rounds(const char *text, const struct kernel_param *parameter)
{
	unsigned int count;
	int error = kstrtouint(text, 10, &count);

	while (!error && count--) {
		run_round();
		cond_resched();
	}
	return error;
}

module_param_call(rounds, run_rounds, NULL, NULL, 0200);

static int __init deep_idle_init(void)
{
	return cpu_pm_register_notifier(&last_notifier);
}

static void __exit deep_idle_exit(void)
{
	cpu_pm_unregister_notifier(&last_notifier);
}

module_init(deep_idle_init);
module_exit(deep_idle_exit);
#endif

MODULE_DESCRIPTION("Deep idle by hand, for hprof's tests");
MODULE_LICENSE("GPL");
