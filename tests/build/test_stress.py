import subprocess
import sys
from pathlib import Path


def test_short_stress_run_has_no_wrong_result():
    script = Path(__file__).with_name("stress.py")
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "  load\n" in run.stdout
