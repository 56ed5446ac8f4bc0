# SPDX-License-Identifier: GPL-2.0-only
"""The sampler inside the process on arm64, for a user without privilege."""

import pytest

import signal_jobs
import support

MACHINE = support.Machine("arm64", "6.1")

# perf_event_paranoid, hprof's options, what the note says, and the jobs that bear on arm64.
DRIVERS = {
    "events": (2, "", "by perf events", [
        "signals alternate-stack", "signals cramped-stack", "processes forks",
        "memory small-stack", "memory wild-stack", "memory loads-and-throws"]),
    "timers": (3, "", "CPU time by timers", [
        "waits never-interrupted", "processes starts-programs"]),
    "wall": (3, "-e wall", "wall time by timers", [
        "waits never-interrupted", "waits cancels-threads", "processes forks-slowly"]),
}
RUNS = [(driver, job) for driver, (*_, jobs) in DRIVERS.items() for job in jobs]


def name_of(driver, job):
    return f"{driver}-{job.split()[1]}"


@pytest.fixture(scope="module")
def out(guest, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signal") / "jobs"
    folder.mkdir()
    signal_jobs.build(program, folder, "arm64", "-mbranch-protection=standard")
    script = "chmod -R a+rwX jobs out; cd jobs\n"
    for driver, job in RUNS:
        paranoid, options, *_ = DRIVERS[driver]
        stem = f"../out/{name_of(driver, job)}"
        script += (f"sysctl -qw kernel.perf_event_paranoid={paranoid}\n"
                   f"su nobody -c 'hprof record --source signal -g -F 1000 {options} "
                   f"-o {stem}.hprof -- ./{job} && echo passed' > {stem}.log 2>&1 || true\n")
    return guest(MACHINE, script, add=[folder], icount=3,
                 **{"cpu-model": "max,pauth-impdef=on", "no-module": True}).out


@pytest.mark.parametrize("driver, job", RUNS, ids=[f"{MACHINE}-{name_of(*run)}" for run in RUNS])
def test_the_job_is_unharmed_and_sampled(driver, job, out):
    said = (out / f"{name_of(driver, job)}.log").read_text()
    assert said.endswith("passed\n") and DRIVERS[driver][2] in said, said
    signal_jobs.check(job, out / f"{name_of(driver, job)}.hprof")
