# SPDX-License-Identifier: GPL-2.0-only
"""Derived presets from the command line to the report, on a Skylake whose events count faults."""

import json
import platform

import pytest

import mock_sysfs
import support

pytestmark = [pytest.mark.usefixtures("perf_events"),
              pytest.mark.skipif(platform.machine() != "x86_64",
                                 reason="libpfm4 has no x86 tables")]

FAULTS = 200

# The sums of their factors. The first two share three terms, and the last subtracts.
PRESETS = {"PAPI_DP_OPS": 1 + 2 + 4 + 8, "PAPI_VEC_DP": 3, "PAPI_L2_DCM": 1 - 1}


@pytest.fixture(scope="module")
def run(program, tmp_path_factory):
    env = {**mock_sysfs.build(tmp_path_factory.mktemp("sysfs"), mock_sysfs.SERVER),
           "LIBPFM_FORCE_PMU": "skx",
           "LD_PRELOAD": str(program("faults_for_counters.c", "-shared", "-fPIC"))}

    def run_hprof(*arguments):
        return support.run("hprof", *arguments, "--source", "perf", "-e", ",".join(PRESETS),
                           program("fault_at.c"), FAULTS, env=env)

    return run_hprof


def test_presets_that_share_terms_each_get_their_sum(run, tmp_path):
    recording = tmp_path / "presets"
    run("record", "-c", 1, "-o", recording)
    totals = support.info(recording)["totals"]
    term = next(name for name in totals if name.endswith("#2"))
    for name, factor in PRESETS.items():
        assert totals[name] == factor * totals[term]
    for name in ("PAPI_DP_OPS", "PAPI_VEC_DP"):
        in_main = support.folded(recording, "-e", name)["fault_at", "main"]
        assert in_main / PRESETS[name] == pytest.approx(FAULTS, abs=2)


def test_stat_gives_the_same_sums(run):
    events = json.loads(run("stat", "--json").stderr)["events"]
    faults = events[0]["parts"][0]["value"]
    assert faults > FAULTS
    assert [event["value"] for event in events] == [factor * faults for factor in PRESETS.values()]


def test_top_takes_them_too(run):
    assert "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE" in run("top", "-c", 1).stdout
