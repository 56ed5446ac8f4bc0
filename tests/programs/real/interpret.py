# SPDX-License-Identifier: GPL-2.0-only
"""A mixed load for CPython: its compiler, its extension modules, and calls to and from C."""

import argparse
import ast
import decimal
import difflib
import hashlib
import inspect
import json
import pickle
import random
import re
import sys
import zlib


def tree(depth):
    return {"value": random.random(), "children": [tree(depth - 1) for _ in range(2 * (depth > 0))]}


def round_of_work(source):
    compile(ast.unparse(ast.parse(source)), "argparse", "exec")
    data = json.loads(json.dumps(tree(11)))
    hashlib.sha256(zlib.compress(pickle.dumps(data))).hexdigest()
    words = sorted(re.findall(r"\w+", source), key=lambda word: (len(word), word.lower()))
    difflib.SequenceMatcher(None, words[:1500], random.sample(words, 1500)).ratio()
    with decimal.localcontext(prec=500):
        sum(decimal.Decimal(number).sqrt() for number in range(200))


random.seed(1)
for _ in range(int(sys.argv[1])):
    round_of_work(inspect.getsource(argparse))
