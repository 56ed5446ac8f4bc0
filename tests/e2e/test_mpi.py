# SPDX-License-Identifier: GPL-2.0-only
"""The MPI wrappers under real launchers, and hprof report --mpi of what they record."""

import collections
import csv
import io
import json
import re
import shutil
import sys
import types

import pytest

import mpi_jobs
import support
from mpi_jobs import MPICH, MPIS, OPEN_MPI
from region_programs import LINK
from second_reader import ENTER, SEND, Recording

SEND_DONE, RECEIVE_POSTED, RECEIVE, CANCELLED, COLLECTIVE_POSTED, COLLECTIVE = range(4, 10)
# Too few samples for the note that they fall short of the clock, which a busy machine may earn.
RECORD = ("hprof", "record", "-q", "-F", "1")
COUNTS = ("visits", "sent_bytes", "received_bytes")
LIBRARIES = support.BUILD / "lib/hprof"


@pytest.fixture(scope="module", params=MPIS, ids=str)
def mpi(request):
    return request.param.require()


@pytest.fixture
def ring(program):
    return OPEN_MPI.require().build(program, "mpi/ring.c")


def report(path, *options):
    return json.loads(support.run("hprof", "report", "--mpi", "--json", *options, path).stdout)


def matrix(summary):
    return {(one["from"], one["to"]): (one["messages"], one["bytes"]) for one in summary["matrix"]}


def totals(summary):
    return {one["call"]: tuple(one[key]["total"] for key in COUNTS) for one in summary["calls"]}


def ring_matrix(size):
    return {(rank, (rank + 1) % size): (1, 4 * rank + 4) for rank in range(size)}


def facts(recording, kind):
    return [fact[1:] for fact in recording.facts if fact[0] == kind]


@pytest.fixture(scope="module")
def everything(mpi, program, tmp_path_factory):
    """calls.c, with and without the recorder."""
    app, logs = mpi.build(program, "mpi/calls.c"), []
    for prefix in (), (*RECORD, "--trace", "--"):
        place = tmp_path_factory.mktemp("calls")
        result = mpi.run(3, *prefix, app, place, cwd=place)
        logs.append([[line.split() for line in (place / str(rank)).read_text().splitlines()]
                     for rank in range(3)])
    job = types.SimpleNamespace(plain=logs[0], logs=logs[1], path=place / "hprof.data",
                                result=result)
    job.ranks = [Recording(job.path / f"rank-{rank}.hprof") for rank in range(3)]
    job.calls, job.messages = [], collections.defaultdict(list)
    for rank, log in enumerate(job.logs):
        job.calls.append(collections.defaultdict(lambda: [0, 0, 0]))
        for kind, name, *figures in log:
            if kind in ("call", "bytes"):
                for i, figure in enumerate([kind == "call", *figures]):
                    job.calls[rank][name][i] += int(figure)
            elif kind == "message":
                job.messages[rank, int(name)].append(int(figures[0]))
    return job


def test_results_are_unchanged(everything):
    plain, recorded = ([[line for line in log if line[0] == "result"] for log in logs]
                       for logs in (everything.plain, everything.logs))
    assert recorded == plain and len(plain[0]) > 50
    assert "hprof" not in everything.result.stderr
    assert not any(rank.notes for rank in everything.ranks)
    assert not (everything.path / ".meeting").exists()


def test_each_rank_has_exactly_its_calls_and_bytes(everything):
    for recording, expected in zip(everything.ranks, everything.calls):
        found = collections.defaultdict(lambda: [0, 0, 0])
        for one in recording.sums:
            for i, figure in enumerate((one.visits, one.sent, one.received)):
                found["/".join(one.path)][i] += figure
        assert found == expected


