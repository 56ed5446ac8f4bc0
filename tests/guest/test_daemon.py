# SPDX-License-Identifier: GPL-2.0-only
"""hprofd left running over the real module: rotated files and snapshots stand alone."""

import pytest

import support

pytestmark = pytest.mark.slow

SCRIPT = r"""
insmod hprof.ko
control() { hprof control --wait 600 /tmp/control "$@"; }
mkdir out/rotated out/phases

./shares 1000000 &
shares=$!
hprofd -a -g -F 200 --rotate 400ms --control /tmp/control -o out/rotated/ &
control status
su nobody -c 'hprof control /tmp/control stop' 2> out/nobody || true
until control status | grep -q 'files: \([3-9]\|..\)'; do sleep 1; done
control stop
wait $!
kill $shares

hprofd -a -e page-faults -c 1 --off-cpu --fixed-period --paused --control /tmp/control \
    -o out/phases/run &
touch_pages() { echo "$@" | ./touch_pages; }
control status
touch_pages second 100
control start
sleep 1000 &
touch_pages first 200
sleep 0.5
control snapshot
touch_pages second 300
control pause
touch_pages first 100
sleep 1
control stop
"""


@pytest.fixture(scope="module")
def out(guest, program):
    machine = support.Machine("arm64", "6.12")
    added = [program(source, arch=machine.arch) for source in ("shares.c", "touch_pages.c")]
    return guest(machine, SCRIPT, add=added, native=True).out


def weight_of(stacks, process, frame=""):
    return sum(weight for stack, weight in stacks.items()
               if stack[0] == process and stack[-1].startswith(frame))


def test_every_file_has_a_ledger_that_adds_up(out):
    files = [*(out / "rotated").iterdir(), *(out / "phases").iterdir()]
    assert len(files) >= 6
    for file in files:
        assert not support.run("hprof", "info", file).stderr
        info = support.info(file)
        ledger = info["ledger"]
        assert ledger["stored"] == info["samples"] and not ledger["lost"]["not_in_file"]
        assert ledger["overflows"] == (ledger["stored"] + ledger["coalesced"]
                                       + sum(ledger["lost"].values()))


def test_every_file_has_its_own_names(out):
    leaves = [{stack[-1] for stack in support.folded(file) if stack[0] == "shares"}
              for file in (out / "rotated").iterdir()]
    assert sum("sixty" in found for found in leaves) >= 2
    assert not any("[shares]" in found for found in leaves)


def test_only_the_owner_has_control(out):
    assert "no permission" in (out / "nobody").read_text()


def test_each_snapshot_has_exactly_its_phase(out):
    for name, expected in (("run.1", [200, 0]), ("run", [0, 300])):
        stacks = support.folded(out / "phases" / name, "-e", "page-faults")
        assert [weight_of(stacks, "touch_pages", f) for f in ("first", "second")] == expected


def test_a_wait_lasts_as_long_as_the_file_samples(out):
    info = support.info(out / "phases/run")
    waited = weight_of(support.folded(out / "phases/run", "-e", "off-cpu"), "sleep")
    assert info["paused_ns"] > 1e9
    assert waited == pytest.approx(info["duration_ns"] - info["paused_ns"], rel=0.05)
