# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of the charts' routes and of their pages share, as a plugin of those modules."""

import pytest

import nightly
import servers


@pytest.fixture(scope="session")
def pair_files(perf_events, tmp_path_factory):
    return nightly.pair(tmp_path_factory.mktemp("nightly"))


@pytest.fixture(scope="module")
def pair_server(pair_files):
    with servers.view(*pair_files) as server:
        yield server
