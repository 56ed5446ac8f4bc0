# SPDX-License-Identifier: GPL-2.0-only
"""hprof serve: the API against the commands, who may do what, and uploads that mean harm."""

import concurrent.futures
import contextlib
import gzip
import json
import os
import pathlib
import pty
import random
import shutil
import signal
import socket
import subprocess
import time

import cube_files
import pytest
import readers
import servers
import support

AWKWARD = "x'); DROP TABLE runs;-- <b>é\"&%"


def profile(solve=7000, read=3000):
    return f"app;main;solve {solve}\napp;main;read {read}\n".encode()


def upload(server, body, **query):
    response = server.request("POST", "runs", body, **{"workload": "app", **query})
    assert response.status == 201, response.body
    return response.json["id"]


def own_weights(server, runs, **query):
    rows = server.get(f"runs/{runs}/functions", **query)["rows"]
    return {row["name"]: row["weight"] for row in rows if row["weight"]}


def workers(server):
    said = support.run("ps", "-o", "pid=", "--ppid", server.process.pid, status=None).stdout
    return [int(pid) for pid in said.split()]


def has_ended(pid):
    return support.run("ps", "-o", "stat=", "-p", pid, status=None).stdout[:1] in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def begun_upload(server, size):
    """Yields a connection whose headers have been read, and the status that they got."""
    with socket.create_connection(("127.0.0.1", server.port), support.TIMEOUT_SECONDS) as client:
        client.sendall(f"POST /api/v1/runs?workload=app HTTP/1.1\r\nHost: localhost\r\n"
                       f"Authorization: Bearer {server.token}\r\nContent-Length: {size}\r\n"
                       f"Expect: 100-continue\r\n\r\n".encode())
        yield client, int(client.recv(4096).split()[1])


@pytest.fixture
def server(tmp_path):
    with servers.serve(tmp_path / "w.db", tmp_path) as running:
        yield running


def test_the_api_answers_as_the_commands_do(database, tmp_path):
    def command(name, *options):
        return json.loads(support.run("hprof", "warehouse", name, "--db", database.location,
                                      "--json", *options, status=None).stdout)

    def without_commands(answer):
        """The command names its database and a server in what it suggests."""
        for flag in answer["flags"]:
            del flag["diff"]["command"]
            flag["diff"]["url"] = flag["diff"]["url"].partition("#")[2]
        return answer

    with servers.serve(database.location, tmp_path) as server:
        ids = [upload(server, profile(solve=(70000 if n < 10 else 90000) + n, read=30000),
                      commit=f"c{n:03}", commit_time=1700000000 + n, tag=f"odd={n % 2}")
               for n in range(20)]
        assert [run["id"] for run in server.get("runs")["runs"]] == ids
        assert server.get("workloads") == command("list", "--workloads")
        assert server.get("runs", tag="odd=1", last=3) == command("list", "--tag", "odd=1", "-n", 3)
        assert [run["id"] for run in server.get("runs", before=ids[5], last=2)["runs"]] == ids[3:5]
        assert server.get(f"runs/{ids[0]}") == command("show", ids[0])
        assert server.get("trend", function="solve") == command("trend", "--no-flags", "solve")
        assert server.get("compare", a=ids[0], b=ids[-1]) == \
            command("compare", "--summaries", ids[0], ids[-1])
        assert server.get("compare", a=ids[0], b=ids[1], min_change=0) == \
            command("compare", "--summaries", "--min-change", 0, ids[0], ids[1])
        assert len(server.get("runs", until="2023-11-14")["runs"]) == 20, "the day's end is meant"
        assert server.get("runs", since="2w")["runs"] == []
        flags = without_commands(server.get("flags"))
        assert flags == without_commands(command("flags"))

        (flag,) = [flag for flag in flags["flags"] if flag["name"] == "solve"]
        path = f"flags/{flag['id']}/acknowledgement"
        (changed,) = server.request("POST", path, by="me", note=AWKWARD).json["flags"]
        assert (changed["state"], changed["acknowledgement"]["note"]) == ("acknowledged", AWKWARD)
        assert server.request("DELETE", path).json["flags"][0]["state"] == "open"
        assert server.request("POST", f"runs/{ids[1]}/pin").json["is_pinned"]
        assert [run["id"] for run in server.get("runs", pinned=1)["runs"]] == [ids[1]]
        assert not server.request("DELETE", f"runs/{ids[1]}/pin").json["is_pinned"]

        awkward = upload(server, profile(), workload=AWKWARD, tag=f"k={AWKWARD}")
        (run,) = server.get("runs", workload=AWKWARD)["runs"]
        assert (run["id"], run["tags"]) == (awkward, {"k": AWKWARD})


