# SPDX-License-Identifier: GPL-2.0-only
"""QEMU guests in which the module runs. docs/lab.md is the manual."""
