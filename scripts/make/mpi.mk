# SPDX-License-Identifier: GPL-2.0-only
# The MPI wrappers, which need no MPI, and a plug-in for each MPI whose mpi.h is there.
# OPENMPI_CFLAGS= and MPICH_CFLAGS= name other headers, or when empty leave a plug-in out.

# $(call mpi_headers,PACKAGE,MACRO): the -I flags of pkg-config's PACKAGE, or of an mpicc whose
# mpi.h defines MACRO, as after `module load`.
ifeq ($(ARCH),$(HOST_ARCH))
mpi_headers = $(filter -I%,$(shell pkg-config --cflags $(1) 2> /dev/null || \
	{ mpicc -E -dM -include mpi.h -x c /dev/null | grep -qw 'define $(2)' && mpicc -show; } \
	2> /dev/null))
endif
OPENMPI_CFLAGS := $(call mpi_headers,ompi-c,OPEN_MPI)
MPICH_CFLAGS := $(call mpi_headers,mpich,MPICH_VERSION)

MPI_WRAPPERS := $(BUILD)/lib/hprof/libhprof-mpi.so
MPI_PLUGIN_SOURCES := $(wildcard user/runtime/pmpi/*.c)
MPI_LINK = $(call say,LD,$@)$(RELEASE_LD) -shared -Wl,-z,defs,-z,nodelete $(filter %.o,$^) \
	$(REGION_LINK) -o $@

tools: $(MPI_WRAPPERS)
$(MPI_WRAPPERS): $(patsubst %.c,$(RUNTIME)/%.o,$(wildcard user/runtime/mpi/*.c)) $(REGION_LIBRARY)
	@mkdir -p $(@D)
	$(MPI_LINK)

# $(call mpi_plugin,NAME,FLAGS)
define mpi_plugin
MPI_CC_$(1) = $$(RUNTIME_CC) $(patsubst -I%,-isystem %,$(2))
$(call flavour,$(RUNTIME)-$(1),MPI_CC_$(1))
tools: $(BUILD)/lib/hprof/libhprof-mpi-$(1).so
$(BUILD)/lib/hprof/libhprof-mpi-$(1).so: $(MPI_PLUGIN_SOURCES:%.c=$(RUNTIME)-$(1)/%.o) \
		$(RUNTIME)/user/base/map.o $(REGION_LIBRARY)
	@mkdir -p $$(@D)
	$$(MPI_LINK)
endef

$(if $(OPENMPI_CFLAGS),$(eval $(call mpi_plugin,openmpi,$(OPENMPI_CFLAGS))))
$(if $(MPICH_CFLAGS),$(eval $(call mpi_plugin,mpich,$(MPICH_CFLAGS))))
