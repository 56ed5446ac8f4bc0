#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # trial.py sets $bystanders
# The guest's side of a trial, which trial.py describes. A script sources this.

GROUP=/sys/fs/cgroup/watched

# Without -icount perf would lower its rate for good, since emulated interrupts are slow.
sysctl -qw kernel.perf_cpu_time_max_percent=0
if mount -t cgroup2 none /sys/fs/cgroup 2> /dev/null; then
	mkdir $GROUP
fi
cp crowd bystander
./bystander "$bystanders" 1000000 1000000 > /dev/null &

# begin NAME RECORDER...: returns once the crowd runs under the recorder.
begin() {
	trial=out/$1
	shift
	: > "$trial.witness"
	"$@" > "$trial.witness" 2> "$trial.said" &
	recorder=$!
	stretches 0
}

# stretches COUNT: waits until that many have passed in full, or the crowd is gone.
stretches() {
	local lines
	lines=$(wc -l < "$trial.witness")
	lines=$(((lines > 1 ? lines : 1) + 1 + $1))
	until [ "$(wc -l < "$trial.witness")" -ge $lines ]; do
		[ -e "/proc/$recorder/exe" ] || return 0
		sleep 0.1
	done
}

# Tries rmmod again and again, and so gets its way as soon as the session lets go.
race_rmmod() {
	until rmmod hprof 2> /dev/null; do
		sleep 0.05
	done &
	remover=$!
}

# Waits for the crowd to end.
finish() {
	local status=0
	wait "$recorder" || status=$?
	echo $status > "$trial.status"
	[ -z "$remover" ] || wait "$remover"
	[ ! -e /sys/module/hprof ] || rmmod hprof
	remover=
}

end() {
	killall -q crowd || true
	finish
}
