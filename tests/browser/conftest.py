# SPDX-License-Identifier: GPL-2.0-only
"""One Chromium for all tests of the viewer, and pages that must stay free of errors."""

import pytest

import chromium
import support


@pytest.fixture(scope="session")
def browser():
    if not (support.BUILD / "viewer" / "bundled").exists():
        pytest.skip("the build left the viewer out")
    try:
        with chromium.launch() as launched:
            yield launched
    except chromium.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def open_page(browser):
    """open_page(url, "#/flame", colorScheme="dark") gives a chromium.Page that has been drawn.

    An error on its console, or a request beyond the URL's server, fails the test.
    """
    pages = []

    def open_one(url, fragment="", **options):
        pages.append(browser.open(url, **options))
        pages[-1].visit(fragment)
        return pages[-1]

    yield open_one
    faults = [fault for page in pages for fault in page.unexpected_faults()]
    for page in pages:
        page.context().close()
    assert not faults
