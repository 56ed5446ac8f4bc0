# SPDX-License-Identifier: GPL-2.0-only
"""hprof view: its guards, its choice of samples, its end, and the page of --html."""

import contextlib
import gzip
import html.parser
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess

import imagined_jobs
import pytest
import readers
import servers
import support

STACKS = "app;_start;solve 70\napp;_start;read 20\ntool;_start;read 10\n"
MARKUP = "</script><script>alert(1)</script><!--"


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    path = tmp_path_factory.mktemp("view") / "stacks.folded"
    path.write_text(STACKS)
    return path


@pytest.fixture(scope="module")
def server(stacks):
    with servers.view(stacks) as running:
        yield running


def own_weights(server, **query):
    rows = server.get("profile/functions", **query)["rows"]
    return {row["name"]: row["weight"] for row in rows if row["weight"]}


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), support.TIMEOUT_SECONDS)


def test_it_listens_on_loopback_alone_and_keeps_its_token_to_its_url(server, stacks):
    assert server.listens_on_loopback()
    assert server.printed == server.url and len(server.token) >= 32
    assert server.token not in server.stderr
    assert server.get("server")["names"] == [str(stacks)]


def test_reading_needs_the_whole_token(server):
    for token in (None, "x", server.token[:-1], server.token + "0", "x" * 5000):
        response = server.request("GET", "profile/functions", token=token)
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert b"solve" not in response.body
    assert server.request("GET", f"server?token={server.token}", token=None).status == 401


@pytest.mark.parametrize("headers, status", [
    ({"Host": "localhost:1234"}, 200),  # the near end of a tunnel
    ({"Host": "[::1]:1234", "Origin": "http://[::1]:1234"}, 200),
    ({"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Mode": "cors"}, 200),
    ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
    ({"Host": "other.example"}, 403),
    ({"Host": "localhost.other.example"}, 403),
    ({"Host": "127.0.0.1.other.example"}, 403),
    ({"Host": "localhost:1@other.example"}, 403),
    ({"Host": ""}, 403),
    ({"Origin": "http://other.example"}, 403),
    ({"Origin": "null"}, 403),
    ({"Host": "localhost:1234", "Origin": "http://localhost:1235"}, 403),
    ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}, 403),
], ids=str)
def test_host_and_origin_must_be_its_own(server, headers, status):
    response = server.request("GET", "server", headers=headers)
    assert response.status == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in response.headers


def test_a_proxy_is_named_by_its_public_url(stacks):
    with servers.view(stacks, "--public-url", "https://Hub.example:443/me") as server:
        assert server.printed == f"https://Hub.example:443/me/#token={server.token}"
        for host, origin, status in (("hub.example", "https://hub.example", 200),
                                     ("127.0.0.1:1", "https://hub.example", 200),
                                     ("127.0.0.1:1", "https://hub.example:444", 403),
                                     ("hub.example.org", "https://hub.example", 403)):
            headers = {"Host": host, "Origin": origin}
            assert server.request("GET", "server", headers=headers).status == status


@pytest.mark.parametrize("method, path, status, words", [
    ("GET", "/../stacks.folded", 404, "there is nothing at"),
    ("GET", "runs", 404, "hprof view has no route 'runs'"),
    ("GET", "profile/nothing", 404, "functions"),
    ("GET", "profile/functions?colour=red", 400, "no parameter 'colour'"),
    ("GET", "profile/functions?limit=-1", 400, "limit takes a whole number"),
    ("GET", "profile/functions?focus=%zz", 400, "'%zz'"),
    ("GET", "profile/functions?focus=a%00b", 400, "'%00'"),
    ("GET", "profile/functions?focus=(", 400, "no regular expression"),
    ("GET", "profile/functions?" + "focus=a&" * 65, 400, "more than 64"),
    ("GET", "profile/diff/functions", 400, "compares two"),
    ("DELETE", "profile/functions", 405, "GET"),
], ids=lambda value: str(value)[:40])
def test_a_wrong_request_is_told_why(server, method, path, status, words):
    response = server.request(method, path)
    assert response.status == status and words in response.json["error"]


def test_parameters_narrow_what_the_options_chose(server, stacks):
    assert own_weights(server) == {"solve": 70, "read": 30}
    assert own_weights(server, comms="tool") == {"read": 10}
    with servers.view(stacks, "--comms", "app") as narrowed:
        assert own_weights(narrowed, ignore="solve") == {"read": 20}
        assert own_weights(narrowed, comms="app,tool") == {"solve": 70, "read": 20}


def test_a_pair_has_sides(stacks, tmp_path):
    (tmp_path / "new").write_text("app;main;solve 5\n")
    with servers.view(stacks, tmp_path / "new") as pair:
        assert own_weights(pair) == {"solve": 5}
        assert own_weights(pair, side="a") == {"solve": 70, "read": 30}


def test_times_are_read_again_from_a_pipe_or_a_file_that_was_replaced(tmp_path):
    job = imagined_jobs.imagine(tmp_path / "job", ranks=2, steps=0, samples=200)
    file = pathlib.Path(shutil.copy(sorted(job.iterdir())[0], tmp_path / "one"))
    spans = [f"0,{us / 1e6:f}" for us in (20, 30, 40, 50, 60, 70, 20)]  # more than are kept
    expected = [readers.as_json("hprof", "info", file, "--time", span)["samples"] for span in spans]
    assert expected[0] < expected[-2]
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as cat, \
            servers.view("-", stdin=cat.stdout) as piped, servers.view(file) as named:
        file.unlink()
        for server in (piped, named):
            answers = [server.get("profile/functions", time=span)["rows"] for span in spans]
            assert [sum(row["samples"] for row in rows) for rows in answers] == expected