def test_every_request_ends_once_and_every_message_arrives(everything):
    sent, received = collections.Counter(), collections.Counter()
    for rank, recording in enumerate(everything.ranks):
        begun, ended = [], []
        for event in (event for event in recording.trace if event.kind >= SEND):
            message = event.what
            if message.request:
                starts = event.kind in (SEND, RECEIVE_POSTED, COLLECTIVE_POSTED)
                (begun if starts else ended).append(message.request)
            if event.kind == SEND:
                sent[message.communicator, rank, message.peer, message.tag, message.sent] += 1
            elif event.kind == RECEIVE:
                key = message.communicator, message.peer, rank, message.tag, message.received
                received[key] += 1
        assert sorted(ended) == sorted(begun) == sorted(set(begun))
        assert sum(event.kind == CANCELLED for event in recording.trace) == 2
    assert sent == received
    assert sent.total() == sum(map(len, everything.messages.values()))


def test_members_agree_on_communicators_and_their_collectives(everything):
    members, names, sequences = {}, set(), collections.defaultdict(dict)
    for rank, recording in enumerate(everything.ranks):
        for identity, name, ranks in facts(recording, "communicator"):
            assert members.setdefault(identity, ranks) == ranks and rank in ranks
            names.add((name, *ranks))
        for event in recording.trace:
            if event.kind == COLLECTIVE:
                sequences[event.what.communicator].setdefault(rank, []).append(event.what.operation)
    for identity, by_rank in sequences.items():
        assert sorted(by_rank) == sorted(members[identity])
        assert len(set(map(tuple, by_rank.values()))) == 1
    assert {(b"MPI_COMM_WORLD", 0, 1, 2), (b"reversed", 2, 1, 0), (b"MPI_COMM_SELF", 1)} <= names
    # The world, three selves, two halves, and the nine that the program makes besides.
    assert len(members) == 15


def test_report_has_the_ranges_and_the_matrix(everything):
    summary = report(everything.path)
    assert matrix(summary) == {pair: (len(sizes), sum(sizes))
                               for pair, sizes in everything.messages.items()}
    assert {call["call"] for call in summary["calls"]} == set().union(*everything.calls)
    for call in summary["calls"]:
        times = [sum(one.time for one in rank.sums if one.path == (call["call"],))
                 for rank in everything.ranks]
        columns = zip(*(calls.get(call["call"], (0, 0, 0)) for calls in everything.calls))
        for key, values in zip(("time_ns", *COUNTS), (times, *columns)):
            found, mean, most = call[key], sum(values) / 3, max(values)
            assert found["total"] == sum(values)
            assert found["min"] == values[found["min_rank"]] == min(values)
            assert found["max"] == values[found["max_rank"]] == most
            assert found["mean"] == pytest.approx(mean)
            assert found["imbalance_percent"] == pytest.approx(mean and 100 - 100 * mean / most)
    assert not summary["warnings"]


def test_text_and_csv_agree_with_json(everything):
    def printed(*options):
        return support.run("hprof", "report", *options, everything.path).stdout

    summary = report(everything.path)
    for table in "ranks", "matrix":
        rows = csv.DictReader(io.StringIO(printed("--mpi", table, "--csv")))
        assert list(rows) == [{key: json.dumps(value).strip('"') for key, value in row.items()}
                              for row in summary[table]]
    rows = csv.DictReader(io.StringIO(printed("--mpi", "--csv")))
    assert {row["call"]: int(row["visits.total"]) for row in rows} == {
        name: figures[0] for name, figures in totals(summary).items()}
    assert re.findall(r"% +(MPI_\w+)", printed("--mpi=calls")) == list(totals(summary))
    grid = printed("--mpi").split("Messages")[1].replace(".", "0").splitlines()[1:4]
    assert [line.split()[2:] for line in grid] == [
        [str(len(everything.messages.get((sender, to), ()))) for to in range(3)]
        for sender in range(3)]


