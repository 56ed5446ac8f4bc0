# SPDX-License-Identifier: GPL-2.0-only
"""--upload, hprof upload and the spool, mostly against a mock of the server."""

import concurrent.futures
import json
import os
import pathlib
import shutil
import signal
import ssl
import subprocess
import tempfile

import pytest

import cube_files
import servers
import support
from upload_mock import HANG, HANG_UP, Mock, refusal

TOKEN = "s3cr3t-t0k3n"
PATIENT = ("--upload-timeout", "600")
MARK = "the_remark_that_only_the_source_has"
SOURCE = f"""#include <time.h>
int main(void) {{ /* {MARK} */
    while (clock() < CLOCKS_PER_SEC / 20)
        for (volatile int i = 0; i < 1000000; i++);
}}
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root has privileges to give up")


@pytest.fixture
def mock():
    with Mock() as server:
        yield server


@pytest.fixture(autouse=True)
def spool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HPROF_SPOOL", str(tmp_path / "spool"))
    monkeypatch.setenv("HPROF_TOKEN", TOKEN)
    return tmp_path / "spool"


def build(folder):
    (folder / "app.c").write_text(SOURCE)
    support.run("gcc", "-O1", "-g", folder / "app.c", "-o", folder / "app")
    return folder / "app"


def record(url, *command, flags=PATIENT, **options):
    return support.run("hprof", "record", "--upload", url, *flags, "--", *(command or ["true"]),
                       **options)


def upload(url, *words, status=0, **options):
    return support.run("hprof", "upload", "--to", url, "--retries", "0", *words, status=status,
                       **options)


def send_text(url, *names, flags=(), **options):
    for name in names:
        pathlib.Path(name).write_text(f"main;{name} 1\n")
    return upload(url, "--with", "names", *flags, *names, **options)


def spooled():
    return json.loads(support.run("hprof", "upload", "--list", "--json").stdout)["runs"]


def saved(upload, name="arrived"):
    pathlib.Path(name).write_bytes(upload.body)
    return name


def annotation(path):
    return support.run("hprof-annotate", path, "main", status=None,
                       env={"HPROF_CACHE": "/nonexistent"}).stdout


@pytest.mark.parametrize("contents, has_lines, has_source", [
    ("sources", True, True), ("lines", True, False), ("names", False, False)])
def test_a_run_arrives_with_what_was_asked(mock, tmp_path, spool, contents, has_lines, has_source):
    app = build(tmp_path)
    result = record(mock.url + "/lab/", app, flags=(*PATIENT, "--upload-with", contents))
    assert f"hprof.data to {mock.url}/lab as run 1\n" in result.stderr
    (sent,) = mock.tries
    assert (sent.path, sent.query) == ("/lab/api/v1/runs", [])
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    app.unlink()
    (tmp_path / "app.c").unlink()
    assert support.info(saved(sent))["samples"] == support.info("hprof.data")["samples"] > 0
    assert ("app.c" in annotation("arrived"), MARK in annotation("arrived")) == (has_lines,
                                                                                 has_source)
    assert not list(spool.iterdir())


def test_the_real_server_files_a_run_under_its_compiler_and_stores_it_once(tmp_path):
    app = build(tmp_path)
    token = ("--token-file", tmp_path / "token")
    with servers.serve(tmp_path / "runs.db", tmp_path) as server:
        assert "HTTP 401" in record(server.base, app).stderr
        app.unlink()
        assert "as run 1" in upload(server.base, *token).stderr
        assert "already, as run 1" in upload(server.base, *token, "hprof.data").stderr
        (run,) = server.get("runs")["runs"]
    assert run["workload"] == "app" and run["compiler"].startswith("GNU C")
    assert "-O1" in run["compiler_flags"].split() and "-O1" not in run["compiler"]


def test_a_failing_server_costs_neither_the_job_nor_its_profile(mock, spool):
    mock.usual = HANG_UP
    result = record(mock.url, "sh", "-c", "exit 7", status=7)
    assert len(mock.tries) == 4 and f"hprof upload --to {mock.url}" in result.stderr
    os.unlink("hprof.data")
    (waiting,) = spooled()
    assert waiting["origin"].endswith("/hprof.data") and not waiting["is_refused"]
    assert all(file.stat().st_mode & 0o077 == 0 for file in [spool, *spool.iterdir()])

    mock.usual = None
    record(mock.url, "true")
    assert [support.info(saved(run))["tags"]["workload"] for run in mock.stored] == ["true", "sh"]
    assert mock.stored[1].query == [("tag", "exit_status=7")]
    assert not list(spool.iterdir())


def test_a_server_that_never_answers_is_left_at_the_time_out(mock):
    mock.usual = HANG
    assert "hprof upload" in record(mock.url, flags=("--upload-timeout", "0.5")).stderr


def test_a_token_file_that_hangs_is_left_too(mock):
    os.mkfifo("token")
    result = record(mock.url, flags=("--upload-timeout", "0.5", "--token-file", "token"))
    assert "the upload is out of time" in result.stderr and not mock.tries


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 3), (signal.SIGKILL, -9)])
def test_a_job_that_is_ended_while_it_uploads_leaves_the_run_in_the_spool(mock, number, status):
    mock.answers = [HANG]
    with subprocess.Popen([support.BUILD / "bin/hprof", "record", "--upload", mock.url, *PATIENT,
                           "--", "sh", "-c", "exit 3"], stderr=subprocess.PIPE) as job:
        mock.wait_for(lambda: mock.tries)
        job.send_signal(number)
        job.stderr.read()
    assert job.returncode == status
    upload(mock.url)
    assert [run.body for run in mock.stored] == [mock.tries[0].body] and not spooled()


def test_busy_is_retried_after_the_time_that_the_server_asks(mock):
    mock.answers = [refusal(503, "busy", Retry_After="1"), refusal(429)]
    result = send_text(mock.url, "a", flags=("--retries", "2"))
    assert "busy (HTTP 503); trying again in 1." in result.stderr
    assert len(mock.tries) == 3 and len(mock.stored) == 1 and not spooled()


def test_a_refusal_is_kept_and_explained_but_not_retried(mock):
    mock.answers = [refusal(413, 'over "1G"\x1b[2J')]
    result = record(mock.url)
    (kept,) = spooled()
    assert kept["is_refused"] and 'over "1G"' in kept["problem"] and "\x1b" not in result.stderr
    assert f"it is kept as {kept['file']}" in result.stderr and support.info(kept["file"])
    assert 'over "1G"' in support.run("hprof", "upload", "--list").stdout
    assert "1 refused" in upload(mock.url).stderr and len(mock.tries) == 1
    upload(mock.url, "--all")
    assert len(mock.stored) == 1 and not spooled()


@pytest.mark.parametrize("answer, words", [
    (refusal(401), "does not accept the token"), (refusal(404), "not hprof serve"),
    (refusal(200), "not hprof serve"), (refusal(201, Hprof_Run="<b>"), "not hprof serve"),
    (refusal(403, f"Bearer {TOKEN} is wrong"), "Bearer ************ is wrong"),
])
def test_a_wrong_set_up_keeps_the_run_and_is_tried_once(mock, spool, answer, words):
    mock.usual = answer
    result = send_text(mock.url, "a", "b", flags=("--retries", "5"), status=1)
    assert words in result.stderr and len(mock.tries) == 1
    assert [run["is_refused"] for run in spooled()] == [False, False]
    assert TOKEN not in result.stderr + "".join(file.read_text() for file in spool.iterdir())


def test_the_token_goes_to_no_other_server(mock):
    with Mock() as other:
        mock.usual = refusal(307, Location=other.url + "/api/v1/runs")
        assert "never followed" in send_text(mock.url, "a", status=1).stderr
        assert "1 for others" in upload(other.url).stderr
        assert not other.tries and len(mock.tries) == 1
        upload(other.url, "--all")
        assert len(other.stored) == 1 and len(mock.tries) == 1


def test_the_token_is_in_no_setting_and_no_experiment(mock):
    assert TOKEN not in support.run("hprof", "config").stdout
    result = record(mock.url, flags=(*PATIENT, "-o", "job/"))
    assert "warning" not in result.stderr and mock.stored
    assert TOKEN not in pathlib.Path("job/hprof.cfg").read_text()


@pytest.mark.parametrize("text", [b"abcd", b"\xef\xbb\xbf\r\n\tabcd \r\n\r\n",
                                  "abcd\r\n".encode("utf-16"), b"\xfe\xff\0a\0b\0c\0d"])
def test_a_token_file_as_people_save_it(mock, text):
    pathlib.Path("token").write_bytes(text)
    send_text(mock.url, "a", flags=("--token-file", "token"))
    assert mock.stored[0].headers["Authorization"] == "Bearer abcd"


@pytest.mark.parametrize("text, words", [("", "is empty"), ("a\nHost: b", "one word")])
def test_a_bad_token_file_keeps_the_run(mock, text, words):
    pathlib.Path("token").write_text(text)
    result = send_text(mock.url, "a", status=1, env={"HPROF_TOKEN_FILE": "token"})
    assert words in result.stderr and not mock.tries and len(spooled()) == 1


@pytest.mark.parametrize("words, complaint", [
    (["record", "--upload", f"http://me:{TOKEN}@127.0.0.1", "true"], "without a password"),
    (["record", "--upload", f"http://127.0.0.1/#token={TOKEN}", "true"], "without a password"),
    (["record", "--upload", "file:///x", "true"], "such as https://"),
    (["record", "--upload", "http://127.0.0.1", "-o", "/dev/null", "true"], "is no file"),
    (["record", "--upload-with", "all", "true"], "sources, lines or names"),
    (["upload", "a"], "give --to URL"),
    (["upload", "--to", "http://127.0.0.1", "--workload", "w"], "name a file"),
])
def test_wrong_usage(words, complaint):
    said = support.run("hprof", *words, status=2).stderr
    assert complaint in said and TOKEN not in said and not os.listdir()


def test_a_file_travels_with_its_key_and_one_that_is_no_profile_stays(mock):
    pathlib.Path("good").write_text("main;f 3\n")
    pathlib.Path("bad").write_bytes(bytes(range(256)))
    result = upload(mock.url, "--workload", "a&b=ü", "--tag", "k=v w", "bad", "gone", "good",
                    status=1)
    assert "cannot upload bad: " in result.stderr and "cannot open gone" in result.stderr
    (sent,) = mock.tries
    assert (sent.name, sent.query) == ("good", [("workload", "a&b=ü"), ("tag", "k=v w")])
    assert support.folded(saved(sent)) == support.folded("good") and not spooled()


def test_a_full_spool_keeps_what_it_has_and_still_lets_a_run_through(mock):
    mock.usual = refusal(503)
    pathlib.Path("big").write_text("main 1\n" * 1000)
    small = ("--with", "names", "--spool-size", "10K")
    upload(mock.url, *small, "big", status=1)
    assert "has no room for it" in upload(mock.url, *small, "big", status=1).stderr
    assert len(spooled()) == 1
    mock.usual = None
    upload(mock.url, *small, "big")
    assert len(mock.stored) == 2 and not spooled()


def test_a_spool_that_others_can_write_to_is_not_used(mock, spool):
    mock.answers = [refusal(503)]
    send_text(mock.url, "a", status=1)
    spool.chmod(0o777)
    assert "other users can write" in upload(mock.url, status=1).stderr
    record(mock.url)
    assert len(mock.stored) == 1


def test_a_run_that_the_server_chokes_on_holds_up_no_other(mock):
    mock.usual = refusal(404)
    send_text(mock.url, "poison", "b", "c", status=1)
    os.utime(next(run["file"] for run in spooled() if run["origin"].endswith("poison")), (0, 0))
    mock.usual = lambda upload: refusal(500) if b"poison" in upload.body else None
    upload(mock.url, "--retries", "1", status=1)
    assert len(mock.stored) == 2 and [run["origin"][-6:] for run in spooled()] == ["poison"]


def test_a_run_that_the_server_cannot_read_yet_waits_and_holds_up_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("HPROF_TOKEN", servers.token_file(tmp_path / "token"))
    (tmp_path / "libarchive.so.13").touch()
    (tmp_path / "a.cubex").write_bytes(cube_files.tar(cube_files.members()))
    (tmp_path / "b").write_text("main;f 1\n")
    with servers.serve(tmp_path / "w.db", tmp_path,
                       env={"LD_LIBRARY_PATH": str(tmp_path)}) as lacking:
        said = upload(lacking.base, "--retries", 5, "--with", "names", "--workload", "w",
                      "a.cubex", "b", status=1).stderr
        assert said.count("HTTP 501") == 1 and "libarchive" in said
        assert [run["name"] for run in lacking.get("runs")["runs"]] == ["b"]
    assert [run["is_refused"] for run in spooled()] == [False]
    with servers.serve(tmp_path / "w.db", tmp_path) as mended:
        upload(mended.base, "--all")
        assert [run["name"] for run in mended.get("runs")["runs"]] == ["b", "a.cubex"]


def test_uploaders_that_share_a_spool_send_each_run_once(mock):
    mock.answers = [refusal(404)]
    names = [f"run{number}" for number in range(12)]
    send_text(mock.url, *names, status=1)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: upload(mock.url), range(4)))
    assert sorted(run.body for run in mock.stored) == sorted(
        pathlib.Path(name).read_bytes() for name in names)


def test_only_what_an_uploader_abandoned_is_swept(mock, spool):
    mock.answers = [refusal(404)]
    send_text(mock.url, "a", status=1)
    for name in ("20200101T000000Z-0123456789abcdef.part", "20200101T000000Z-0123456789abcdef.txt",
                 "mine.part", "mine.hprof"):
        (spool / name).write_text("x")
    for file in spool.iterdir():
        os.utime(file, (0, 0))
    upload(mock.url)
    assert len(mock.stored) == 1 and sorted(os.listdir(spool)) == ["mine.hprof", "mine.part"]


def test_the_first_spool_format_is_still_sent(mock, spool):
    shutil.copytree(support.ROOT / "tests/fixtures/spool-1", spool)
    spool.chmod(0o700)
    upload(mock.url, "--all")
    assert [(run.query, run.body) for run in mock.stored] == [([("workload", "fit")],
                                                               b"main;fit 3\n")]


def test_a_job_is_one_run_that_its_last_rank_sends(mock):
    for rank in "201":
        assert not mock.tries
        record(mock.url, flags=(*PATIENT, "--no-mpi"),
               env={"HPROF_RANK": rank, "HPROF_RANKS": "3", "HPROF_JOB": "j"})
    (sent,) = mock.stored
    assert [run["tags"]["hprof.rank"] for run in support.info(saved(sent))["runs"]] == list("012")


def test_a_job_that_no_rank_will_send_says_so(mock):
    said = [record(mock.url, flags=(*PATIENT, "--no-mpi", "-o", f"node{rank}"),
                   env={"HPROF_RANK": rank, "HPROF_RANKS": "2", "HPROF_JOB": "j"}).stderr
            for rank in "01"]
    assert "last rank to finish uploads node0" in said[0] and "only 1 of 2 ranks" in said[0]
    assert "upload" not in said[1] and not mock.tries
    shutil.copy("node1/rank-1.hprof", "node0")
    upload(mock.url, "node0")
    assert len(support.info(saved(*mock.stored))["runs"]) == 2


def test_each_file_of_a_rotation_arrives_though_it_is_deleted_first(mock):
    mock.answers = [refusal(503)]
    with subprocess.Popen([support.BUILD / "bin/hprof", "record", "--upload", mock.url, *PATIENT,
                           "--rotate", "0.3s", "--switch-max-files", "1", "--", "cat"],
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        mock.wait_for(lambda: len(mock.stored) >= 2)
        said = job.communicate()[1]
    assert job.returncode == 0 and f"wrote {len(mock.stored)} files" in said
    assert len({run.body for run in mock.stored}) == len(mock.stored) and not spooled()


def test_the_daemon_packs_with_the_hprof_beside_it_or_else_sends_names(mock, perf_events):
    # The real one needs the module. What packs goes by the program's name alone.
    shutil.copy(support.BUILD / "bin/hprof", "hprofd")
    words = ["./hprofd", "record", "--source", "perf", "--upload", mock.url, *PATIENT, "true"]
    assert "install it beside hprofd" in support.run(*words).stderr
    assert mock.stored[0].body == pathlib.Path("hprof.data").read_bytes()
    os.symlink(support.BUILD / "bin/hprof", "hprof")
    assert "warning" not in support.run(*words).stderr and len(mock.stored) == 2


@pytest.fixture
def public_folder():
    """User nobody cannot get into tmp_path."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield pathlib.Path(folder)


