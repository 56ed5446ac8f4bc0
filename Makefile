# SPDX-License-Identifier: GPL-2.0-only
#
#   make                                   the tools, and the module for the running kernel
#   make unit [T=NAME]                     libcheck suites, under ASan and UBSan
#   make fuzz [T=NAME] [SECONDS=N]         libFuzzer targets
#   make e2e [ARGS=...]                    the commands, on this machine (ARGS go to pytest)
#   make guest [ARGS=...]                  the module, in QEMU guests
#
# BUILD= moves the output. ARCH=, CROSS_COMPILE=, SYSROOT= and KDIR= build for another machine.

HPROF_VERSION := 0.1.0
BUILD ?= build

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean FORCE

all: tools module-if-possible

include scripts/make/toolchain.mk
include scripts/make/tools.mk
include scripts/make/module.mk
include scripts/make/tests.mk

clean:
	rm -rf $(BUILD)
