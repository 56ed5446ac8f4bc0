# SPDX-License-Identifier: GPL-2.0-only
"""The way from the module's thread ledgers, turns and data addresses to the reports."""

import pytest

import support
from readers import as_json

pytestmark = pytest.mark.slow

# Seven spellings of `instructions` share six counters. A stopped recorder lets a small ring fill.
SCRIPT = r"""
insmod hprof.ko backend=native
record() {
    name=$1; shift
    hprof record --source module -o "out/$name" "$@"
}
record faults -e page-faults:u -c 1 --data -- ./data_pages > out/regions
record waits --off-cpu -- sleep 0.01
record alone -e instructions:u -c 1M -- ./shares 1000
record turns -e r8:u,r08:u,r008:u,r0008:u,r00008:u,r000008:u,r0000008:u -c 1M -- ./shares 1000
record losses -e page-faults:u -c 1 -m 256K -- \
    sh -c 'kill -STOP $PPID; for i in 1 2 3 4 5 6 7 8 9 10; do ./data_pages; done; kill -CONT $PPID'
"""


@pytest.fixture(scope="module")
def out(guest, program):
    programs = [program("data_pages.c", "-pthread", arch="arm64"),
                program("shares.c", arch="arm64")]
    return guest(support.Machine("arm64", "6.12"), SCRIPT, add=programs, native=True, icount=3).out


def threads_of(event):
    return [thread for process in event["processes"] for thread in process["threads"]]


def test_every_fault_has_its_address_and_its_thread(out):
    written, read = (out / "regions").read_text().split()
    [event] = as_json("hprof", "report", out / "faults", "--data", "64M")["events"]
    assert [(row["address"], row["samples"]) for row in event["data"][:2]] == [
        (read, 500), (written, 300)]
    [faults], [_, waits] = (support.info(out / name)["events"] for name in ("faults", "waits"))
    assert [thread["thread"] for thread in threads_of(faults)] == ["reader", "data_pages"]
    assert all(thread["count"] == thread["samples"] for thread in threads_of(faults))
    assert {thread["count"] for thread in threads_of(waits)} == {None}


def test_scaled_values_estimate_the_whole_count(out):
    exact = support.info(out / "alone")["events"][0]
    events = support.info(out / "turns")["events"]
    assert not exact["scaled"] and len(events) == 7
    for event in events:
        assert event["scaled"] and event["running_percent"] == pytest.approx(100 * 6 / 7, abs=5)
        assert event["weight"] == pytest.approx(exact["ledger"]["count"], rel=0.05)
        assert event["processes"][0]["count"] == pytest.approx(exact["ledger"]["count"], rel=0.05)
    assert "(scaled)" in support.run("hprof-annotate", out / "turns").stdout


def test_each_thread_owns_its_losses(out):
    [event] = support.info(out / "losses")["events"]
    threads = threads_of(event)
    assert event["ledger"]["lost"]["ring_full"] > 0 and not any(event["unowned"]["lost"].values())
    assert sum(thread["ledger"]["overflows"] for thread in threads) == event["ledger"]["overflows"]
    assert all(thread["ledger"]["overflows"] == thread["count"] for thread in threads)
    readers = [thread for thread in threads if thread["thread"] == "reader"]
    assert len(readers) == 10 and all(500 <= thread["count"] < 520 for thread in readers)
    assert any(not thread["samples"] for thread in readers)
