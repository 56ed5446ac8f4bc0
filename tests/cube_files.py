# SPDX-License-Identifier: GPL-2.0-only
"""Small CUBE4 profiles, and a reader for hprof's own."""

import collections
import dataclasses
import io
import struct
import tarfile
import xml.etree.ElementTree as ElementTree
import zlib

# Preorder, children-first, breadth-first and the IDs all number this tree differently.
TREE = ("main", [("a", [("b", [("c", [])]), ("d", [])]), ("e", [("f", [])])])
PREORDER = "main a b c d e f".split()
CHILDREN_FIRST = "main a e b d c f".split()
BY_ID = "f e d c b a main".split()
ORDERS = {"EXCLUSIVE": PREORDER, "INCLUSIVE": CHILDREN_FIRST, "SIMPLE": BY_ID}
STACKS = {"main": "main", "a": "main;a", "b": "main;a;b", "c": "main;a;b;c", "d": "main;a;d",
          "e": "main;e", "f": "main;e;f"}
# What each function spent itself, by location: rank 0 has two threads, and rank 1 has one.
OWN = {"main": [1, 0, 2], "a": [3, 4, 5], "b": [0, 0, 0], "c": [6, 7, 8], "d": [9, 0, 0],
       "e": [10, 11, 12], "f": [0, 13, 14]}
PACKING = {"DOUBLE": "d", "FLOAT": "d", "MINDOUBLE": "d", "INTEGER": "q", "UINT64": "Q",
           "INT64": "q", "UINT32": "I", "INT32": "i", "UINT16": "H", "INT16": "h", "UINT8": "B",
           "INT8": "b"}

# The locations come out of order, as they do when a node's ranks are not consecutive.
SYSTEM = """<system><systemtreenode Id="0"><name>node</name><class>node</class>
<locationgroup Id="1"><name>MPI Rank 1</name><rank>1</rank><type>process</type>
<location Id="2"><name>Master thread</name><rank>0</rank><type>thread</type></location>
</locationgroup><locationgroup Id="0"><name>MPI Rank 0</name><rank>0</rank><type>process</type>
<location Id="0"><name>Master thread</name><rank>0</rank><type>thread</type></location>
<location Id="1"><name>OMP thread 1</name><rank>1</rank><type>thread</type></location>
</locationgroup></systemtreenode></system>"""


@dataclasses.dataclass
class Metric:
    name: str = "visits"
    kind: str = "EXCLUSIVE"
    dtype: str = "UINT64"
    unit: str = "occ"
    own: dict = dataclasses.field(default_factory=lambda: OWN)  # None for no data
    children: tuple = ()

    def row(self, function):
        if self.kind != "INCLUSIVE":
            return self.own[function]
        below = [self.own[name] for name in STACKS if function in STACKS[name].split(";")]
        return [sum(column) for column in zip(*below)]

    def pack(self, value, endian):
        if self.dtype == "TAU_ATOMIC":
            return struct.pack(f"{endian}I4d", 77, 88, 99, value, 111)
        return struct.pack(endian + PACKING[self.dtype], value)

    def files(self, endian, compressed, dense):
        rows = {number: b"".join(self.pack(value, endian) for value in self.row(function))
                for number, function in enumerate(ORDERS[self.kind])
                if dense or any(self.row(function))}
        index = b"CUBEX.INDEX" + struct.pack(f"{endian}IHB", 1, 0, 3 if dense else 1)
        if not dense:
            index += struct.pack(f"{endian}{len(rows) + 1}I", len(rows), *rows)
        if not compressed:
            return index, b"CUBEX.DATA" + b"".join(rows.values())
        table = streams = b""
        for number, row in enumerate(rows.values()):
            stream = zlib.compress(row)
            table += struct.pack(f"{endian}3Q", number * len(row), len(streams), len(stream))
            streams += stream
        return index, b"ZCUBEX.DATA" + struct.pack(f"{endian}Q", len(rows)) + table + streams


def call_paths(node):
    name, children = node
    return (f'<cnode id="{BY_ID.index(name)}" calleeId="{PREORDER.index(name)}">'
            f'{"".join(map(call_paths, children))}</cnode>')


def members(*metrics, endian="<", compressed=False, dense=False):
    files, ids = {}, iter(range(1000))

    def define(metric):
        number = next(ids)
        if metric.own:
            files[f"{number}.index"], files[f"{number}.data"] = metric.files(endian, compressed,
                                                                             dense)
        return (f'<metric id="{number}" type="{metric.kind}"><uniq_name>{metric.name}</uniq_name>'
                f"<dtype>{metric.dtype}</dtype><uom>{metric.unit}</uom>"
                f'{"".join(map(define, metric.children))}</metric>')

    regions = "".join(f'<region id="{number}" mod="app.c" begin="{10 * number + 1}" end="-1">'
                      f"<name>{name}</name></region>" for number, name in enumerate(PREORDER))
    files["anchor.xml"] = (
        f'<?xml version="1.0"?>\n<cube version="4.4"><attr key="Creator" value="Score-P 8"/>'
        f'<metrics>{"".join(map(define, metrics or [Metric()]))}</metrics>\n'
        f"<program>{regions}{call_paths(TREE)}</program>{SYSTEM}</cube>").encode()
    return files


def tar(files, wrong_checksums=False):
    """As Cube writes it, with an empty block behind a member that fills its last one."""
    whole = b""
    for name, data in files.items():
        member = tarfile.TarInfo(name)
        member.size = len(data)
        header = member.tobuf(tarfile.USTAR_FORMAT)
        whole += header[:148] + b"000001" + header[154:] if wrong_checksums else header
        whole += data + bytes(512 - len(data) % 512)
    return whole + bytes(1024)


def read(data):
    """The anchor, and for each metric its values by call path and location. Only as exported."""
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    anchor = ElementTree.fromstring(files["anchor.xml"])
    names = {region.get("id"): region.findtext("name") for region in anchor.iter("region")}
    (root,) = anchor.find("program").findall("cnode")
    paths = {root: (names[root.get("calleeId")],)}
    for node in root.iter("cnode"):
        paths.update({child: (*paths[node], names[child.get("calleeId")]) for child in node})
    preorder, columns = list(root.iter("cnode")), len(list(anchor.iter("location")))
    metrics = collections.defaultdict(dict)
    for metric in anchor.iter("metric"):
        if f"{metric.get('id')}.index" not in files:
            continue
        index, rows = (files[f"{metric.get('id')}.{part}"] for part in ("index", "data"))
        values = struct.iter_unpack(f"={columns}{PACKING[metric.findtext('dtype')]}", rows[10:])
        for (number,), row in zip(struct.iter_unpack("=I", index[22:]), values, strict=True):
            metrics[metric.findtext("uniq_name")][paths[preorder[number]]] = list(row)
    return anchor, metrics
