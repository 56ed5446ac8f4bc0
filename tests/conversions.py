# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of pprof, folded stacks, callgrind and IgProf share."""

import codecs
import collections
import json

import support

AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "blanks": lambda text: ("\n" + text.replace("\n", " \t\n\n  ")).encode(),
}


def saved(folder, contents, name="input"):
    path = folder / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def export(path, kind, out, *options):
    support.run("hprof", "export", "--format", kind, "-o", out, *options, path)
    return out


def stacks(path, *options):
    """Weights by the text of a folded stack."""
    return {";".join(stack): weight for stack, weight in support.folded(path, *options).items()}


def rows(path, keys, *options):
    result = support.run("hprof", "report", "--json", "--percent-limit", "0", "-s", keys, *options,
                         path)
    return json.loads(result.stdout)["events"][0]["rows"]


def notes(path):
    return "\n".join(support.info(path)["notes"])


def refusal(path):
    result = support.run("hprof", "info", path, status=None)
    assert result.returncode > 0 and not result.stdout and str(path) in result.stderr, result
    return result.stderr


def self_and_total(weights):
    """By function, from weights by stack. Recursion counts once."""
    own, total = collections.Counter(), collections.Counter()
    for stack, weight in weights.items():
        names = stack.split(";")
        own[names[-1]] += weight
        total.update(dict.fromkeys(names, weight))
    return own, total
