# SPDX-License-Identifier: GPL-2.0-only
# Man pages, installing, Debian packages and the tarball: see docs/install.md.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
LDCONFIG ?= ldconfig

.PHONY: manual install install-dkms uninstall deb tarball test-install test-bare-root

# They come from running the programs.
MANUAL := $(and $(filter $(HOST_ARCH),$(ARCH)),$(shell command -v $(PYTHON)), \
	$(BUILD)/share/completion.zsh)

manual: $(MANUAL)
$(BUILD)/share/completion.zsh: $(PROGRAMS) scripts/write-manual $(wildcard scripts/manual/*.*)
	$(call say,MAN,$(@D)/man)$(PYTHON) -B scripts/write-manual $(BUILD)/bin $(@D) $(HPROF_VERSION)

quoted = '$(subst ','\'',$(1))'
INSTALLER = $(foreach name,BUILD DESTDIR PREFIX LIBDIR UNITDIR LDCONFIG, \
	$(name)=$(call quoted,$($(name)))) VERSION=$(HPROF_VERSION) SONAME=$(REGION_SONAME) \
	scripts/dist/install

install: tools manual
	@$(INSTALLER) $@
	@$(SAY_LEFT_OUT)

install-dkms uninstall:
	@$(INSTALLER) $@

deb:
	@scripts/setup packages
	@scripts/dist/deb $(BUILD)/deb $(HPROF_VERSION)

# The tarball is the ordinary objects, linked again.
PORTABLE := $(BUILD)/tarball
OLD_GLIBC := $(PORTABLE)/glibc
TARBALL := hprof-$(HPROF_VERSION)-linux-$(ARCH)
BACKFILL := $(patsubst %.c,$(RUNTIME)/%.o,$(wildcard scripts/dist/backfill/*.c))

$(OLD_GLIBC)/libc.so: scripts/dist/old-glibc $(BACKFILL)
	$(call say,STUBS,$(@D))CC='$(CC)' AR='$(AR)' $(PYTHON) -B $< $(@D) $(BACKFILL)
	@rm -f $(PORTABLE)/obj/linker

tarball: tools $(OLD_GLIBC)/libc.so
	@rm -rf $(PORTABLE)/$(TARBALL)
	@RELOCATABLE=yes $(MAKE) install BUILD=$(PORTABLE) OBJECTS=$(OBJECTS) GENERATED=$(GENERATED) \
		VIEWER_DIR=$(VIEWER_DIR) LDFLAGS='-L$(OLD_GLIBC) -Wl,--wrap=__libc_start_main' \
		DESTDIR=$(PORTABLE) PREFIX=/$(TARBALL) LIBDIR=/$(TARBALL)/lib UNITDIR=/$(TARBALL)/unit
	@STRIP=$(CROSS_COMPILE)strip scripts/dist/tarball $(PORTABLE)/$(TARBALL) $(OLD_GLIBC) \
		$(PORTABLE)/$(TARBALL).tar.gz

test-install: deb tarball
	@scripts/setup install-test
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml \
		$(if $(T),$(T:%=tests/install/test_%.py),tests/install) $(ARGS)

test-bare-root:
	@scripts/setup roots
	@scripts/bare-root $(if $(ROOT),--root $(call quoted,$(ROOT)))
