"""What this CPU can run, and what compiler flags ask of a CPU."""

import re
from collections.abc import Iterable
from functools import cache

# Flags that describe the kernel, the hypervisor, clocks and power. They differ between machines
# that run the same instructions. A flag that is not listed is taken to matter.
_NOT_INSTRUCTIONS = """
    acpi amd_ aperfmperf apic arat arch_ art avic bpext bts bus_lock cat_l cdp_ cmp_legacy constant_
    cpb cppc cpuid cqm cr8_ dca debug_swap decodeassists ds_cpl dtes64 dtherm dts epb ept est
    evtstrm extapic extd_ flexpriority flush hfi ht hw_pstate hwp hypervisor ibpb ibrs ibs ida
    intel_ invpcid irperf lbrv mba mca mce md_clear monitor nonstop_ npt nrip_ ospke osvw overflow_
    pausefilter pbe pcid pdcm pdpe1gb pebs perf pfthreshold pln pti pts rapl rdt_ rep_good sdbg sev
    skinit smap smca sme_ smep smx split_lock ssbd stibp succor svm tce tm topoext tpr_ tsc_ umip
    v_ vgif virt_ vmcb_ vmmcall vmx vnmi vpid wdt x2apic x2avic xtopology xtpr
"""

# What each level of x86-64 adds, by the names in /proc/cpuinfo.
_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3",
    "x86-64-v3": "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}


@cache
def cpu_features() -> tuple[str, ...]:
    """The instruction sets that -march=native may use, by the kernel's names."""
    ignored = tuple(_NOT_INSTRUCTIONS.split())
    with open("/proc/cpuinfo", "rb") as info:
        for line in info:
            if line.startswith((b"flags", b"Features")):
                flags = line.partition(b":")[2].decode().split()
                return tuple(sorted(flag for flag in flags if not flag.startswith(ignored)))
    return ()


def features_in_flags(flags: Iterable[str]) -> list[str]:
    """The CPU features that flags such as -mavx2 and -march=x86-64-v3 ask for."""
    words = [word for flag in flags for word in re.findall(r"(?<![^=, ])-m([^, ]+)", flag)]
    level = max((word[5:] for word in words if word[5:] in _LEVELS), default="")
    features = {name for each in _LEVELS if each <= level for name in _LEVELS[each].split()}
    spelled = set(map(_letters, words))
    known = [*cpu_features(), *" ".join(_LEVELS.values()).split()]
    return sorted(features.union(name for name in known if _letters(name) in spelled))


def missing_features(needed: Iterable[str]) -> str:
    """Those that this CPU lacks, in words; empty if it has them all."""
    missing = sorted(set(needed).difference(cpu_features()))
    return " ".join(missing[:8]) + (f" and {len(missing) - 8} more" if len(missing) > 8 else "")


def _letters(name: str) -> str:
    """Compilers write sse4.1 and avx512vnni where the kernel writes sse4_1 and avx512_vnni."""
    return re.sub(r"[-._]", "", name)