def test_a_missing_rank_is_seen_by_its_receivers(everything, tmp_path):
    shutil.copytree(everything.path, tmp_path / "job", ignore=lambda *_: ["rank-1.hprof"])
    summary, whole = report(tmp_path / "job"), matrix(report(everything.path))
    del whole[1, 1]
    assert matrix(summary) == whole
    assert [rank["rank"] for rank in summary["ranks"]] == [0, 2] and summary["warnings"]
    assert "2 ranks of 3" in support.run("hprof", "report", "--mpi", tmp_path / "job").stdout


def test_fortran_is_counted_once_at_its_own_call_sites(mpi, program, tmp_path):
    app = mpi.build(program, "mpi/bindings.f90", "-fallow-argument-mismatch")
    assert mpi.run(2, *RECORD, "--trace", "--", app, cwd=tmp_path).stdout == "40\n"
    summary = report(tmp_path / "hprof.data")
    once = ("Init", "Finalize", "Irecv", "Wait", "Barrier", "Comm_dup", "Comm_set_name",
            "Comm_free")
    assert totals(summary) == {
        **{f"MPI_{name}": (2, 0, 0) for name in once}, "MPI_Allreduce": (6, 24, 24),
        "MPI_Isend": (2, 8, 0), "MPI_Waitall": (2, 0, 8), "MPI_Sendrecv_replace": (2, 32, 32),
        "MPI_Issend": (2, 40, 0), "MPI_Recv": (2, 0, 40)}
    assert matrix(summary) == {(0, 1): (3, 40), (1, 0): (3, 40)}

    recording = Recording(tmp_path / "hprof.data/rank-1.hprof")
    assert b"from Fortran" in [name for _, name, _ in facts(recording, "communicator")]
    sites = [event.call_site[:2] for event in recording.trace if event.kind == ENTER]
    assert len(set(sites)) == len(sites) and len({image for image, _ in sites}) == 1


def test_a_call_left_by_longjmp_does_not_hide_later_ones(ring, tmp_path):
    assert OPEN_MPI.run(2, *RECORD, "--", ring, "jump", cwd=tmp_path).stdout == "sum 3\n"
    sums = Recording(tmp_path / "hprof.data/rank-1.hprof").sums
    assert {("MPI_Send",), ("MPI_Barrier",), ("MPI_Finalize",)} <= {one.path for one in sums}


def test_script_that_loads_mpi_privately_as_python_does(mpi, program, tmp_path):
    module = mpi.build(program, "mpi/ring.c", "-shared", "-fPIC")
    script = f"import ctypes; ctypes.CDLL('{module}', ctypes.RTLD_LOCAL).main(0, None)"
    result = mpi.run(2, *RECORD, "--", "sh", "-c", 'cd / && "$@" | cat', "sh", sys.executable,
                     "-Sc", script, cwd=tmp_path)
    assert result.stdout == "sum 3\n"
    assert matrix(report(tmp_path / "hprof.data")) == ring_matrix(2)


def test_another_tool_goes_on_working(program, ring, tmp_path):
    tool = OPEN_MPI.build(program, "mpi/other_tool.c", "-shared", "-fPIC")
    app = OPEN_MPI.build(program, "mpi/ring.c", tool)
    result = OPEN_MPI.run(2, *RECORD, "--", app, cwd=tmp_path)
    assert result.stdout.count("the other tool") == 2
    assert totals(report(tmp_path / "hprof.data"))["MPI_Barrier"] == (2, 0, 0)


def test_recorder_outside_the_launcher(ring, tmp_path):
    support.run(*RECORD, "--", "mpirun.openmpi", "-n", 3, ring, cwd=tmp_path, input="",
                env={**mpi_jobs.ENVIRONMENT, "OMPI_MCA_orte_tmpdir_base": str(tmp_path)})
    assert matrix(report(tmp_path / "hprof.data")) == ring_matrix(3)


