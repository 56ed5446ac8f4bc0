# SPDX-License-Identifier: GPL-2.0-only
"""Debian's HPC Challenge, as it comes, under mpirun and under Slurm. `make test-jobs` runs it."""

import json
import pathlib
import re
import subprocess

import pytest

import mpi_jobs
import support

RANKS = 4  # the example's grid is 2 by 2
MATRIX_ORDER = 300
EXAMPLE = pathlib.Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
LAUNCHERS = {
    "mpirun": ("mpirun.openmpi",),
    "srun": (support.ROOT / "scripts" / "slurm", "srun", "--mpi=pmix", "--overcommit"),
}


@pytest.fixture(scope="module", params=LAUNCHERS)
def job(request, tmp_path_factory):
    """The experiment directory, of a run whose own checks have passed."""
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "hpccinf.txt").write_text(
        re.sub(r"^\d+(?= +Ns$)", str(MATRIX_ORDER), EXAMPLE.read_text(), flags=re.M))
    said = support.run(*LAUNCHERS[request.param], "-n", RANKS, "hprof", "record", "-g", "--trace",
                       "--", "hpcc", cwd=folder, env=mpi_jobs.ENVIRONMENT).stderr
    print(f"\n{request.param}:\n{said}")
    assert "\nSuccess=1\n" in (folder / "hpccoutf.txt").read_text()
    assert said.count("wrote") == 1 and f"{RANKS} ranks: " in said and "warning" not in said
    return folder / "hprof.data"


def as_json(*command):
    result = support.run("hprof", *command, "--json")
    assert not result.stderr
    return json.loads(result.stdout)


def test_every_rank_has_whole_stacks_through_blas_and_mpi(job):
    event = as_json("report", job, "--sort", "image")["events"][0]
    assert event["ranks"] == RANKS
    for library in ("hpcc", "blas", "libmpi.so"):
        assert any(row["total_by_rank"]["min"] for row in event["rows"]
                   if library in (row["image"] or ""))
    stacks = support.folded(job)
    cut = sum(weight for stack, weight in stacks.items() if "[cut]" in stack)
    assert cut < 0.01 * sum(stacks.values())


def test_every_message_is_matched(job):
    waits = as_json("waits", job)
    print(f"\n{waits['messages']} messages, {waits['collectives']} collectives")
    assert waits["ranks_traced"] == RANKS
    assert waits["messages"] > 1000 and waits["collectives"] > 100
    assert (waits["unmatched_sends"], waits["unmatched_receives"]) == (0, 0)
    assert 0 < sum(waits["waited_ns"].values()) < RANKS * waits["runtime_ns"]


def test_otf2_print_accepts_the_export_and_finds_every_message(job, tmp_path):
    support.run("hprof", "export", "--format", "otf2", "-o", tmp_path / "trace", job)
    anchor, = tmp_path.rglob("*.otf2")
    assert not support.run("otf2-print", "--silent", "--warnings-as-errors", anchor).stderr
    with subprocess.Popen(["otf2-print", anchor], stdout=subprocess.PIPE) as printer:
        sends = sum(line.startswith((b"MPI_SEND ", b"MPI_ISEND ")) for line in printer.stdout)
    assert sends == as_json("waits", job)["messages"]