def test_https_needs_a_certificate_that_is_trusted(public_folder):
    certificate = public_folder / "certificate"
    support.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-keyout", "key", "-out", certificate, "-subj", "/CN=test", "-addext",
                "subjectAltName=IP:127.0.0.1")
    certificate.chmod(0o644)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, "key")
    with Mock(tls) as mock:
        assert "SSL_CERT_FILE" in send_text(mock.url, "a", status=1).stderr and not mock.tries
        upload(mock.url, env={"CURL_CA_BUNDLE": str(certificate)})
        assert len(mock.stored) == 1


def descendants(pid):
    for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield child
        yield from descendants(child)


@as_root
def test_root_talks_to_the_server_as_nobody_with_only_the_body(mock):
    mock.usual = HANG
    with subprocess.Popen([support.BUILD / "bin/hprof", "record", "--upload", mock.url, *PATIENT,
                           "--", "true"]) as job:
        try:
            mock.wait_for(lambda: mock.tries)
            courier = next(pid for pid in descendants(job.pid)
                           if pathlib.Path(f"/proc/{pid}/comm").read_text() == "hprof-courier\n")
            (sender,) = descendants(courier)
            status = pathlib.Path(f"/proc/{sender}/status").read_text()
            limits = pathlib.Path(f"/proc/{sender}/limits").read_text()
        finally:
            job.kill()
    assert "Uid:\t65534\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    assert "unlimited" not in next(line for line in limits.splitlines() if "data size" in line)


@as_root
@pytest.mark.parametrize("mode, is_sent", [(0o644, True), (0o600, False)])
def test_root_packs_anothers_process_with_no_private_source(mock, public_folder, perf_events,
                                                            mode, is_sent):
    app = build(public_folder)
    app.chmod(0o755)
    (public_folder / "app.c").chmod(mode)
    with subprocess.Popen(["sh", "-c", f"read go; exec {app}"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        record(mock.url, "sh", "-c", "echo go; cat", flags=(*PATIENT, "-p", process.pid),
               stdin=process.stdout, stdout=process.stdin)
    (public_folder / "app.c").unlink()
    text = annotation(saved(mock.stored[0]))
    assert "app.c" in text and (MARK in text) == is_sent
