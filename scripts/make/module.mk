# SPDX-License-Identifier: GPL-2.0-only
# Kernel modules, built for KDIR into $(BUILD)/kmod/RELEASE. KBUILD_ARGS go to kbuild.

ifeq ($(ARCH),$(HOST_ARCH))
KDIR ?= /lib/modules/$(shell uname -r)/build
endif

UTSRELEASE := $(wildcard $(KDIR)/include/generated/utsrelease.h)
KERNEL_RELEASE := $(if $(UTSRELEASE),$(shell cut -d'"' -f2 $(UTSRELEASE)))
MODULE_DIR ?= $(BUILD)/kmod/$(KERNEL_RELEASE)
NO_HEADERS := no kernel headers$(if $(KDIR), in $(KDIR)) (install them, or set KDIR=)

# $(call kbuild,DIR). BTF would need pahole and the kernel's own vmlinux.
kbuild = $(MAKE) -C $(KDIR) M=$(abspath $(1)) ARCH=$(ARCH) CROSS_COMPILE=$(CROSS_COMPILE) \
	CONFIG_DEBUG_INFO_BTF_MODULES= $(KBUILD_ARGS) modules

.PHONY: module module-if-possible module-sources test-modules

# Before Linux 6.13 kbuild writes beside a module's sources, so it is given a tree of links to them.
module-sources:
	$(if $(KERNEL_RELEASE),,$(error cannot build the module: $(NO_HEADERS)))
	@mkdir -p $(MODULE_DIR)
	@find $(MODULE_DIR) -type l -delete
	@cp -rs $(abspath $(wildcard Kbuild kmod include tests)) $(MODULE_DIR)

module: module-sources
	+@$(call kbuild,$(MODULE_DIR))

# Each tests/guest/modules/NAME.c is a module of its own, for guests only. T= chooses among them.
TEST_MODULES := $(or $(T),$(basename $(notdir $(wildcard tests/guest/modules/*.c))))
TEST_MODULE_DIR = $(MODULE_DIR)/tests/guest/modules

test-modules: module-sources
	@printf '%s\n' 'obj-m := $(TEST_MODULES:=.o)' \
		'ccflags-y := -Werror -I$(abspath include)' \
		'include $(abspath kmod/compat/features.mk)' > $(TEST_MODULE_DIR)/Makefile
	+@$(call kbuild,$(TEST_MODULE_DIR))

ifeq ($(KERNEL_RELEASE),)
module-if-possible: tools
	@echo 'hprof.ko was not built: $(NO_HEADERS)'
else
module-if-possible: module
endif
