# SPDX-License-Identifier: GPL-2.0-only
"""The checks that every test of the viewer leans on can fail."""

import pytest


@pytest.mark.parametrize("markup, fault", [
    ("<script>console.error('oh')</script>", "console: oh"),
    ("<script>undefined.member</script>", "exception: TypeError"),
    ("<script src=other.js></script>", "request: .*/other.js"),
])
def test_faults_of_a_page_are_noticed(open_page, tmp_path, markup, fault):
    (tmp_path / "other.js").write_text("")
    (tmp_path / "page.html").write_text(f"<!doctype html><main></main>{markup}")
    page = open_page((tmp_path / "page.html").as_uri())
    page.expected_faults = ["Failed to load resource"]
    assert page.unexpected_faults()
    page.expected_faults.append(fault)
