# SPDX-License-Identifier: GPL-2.0-only
#
#   make                                   the tools, and the module for the running kernel
#   make install [PREFIX=DIR] [DESTDIR=]   also install-dkms and uninstall: see docs/install.md
#   make deb                               Debian packages, in build/deb
#   make tarball                           a tree that runs anywhere on glibc 2.17 and later
#   make demo                              profile a real program in an emulated arm64 machine
#   make test [FULL=1]                     the next six, installing what they lack. FULL=1 adds
#                                          the slow tests, and every kernel to every guest test
#   make unit [T=NAME]                     libcheck suites, under ASan and UBSan
#   make fuzz [T=NAME] [SECONDS=N]         libFuzzer targets
#   make model                             the ring protocol, checked by spin
#   make e2e [ARGS=...]                    the commands, on this machine (ARGS go to pytest)
#   make browser [T=NAME] [ARGS=...]       the viewer, in Chromium
#   make guest [ARGS=...]                  the module, in QEMU guests
#   make soak [T=RATE] [MINUTES=N]         an hour of sampling at each of three rates (hours).
#             [FAST_MINUTES=N]             That shortens the one at 100,000 a second
#   make test-jobs                         a real MPI program under mpirun and a private Slurm
#   make test-debug-kernel [T=NAME]        the module under KASAN, lockdep and kmemleak (slow)
#   make test-kernels [T=NAME]             the module on an older and a newer kernel (slow)
#   make test-install                      the packages, DKMS, a git URL and the tarball, in roots
#   make test-bare-root [ROOT=DIR]         make demo and make test, in a Debian with git and make
#   make lint [FILES=...] [FULL=1]         formatting and static checks
#   make bench [T=ROW]                     what a sample costs, beside perf; and those below
#   make bench T=host                      stacks without the module, beside perf and samply
#   make bench T=switches                  a context switch, a fork and an exec, beside perf
#   make bench T=cpus                      a sample among 16 CPUs, and the lines that they share
#   make bench T=symbols                   symbolizing, beside llvm-symbolizer
#   make bench T=reports                   reports, beside perf's
#   make bench T=heap                      the heap's cost and totals, beside heaptrack's
#   make bench T=regions                   a region's visit, beside uftrace's
#   make bench T=mpi                       an MPI call, recorded and not
#   make bench T=diff                      false alarms and finds of hprof diff, on real runs
#   make bench T=flags                     planted steps that are flagged, and false flags
#   make bench T=ranks                     time and memory of merging 10,000 ranks' files
#   make bench T=scale                     time and memory of reports on ten million samples
#   make bench T=waits                     time and memory of hprof waits, by calls and by ranks
#   make bench T=viewer                    the first paint, by the size of the profile
#   make bench T=warehouse                 loading 10,000 runs, and trends, on both databases
#   make bench-stacks [T=PROGRAM]          how many stacks of real programs are whole
#   make bench-churn                       the recorder's memory over 50,000 short processes
#
# BUILD= moves the output. ARCH=, CROSS_COMPILE=, SYSROOT= and KDIR= build for another machine.
# VIEWER=no leaves out the viewer, which needs npm, and VIEWER=yes insists on it.

HPROF_VERSION := 0.1.0
BUILD ?= build
export HPROF_BUILD := $(abspath $(BUILD))

# Debian's own, which sees Debian's pytest.
PYTHON ?= /usr/bin/python3

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all demo lint bench bench-stacks bench-churn clean FORCE

all: tools manual module-if-possible
	@$(SAY_LEFT_OUT)

include scripts/make/toolchain.mk
include scripts/make/optional.mk
include scripts/make/tools.mk
include scripts/make/functions.mk
include scripts/make/mpi.mk
include scripts/make/module.mk
include scripts/make/tests.mk
include scripts/make/viewer.mk
include scripts/make/kernels.mk
include scripts/make/install.mk

demo:
	@scripts/setup vm
	@scripts/demo/run

lint:
	@scripts/setup lint
	@$(MAKE) --silent $(PPROF_CODE)
	@SOURCE_FLAGS='$(SOURCE_FLAGS) -isystem $(GENERATED)' scripts/lint $(strip $(FILES))

# T names benchmarks with files of their own, or rows of bench.py. A miss stops no other.
USUAL_BENCHES := symbols reports regions warehouse host switches cpus
OWN_BENCHES = $(wildcard $(patsubst %,tests/bench/%.py,$(or $(T),$(USUAL_BENCHES))))
BENCH_ROWS = $(filter-out $(basename $(notdir $(OWN_BENCHES))),$(T))
bench: tools
	@scripts/setup bench
	@rm -f $(BUILD)/bench/verdicts.jsonl
	@status=0; \
	$(foreach bench,$(OWN_BENCHES),$(PYTHON) $(bench) $(if $(T),$(ARGS)) || status=1;) \
	$(if $(if $(T),$(BENCH_ROWS),all),$(PYTHON) tests/bench/bench.py $(BENCH_ROWS) $(ARGS) || status=1;) \
	$(if $(filter-out 1,$(words $(T))),$(PYTHON) tests/bench/verdicts.py;) \
	exit $$status

bench-stacks: tools
	@scripts/setup bench
	@$(PYTHON) tests/bench/stacks.py $(T) $(ARGS)

bench-churn: tools
	@$(PYTHON) tests/bench/churn.py $(ARGS)

clean:
	rm -rf $(BUILD)
