# SPDX-License-Identifier: GPL-2.0-only
"""`hprof record` under an interactive shell: Ctrl-C, Ctrl-Z, and commands that suspend."""

import os
import pathlib
import select
import subprocess
import time

import pytest

import support

# It only ends a hang.
PATIENCE_SECONDS = 120
RECORD = "hprof record -q --source signal -F 100 --"


class Terminal:
    def __init__(self, fd):
        self.fd, self.unread = fd, ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read_until(self, text):
        while text not in self.unread:
            assert select.select([self.fd], [], [], PATIENCE_SECONDS)[0], (text, self.unread)
            self.unread += os.read(self.fd, 4096).decode(errors="replace")
        before, _, self.unread = self.unread.partition(text)
        return before

    def answer(self, keys):
        self.type(keys)
        return self.read_until("prompt>")


@pytest.fixture
def terminal(tmp_path):
    ours, its = os.openpty()
    environment = {**os.environ, "PS1": "prompt>", "TERM": "dumb", "HISTFILE": os.devnull,
                   "PATH": f"{support.BUILD / 'bin'}:{os.environ['PATH']}"}
    shell = subprocess.Popen(["env", "--default-signal", "setsid", "--ctty", "bash", "--norc",
                              "--noediting", "-i"],
                             stdin=its, stdout=its, stderr=its, cwd=tmp_path, env=environment)
    os.close(its)
    terminal = Terminal(ours)
    terminal.read_until("prompt>")
    yield terminal
    os.close(ours)
    shell.kill()
    shell.wait()


def test_ctrl_c_ends_a_script_and_leaves_a_whole_file(terminal, tmp_path):
    (tmp_path / "script").write_text(f"{RECORD} sh -c 'echo begun; exec cat'; echo went on\n")
    terminal.type("bash script\n")
    terminal.read_until("begun")
    assert "went on" not in terminal.answer("\x03")
    assert not support.run("hprof", "info", tmp_path / "hprof.data").stderr


def wait_until_stopped(pid):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while "\nState:\tT" not in pathlib.Path(f"/proc/{pid}/status").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_ctrl_z_and_fg(terminal):
    terminal.type(f"{RECORD} sh -c 'echo $$ $((6 * 7))nd; read status; exit $status'\n")
    command = int(terminal.read_until(" 42nd").split()[-1])
    assert "Stopped" in terminal.answer("\x1a")
    # The shell waits only for the recorder. Until the command stops, its read() may take a key.
    wait_until_stopped(command)
    terminal.answer("fg\n9\n")
    assert "status 9" in terminal.answer("echo status $?\n")


@pytest.mark.parametrize("shell, signal", [("sh", "TSTP"), ("sh", "STOP"), ("sh -i", "STOP")])
def test_a_command_that_suspends_itself_gives_the_terminal_back(terminal, shell, signal):
    script = f"kill -{signal} $$; read status; exit $status"
    assert "Stopped" in terminal.answer(f"{RECORD} {shell} -c '{script}'\n")
    terminal.answer("fg\n9\n")
    assert "status 9" in terminal.answer("echo status $?\n")


def test_a_script_is_not_left_waiting_for_a_stopped_recorder(terminal, tmp_path):
    job = "(sleep 0.5; while kill -CONT $$; do sleep 0.1; done) & kill -STOP $$; kill $!"
    (tmp_path / "script").write_text(f"{RECORD} sh -c '{job}'; echo went on\n")
    assert "went on" in terminal.answer("bash script\n")
