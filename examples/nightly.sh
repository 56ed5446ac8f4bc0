#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Builds, records and stores one run. It fails for as long as a regression is open.
set -e

cc -O2 -g orbits.c -lm -o orbits
hprof record -g --quiet --workload cluster -o tonight.data -- ./orbits 50
hprof warehouse add tonight.data
rm tonight.data
hprof warehouse flags --check
