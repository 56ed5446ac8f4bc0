# SPDX-License-Identifier: GPL-2.0-only
"""The line that says what a slow reader is doing: on a terminal, and gone before any output."""

import os
import select
import subprocess

import pytest

import support

PATIENCE_SECONDS = 120  # it only ends a hang
WIPE = "\r\033[K"


def read_until(fd, text=None):
    """What the terminal shows up to `text`, or until its last user has gone."""
    screen = ""
    while not text or text not in screen:
        assert select.select([fd], [], [], PATIENCE_SECONDS)[0], screen
        try:
            screen += os.read(fd, 4096).decode()
        except OSError:
            assert not text, screen
            break
    return screen


@pytest.mark.parametrize("pager", ["", "echo paging; sleep 0.6; cat"])
def test_progress_is_wiped_before_the_report(pager):
    """The input is held back until the line appears, so no step has to be slow."""
    ours, its = os.openpty()
    reader, writer = os.pipe()
    command = ["setsid", "--ctty", support.BUILD / "bin" / "hprof", "report", f"/dev/fd/{reader}"]
    process = subprocess.Popen(command, stdin=its, stdout=its, stderr=its, pass_fds=[reader],
                               env={**os.environ, "TERM": "xterm", "HPROF_PAGER": pager})
    os.close(its)
    os.close(reader)
    with open(writer, "w") as profile:
        screen = read_until(ours, "reading /dev/fd/")
        profile.write("main;work 3\n")
    screen += read_until(ours)
    os.close(ours)
    assert process.wait() == 0
    shown = screen.rpartition(WIPE)[2]
    assert shown.startswith("paging" if pager else "/dev/fd/")
    assert "work" in shown


def test_no_progress_without_a_terminal():
    result = support.run("sh", "-c", "(sleep 1.5; echo 'main;work 3') | hprof report -")
    assert "work" in result.stdout
    assert result.stderr == ""
