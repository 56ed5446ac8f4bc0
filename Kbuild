# SPDX-License-Identifier: GPL-2.0-only

obj-m := hprof.o

hprof-y := $(addprefix kmod/,main.o device.o session.o filter.o events.o counter.o switch.o)
hprof-y += $(addprefix kmod/,sample.o stream.o tasks.o threads.o hooks.o)
hprof-y += $(addprefix kmod/,files.o mapping.o maps.o scan.o spaces.o stack.o tables.o user_memory.o)
hprof-y += $(addprefix kmod/pmu/,backend.o shared.o shared_loans.o timer.o)
hprof-$(CONFIG_ARM64) += $(addprefix kmod/pmu/,arm64.o arm64_events.o arm64_firmware.o)
hprof-$(CONFIG_ARM64) += kmod/pmu/arm64_interrupt.o
hprof-$(CONFIG_X86_64) += $(addprefix kmod/pmu/,x86.o x86_reserve.o)

# The tests' build takes the x86 registers from another module, which models them.
ifndef HPROF_X86_MODEL
hprof-$(CONFIG_X86_64) += kmod/pmu/x86_access.o
endif

ccflags-y := -I$(src)/include -I$(src)/kmod

# Entry points for the function tracer would cost instructions in every sample.
ccflags-remove-y := $(CC_FLAGS_FTRACE)

include $(src)/kmod/compat/features.mk
