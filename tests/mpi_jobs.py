# SPDX-License-Identifier: GPL-2.0-only
"""Small jobs under Debian's two MPIs, over shared memory and loopback only."""

import dataclasses
import shutil

import pytest

import support

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_osc": "sm,pt2pt",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "HYDRA_IFACE": "lo", "UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo",
}


@dataclasses.dataclass(frozen=True)
class Mpi:
    name: str

    def __str__(self):
        return self.name

    def require(self):
        if not (shutil.which(f"mpirun.{self}") and shutil.which(f"mpicc.{self}")
                and (support.BUILD / f"lib/hprof/libhprof-mpi-{self}.so").exists()):
            pytest.skip(f"hprof was built without {self}; run scripts/setup test")
        return self

    def build(self, program, source, *flags, **options):
        """With conftest.py's `program`."""
        compiler = "mpif90" if source.endswith(".f90") else "mpicc"
        return program(source, *flags, compiler=f"{compiler}.{self}", **options)

    def launch(self, *words, cwd, env=(), **options):
        """Open MPI's jobs race to make their session directory, so each gets its own."""
        env = {**ENVIRONMENT, "OMPI_MCA_orte_tmpdir_base": str(cwd), **dict(env)}
        return support.run(f"mpirun.{self}", *words, cwd=cwd, env=env, input="", **options)

    def run(self, ranks, *command, **options):
        return self.launch("-n", ranks, *command, **options)


OPEN_MPI, MPICH = MPIS = Mpi("openmpi"), Mpi("mpich")