def test_large_answers_are_compressed_on_request(tmp_path):
    (tmp_path / "wide").write_text("".join(f"app;main;f{n} {n + 1}\n" for n in range(500)))
    with servers.view(tmp_path / "wide") as server:
        plain = server.request("GET", "profile/functions")
        packed = server.request("GET", "profile/functions", headers={"Accept-Encoding": "gzip, br"})
    assert packed.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(packed.body) == plain.body


def test_more_idle_connections_than_it_takes_keep_no_one_out(stacks):
    with servers.view(stacks, "--client-timeout", "1h") as server, contextlib.ExitStack() as idle:
        first, *_ = [idle.enter_context(connect(server)) for _ in range(600)]
        assert own_weights(server)["solve"] == 70
        assert first.recv(1) == b""


def test_a_client_that_trickles_is_cut_off(stacks):
    with servers.view(stacks, "--client-timeout", "200ms") as server, connect(server) as client:
        client.settimeout(0.05)
        with pytest.raises(ConnectionError):
            client.sendall(b"GET / HTTP/1.1\r\nX: ")
            for _ in range(20 * support.TIMEOUT_SECONDS):
                client.sendall(b"x")
                with contextlib.suppress(TimeoutError):
                    client.recv(1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_cleanly_despite_an_open_connection(stacks, number):
    with servers.view(stacks) as server, connect(server):
        assert server.stop(number) == 0


def test_it_says_why_it_cannot_start(server, stacks, tmp_path):
    for arguments, status, words in (
            ([stacks, "--port", server.port], 1, "give another --port"),
            ([tmp_path / "absent"], 1, "cannot open"),
            ([stacks, "--port", "70000"], 2, "up to 65535"),
            ([stacks, "--public-url", "hub.example"], 2, "is no URL"),
            ([stacks] * 3, 2, "shows one or compares two"),
            ([stacks, "--html", "-", "--port", "1"], 2, "needs no server"),
            ([stacks, "--no-sources"], 2, "is for the page")):
        result = support.run("hprof", "view", *arguments, status=status)
        assert words in result.stderr and not result.stdout


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.scripts = [], []
        self.feed(path.read_text())
        self.data = json.loads(self.scripts[0])

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)


@pytest.fixture
def page(stacks, tmp_path):
    said = support.run("hprof", "view", stacks, "--html", os.devnull, status=None).stderr
    if "built without" in said:
        pytest.skip(said)

    def write(file, *options):
        said = support.run("hprof", "view", file, "--html", tmp_path / "p.html", *options).stderr
        return Page(tmp_path / "p.html"), said

    return write


def test_a_page_holds_the_servers_answers_as_data(page, tmp_path):
    (tmp_path / "in").write_text(f"app;main;{MARKUP} 7\n")
    made, _ = page(tmp_path / "in")
    assert [tag for tag, _ in made.elements].count("script") == 2
    assert not any({"src", "href"} & set(attributes) for _, attributes in made.elements)
    assert "<" not in made.scripts[0] and MARKUP in json.dumps(made.data)
    assert made.data["left_out"] == 0
    with servers.view(tmp_path / "in") as server:
        for answer in made.data["answers"]:
            live = server.request("GET", f"profile/{answer['path']}", **answer["query"])
            assert (live.status, live.json) == (answer["status"], answer["body"])


def test_a_page_keeps_to_its_size_and_says_what_it_lacks(page, tmp_path):
    (tmp_path / "in").write_text("".join(f"app;main;f{n}{'x' * 2000} 1\n" for n in range(500)))
    made, said = page(tmp_path / "in", "--max-size", "400K")
    assert (tmp_path / "p.html").stat().st_size <= 400 << 10
    assert made.data["answers"] and f"no room for {made.data['left_out']} of" in said


def test_a_page_takes_sources_and_no_other_file_that_a_profile_names(page, tmp_path):
    (tmp_path / "code.c").write_text("the_code();\n")
    (tmp_path / "diary").write_text("the_secret\n")
    (tmp_path / "link.c").symlink_to("diary")
    (tmp_path / "in").write_text("# callgrind format\nevents: Ir\n" + "".join(
        f"fl={tmp_path / name}\nfn={name}\n1 50\n" for name in ("code.c", "diary", "link.c")))
    text = page(tmp_path / "in")[0].scripts[0]
    assert "the_code" in text and "the_secret" not in text
    assert "the_code" not in page(tmp_path / "in", "--no-sources")[0].scripts[0]


def test_the_server_shows_sources_and_no_other_file_that_a_profile_names(tmp_path):
    (tmp_path / "code.c").write_text("the_code();\n")
    (tmp_path / "diary").write_text("the_secret\n")
    (tmp_path / "link.c").symlink_to("diary")
    (tmp_path / "alias.c").symlink_to("code.c")
    for side, cost in (("a", 50), ("b", 5000)):
        (tmp_path / side).write_text("# callgrind format\nevents: Ir\n" + "".join(
            f"fl={tmp_path / name}\nfn={name}\n1 {cost}\n"
            for name in ("diary", "link.c", "alias.c")))
    with servers.view(tmp_path / "a", tmp_path / "b") as server:
        for route in ("source", "diff/source"):
            for name, words in (("alias.c", "the_code"), ("diary", "not that of a source"),
                                ("link.c", "link to something else")):
                text = json.dumps(server.get(f"profile/{route}", function=name))
                assert words in text and "the_secret" not in text, (route, name)
        assert "the_secret" not in json.dumps(server.get("profile/findings"))
