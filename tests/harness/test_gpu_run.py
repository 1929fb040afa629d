"""The command for a GPU machine, with other steps in place of its own."""

import sys
import time

from tests.gpu import run


def python(name, code, share=1):
    return run.Step(name, [sys.executable, "-c", code], share)


def test_report_has_every_step_though_one_fails_hangs_or_is_missing(tmp_path):
    steps = [
        python("fails", "import os; os.write(2, b'why \\xff'); exit(3)", 100),
        python("hangs", "import time; print('how far it got'); time.sleep(600)"),
        run.Step("missing", ["no-such-sanitizer"], 1),
        python("long", "print(*range(5000), sep='\\n')", 30),
    ]
    outcomes = run.run_steps(steps, time.monotonic() + 64, tmp_path / "report.md", "the machine")
    assert [each.verdict for each in outcomes] == ["failed (3)", "out of time", "not run", "passed"]
    report = (tmp_path / "report.md").read_text()
    for text in "why", "how far it got", "no-such-sanitizer was not found", "4999", "the machine":
        assert text in report
    assert "[4400 lines are left out]" in report


def test_steps_are_the_tests_then_the_benchmark_then_the_sanitizer():
    steps = run.steps_for(["sanitizer", "benchmark", "tests"])
    assert [each.name for each in steps[1:5]] == ["tests", "benchmark", "examples", "memcheck"]
    scripts = {word for each in steps for word in each.command if word.endswith(".py")}
    assert len(scripts) == 3 and all((run.ROOT / each).exists() for each in scripts)
