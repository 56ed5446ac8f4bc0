# SPDX-License-Identifier: GPL-2.0-only
"""Playwright's own API, from Python: page.getByRole("button", name="Hot path").click().

Keyword arguments become the last argument's members. A property is read by calling it.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess

import support

TIMEOUT_MS = 120_000  # only ends a hang

# The shell is the same engine without a window's toolbars, which cost more than most tests do.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")

# Effects run after a frame, and may ask for more.
SETTLE = """(async () => {
    const frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    for (let calm = 0, end = Date.now() + %d; calm < 2; calm++) {
        await frame();
        const busy = !document.querySelector("main") || document.querySelector("[aria-busy=true]");
        if (busy && !document.querySelector("dialog[open]"))
            calm = -1;
        if (Date.now() > end)
            throw new Error("the page stays busy");
    }
})()""" % TIMEOUT_MS


class Unavailable(Exception):
    """This machine lacks something that it takes to run the viewer in a browser."""


class Remote:
    def __init__(self, driver, number, path=()):
        self._driver, self._number, self._path = driver, number, path

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return Remote(self._driver, self._number, (*self._path, name))

    def __call__(self, *words, **options):
        words = [*words, options] if options else words
        call = {"target": self, "path": self._path, "words": words}
        print(json.dumps(call, default=lambda value: {"remote": value._number}
                         if isinstance(value, Remote) else str(value)),
              file=self._driver.stdin, flush=True)
        line = self._driver.stdout.readline()
        assert line, "the browser's driver has ended"
        reply = json.loads(line, object_hook=lambda members: Remote(self._driver, members["remote"])
                           if list(members) == ["remote"] else members)
        assert "error" not in reply, reply["error"]
        return reply["value"]


class Page(Remote):
    """Playwright's page, and a few steps that wait until the viewer has drawn their outcome."""

    def __init__(self, remote, url):
        super().__init__(remote._driver, remote._number)
        self.base = url
        self.expected_faults = []  # patterns, as of a status that a test provokes
        self.setDefaultTimeout(TIMEOUT_MS)

    def settle(self):
        self.evaluate(SETTLE)

    def visit(self, fragment=""):
        self.goto(self.base + fragment)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
            self.settle()

    def click(self, target):
        """`target` is a selector or a locator."""
        (self.locator(target) if isinstance(target, str) else target).click()
        self.settle()

    def back(self):
        self.goBack()
        self.settle()

    def texts(self, selector):
        return self.locator(selector).allInnerTexts()

    def text(self, selector="main"):
        return self.locator(selector).innerText()

    def fragment(self):
        return self.evaluate("location.hash")

    def unexpected_faults(self):
        return [fault for fault in self.faults()
                if not any(re.search(pattern, fault) for pattern in self.expected_faults)]


class Browser(Remote):
    def open(self, url, **options):
        """A blank page that may ask only `url`'s server. Options are those of newContext()."""
        allowed = re.match(r"https?://[^/]+/|[^#]*", url)[0]
        options = {"viewport": {"width": 1280, "height": 800}, **options}
        return Page(self.openPage(allowed, options), url)


def node_modules():
    found = support.run(support.ROOT / "scripts" / "node-modules", status=None)
    if found.returncode:
        raise Unavailable(found.stderr.strip())
    return found.stdout.strip()


@contextlib.contextmanager
def launch():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        raise Unavailable("there is no chromium on PATH")
    env = {**os.environ, "NODE_PATH": node_modules()}
    with subprocess.Popen(["node", support.ROOT / "tests" / "js" / "drive_browser.js", program],
                          env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as driver:
        yield Browser(driver, 0)
