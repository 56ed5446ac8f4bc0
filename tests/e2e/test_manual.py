# SPDX-License-Identifier: GPL-2.0-only
"""Man pages, completion and --version, for every command that the programs' help names."""

import os
import pty
import re
import subprocess

import pytest

import support
from installing import VERSION


@pytest.fixture(scope="module")
def helps():
    return support.all_helps()


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    path = tmp_path_factory.mktemp("share")
    support.run(support.ROOT / "scripts/write-manual", support.BUILD / "bin", path, VERSION)
    return path


@pytest.fixture
def place(tmp_path):
    (tmp_path / "run.data").touch()
    (tmp_path / "runs").mkdir()
    return tmp_path


def test_every_command_tells_the_version(helps):
    for name in helps:
        said = support.run(*name.split(), "--version").stdout
        assert said == f"{name.split()[0]} {VERSION}\n"


def test_every_page_has_all_the_words_of_the_help_and_no_warning(helps, share):
    pages = {path.stem: path for path in share.glob("man/man1/*.1")}
    assert set(pages) == {name.replace(" ", "-") for name in helps}
    for name, text in helps.items():
        result = support.run("groff", "-man", "-ww", "-Tascii", "-rLL=200n", "-P-cbou",
                             pages[name.replace(" ", "-")])
        assert not result.stderr
        words = {word.rstrip(":") for word in text.split()} - {"Usage", "or", "Options"}
        assert not words - {word.rstrip(":") for word in result.stdout.split()}, name


def complete_in_bash(share, place, *lines):
    script = f"""source '{share}/completion.bash'
        for line; do
            read -ra COMP_WORDS <<< "${{line//=/ = }}"
            [[ $line != *' ' ]] || COMP_WORDS+=('')
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _hprof
            echo "${{COMPREPLY[*]}}"
        done"""
    result = support.run("bash", "-c", script, "bash", *lines, cwd=place)
    assert not result.stderr
    return [set(line.split()) for line in result.stdout.splitlines()]


def test_bash_offers_every_command_and_every_flag(helps, share, place):
    names = [name for name in helps if " " in name]
    for name, offered in zip(names, complete_in_bash(share, place, *names), strict=True):
        assert name.split()[-1] in offered
    answers = complete_in_bash(share, place, *(f"{name} -" for name in helps))
    for (name, text), offered in zip(helps.items(), answers, strict=True):
        listed = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(?![\w[-]*\])", text, re.MULTILINE)
        assert {flag for pair in listed for flag in pair if flag} | {"--help"} <= offered, name


@pytest.mark.parametrize("line, expected", [
    ("hprof rec", "record"),
    ("hprof record --source ", "auto module perf signal"),
    ("hprof record --source=s", "signal"),
    ("hprof record -g --off", "--off-cpu"),
    ("hprof record -F ", ""),
    ("hprof record -- hprof-anno", "hprof-annotate"),
    ("hprof report ru", "run.data runs"),
    ("hprof report --sysroot ru", "runs"),
    ("hprof report --no-i", "--no-idle"),
    ("hprof report --sort image,fu", "image,function"),
    ("hprof export --format s", "speedscope svg"),
    ("hprof diff a --v", "--version --vs"),
    ("hprof control socket sn", "snapshot"),
    ("hprof-annotate -M ", "att intel"),
])
def test_bash_offers_values(share, place, line, expected):
    assert complete_in_bash(share, place, line) == [set(expected.split())]


def test_zsh_completes_at_its_prompt(share, place):
    (place / "_hprof").write_text((share / "completion.zsh").read_text())
    (place / ".zshrc").write_text(f"""fpath=('{place}' $fpath)
        autoload -U compinit && compinit -u -D
        show() {{ print -r -- "$BUFFER" >> typed; BUFFER= }}
        zle -N show && bindkey -e && bindkey '^G' show
        zle-line-init() {{ print -n READY }} && zle -N zle-line-init""")
    lines = {"hprof rec": "hprof record", "hprofd --off": "hprofd --off-cpu",
             "hprof record --source=si": "hprof record --source=signal",
             "hprof report -s image,fu": "hprof report -s image,function",
             "hprof report run.": "hprof report run.data",
             "hprof control socket sn": "hprof control socket snapshot",
             "hprof record -- hprof expo": "hprof record -- hprof export"}
    ours, theirs = pty.openpty()
    variables = {"ZDOTDIR": str(place), "TERM": "xterm", "PATH": os.environ["PATH"]}
    with subprocess.Popen(["setsid", "--ctty", "timeout", "--foreground", "--signal=KILL",
                           str(support.TIMEOUT_SECONDS), "zsh", "--no-globalrcs", "-i"],
                          stdin=theirs, stdout=theirs, stderr=theirs, cwd=place, env=variables):
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal, pytest.raises(OSError):
            seen = b""
            while b"READY" not in seen:
                seen += terminal.read(4096)
            terminal.write("".join(f"{line}\t\a" for line in lines).encode() + b"exit\n")
            while terminal.read(4096):
                pass
    assert [line.strip() for line in (place / "typed").read_text().splitlines()] == [
        *lines.values()]
