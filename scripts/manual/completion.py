# SPDX-License-Identifier: GPL-2.0-only
"""Completion for bash and zsh: a table of the commands, in front of the code that reads it."""

import re
import shlex
from pathlib import Path

from .commands import Command, Option

FILE_VALUES = ("FILE", "OUT", "PATH", "LOCATION")


def _kind(option: Option) -> str:
    if option.choices:
        return " ".join(["words", *option.choices])
    if option.value == "DIR":
        return "directory"
    if option.value.rstrip("S") == "PID":
        return "process"
    return "file" if set(option.value.split("_")) & set(FILE_VALUES) else "other"


def _array(name: str, items: list[str]) -> str:
    return f"\t\t{name}=({' '.join(map(shlex.quote, items))})\n"


def _case(command: Command, describe: bool) -> str:
    def item(name: str, text: str) -> str:
        return f"{name}:{re.split('; ', text)[0]}" if describe and text else name

    options = command.options()
    return (f"\t{shlex.quote(command.name)})\n"
            + _array("flags", [item(option.flag, option.text) for option in options])
            + _array("values", [f"{each.flag} {_kind(each)}" for each in options if each.value])
            + _array("names", [item(row.term, row.text) for row in command.words()])
            + f"\t\tdispatches={'yes' if command.subcommands else ''}\n\t\t;;\n")


def script(shell: str, commands: list[Command]) -> str:
    cases = "".join(_case(command, describe=shell == "zsh") for command in commands)
    template = Path(__file__).with_name(f"completion.{shell}").read_text()
    return template.replace("\t# COMMANDS\n", cases)
