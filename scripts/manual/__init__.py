# SPDX-License-Identifier: GPL-2.0-only
"""Man pages and shell completion, derived from the programs' --help so that they cannot drift."""
