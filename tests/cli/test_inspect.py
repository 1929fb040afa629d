import os
import zipfile
from pathlib import Path

import pytest


@pytest.fixture
def library(cli):
    assert cli("build", "ops.cc", "-f", "scale", "-DBY=3", "-o", "ops.so").status == 0
    return "ops.so"


def test_a_library_is_described(cli, library):
    assert cli("inspect", library).out.splitlines() == [
        f"ops: ABI version 1, {os.uname().machine}",
        '  scale(x: In[float32, "n"], y: Out[float32, "n"] = None, by: float = 3.0, '
        "top: float = inf) -> Tensor",
        "      on cpu",
        "      Multiplies.",
    ]


def test_json_has_each_parameter(cli, library):
    (module,) = cli("inspect", library, "--json").json["modules"]
    assert (module["name"], module["abi_version"], module["cuda_archs"]) == ("ops", 1, [])
    (function,) = module["functions"]
    assert (function["name"], function["doc"]) == ("scale", "Multiplies.")
    x, _, by, top = function["implementations"][0]["parameters"]
    assert (x["name"], x["access"], x["dtype"], x["dims"]) == ("x", "in", "float32", "n")
    assert "default" not in x and (by["default"], top["default"]) == (3, "inf")


def test_what_is_not_ours_is_one_line(cli, library):
    Path("short.so").write_bytes(Path(library).read_bytes()[:2000])
    Path("text.whl").write_text("no archive")
    with zipfile.ZipFile("pure.whl", "w") as wheel:
        wheel.writestr("pure.py", "")
    with zipfile.ZipFile("damaged.whl", "w") as wheel:
        wheel.write("short.so", "pkg/library.tfk.so")
    expected = {
        "missing.so": "missing.so: No such file",
        ".": "Is a directory",
        "ops.cc": "not a 64-bit ELF",
        "short.so": "truncated",
        "text.whl": "is not a wheel",
        "pure.whl": "holds no library",
        "damaged.whl": "cannot load damaged.whl/pkg/library.tfk.so",
    }
    for file, words in expected.items():
        assert words in cli("inspect", file).cause
