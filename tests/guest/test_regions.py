# SPDX-License-Identifier: GPL-2.0-only
"""hprofd's samples carry their region, whether it starts after a program or before it."""

import pytest

import region_programs
import support
from readers import as_json

pytestmark = pytest.mark.slow

SCRIPT = r"""
insmod hprof.ko
mkdir -m 755 /tmp/job
cp phases libhprof.so.0 /tmp/job
job() { su nobody -c "LD_LIBRARY_PATH=/tmp/job /tmp/job/phases $*"; }
control() { hprof control --wait 600 /tmp/control "$@"; }

job late 7 > late.log &
late=$!
until grep -q inside late.log; do sleep 1; done
hprofd -a -e page-faults -c 1 --fixed-period --control /tmp/control -o out/run 2> out/said &
control status
wait $late
job pauses
hprof mark script -- sh -c 'LD_LIBRARY_PATH=/tmp/job /tmp/job/phases visits 3'
control stop
"""


def test_hprofd_finds_regions(guest, program):
    added = [region_programs.phases(program), support.BUILD / "lib/libhprof.so.0"]
    out = guest(support.Machine("x86_64", "6.1"), SCRIPT, add=added).out
    rows = {row["region"]: row
            for row in as_json("hprof", "report", "--regions", out / "run")["regions"]}
    assert rows["outer/inner/all/visit"]["visits"] == 7 and rows["outer/inner"]["weight"] >= 10
    assert rows["script/all/visit"]["visits"] == 3 and rows["script"]["weight"] > 0
    assert rows["all/unseen"]["weight"] >= 20
    assert "a recording of the whole machine ignores" in (out / "said").read_text()
