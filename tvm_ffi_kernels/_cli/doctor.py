"""Check the compilers, NVRTC, the CUDA toolkit and driver, the frameworks and the cache.

It builds and calls a probe, and says how to mend what is wrong. Having no GPU, NVRTC, CUDA
toolkit or framework is no failure.
"""

import argparse
import json

from .._errors import ToolchainError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    from .checks import examine

    findings = []
    for finding in examine():
        findings.append(finding)
        if not arguments.json:
            lines = finding.detail.split("\n") + [f"mend: {finding.remedy}"] * bool(finding.remedy)
            status = finding.status.upper() if finding.status == "failed" else finding.status
            print(f"{status:8}{finding.name:14}" + f"\n{'':22}".join(lines), flush=True)
    failed = [finding for finding in findings if finding.status == "failed"]
    if arguments.json:
        print(json.dumps({"ok": not failed, "checks": [f._asdict() for f in findings]}, indent=2))
    if failed:
        raise ToolchainError("; ".join(f"{f.name}: {f.detail.splitlines()[0]}" for f in failed))
