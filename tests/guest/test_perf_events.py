# SPDX-License-Identifier: GPL-2.0-only
"""The perf source where it needs another machine: an arm64 PMU, and other kernel settings."""

import shlex

import pytest

import stack_kinds
import support

MACHINE = support.Machine("arm64", "6.1")
KINDS = [kind for kind in stack_kinds.KINDS
         if kind.name in ("pauth", "pauth-prologues", "plt", "signal-frames")]
RECORD = "hprof record --source perf"


@pytest.fixture(scope="module")
def out(guest, tmp_path_factory):
    root = tmp_path_factory.mktemp("perf") / "kinds"
    assert not stack_kinds.build(KINDS, root, MACHINE.arch)
    stacks = "\n".join(
        f"(cd kinds/{kind}; su nobody -c "
        + shlex.quote(f"{RECORD} -g -F 1000 --embed -o /lab/out/{kind} -- {kind.command}") + ")"
        for kind in KINDS)
    script = f"""
        chmod -R a+rwX /lab
        cd /proc/sys/kernel
        echo 3 > perf_event_paranoid
        su nobody -c '{RECORD} -o /lab/out/refused -- true' 2> /lab/out/refusal || true

        echo 100 > perf_event_max_sample_rate
        {RECORD} -o /lab/out/limited -- true 2> /lab/out/limit
        {RECORD} -e cycles -c 200000 -o /lab/out/throttled -- \\
            /lab/kinds/plt/plt 2> /lab/out/throttling

        # The emulator's interrupts are so slow that the kernel would lower the rate.
        echo 100000 > perf_event_max_sample_rate
        echo 0 > perf_cpu_time_max_percent
        echo 2 > perf_event_paranoid
        cd /lab
        export STACKS_TURN_MS=150
        {stacks}
    """
    return guest(MACHINE, script, add=[root],
                 **{"cpu-model": "max,pauth-impdef=on", "no-module": True}).out


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_cycles_give_whole_stacks_without_privilege(out, kind):
    assert list(support.info(out / kind.name)["totals"]) == ["cycles"]
    kind.check(support.folded(out / kind.name))


def test_debians_default_is_refused_with_the_sysctl(out):
    assert "sysctl kernel.perf_event_paranoid=2" in (out / "refusal").read_text()


def test_a_rate_above_the_kernels_limit_is_lowered_and_said(out):
    assert "at 100 Hz" in (out / "limit").read_text()


def test_throttling_is_said_and_its_loss_is_unknown(out):
    assert "throttled cycles" in (out / "throttling").read_text()
    assert support.info(out / "throttled")["ledger"]["lost"]["throttled"] is None
