import sys
from pathlib import Path

from tests.helpers.processes import run


def test_short_stress_run_has_no_wrong_result():
    assert "  load\n" in run(sys.executable, Path(__file__).with_name("stress.py"))
