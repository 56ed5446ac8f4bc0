# SPDX-License-Identifier: GPL-2.0-only
# The browser's viewer, which is bundled into hprof. VIEWER=auto builds it if npm and its packages
# can be had, yes insists, and no leaves it out, as builds for another machine do unless asked.

VIEWER ?= $(if $(SYSROOT)$(filter-out $(HOST_ARCH),$(ARCH)),no,auto)
VIEWER_DIR := $(BUILD)/viewer
VIEWER_SOURCES := $(wildcard $(addprefix user/web/app/, \
	*.html *.json *.tsx */*.ts */*.tsx */*.css))
VIEWER_OBJECT := $(RELEASE)/user/web/assets.o

$(VIEWER_OBJECT): $(RELEASE)/viewer-choice
$(RELEASE)/viewer-choice: FORCE
	$(call remember,$(VIEWER))

ifneq ($(VIEWER),no)
$(VIEWER_OBJECT): private OWN_FLAGS := -DVIEWER_DIR=\"$(VIEWER_DIR)\"
$(VIEWER_OBJECT): $(VIEWER_DIR)/app.js

# Only success leaves `bundled`, so a viewer that was left out is tried again.
$(VIEWER_DIR)/app.js: $(VIEWER_SOURCES) scripts/bundle-viewer \
		$(if $(wildcard $(VIEWER_DIR)/bundled),,FORCE)
	$(call say,BUNDLE,$@)rm -f $(@D)/bundled && scripts/bundle-viewer $(@D) $(VIEWER)
endif

.PHONY: browser
browser: tools
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml \
		$(if $(T),$(T:%=tests/browser/test_%.py),tests/browser) $(ARGS)
