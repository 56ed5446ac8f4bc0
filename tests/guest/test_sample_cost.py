# SPDX-License-Identifier: GPL-2.0-only
"""Catches a sample that has become a tenth dearer, by the method of docs/costs.md.

Under --icount a nanosecond is an instruction, so the host's load has no part in these figures.
Half of a flat sample is the kernel's interrupt, which would have to grow by a fifth to fail this.
"""

import sys

import pytest

import support

sys.path.append(str(support.ROOT / "tests" / "bench"))

import bench  # noqa: E402

PERIOD = 20_000  # shorter than the benchmark's, for more samples in the same time
TOLERANCE = 0.10
WARM_UP_PERCENT = 4

# Instructions a sample. After a change that is meant to move one, take it from `ARGS=-s`.
BASELINES = {"flat": 1000, "stacks": 1620}

# Options, workload and percent of its work. The clock's interrupt takes a longer way through the
# kernel, so it stands in for a regression.
CASES = {
    "flat": ("-e cycles", "recurse-nofp", 16),
    "stacks": ("-e cycles -g", "query-fp", 12),
    "clock": ("-e cpu-clock", "recurse-nofp", 4),
}


@pytest.fixture(scope="module")
def out(guest, tmp_path_factory):
    """The first run under hprofd takes what is done once for each program and library."""
    files = tmp_path_factory.mktemp("workloads")
    (files / "wrapper").write_text(bench.WRAPPER)
    script = ["insmod hprof.ko backend=native", f"sleep {bench.SETTLE_SECONDS}"]
    for name, (options, workload, percent) in CASES.items():
        bench.build_workload(workload, files)
        script.append(f"""
            sh wrapper {workload} {percent} > out/{name}.alone
            hprofd --system-wide {options} -c {PERIOD} -o out/{name}.hprof -- sh -c '
                sh wrapper {workload} {WARM_UP_PERCENT} && sh wrapper {workload} {percent}
            ' > out/{name}.log""")
    return guest(support.Machine("arm64", "6.12"), "\n".join(script), native=True, icount=0, cpus=1,
                 add=[*files.iterdir(), bench.HERE / "mixed.sql"]).out


def cost(out, name):
    [alone] = bench.numbers("elapsed", (out / f"{name}.alone").read_text())
    warm_up, elapsed = bench.numbers("elapsed", (out / f"{name}.log").read_text())
    info = support.info(out / f"{name}.hprof")
    # Dropping samples would make them look cheap.
    assert not any(info["ledger"]["lost"].values())
    assert info["samples"] > (warm_up + elapsed) / PERIOD
    return (elapsed - alone) / (elapsed / PERIOD)


def check(instructions, baseline):
    print(f"{instructions:,.0f} instructions a sample, against {baseline:,}")
    assert instructions <= (1 + TOLERANCE) * baseline, "a sample has become dearer"


@pytest.mark.parametrize("name", BASELINES)
def test_a_sample_costs_no_more_than_it_did(out, name):
    check(cost(out, name), BASELINES[name])


def test_those_stacks_are_whole(out):
    assert bench.whole_stacks(out / "stacks.hprof", CASES["stacks"][1]) > 0.99


def test_a_dearer_sample_is_caught(out):
    instructions = cost(out, "clock")
    with pytest.raises(AssertionError, match="dearer"):
        check(instructions, BASELINES["flat"])