def test_many_ranks_fit_a_screen_or_two(program, tmp_path):
    support.run(*RECORD, "--", program("many_ranks.c", *LINK), 100, cwd=tmp_path)
    text = support.run("hprof", "report", "--mpi", cwd=tmp_path, env={"LC_ALL": "C"}).stdout
    assert len(text.splitlines()) < 70 and max(map(len, text.splitlines())) <= 100
    assert "A cell adds up 4 senders" in text and "Several threads" not in text
    for block, row in enumerate(rows := re.findall(r"\|(.*)\|", text)):
        assert {i: shade for i, shade in enumerate(row[::2]) if shade != " "} == {
            0: ".", block: "#", (block + 1) % 25: "#"}
    assert len(rows) == 25
    pairs = matrix(report(tmp_path / "hprof.data"))
    assert len(pairs) == 199 and pairs[99, 0] == (2, 2**20 + 8)


def test_some_ranks_alone_are_traced(mpi, program, tmp_path):
    app = mpi.build(program, "mpi/ring.c")
    result = mpi.launch("-n", 1, app, ":", "-n", 2, *RECORD, "--trace", "--", app, cwd=tmp_path)
    assert result.stdout == "sum 6\n" and "were not compared" in result.stderr
    assert matrix(report(tmp_path / "hprof.data")) == ring_matrix(3)
    assert not facts(Recording(tmp_path / "hprof.data/rank-1.hprof"), "offset")


def test_skewed_clocks_are_measured(mpi, program, tmp_path):
    skew = ("unshare", "--time", "--fork", "--monotonic", 1000)
    if support.run(*skew, "true", status=None).returncode:
        pytest.skip("time namespaces are not allowed here")
    command = (*RECORD, "--trace", "--", mpi.build(program, "mpi/ring.c"))
    result = mpi.launch("-n", 1, *command, ":", "-n", 2, *skew, *command, cwd=tmp_path)
    assert result.stdout == "sum 6\n"
    own, first, second = (facts(Recording(tmp_path / f"hprof.data/rank-{rank}.hprof"), "offset")
                          for rank in range(3))
    assert [offset for _, offset, _ in own] == [0, 0]
    assert first == second and len(first) == 2
    assert all(abs(offset + 1000 * 10**9) <= error < 10**9 for _, offset, error in first)


@pytest.mark.parametrize("end, said", [("abort", "rank 1 called MPI_Abort with code 7"),
                                       ("exit", "rank 1 exited without MPI_Finalize"),
                                       ("kill", "rank 1 died of signal 9"),
                                       ("handler", "rank 1 called MPI_Abort with code 9")])
def test_a_rank_that_dies_stays_readable(ring, tmp_path, end, said):
    result = OPEN_MPI.run(2, *RECORD, "--", ring, end, cwd=tmp_path, status=None)
    assert result.returncode
    summary = report(tmp_path / "hprof.data")
    assert said in " ".join(summary["notes"])
    assert "did not reach MPI_Finalize" in " ".join(summary["warnings"])
    assert matrix(summary)[1, 0] == (1, 8)


def test_hydra_kills_the_recorders_of_an_aborted_job(program, tmp_path):
    app = MPICH.require().build(program, "mpi/ring.c")
    result = MPICH.run(2, *RECORD, "--", app, "abort", cwd=tmp_path, status=None)
    assert result.returncode and "sum" not in result.stdout
    recording = tmp_path / "hprof.data/rank-1.hprof"
    shown = support.run("hprof", "report", "--mpi", "--json", recording, status=None)
    if "rank 1 called MPI_Abort with code 7" not in shown.stdout:
        assert "cut short" in shown.stderr
        pytest.skip("the machine kept the recorder from writing for 1.5 s")
    summary = json.loads(shown.stdout)
    assert matrix(summary)[1, 0] == (1, 8) and not summary["ranks"][0]["finalized"]


