# SPDX-License-Identifier: GPL-2.0-only
# Compilers, flags, and the rules that build user/ in one flavour (release, sanitized or fuzzing).

HOST_ARCH := $(patsubst aarch64,arm64,$(shell uname -m))
ARCH ?= $(if $(CROSS_COMPILE),$(firstword $(subst -, ,$(notdir $(CROSS_COMPILE)))),$(HOST_ARCH))
override ARCH := $(patsubst x86,x86_64,$(patsubst aarch64,arm64,$(ARCH)))
TRIPLET := $(patsubst arm64,aarch64,$(ARCH))-linux-gnu

ifneq ($(ARCH),$(HOST_ARCH))
CROSS_COMPILE ?= $(TRIPLET)-
endif
ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif
CLANG ?= clang
CCACHE ?= $(shell command -v ccache)

CFLAGS ?= -O2 -g
WERROR ?= -Werror
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DHPROF_VERSION=\"$(HPROF_VERSION)\" -Iinclude -Iuser \
	-Wall -Wextra $(WERROR)

# A cross compiler that lacks our libraries gets the lab's. The module needs none.
ifneq ($(and $(filter-out $(HOST_ARCH),$(ARCH)),$(filter all tools install,$(or $(MAKECMDGOALS),all))),)
ifeq ($(SYSROOT)$(shell $(CC) -print-file-name=libdw.so),libdw.so)
SYSROOT := $(or $(shell scripts/vm --arch $(ARCH) --print sysroot),$(error set SYSROOT=))
endif
endif

ifneq ($(SYSROOT),)
SYSROOT_FLAGS := --sysroot=$(SYSROOT)
SYSROOT_LDFLAGS := $(foreach dir,$(SYSROOT)/usr/lib/$(TRIPLET) $(SYSROOT)/lib/$(TRIPLET), \
	-L$(dir) -Wl,-rpath-link,$(dir))
endif

# hprofd runs as root on the measured host, so the libraries of the reports are kept from it.
DAEMON_LIBS := -luring -ldw -lelf -lzstd -lz -llzma -lxxhash -liberty -lseccomp -lm -pthread
REPORT_LIBS := -lcapstone -ljansson -lprotobuf-c -lexpat
ALL_LIBS := $(REPORT_LIBS) $(DAEMON_LIBS)

MAINS := $(wildcard $(patsubst %,user/cmd/%.c,hprofd hprof hprof-annotate))
RUNTIME_SOURCES := $(wildcard user/runtime/*.c)
LIBRARY_SOURCES := $(filter-out $(MAINS) $(RUNTIME_SOURCES),$(wildcard user/*/*.c))

ifeq ($(V),1)
say =
else
say = @printf '  %-7s %s\n' $(1) $(2);
endif

# $(call remember,TEXT): a recipe that touches its target only when TEXT changes.
remember = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@

# It is the same for every architecture. Only the pprof sources see it, as a system header.
GENERATED := $(BUILD)/generated
PPROF_CODE := $(GENERATED)/pprof.pb-c.c
$(PPROF_CODE): user/formats/pprof.proto
	@mkdir -p $(@D)
	$(call say,PROTOC,$@)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# $(call flavour,DIR,COMPILER_VARIABLE): compiles any source of the tree into DIR.
define flavour
$(1)/flags: FORCE
	$$(call remember,$$($(2)))
$(1)/%.o: %.c $(1)/flags
	@mkdir -p $$(@D)
	$$(call say,CC,$$@)$$(CCACHE) $$($(2)) $$(OWN_FLAGS) -MMD -MP -c $$< -o $$@
$(1)/user/formats/pprof_%.o: private OWN_FLAGS := -isystem $(GENERATED)
$(patsubst %.c,$(1)/%.o,$(wildcard user/formats/pprof_*.c)): $(PPROF_CODE)
-include $$(wildcard $(1)/*/*/*.d $(1)/*/*/*/*.d)
endef

# $(call archive,DIR,NAME,SOURCES): DIR/libNAME.a, from which a program takes only what it uses.
define archive
$(1)/lib$(2).members: FORCE
	$$(call remember,$(3))
$(1)/lib$(2).a: $(patsubst %.c,$(1)/%.o,$(3)) $(1)/lib$(2).members
	$$(call say,AR,$$@)rm -f $$@ && $$(AR) rcsT $$@ $$(filter %.o,$$^)
endef
