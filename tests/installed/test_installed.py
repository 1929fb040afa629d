import base64
import hashlib
import json
import os
import shutil

import pytest

from tests.helpers.files import unpack, write_all
from tests.helpers.wheels import call_hook, run_with, write_project

# Format 1, as released wheels hold it. Add to these when the format grows, and never edit them.
LOADER_1 = "from tvm_ffi_kernels._installed import load as _load\n\n_load(__name__)\n"
MANIFEST_1 = '{"format": 1, "dist_info": "old-1.0.dist-info", "cuda_archs": []}'
EDITABLE_1 = '{"format": 1, "project": "%s"}'

REFUSAL = "try: import my_kernels\nexcept ImportError as error: print(error)"


def test_wheel_of_format_1_is_imported(kernels, tmp_path):
    write_all(tmp_path, {"old/ops/__init__.py": LOADER_1, "old/ops/tfk.json": MANIFEST_1})
    shutil.copy(kernels.__file__, tmp_path / "old/ops/library.tfk.so")
    assert run_with(tmp_path, "from old.ops import str; print(str())") == "it's\n"


def test_editable_install_of_format_1_is_imported_while_its_project_is_there(tmp_path):
    table = 'sources = "ops.cc"\nfunctions = "one"'
    folder = write_project(tmp_path / "project", table, {"ops.cc": "int one() { return 1; }"})
    files = {"__init__.py": LOADER_1, "tfk.json": EDITABLE_1 % folder}
    write_all(tmp_path / "site/my_kernels/ops", files)
    script = (
        "try: import my_kernels.ops as ops; print(ops.one())\nexcept ImportError as e: print(e)"
    )
    assert run_with(tmp_path / "site", script) == "1\n"
    folder.rename(tmp_path / "moved")
    assert f"no longer at {folder}; run pip install -e" in run_with(tmp_path / "site", script)


def test_new_wheels_are_of_format_1(site):
    assert (site / "my_kernels/__init__.py").read_text() == LOADER_1
    manifest = "".join((site / "my_kernels/tfk.json").read_text().split())
    assert manifest == '{"format":1,"dist_info":"my_kernels-1.0.dist-info","cuda_archs":[]}'


def test_later_format_asks_for_an_upgrade(site):
    write_all(site, {"my_kernels/tfk.json": '{"format": 2}'})
    assert run_with(site, REFUSAL) == (
        "cannot import my_kernels: its wheel has format 2, and this release reads up to format 1; "
        "upgrade tvm-ffi-kernels\n"
    )


def flip(offset):
    return lambda content: content[:offset] + bytes([content[offset] ^ 0x40]) + content[offset:][1:]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("library.tfk.so", lambda content: b""),
        ("library.tfk.so", lambda content: content[:-4096]),
        ("library.tfk.so", flip(64 + 56 + 10)),  # where the loader is to find the code
        ("library.tfk.so", flip(30000)),
        ("library.tfk.so", None),
        ("tfk.json", lambda content: content[:20]),
        ("tfk.json", lambda content: b'{"format": 1}'),
        ("tfk.json", None),
    ],
)
def test_damaged_file_is_named_and_never_run(site, name, damage):
    path = site / "my_kernels" / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    said = run_with(site, REFUSAL)
    assert said.startswith(f"cannot import my_kernels: {path} is ")
    assert "install the wheel again" in said


def test_truncated_library_is_refused_with_no_record_too(site):
    shutil.rmtree(site / "my_kernels-1.0.dist-info")
    os.truncate(site / "my_kernels/library.tfk.so", 5000)
    assert "it is damaged (truncated)" in run_with(site, REFUSAL)


@pytest.mark.parametrize("repackager", ["conda", "one that rewrites RECORD"])
def test_library_that_a_repackager_has_edited_is_imported(site, repackager):
    library = site / "my_kernels/library.tfk.so"
    library.write_bytes(content := library.read_bytes() + b"edited")
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    record = {"RECORD": f"my_kernels/library.tfk.so,sha256={digest},{len(content)}\r\n"}
    write_all(
        site / "my_kernels-1.0.dist-info",
        {"INSTALLER": "conda"} if repackager == "conda" else record,
    )
    assert run_with(site, "import my_kernels; print(my_kernels.str())") == "it's\n"


def test_imported_module_is_a_kernel_module_that_pickles_by_reference(site):
    script = """
        import pickle, pkgutil, pydoc
        import my_kernels

        assert my_kernels["pass"]() == 1 and my_kernels.__tfk__.import_name == "my_kernels"
        assert "Scales x." in pydoc.render_doc(my_kernels)
        assert not list(pkgutil.iter_modules(my_kernels.__path__))
        pickled = pickle.dumps([my_kernels, my_kernels.scale])
        print(pickle.loads(pickled) == [my_kernels, my_kernels.scale], len(pickled) < 200)
    """
    assert run_with(site, script) == "True True\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the flag is for x86-64")
def test_cpu_that_lacks_what_the_author_asked_for_is_refused(tmp_path):
    table = 'sources = "ops.cc"\nfunctions = "one"\nextra_cflags = "-mpopcnt"'
    folder = write_project(tmp_path / "project", table, {"ops.cc": "int one() { return 1; }"})
    site = unpack(call_hook("build_wheel", folder, tmp_path), tmp_path / "site")
    script = "try: import my_kernels.ops as o; print(o.one())\nexcept ImportError as e: print(e)"
    assert run_with(site, script) == "1\n"

    manifest = site / "my_kernels/ops/tfk.json"
    assert json.loads(manifest.read_text())["cpu_features"] == ["popcnt"]
    manifest.write_text(manifest.read_text().replace("popcnt", "avx9000"))
    assert "it is built for CPUs with avx9000, which this one lacks" in run_with(site, script)
