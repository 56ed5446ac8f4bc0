# SPDX-License-Identifier: GPL-2.0-only
"""Debian roots for installing in, and what any installed hprof must do there."""

import contextlib
import json
import shutil
import sys

import support

sys.path.append(str(support.ROOT / "scripts"))

from lab.root import Root  # noqa: E402

INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends"
QUERY = support.ROOT / "scripts/demo/query.sql"
SQLITE = "sqlite3 :memory:" + " '.read query.sql' 'DROP TABLE hits'" * 5
TRACE = "hprof record -q --trace -- hprof mark phase -- sqlite3 :memory: '.read query.sql'"
HOT = "sqlite3VdbeExec"


class Machine(Root):
    def sh(self, script, status=0):
        return support.run(*self.command(script), status=status, timeout=None)

    def as_user(self, script, status=0):
        """In /work, which has the query."""
        (self.path / "work/script").write_text(script)
        return self.sh("cd /work; HOME=/work setpriv --reuid=nobody --regid=nogroup "
                       "--clear-groups sh -e script", status)


@contextlib.contextmanager
def bare(directory):
    try:
        machine = Machine(directory)
        machine.sh(f"apt-get -qq update; {INSTALL} sqlite3; install -d -o nobody /work")
        shutil.copy(QUERY, directory / "work")
        yield machine
    finally:
        shutil.rmtree(directory)


def check_profile(run, command=SQLITE, hot=HOT):
    """`run` takes a script, and runs it where hprof and the program are installed."""
    run(f"hprof record --source signal -e cpu-clock -g -o real.data -- {command}")
    assert json.loads(run("hprof info --json real.data").stdout)["samples"] > 100
    stacks = support.parse_folded(run("hprof export --format folded real.data").stdout)
    whole = {stack: weight for stack, weight in stacks.items() if "__libc_start_main" in stack}
    assert sum(whole.values()) > 0.9 * sum(stacks.values())
    assert any(hot in stack for stack in whole)
    listing = run(f"hprof-annotate real.data {hot}").stdout
    assert hot in listing and listing.count(" mov") > 10
