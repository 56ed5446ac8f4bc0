# SPDX-License-Identifier: GPL-2.0-only
# Distributions backport, so a kernel is asked what it has, and never its version. The module is
# written for the newest kernel, and the headers beside this file supply what an older one lacks.
# Where the newer interface is a macro, they need no help from here.

# $(call hprof-has,NAME,FILE,WORDS) defines HPROF_HAS_NAME if FILE has those whole words.
hprof-has = $(if $(shell grep -lsw '$(strip $(3))' $(2)),-DHPROF_HAS_$(1))
hprof-declares = $(call hprof-has,$(1),$(srctree)/$(strip $(2)),$(3))
hprof-exports = $(call hprof-has,$(1),$(objtree)/Module.symvers,$(2))

hprof-features := \
	$(call hprof-declares,CPUID_API,arch/x86/include/asm/cpuid/api.h,cpuid_count) \
	$(call hprof-declares,DFL_WQ,include/linux/workqueue.h,system_dfl_wq) \
	$(call hprof-declares,EXIT_GROUP_DEAD,include/trace/events/sched.h,bool group_dead) \
	$(call hprof-declares,FILE_USER_PATH,include/linux/fs.h,struct path .file_user_path) \
	$(call hprof-declares,HRTIMER_SETUP,include/linux/hrtimer.h,void hrtimer_setup) \
	$(call hprof-declares,INODE_GET_CTIME,include/linux/fs.h,timespec64 inode_get_ctime) \
	$(call hprof-declares,INODE_GET_MTIME,include/linux/fs.h,timespec64 inode_get_mtime) \
	$(call hprof-declares,RDMSRQ,arch/x86/include/asm/msr.h,rdmsrq_safe) \
	$(call hprof-declares,SAMPLE_FLAGS,include/linux/perf_event.h,sample_flags) \
	$(call hprof-declares,SWITCH_STATE,include/trace/events/sched.h,unsigned int prev_state) \
	$(call hprof-declares,TASK_STATE_RENAMED,include/linux/sched.h,__state) \
	$(call hprof-exports,FIND_GE_PID,find_ge_pid) \
	$(call hprof-exports,IRQ_FORCE_AFFINITY,irq_force_affinity)
ccflags-y += $(hprof-features)

ifneq ($(filter -std=gnu89,$(KBUILD_CFLAGS)),)
ccflags-y += -std=gnu11
endif
