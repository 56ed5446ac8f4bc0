# SPDX-License-Identifier: GPL-2.0-only
# Guest tests on kernels that `make test` leaves out: see docs/kernels.md. T= chooses among them.

.PHONY: test-debug-kernel test-kernels

MODULE_TESTS := module module_maps module_counts threads x86_native hprofd stacks
MACHINES ?= x86_64-5.10 arm64-5.10 x86_64-newest arm64-newest

# $(call test-on,MACHINES,NAMES)
test-on = scripts/setup test && HPROF_MACHINES='$(1)' $(PYTHON) -m pytest \
	--junitxml=$(RESULTS)/pytest.xml $(ARGS) \
	$(wildcard $(foreach name,$(or $(T),$(2)),tests/debug/test_$(name).py tests/guest/test_$(name).py))

test-debug-kernel: tools
	@$(call test-on,x86_64-debug,checkers abuse $(MODULE_TESTS) survival)

test-kernels: tools
	@$(call test-on,$(MACHINES),$(MODULE_TESTS) arm64_machines)
