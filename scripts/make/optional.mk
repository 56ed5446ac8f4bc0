# SPDX-License-Identifier: GPL-2.0-only
# What is missing of the optional dependencies, and what each one costs.

MISSING_HEADERS := $(patsubst without_%,%,$(filter without_%,$(shell \
	$(CC) $(SYSROOT_FLAGS) $(CPPFLAGS) -E -P scripts/make/optional.h 2> /dev/null)))

# Neither make nor ccache can see that __has_include has a new answer, but both see a new flag.
MISSING_HEADER_FLAGS := $(MISSING_HEADERS:%=-DWITHOUT_%)

MISSING = $(MISSING_HEADERS) $(if $(OPENMPI_CFLAGS),,openmpi) $(if $(MPICH_CFLAGS),,mpich) \
	$(if $(FORTRAN_MODULE),,gfortran) $(if $(MANUAL),,python) \
	$(if $(and $(filter-out no,$(VIEWER)),$(shell ls $(VIEWER_DIR)/bundled 2> /dev/null)),,npm)

COST_archive := 'CUBE4 files' libarchive-dev
COST_curl := 'uploading' libcurl4-openssl-dev
COST_gfortran := 'hprof.mod, for regions in Fortran' gfortran
COST_microhttpd := 'hprof view and hprof serve' libmicrohttpd-dev
COST_mpich := 'recording the calls of MPICH' 'libmpich-dev pkgconf'
COST_npm := 'the viewer for browsers' npm
COST_openmpi := 'recording the calls of Open MPI' 'libopenmpi-dev pkgconf'
COST_otf2 := 'OTF2 traces' libopen-trace-format2-dev
COST_pfm := "vendors' names of events" libpfm4-dev
COST_postgresql := 'a warehouse in PostgreSQL' libpq-dev
COST_python := 'man pages and shell completion' 'python3, and a native build'
COST_sqlite := 'a warehouse in SQLite' libsqlite3-dev

SAY_LEFT_OUT = $(if $(strip $(MISSING)), \
	echo 'Left out of this build. To add one: install its package and run make again.'; \
	printf '  %-36s %s\n' $(foreach name,$(MISSING),$(COST_$(name))),:)
