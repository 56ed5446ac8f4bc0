# SPDX-License-Identifier: GPL-2.0-only
# Distributions backport, so a kernel's headers are asked what it has, and not its version.

# $(call hprof-feature,MACRO,HEADER,PATTERN) defines MACRO if include/HEADER matches PATTERN.
hprof-feature = $(if $(shell grep -ls '$(strip $(3))' $(srctree)/include/$(strip $(2))),-D$(1))

hprof-features := $(call hprof-feature,HPROF_HAS_HRTIMER_SETUP,linux/hrtimer.h,void hrtimer_setup\b)
hprof-features += $(call hprof-feature,HPROF_EXIT_HAS_GROUP_DEAD,trace/events/sched.h, \
	bool group_dead)
ccflags-y += $(hprof-features)
