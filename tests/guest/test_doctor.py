# SPDX-License-Identifier: GPL-2.0-only
"""hprof list and hprof doctor on an arm64 PMU that the module owns, and Arm's presets."""

import json

import pytest

import presets
import support

MACHINE = support.Machine("arm64", "6.12")
PMUS = presets.pmus(MACHINE.arch)


@pytest.fixture(scope="module")
def results(guest):
    script = f"""
        cd out
        for pmu in {' '.join(PMUS)}; do
            LIBPFM_FORCE_PMU=$pmu hprof list --json preset > $pmu
        done
        insmod ../hprof.ko
        hprof doctor --json > root
        echo 3 > /proc/sys/kernel/perf_event_paranoid
        su nobody -c 'hprof doctor --json' > nobody
        hprof list --json 'PAPI_TOT_*' > list
        hprof list --json 'LLC-stores' > absent
        hprof doctor --self-test --json > self-test || true
        LIBPFM_FORCE_PMU=arm_n1 hprof record -e PAPI_TOT_CYC,inst_retired:u,cs -o /tmp/names sleep 1
        hprof info --json /tmp/names > names
    """
    # QEMU tells of an overflow of instructions:u only at the next tick or system call. The faster
    # the guest, the more of them fall on the workload's calls: at icount=3, nearly the 10% allowed.
    out = guest(MACHINE, script, native=True, icount=4).out
    return {path.name: json.loads(path.read_text()) for path in out.iterdir()}


def findings(result):
    return {finding["topic"]: finding for finding in result["findings"]}


@pytest.mark.parametrize("pmu", PMUS)
def test_libpfm4_encodes_every_term_of_every_preset(results, pmu):
    presets.check(pmu, results[pmu])


def test_the_doctor_names_the_backend_and_the_holder(results):
    found = findings(results["root"])
    assert found["pmu"]["text"].endswith("through: module")
    assert found["pmu_holder"]["text"].startswith("hprof ")
    assert found["backend"]["text"].startswith("native: ")
    assert found["virtual_machine"]["status"] == "note"
    assert "libc6-dbg" in found["libc_symbols"]["fix"]


def test_the_doctor_tells_a_user_what_is_in_the_way(results):
    found = findings(results["nobody"])
    assert "run as root" in found["module"]["fix"]
    assert "perf_event_paranoid=2" in found["perf"]["fix"]
    assert "kptr_restrict=0" in found["kptr_restrict"]["fix"]
    assert "the module is loaded" in found["pmu_holder"]["text"]
    assert found["signal"]["status"] == "ok"


def test_the_list_has_what_the_module_accepts(results):
    sources = {event["name"]: event["sources"] for event in results["list"]["events"]}
    assert sources["PAPI_TOT_CYC"] == sources["PAPI_TOT_INS"] == ["module"]
    assert results["absent"]["events"][0]["sources"] == []


def test_presets_and_vendors_names_are_sampled(results):
    totals = results["names"]["totals"]
    assert list(totals) == ["PAPI_TOT_CYC", "INST_RETIRED:u", "context-switches"]
    assert all(totals.values())


def test_the_native_backend_passes_the_self_test(results):
    checks = results["self-test"]["checks"]
    assert results["self-test"]["passed"], checks
    assert [(check["backend"], check["result"]) for check in checks
            if check["source"] == "module"] == [("native", "passed")] * 3
    assert [check["result"] for check in checks if check["source"] == "perf"] == [
        "passed", "skipped", "skipped"]
