# SPDX-License-Identifier: GPL-2.0-only
# The three programs, and the library that is loaded into profiled programs.

OBJECTS := $(BUILD)/obj
RELEASE := $(OBJECTS)/$(ARCH)
RELEASE_CC = $(CC) $(SYSROOT_FLAGS) $(SOURCE_FLAGS) -ffunction-sections -fdata-sections \
	$(MISSING_HEADER_FLAGS) $(CPPFLAGS) $(CFLAGS)
RELEASE_LD = $(CC) $(SYSROOT_FLAGS) $(CFLAGS) $(SYSROOT_LDFLAGS) \
	-Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS)
RUNTIME := $(OBJECTS)/$(ARCH)-runtime
RUNTIME_CC = $(RELEASE_CC) -fPIC -fvisibility=hidden

PROGRAMS := $(patsubst user/cmd/%.c,$(BUILD)/bin/%,$(MAINS))
RUNTIME_LIBRARY := $(if $(RUNTIME_SOURCES),$(BUILD)/lib/hprof/libhprof-runtime.so)

# What programs link to name their regions. A library in lib/hprof/ links it with REGION_LINK.
REGION_SONAME := libhprof.so.0
REGION_LIBRARY := $(BUILD)/lib/libhprof.so
REGION_LINK := -L$(BUILD)/lib -lhprof '-Wl,-rpath,$$ORIGIN/..'
REGION_SOURCES := $(wildcard user/runtime/regions/*.c)
REGION_HEADERS := $(patsubst %,$(BUILD)/%,include/hprof/region.h include/hprof/hprof.f90 \
	$(wildcard include/scorep/*))
FORTRAN_MODULE := $(if $(shell command -v gfortran),$(BUILD)/include/hprof.mod)

$(eval $(call flavour,$(RELEASE),RELEASE_CC))
$(eval $(call flavour,$(RUNTIME),RUNTIME_CC))
$(eval $(call archive,$(RELEASE),hprof,$(LIBRARY_SOURCES)))

# The assembler includes it, which the compiler's list of dependencies does not show.
$(wildcard $(BUILD)/obj/*/user/formats/svg.o): user/formats/svg.js

.PHONY: tools
tools: $(RELEASE)/libhprof.a $(PROGRAMS) $(RUNTIME_LIBRARY)
tools: $(REGION_LIBRARY) $(REGION_HEADERS) $(FORTRAN_MODULE)
	@:

# Architectures share bin/ and lib/, so a change of linker must relink them.
$(BUILD)/obj/linker: FORCE
	$(call remember,$(RELEASE_LD) $(ALL_LIBS))

$(BUILD)/bin/%: LIBS = $(ALL_LIBS)
$(BUILD)/bin/hprof: LIBS = $(ALL_LIBS) '-Wl,--export-dynamic-symbol=hprof_workload_*'
$(BUILD)/bin/hprofd: LIBS = $(DAEMON_LIBS)
$(BUILD)/bin/%: $(RELEASE)/user/cmd/%.o $(RELEASE)/libhprof.a $(BUILD)/obj/linker
	@mkdir -p $(@D)
	$(call say,LD,$@)$(RELEASE_LD) $(filter %.o %.a,$^) $(LIBS) -o $@

$(BUILD)/lib/hprof/libhprof-runtime.so: $(RUNTIME_SOURCES:%.c=$(RUNTIME)/%.o) $(BUILD)/obj/linker
	@mkdir -p $(@D)
	$(call say,LD,$@)$(RELEASE_LD) -shared -Wl,-z,defs $(filter %.o,$^) -o $@

# The same runtime, with wrappers of the allocator.
HEAP_SOURCES := $(RUNTIME_SOURCES) $(wildcard user/runtime/heap/*.c)
tools: $(BUILD)/lib/hprof/libhprof-heap.so
$(BUILD)/lib/hprof/libhprof-heap.so: $(HEAP_SOURCES:%.c=$(RUNTIME)/%.o) $(BUILD)/obj/linker
	@mkdir -p $(@D)
	$(call say,LD,$@)$(RELEASE_LD) -shared -Wl,-z,defs $(filter %.o,$^) -o $@

# Threads end in it, so it is never unloaded.
$(BUILD)/lib/$(REGION_SONAME): $(REGION_SOURCES:%.c=$(RUNTIME)/%.o) $(BUILD)/obj/linker
	@mkdir -p $(@D)
	$(call say,LD,$@)$(RELEASE_LD) -shared -Wl,-z,defs,-z,nodelete,-Bsymbolic-functions \
		-Wl,-soname,$(@F) $(filter %.o,$^) -o $@

$(REGION_LIBRARY): $(BUILD)/lib/$(REGION_SONAME)
	@ln -sf $(<F) $@

# For `hprof cc`: a run path of /usr/lib would put the system's MPI before the user's.
tools: $(BUILD)/lib/hprof/$(REGION_SONAME)
$(BUILD)/lib/hprof/$(REGION_SONAME): $(BUILD)/lib/$(REGION_SONAME)
	@mkdir -p $(@D)
	@ln -sf ../$(<F) $@

$(REGION_HEADERS): $(BUILD)/%: %
	@mkdir -p $(@D)
	@cp $< $@

$(BUILD)/include/hprof.mod: include/hprof/hprof.f90
	@mkdir -p $(@D)
	$(call say,FC,$@)gfortran -fsyntax-only -J $(@D) $< && touch $@