def test_openmp_threads_keep_their_own_calls_and_regions(mpi, program, tmp_path):
    app = mpi.build(program, "mpi/hybrid.c", "-fopenmp", *LINK)
    result = mpi.run(2, *RECORD, "--trace", "--", app, cwd=tmp_path,
                     env={"OMP_WAIT_POLICY": "passive"})
    assert result.stdout == "sum 630\n"
    assert matrix(report(tmp_path / "hprof.data")) == {(0, 1): (60, 480), (1, 0): (60, 480)}
    recording = Recording(tmp_path / "hprof.data/rank-1.hprof")
    received = collections.Counter()
    for one in recording.sums:
        if one.path == ("step", "MPI_Waitall"):
            received[one.tid] += one.received
    assert list(received.values()) == [160] * 3 and not recording.notes
    assert "Several threads" in support.run("hprof", "report", "--mpi", cwd=tmp_path).stdout


def test_unknown_mpi_runs_unchanged_with_a_note(program, tmp_path):
    library = program("mpi/stub.c", "-DLIBRARY", "-shared", "-fPIC", name="libserial.so")
    result = support.run(*RECORD, "--mpi", "--", program("mpi/stub.c", library), cwd=tmp_path)
    assert result.stdout == "1 1234 2.5\n"
    assert "libserial.so has the ABI of neither" in result.stderr
    said = support.run("hprof", "report", "--mpi", cwd=tmp_path, status=1).stderr
    assert "libserial.so" in said and "has no MPI calls" in said


def test_missing_plugin_costs_only_the_calls(ring, tmp_path):
    for name in ("bin/hprof", "lib/libhprof.so.0", "lib/hprof/libhprof-mpi.so",
                 "lib/hprof/libhprof-runtime.so"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(support.BUILD / name, tmp_path / name)
    result = OPEN_MPI.run(1, tmp_path / "bin/hprof", *RECORD[1:], "--", ring, cwd=tmp_path)
    assert result.stdout == "sum 1\n" and "has no libhprof-mpi-openmpi.so" in result.stderr


@pytest.mark.parametrize("options, wrapped",
                         [((), False), (("--mpi",), True), (("--no-mpi",), False)])
def test_a_program_without_mpi(tmp_path, options, wrapped):
    env = {"PMI_RANK": "0", "PMI_SIZE": "1"} if "--no-mpi" in options else {}
    result = support.run(*RECORD, *options, "--", "cat", "/proc/self/maps", cwd=tmp_path, env=env)
    assert ("libhprof-mpi.so" in result.stdout) == wrapped
    assert "libhprof-mpi-" not in result.stdout and not result.stderr


def test_a_sanitized_program_still_starts(program, tmp_path):
    app = program("mpi/stub.c", "-fsanitize=address",
                  program("mpi/stub.c", "-DLIBRARY", "-shared", "-fPIC", name="libserial.so"))
    result = support.run(*RECORD, "--mpi", "--", app, cwd=tmp_path,
                         env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.stdout == "1 1234 2.5\n"


def test_wrong_usage():
    for options, said in ((["--mpi=nonsense"], "calls, ranks or matrix"),
                          (["--mpi", "--pid", "1"], "--pid"), (["--mpi", "-g"], "-g")):
        assert said in support.run("hprof", "report", *options, status=2).stderr


def test_libraries_export_only_wrappers_and_need_no_mpi():
    for library in LIBRARIES.glob("libhprof-mpi*.so"):
        names = support.run("nm", "-Dj", "--defined-only", library).stdout.split()
        is_plugin = library.stem != "libhprof-mpi"
        wanted = "hprof_mpi_plugin" if is_plugin else r"P?MPI_[A-Z]\w+|mpi_\w+_"
        assert names and all(re.fullmatch(wanted, name) for name in names)
        needed = re.findall(r"NEEDED +(\S+)", support.run("objdump", "-p", library).stdout)
        assert {name for name in needed if name[:3] != "ld-"} == {"libc.so.6", "libhprof.so.0"}
    assert (LIBRARIES / "libhprof-mpi.so").exists()