def test_one_upload_sent_by_many_at_once_is_stored_once(database, tmp_path):
    with servers.serve(database.location, tmp_path) as server, \
            concurrent.futures.ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(
            lambda _: server.request("POST", "runs", profile(), workload="app"), range(12)))
        (run,) = server.get("runs")["runs"]
        assert server.request("GET", f"runs/{run['id']}/raw").body == profile()
    assert sorted(response.status for response in responses) == [200] * 11 + [201]
    assert {response.headers["Hprof-Run"] for response in responses} == {str(run["id"])}


def test_runs_and_pairs_are_analysed_by_a_bounded_number_of_workers(tmp_path):
    with servers.serve(tmp_path / "w.db", tmp_path, "--workers", 2) as server:
        a, b, c = (upload(server, profile(solve=solve)) for solve in (1, 20, 300))
        for run, solve in ((a, 1), (b, 20), (c, 300), (a, 1)):
            assert own_weights(server, run)["solve"] == solve
        kept = workers(server)
        assert own_weights(server, c)["solve"] == 300
        assert len(kept) == 2 and workers(server) == kept
        assert own_weights(server, f"{a},{b}..{c}", side="a")["solve"] == 21
        assert own_weights(server, f"{a}%2C{b}..{c}")["solve"] == 300
        assert server.request("GET", f"runs/{a}..{c}/diff/functions").status == 200


@pytest.mark.parametrize("contents", [
    gzip.compress(profile()),
    profile().decode().encode("utf-16"),
    cube_files.tar(cube_files.members()),
    (support.ROOT / "tests" / "fixtures" / "recording-v1.hprof").read_bytes(),
], ids=["gzip", "utf-16", "cube", "recording"])
def test_a_worker_reads_what_hprof_view_reads(server, tmp_path, contents):
    (tmp_path / "in").write_bytes(contents)
    run = upload(server, contents)
    with servers.view(tmp_path / "in") as local:
        for route in ("functions", "tree"):
            assert server.get(f"runs/{run}/{route}") == local.get(f"profile/{route}")


def test_wrong_requests_are_told_why(server):
    run = upload(server, profile())
    for method, path, status, words in (
            ("GET", "nothing", 404, "no route"),
            ("GET", "runs/99", 404, "no run 99"),
            ("GET", "runs/99/tree", 404, "no run 99"),
            ("GET", f"runs/{run}/nothing", 404, "functions"),
            ("GET", f"runs/{run}/tree?colour=red", 400, "no parameter"),
            ("GET", "runs/0", 400, "names no runs"),
            ("GET", "runs/1../tree", 400, "names no runs"),
            ("GET", f"runs/{'1,' * 16}1/tree", 400, "at most 16"),
            ("GET", "runs?since=soon", 400, "soon"),
            ("GET", "runs?tag=x", 400, "NAME=VALUE"),
            ("GET", "compare?a=1", 400, "b is missing"),
            ("GET", f"runs/{run}/pin", 405, "POST"),
            ("POST", "runs/99/pin", 404, "99"),
            ("POST", "runs", 400, "empty")):
        response = server.request(method, path)
        assert (response.status, words in response.json["error"]) == (status, True), response.body


def test_an_expired_run_keeps_its_summary(server, tmp_path):
    run = upload(server, profile())
    assert own_weights(server, run)
    (raw,) = tmp_path.rglob(server.get(f"runs/{run}")["raw"][-20:].join("**"))
    raw.unlink()
    assert server.request("GET", f"runs/{run}/functions").status == 410
    assert server.get(f"runs/{run}")["functions"][0]["name"] == "solve"


@pytest.mark.parametrize("options, reading", [([], 200), (["--public-url", "https://x.test"], 401)])
def test_writing_needs_the_token_and_so_does_reading_when_exposed(tmp_path, options, reading):
    with servers.serve(tmp_path / "w.db", tmp_path, *options) as server:
        run = upload(server, profile())
        for token in (None, server.token[:-1] + "!"):
            for path in ("runs", f"runs/{run}/raw", f"runs/{run}/tree"):
                assert server.request("GET", path, token=token).status == reading
            assert server.request("POST", "runs", profile(1), token=token).status == 401
            assert server.request("POST", f"runs/{run}/pin", token=token).status == 401
            assert server.request("DELETE", "flags/1/acknowledgement", token=token).status == 401
        proxied = {"X-Forwarded-For": "192.0.2.1"}
        assert server.request("GET", "runs", headers=proxied, token=None).status == 401
        foreign = {"Origin": "https://other.test"}
        assert server.request("POST", f"runs/{run}/pin", headers=foreign).status == 403
        assert [run["is_pinned"] for run in server.get("runs")["runs"]] == [False]
        assert server.token not in server.printed + server.stderr


