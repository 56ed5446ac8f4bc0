# SPDX-License-Identifier: GPL-2.0-only
# Unit, fuzz, end-to-end and guest tests. All of them run from the top of the tree.

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SECONDS ?= 5

# $(call chosen,KIND,PREFIX): the names in T, or else those of every tests/KIND/PREFIX_NAME.c.
chosen = $(or $(T),$(patsubst tests/$(1)/$(2)_%.c,%,$(wildcard tests/$(1)/$(2)_*.c)))
# $(call support,KIND,PREFIX): the other sources there, which the programs share.
support = $(filter-out tests/$(1)/$(2)_%.c,$(wildcard tests/$(1)/*.c))

UNIT := $(BUILD)/obj/unit
UNIT_CC = $(CC) $(SOURCE_FLAGS) $(SANITIZE)
UNIT_PROGRAMS := $(addprefix $(BUILD)/unit/test_,$(call chosen,unit,test))
$(eval $(call flavour,$(UNIT),UNIT_CC))
$(eval $(call archive,$(UNIT),hprof,$(LIBRARY_SOURCES)))
$(eval $(call archive,$(UNIT),support,$(call support,unit,test)))

$(BUILD)/unit/test_%: $(UNIT)/tests/unit/test_%.o $(UNIT)/libsupport.a $(UNIT)/libhprof.a
	@mkdir -p $(@D)
	$(call say,LD,$@)$(CC) $(SANITIZE) $^ $(shell pkg-config --libs check) $(ALL_LIBS) -o $@

FUZZ := $(BUILD)/obj/fuzz
FUZZ_CC = $(CLANG) $(SOURCE_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link
FUZZ_PROGRAMS := $(addprefix $(BUILD)/fuzz/fuzz_,$(call chosen,fuzz,fuzz))
$(eval $(call flavour,$(FUZZ),FUZZ_CC))
$(eval $(call archive,$(FUZZ),hprof,$(LIBRARY_SOURCES)))
$(eval $(call archive,$(FUZZ),support,$(call support,fuzz,fuzz)))

$(BUILD)/fuzz/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ)/libsupport.a $(FUZZ)/libhprof.a
	@mkdir -p $(@D)
	$(call say,LD,$@)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(ALL_LIBS) -o $@

.PHONY: unit fuzz model e2e guest test soak test-jobs

# Each target leaves TAP or JUnit files here, for scripts/test to add up.
RESULTS = $(abspath $(BUILD))/results/$@

# Runs a command for each prerequisite's name, which is {}, on every CPU. A failure stops no other.
FOR_EACH = mkdir -p $(RESULTS); printf '%s\n' $(^F) | xargs --max-procs=$(shell nproc) -I {}

unit: $(UNIT_PROGRAMS)
	@$(FOR_EACH) env CK_TAP_LOG_FILE_NAME=$(RESULTS)/{}.tap $(BUILD)/unit/{}

fuzz: $(FUZZ_PROGRAMS)
	@$(FOR_EACH) scripts/fuzz $(BUILD)/fuzz/{} $(SECONDS) $(RESULTS)/{}.tap

# A file's tests share boots and recordings, so whole files are what runs side by side.
SIDE_BY_SIDE := --numprocesses=$(shell nproc) --maxprocesses=4 --dist=loadfile

e2e guest: tools
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml \
		$(if $(T),$(T:%=tests/$@/test_%.py),$(SIDE_BY_SIDE) tests/$@) \
		$(if $(QUICK),--quick) $(ARGS)

model:
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml tests/model $(ARGS)

soak: tools
	@scripts/setup test
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml \
		$(if $(T),$(T:%='tests/soak/test_hours.py::test_soak[%Hz]'),tests/soak) $(ARGS)

test-jobs: tools
	@scripts/setup jobs
	@$(PYTHON) -m pytest --junitxml=$(RESULTS)/pytest.xml --capture=no tests/jobs $(ARGS)

test:
	@scripts/setup test
	@QUICK=$(if $(FULL),,1) scripts/test unit fuzz model e2e browser guest
