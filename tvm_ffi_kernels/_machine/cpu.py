"""What this CPU can run, and what compiled code asks of a CPU."""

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

# The instruction sets that kernels compute with, by their names in /proc/cpuinfo. A compiler's
# macro is the same name, less its underscores, unless it follows a colon. Others that -march
# brings, such as sgx, are left out: no compiler uses them unasked, and hypervisors hide them.
_GUARDED = """
    abm:LZCNT adx aes amx_bf16 amx_int8 amx_tile avx avx2 avx512_bf16 avx512_bitalg avx512_fp16
    avx512_vbmi2 avx512_vnni avx512_vp2intersect avx512_vpopcntdq avx512bw avx512cd avx512dq
    avx512er avx512f avx512ifma avx512pf avx512vbmi avx512vl avx_vnni bmi1:BMI bmi2
    cx16:GCCHAVESYNCCOMPAREANDSWAP16 f16c fma fma4 gfni lahf_lm:LAHFSAHF movbe pclmulqdq:PCLMUL
    pni:SSE3 popcnt rdrand:RDRND rdseed sha_ni:SHA sse4_1 sse4_2 sse4a ssse3 tbm vaes vpclmulqdq xop
"""
_GUARDED_ON_ARM = """
    asimddp:ARMFEATUREDOTPROD asimdhp:ARMFEATUREFP16VECTORARITHMETIC atomics:ARMFEATUREATOMICS
    bf16:ARMFEATUREBF16 i8mm:ARMFEATUREMATMULINT8 sve:ARMFEATURESVE sve2:ARMFEATURESVE2
"""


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


def features_in_macros(definitions: str) -> set[str]:
    """What code needs of a CPU, given what its compiler prints under -dM -E."""
    macros = set(re.findall(r"#define (\w+)", definitions.replace("_", "")))
    table = _GUARDED_ON_ARM if "aarch64" in macros else _GUARDED
    rows = (row.partition(":") for row in table.split())
    return {name for name, _, macro in rows if (macro or name.replace("_", "").upper()) in macros}


def missing_features(needed: Iterable[str]) -> str:
    """Those that this CPU lacks, in words; empty if it has them all."""
    missing = sorted(set(needed).difference(cpu_features()))
    return " ".join(missing[:8]) + (f" and {len(missing) - 8} more" if len(missing) > 8 else "")