def test_a_token_for_reading_changes_nothing(tmp_path):
    reader = servers.token_file(tmp_path / "reader")
    with servers.serve(tmp_path / "w.db", tmp_path, "--read-token-file",
                       tmp_path / "reader") as server:
        assert server.request("GET", "server", token=None).status == 401
        assert not server.request("GET", "server", token=reader).json["may_write"]
        assert server.request("POST", "runs", profile(), token=reader).status == 401
        assert server.get("server")["may_write"]


def test_with_no_token_it_makes_one_only_for_a_terminal(server, tmp_path):
    arguments = ["serve", "--db", tmp_path / "w.db", "--port", "0"]
    with servers.Server(*arguments) as logged:
        assert logged.token is None and logged.get("runs")["runs"] == []
        assert logged.request("POST", "runs", profile()).status == 403
    ours, theirs = pty.openpty()
    with open(ours) as terminal, \
            subprocess.Popen([support.BUILD / "bin" / "hprof", *arguments], stdout=theirs) as shown:
        os.close(theirs)
        try:
            assert "/#token=" in terminal.readline()
        finally:
            shown.terminate()


def test_it_refuses_to_start_unsafely(tmp_path):
    (tmp_path / "short").write_text("secret\n")
    servers.token_file(tmp_path / "good")
    for options, words in ((["--public-url", "https://x.test"], "needs a token"),
                           (["--token-file", "short"], "16 to 1024 characters"),
                           (["--token-file", "good", "--read-token-file", "good"], "another"),
                           ([], "w.db")):
        result = support.run("hprof", "serve", "--db", "w.db", "--port", "0", *options,
                             cwd=tmp_path, status=1)
        assert words in result.stderr and "secret" not in result.stderr
    for flag in "--raw-dir", "--token-file", "--read-token-file":
        result = support.run("hprof", "serve", "--db", "w.db", flag, "", cwd=tmp_path, status=2)
        assert f"{flag} needs a path" in result.stderr
    assert not (tmp_path / "w.db").exists()


def test_an_upload_that_is_too_large_or_cut_short_leaves_nothing(tmp_path):
    with servers.serve(tmp_path / "w.db", tmp_path, "--max-upload", "1K") as server:
        with begun_upload(server, 1025) as (_, status):
            assert status == 413
        assert server.request("POST", "runs", iter([profile()])).status == 411
        with begun_upload(server, 1024) as (client, status):
            assert status == 100
            client.sendall(profile())
            assert server.get("runs")["runs"] == []  # and is not held up
            server.stop(signal.SIGKILL)
    with servers.serve(tmp_path / "w.db", tmp_path) as again:
        assert again.get("runs")["runs"] == []
    assert [path for path in tmp_path.glob("*/**/*") if path.is_file()] == []


def test_an_upload_that_cannot_be_written_is_the_servers_fault(tmp_path):
    wrapper = ["prlimit", "--fsize=1000000"]
    with servers.serve(tmp_path / "w.db", tmp_path, wrapper=wrapper) as server:
        assert server.request("POST", "runs", profile() * 50000, workload="app").status == 507
        assert "File too large" in server.stderr
        assert upload(server, profile())


def test_it_outlasts_its_connection_to_the_database(postgres, tmp_path):
    database = postgres.new_database()
    with servers.serve(database.location, tmp_path) as server:
        run = upload(server, profile())
        assert database.query("SELECT pg_terminate_backend(pid, 600000) FROM pg_stat_activity "
                              "WHERE datname = current_database() AND pid <> pg_backend_pid() "
                              "AND backend_type = 'client backend'")
        assert server.get(f"runs/{run}")["id"] == run


def test_an_upload_under_way_is_finished_before_the_end(server):
    with begun_upload(server, len(profile())) as (client, _):
        server.process.terminate()
        wait_until(lambda: not server.listens_on_loopback())
        client.sendall(profile())
        assert client.recv(4096).startswith(b"HTTP/1.1 201")
    assert server.process.wait() == 0


