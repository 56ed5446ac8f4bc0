# SPDX-License-Identifier: GPL-2.0-only
"""hprof top as text, and on a pseudo-terminal."""

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import termios

import pytest

import support

pytestmark = pytest.mark.usefixtures("perf_events")

HPROF = support.BUILD / "bin" / "hprof"
QUICKLY = ("-d", "0.1", "-e", "cpu-clock")
ENTER, LEAVE, HOME, END = "\x1b[?1049h", "\x1b[?1049l", "\x1b[H", "\x1b[J"
FOREVER = 600_000

# It only ends a hang.
PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def shares(program):
    return program("shares.c")


def pages(text):
    return re.split(r"^(?=cpu-clock, )", text, flags=re.MULTILINE)[1:]


def rows(page):
    """The percentages of each row, by its last word."""
    return {line.split()[-1]: [float(share) for share in re.findall(r"([\d.]+)%", line)]
            for line in page.splitlines()[5:] if "%" in line}


class Terminal:
    def __init__(self, *command):
        self.fd, self.its = os.openpty()
        self.resize(24, 100)
        self.settings, self.unread = termios.tcgetattr(self.its), ""
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", "PS1": "prompt>",
                       "HISTFILE": os.devnull}
        self.process = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", *map(str, command)], stdin=self.its,
            stdout=self.its, stderr=self.its, env=environment)

    def resize(self, lines, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read_until(self, text):
        while text not in self.unread:
            assert select.select([self.fd], [], [], PATIENCE_SECONDS)[0], (text, self.unread)
            self.unread += os.read(self.fd, 65536).decode(errors="replace")
        before, _, self.unread = self.unread.partition(text)
        return before

    def page_where(self, holds):
        for _ in range(10 * PATIENCE_SECONDS):
            page = self.read_until(END).rpartition(HOME)[2].replace("\x1b[K", "").replace("\r", "")
            if holds(page):
                return page
        pytest.fail(page)

    def page_with(self, text, keys=""):
        self.type(keys)
        return self.page_where(lambda page: text in page)

    def is_as_it_was(self):
        return termios.tcgetattr(self.its) == self.settings


@pytest.fixture
def terminal():
    opened = []

    def start(*command):
        opened.append(Terminal(*command))
        return opened[-1]

    yield start
    for each in opened:
        os.close(each.fd)
        os.close(each.its)
        each.process.wait(PATIENCE_SECONDS)


def test_shares_and_totals_and_no_file(shares, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    result = support.run("hprof", "top", *QUICKLY, "--window", "100", "--children", shares, 600,
                         cwd=tmp_path, env=env)
    last = pages(result.stdout)[-1]
    table = rows(last)
    for function, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        assert table[function][0] / sum(table[name][0] for name in ("sixty", "thirty", "ten")) \
            == pytest.approx(share / 100, abs=0.06)
    assert table["main"][0] < 5 and table["main"][1] >= table["sixty"][1] + table["thirty"][1]
    assert list(table).index("main") < list(table).index("sixty")
    assert re.search(r" lost.* [\d,]+ stored since the start", last)
    assert not list(tmp_path.iterdir())


def test_iterations_end_the_command(shares):
    text = support.run("hprof", "top", *QUICKLY, "-n", 3, "-E", 1, shares, FOREVER).stdout
    assert [len(rows(page)) <= 1 for page in pages(text)] == [True] * 3


def test_a_process_by_thread_until_it_ends(shares):
    with subprocess.Popen([shares, str(FOREVER)]) as process, \
            subprocess.Popen([HPROF, "top", *QUICKLY, "-s", "tid", "-p", str(process.pid)],
                             stdout=subprocess.PIPE, text=True) as top:
        row = next(line for line in top.stdout if line.endswith("shares\n"))
        process.kill()
        top.stdout.read()
    assert row.split()[2:] == [str(process.pid)] * 2 + ["shares"] * 2
    assert top.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="the whole machine takes root")
def test_the_default_is_the_whole_machine():
    assert "the whole machine" in support.run("hprof", "top", *QUICKLY, "-F", 50, "-n", 1).stdout


def test_the_commands_status_and_a_closed_pipe(shares):
    support.run("hprof", "top", "sh", "-c", "exit 5", status=5)
    assert "not found" in support.run("hprof", "top", "no-such-command", status=127).stderr
    result = support.run("bash", "-c", f"set -o pipefail; hprof top -d 0.1 {shares} {FOREVER} "
                                       "2>&1 | head -1")
    assert result.stdout.count("\n") == 1


def test_keys_and_resizing(terminal, shares):
    top = terminal(HPROF, "top", *QUICKLY, "-e", "faults", "--half-life", 10, "-g", shares, FOREVER)
    top.page_where(lambda page: {"sixty", "thirty"} <= rows(page).keys())
    top.page_with("*Total", "t")
    assert list(rows(top.page_with("with 'THIRTY'", "/THIRTYx\x7f\n"))) == ["thirty"]
    assert "shares" in rows(top.page_with("TID", "\x1b4"))
    top.page_with("page-faults (event 2 of 2)", "e")
    top.page_with("this help", "?")
    paused = rows(top.page_with("PAUSED", "xe1 "))
    assert [rows(top.page_with("PAUSED")) for _ in range(3)] == [paused] * 3

    top.resize(9, 30)
    small = top.page_where(lambda page: len(page.splitlines()) == 9)
    assert max(map(len, small.splitlines())) < 30 and " lost" in small
    top.resize(1, 1)
    top.page_where(lambda page: not page)
    top.type("q")
    top.read_until(LEAVE)
    assert top.process.wait() == 0 and top.is_as_it_was()


def test_names_and_output_stay_text_while_the_view_is_up(terminal, shares, tmp_path):
    program = shutil.copy(shares, tmp_path / "\x1b]0;x\x07")
    support.run("objcopy", "--redefine-sym", "sixty=six\x1b[2Jty", program)
    script = f"printf 'said \\033[31m\\n'; exec \"$0\" {FOREVER}"
    top = terminal(HPROF, "top", *QUICKLY, "sh", "-c", script, program)
    page = top.page_where(lambda page: "six" in page and "said" in page)
    assert all(text in page for text in (r"six\x1b[2Jty", r"\x1b]0;x\x07", r"said \x1b[31m"))
    assert "\x1b" not in page
    top.type("q")
    top.read_until(LEAVE)
    top.read_until("said \x1b[31m")


def test_a_command_that_ends_leaves_its_last_page(terminal, shares):
    top = terminal(HPROF, "top", "-e", "cpu-clock", "sh", "-c", f"{shares} 100; cat; exit 4")
    top.read_until("sixty")
    assert top.process.wait() == 4 and top.is_as_it_was()


@pytest.mark.parametrize("ending", ["ctrl-c", signal.SIGTERM, signal.SIGHUP, signal.SIGABRT])
def test_every_end_restores_the_terminal(terminal, ending):
    top = terminal("prlimit", "--core=0", HPROF, "top", *QUICKLY, "sleep", 600)
    top.page_with("q quit")
    assert not top.is_as_it_was()
    if ending == "ctrl-c":
        top.type("\x03")
    else:
        top.process.send_signal(ending)
    top.read_until(LEAVE)
    top.process.wait()
    assert top.is_as_it_was()


def test_ctrl_z_and_fg(terminal):
    shell = terminal("bash", "--norc", "--noediting", "-i")
    shell.type(f"{HPROF} top {' '.join(QUICKLY)} sleep 600\n")
    shell.page_with("q quit")
    shell.type("\x1a")
    assert LEAVE in shell.read_until("Stopped") and shell.is_as_it_was()
    shell.type("fg\n")
    shell.read_until(ENTER)
    shell.page_with("PAUSED", "p")
    shell.type("q")
    shell.read_until(LEAVE)
    shell.type("echo status $?; exit\n")
    shell.read_until("status 0")


@pytest.mark.parametrize("arguments, advice", [
    ("-d 1ms", "0.1 seconds"), ("-s line", "function, image"), ("-o file", "hprof top --help"),
    ("-z --half-life 1", "give --half-life"), ("--window 1d", "longer delay"), ("-n 0", "whole"),
    ("-a -p 1", "one of them"), ("-e cylces", "use cycles"), ("--source none", "auto, module"),
])
def test_wrong_usage(arguments, advice):
    said = support.run("hprof", "top", *arguments.split(), status=2).stderr
    assert advice in said and said.count("\n") == 1
