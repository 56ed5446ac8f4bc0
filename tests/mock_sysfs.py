# SPDX-License-Identifier: GPL-2.0-only
"""Trees for $SYSFS_PATH that describe PMUs as the kernel's drivers do."""

X86_FORMAT = {"format/event": "config:0-7", "format/umask": "config:8-15",
              "format/edge": "config:18", "format/inv": "config:23",
              "format/cmask": "config:24-31", "format/ldlat": "config1:0-15",
              "format/offcore_rsp": "config1:0-63",
              "events/cpu-cycles": "event=0x3c", "events/instructions": "event=0xc0"}

ARM_FORMAT = {"format/event": "config:0-15", "format/long": "config1:0",
              "events/cpu_cycles": "event=0x0011", "events/inst_retired": "event=0x0008",
              "events/l1d_cache": "event=0x0004", "events/l1d_cache_refill": "event=0x0003"}

MEMORY_CONTROLLER = {"cpumask": "0,1", "format/event": "config:0-7",
                     "format/umask": "config:8-15",
                     "events/cas_count_read": "event=0x04,umask=0x03",
                     "events/cas_count_read.scale": "6.103515625e-5",
                     "events/cas_count_read.unit": "MiB"}

SERVER = {
    "cpu": {"type": 4, **X86_FORMAT, "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3"},
    "uncore_imc_0": {"type": 13, **MEMORY_CONTROLLER},
    "uncore_imc_1": {"type": 14, **MEMORY_CONTROLLER},
    "uncore_imc_free_running_0": {"type": 15, "cpumask": "0", "format/event": "config:0-7"},
    "power": {"type": 20, "cpumask": "0", "format/event": "config:0-7",
              "events/energy-pkg": "event=0x02", "events/energy-pkg.unit": "Joules",
              "events/energy-pkg.scale": "2.3283064365386962890625e-10"},
}

AMD = {"cpu": {"type": 4, **X86_FORMAT, "format/event": "config:0-7,32-35"}}

INTEL_HYBRID = {
    "cpu_core": {"type": 4, "cpus": "0", **X86_FORMAT,
                 "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
                 "events/slots": "event=0x00,umask=0x4"},
    "cpu_atom": {"type": 10, "cpus": "1", **X86_FORMAT,
                 "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3"},
}


def big_little(little_type=8, big_type=9):
    return {"armv8_cortex_a53": {"type": little_type, "cpus": "0", **ARM_FORMAT},
            "armv8_cortex_a72": {"type": big_type, "cpus": "1", **ARM_FORMAT}}


def working_hybrid(big_cpus, little_cpus):
    """Two kinds of core that any machine can sample, since each is really the software PMU.

    Their cycles and instructions are the CPU's clock, and `faults` are page faults."""
    kind = {"type": 1, "format/event": "config:0-7", "events/cpu_cycles": "event=0",
            "events/inst_retired": "event=0", "events/faults": "event=2"}
    return {"big": {"cpus": big_cpus, **kind}, "little": {"cpus": little_cpus, **kind}}


def build(root, pmus):
    """Returns the environment that makes hprof and perf read it."""
    for pmu, files in pmus.items():
        for name, text in files.items():
            path = root / "bus/event_source/devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    return {"SYSFS_PATH": str(root)}
