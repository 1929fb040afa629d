import ctypes
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.helpers.processes import run
from tvm_ffi_kernels._cli import checks
from tvm_ffi_kernels._machine import arch, devices, nvrtc


@pytest.fixture(autouse=True)
def only_numpy(monkeypatch):
    """Importing the other frameworks takes seconds."""
    monkeypatch.setattr(checks, "find_spec", lambda name: name == "numpy" or None)


@pytest.fixture
def no_toolkit(monkeypatch):
    monkeypatch.setattr(checks.programs, "_nvcc_candidates", lambda: iter(()))
    for name in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)


def by_name(result):
    return {check["name"]: check for check in result.json["checks"]}


@pytest.mark.nvcc
def test_a_sound_machine_with_no_gpu_passes(cli, monkeypatch):
    monkeypatch.setattr(checks, "read_driver", lambda: None)
    monkeypatch.setenv("TFK_NO_JIT", "1")
    result = cli("doctor", "--json")
    found = by_name(result)
    assert (result.status, result.err, result.json["ok"]) == (0, "", True)
    passed = ("C++ compiler", "ninja", "cache", "C++ probe", "CUDA toolkit", "CUDA probe", "numpy")
    assert {found[name]["status"] for name in (*passed, "NVRTC", "NVRTC probe")} == {"ok"}
    assert found["GPUs"]["status"] == found["torch"]["status"] == "absent"
    assert "not run" in found["CUDA probe"]["detail"] and "on cpu" in found["numpy"]["detail"]


def test_no_toolkit_is_no_failure_and_says_how_to_get_one(cli, no_toolkit):
    status, out, _ = cli("doctor")
    assert status == 0 and 'mend: run pip install "tvm-ffi-kernels[cuda]"' in out
    assert "absent  CUDA toolkit  no nvcc was found; bare kernels need none" in out
    assert "ok      NVRTC probe   built for " in out and "CUDA probe" not in out


def test_with_no_nvcc_the_bare_probe_is_launched_and_given_to_the_frameworks(
    no_toolkit, monkeypatch
):
    module = Mock(add_one=Mock(signatures=[Mock(cuda_archs=("8.0",))]), twice=lambda x: 2 * x)
    monkeypatch.setattr(checks, "load_inline", Mock(return_value=module))
    monkeypatch.setattr(checks, "read_driver", lambda: checks.Driver((99, 0), ["A"], archs=["8.0"]))
    monkeypatch.setattr(checks, "_framework", framework := Mock())
    found = {each.name: each for each in checks.examine()}
    assert found["NVRTC probe"][1:3] == ("ok", "built for 8.0 and launched on GPU 0")
    assert found["CUDA toolkit"].status == "absent"
    module.fill.assert_called_once()
    framework.assert_called_with("cupy", module, [(module, 0)])


def test_a_cuda_home_with_no_nvcc_is_no_failure_beside_nvrtc(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert checks.toolkit_finding(None, has_nvrtc=True).status == "absent"
    assert checks.toolkit_finding(None, has_nvrtc=False).status == "failed"


def test_nvrtc_may_be_absent_but_not_broken_or_too_new(monkeypatch):
    too_new = checks.nvrtc_finding(checks.Driver((11, 8), ["a GPU"]))
    assert too_new.status == "failed" and "update the driver" in too_new.remedy
    sound = checks.find_nvrtc()
    for copy, status in [
        ([sound._replace(include_folder=None)], "warning"),
        ([sound._replace(builtins="/no/such/builtins")], "failed"),
        ([], "absent"),
    ]:
        monkeypatch.setattr(nvrtc, "_installations", copy.__iter__)
        finding = checks.nvrtc_finding(None)
        assert finding.status == status and "[nvrtc]" in finding.remedy


@pytest.mark.parametrize(
    ("variable", "value", "check", "remedy"),
    [
        ("CXX", "/no/such/g++", "C++ compiler", "CXX"),
        ("CXX", "false", "C++ compiler", "CXX"),
        ("CXX", "c++ -nostdinc", "C++ probe", "CXX"),
        ("CUDA_HOME", "/no/such/cuda", "CUDA toolkit", "unset it"),
        ("TFK_CACHE_DIR", "ops.cc/cache", "cache", "TFK_CACHE_DIR"),
    ],
)
def test_what_is_wrong_fails_with_a_remedy(
    cli, no_toolkit, monkeypatch, variable, value, check, remedy
):
    monkeypatch.setenv(variable, value)
    result = cli("doctor", "--json")
    assert result.cause.startswith(f"tfk doctor: {check}: ") and not result.json["ok"]
    assert by_name(result)[check]["status"] == "failed"
    assert remedy in by_name(result)[check]["remedy"]


def test_a_framework_that_does_not_import_fails(monkeypatch, tmp_path):
    (tmp_path / "broken.py").write_text("raise OSError('libfoo.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(checks, "find_spec", bool)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    finding = checks._framework("broken", None, [])
    assert finding[1:3] == ("failed", "OSError: libfoo.so is missing")


@pytest.fixture
def stand_in_driver(monkeypatch, tmp_path):
    library = tmp_path / "driver.so"
    source = Path(__file__).with_name("stand_in_driver.c")
    run("cc", "-shared", "-fPIC", source, "-o", library)
    driver = ctypes.CDLL(library)

    def read(status):
        with monkeypatch.context() as patch:
            patch.setenv("INIT_STATUS", str(status))
            patch.setattr(ctypes, "CDLL", lambda name: driver)
            return checks.read_driver()

    return read


def test_the_drivers_answers_are_reported(stand_in_driver):
    def report(status):
        return [finding[1:3] for finding in checks.driver_findings(stand_in_driver(status))]

    assert report(0) == [("ok", "for CUDA 12.4"), ("ok", "0: Stand-in 0 (8.9)")]
    assert [status for status, _ in report(100)] == ["ok", "absent"]
    assert report(803)[0] == ("warning", "it does not start: stand-in (error 803)")


@pytest.mark.nvcc
def test_a_driver_older_than_the_toolkit_fails():
    finding = checks.toolkit_finding(checks.Driver((11, 8), ["a GPU"]))
    assert finding.status == "failed" and "update the driver" in finding.remedy


@pytest.mark.nvcc
def test_a_gpu_that_is_too_old_for_nvcc_fails_if_it_is_the_only_one(cli, monkeypatch):
    driver = checks.Driver((99, 0), ["Old"], archs=["3.5"])
    monkeypatch.setattr(checks, "read_driver", lambda: driver)
    monkeypatch.setattr(devices, "gpu_archs", lambda: driver.archs)
    monkeypatch.setattr(arch, "from_environment", tuple)
    found = by_name(cli("doctor", "--json"))["CUDA probe"]
    assert found["status"] == "failed"
    assert found["detail"].endswith("not run; it has no code for GPU 0 (3.5)")


def test_the_probe_runs_on_the_first_gpu_that_it_has_code_for(monkeypatch, tmp_path):
    twice = Mock(return_value=42, signatures=[Mock(cuda_archs=("8.0",))])
    monkeypatch.setattr(checks, "load_inline", Mock(return_value=Mock(twice=twice, add_one=twice)))
    driver = checks.Driver((99, 0), ["Old", "New"], archs=["3.5", "8.0"])
    (finding,) = checks._cuda_probe(str(tmp_path), driver, "nvcc")
    twice.assert_called_once_with(21, 1)
    detail = "built for 8.0 and run on GPU 1; it has no code for GPU 0 (3.5)"
    assert (finding.status, finding.detail) == ("warning", detail)
