import random
import sys

import pytest

from tests.build.edits import EditedProject
from tests.helpers import ROOT
from tests.helpers.processes import run
from tests.optional_programs import HOST_COMPILERS


def test_short_stress_run_has_no_wrong_result():
    assert "  load\n" in run(sys.executable, "-m", "tests.build.stress", cwd=ROOT)


@pytest.mark.filterwarnings("ignore::tvm_ffi_kernels.CompilerWarning")
@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_after_any_edit_a_cached_load_equals_a_fresh_one(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    project, values = EditedProject(tmp_path / "project", random.Random(compiler)), set()
    for step in range(25):
        kind = project.edit()
        values.add(value := project.value())
        assert value == project.fresh_value(), f"step {step}, a {kind}"
    assert len(values) > 8