def test_a_bad_upload_costs_only_itself(tmp_path):
    recording = (support.ROOT / "tests" / "fixtures" / "recording-v1.hprof").read_bytes()
    with servers.serve(tmp_path / "w.db", tmp_path, "--worker-memory", "32M") as server:
        for body, query, status, words in (
                (random.Random(1).randbytes(5000), {"name": "noise.bin"}, 422, "noise.bin"),
                (recording[:20], {}, 422, "upload"),
                (b"\x03\x42OTF2\x00" + bytes(200), {"name": "trace.otf2"}, 422, "otf2"),
                (b"HPCTOOLKITctxt\4\0" + bytes(200), {}, 422, "part of a database"),
                (gzip.compress(b"a;b 1\n" * (8 << 20), 1), {}, 413, "--worker-memory"),
                (profile(), {"commit_time": "soon"}, 400, "soon"),
                (profile(), {"worklaod": "app"}, 400, "no parameter")):
            response = server.request("POST", "runs", body, workload="app", **query)
            assert (response.status, words in response.json["error"]) == (status, True), \
                response.body
        assert [run["id"] for run in server.get("runs")["runs"]] == []
        assert upload(server, profile())


def test_a_worker_that_dies_or_hangs_holds_up_no_other_run(server):
    first, second = upload(server, profile(1)), upload(server, profile(2))
    own_weights(server, first)
    (worker,) = workers(server)
    os.kill(worker, signal.SIGSTOP)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(server.request, "GET", f"runs/{first}/functions")
        assert own_weights(server, second)["solve"] == 2
        os.kill(worker, signal.SIGKILL)
        assert (held_up.result().status, held_up.result().headers["Retry-After"]) == (503, "2")
    assert own_weights(server, first)["solve"] == 1


def test_workers_are_confined_know_no_token_and_end_with_the_server(tmp_path):
    token = "t" * 32
    with servers.Server("serve", "--db", tmp_path / "w.db", "--port", 0, token=token,
                        env={"HPROF_TOKEN": token}) as server:
        own_weights(server, upload(server, profile()))
        (worker,) = workers(server)
        status = pathlib.Path(f"/proc/{worker}/status").read_text()
        assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
        with contextlib.suppress(PermissionError):
            assert token.encode() not in pathlib.Path(f"/proc/{worker}/environ").read_bytes()
        os.kill(worker, signal.SIGSTOP)  # as a busy one would not notice either
        server.stop(signal.SIGKILL)
        wait_until(lambda: has_ended(worker))


def test_without_seccomp_no_profile_is_read_and_summaries_still_are(server, tmp_path):
    run = upload(server, profile())
    support.run("gcc", support.ROOT / "tests/programs/without_seccomp.c", "-o", tmp_path / "bare")
    with servers.serve(tmp_path / "w.db", tmp_path, wrapper=[tmp_path / "bare"]) as bare:
        for response in (bare.request("POST", "runs", profile(solve=1), workload="app"),
                         bare.request("GET", f"runs/{run}/functions")):
            assert response.status == 500 and "seccomp" in response.json["error"]
        assert bare.get("runs") == server.get("runs") and len(bare.get("runs")["runs"]) == 1
        assert bare.get(f"runs/{run}")["functions"][0]["name"] == "solve"


def test_an_upload_shows_the_code_that_it_holds_and_none_of_the_servers(server, tmp_path):
    source = pathlib.Path(shutil.copy(support.PROGRAMS / "planted.cc", tmp_path))
    support.run("g++", "-O1", "-g", "-pthread", source, "-o", tmp_path / "planted", "-ldl")
    for name, options in (("plain", []), ("embedded", ["--embed"]), ("other", [])):
        support.run("hprof", "record", "-e", "cpu-clock:u", *options, "-o", tmp_path / name, "--",
                    tmp_path / "planted", "scalar")
    support.run("hprof", "archive", tmp_path / "other", "-o", tmp_path / "archive")
    source.write_text(source.read_text().replace(";", "; /* the server's own */"))
    (event,) = readers.as_json("hprof", "report", tmp_path / "plain")["events"]
    name = event["rows"][0]["function"]

    def shown(server, base):
        return server.request("GET", f"{base}/source", function=name).body.decode()

    with servers.view(tmp_path / "plain") as local:
        assert "the server's own" in shown(local, "profile")
    plain, embedded, archive = (shown(server, f"runs/{server.upload(tmp_path / file)}")
                                for file in ("plain", "embedded", "archive"))
    assert "planted.cc" not in plain
    assert "planted.cc" in embedded and "for (" not in embedded
    assert "for (" in archive
    assert "the server's own" not in plain + embedded + archive
