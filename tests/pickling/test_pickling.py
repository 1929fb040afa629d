import copy
import hashlib
import io
import json
import os
import pickle
import shutil
import sys
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import run
from tests.helpers.projects import compile_c
from tvm_ffi_kernels import _pickling
from tvm_ffi_kernels._machine import cpu, devices
from tvm_ffi_kernels._pickling import parcel

x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 features")

SOURCE = """
using namespace tfk::cpu;
/// Adds a step.
void add(In<float, "n"> x, Out<float, "n"> y, float step = STEP) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + step;
}
int seven() { return 7; }
"""


def load_inline():
    return tfk.load_inline("sent", SOURCE, functions=["add", "seven"], defines={"STEP": 2})


def exporting(expression, before=""):
    """C builds fastest."""
    return f"""#include <tvm/ffi/c_api.h>
{before}
int __tvm_ffi_value(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {{
  result->type_index = kTVMFFIInt;
  result->v_int64 = {expression};
  return 0;
}}
"""


def is_the_sent_binary(module):
    return module.__file__.startswith("/proc/self/fd/")


@pytest.fixture(scope="module")
def module():
    return load_inline()


@pytest.fixture(autouse=True)
def nothing_received(monkeypatch):
    monkeypatch.setattr(_pickling, "_modules", {})


@pytest.fixture
def worker(monkeypatch, tmp_path):
    """Unpickles as another machine with an empty cache would."""
    features = cpu.cpu_features()

    def receive(blob, *, compiler=True, lacks=(), gpus=()):
        with monkeypatch.context() as patch:
            patch.setattr(_pickling, "_modules", {})
            patch.setenv("TFK_CACHE_DIR", str(tmp_path / "worker cache"))
            patch.setattr(cpu, "cpu_features", lambda: tuple(sorted({*features} - {*lacks})))
            patch.setattr(devices, "gpu_archs", lambda: gpus)
            if not compiler:
                patch.setenv("CXX", "no-such-compiler")
            return pickle.loads(blob)

    def rebuild(blob, **options):
        return receive(blob, lacks=features[:1], **options)

    return SimpleNamespace(receive=receive, rebuild=rebuild, lacking=features[0])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip_gives_a_working_function(module, worker, protocol):
    add = worker.receive(pickle.dumps(module.add, protocol), compiler=False)
    assert add is not module.add
    assert add(np.zeros(2, "f"), step=5).tolist() == [5, 5]
    assert (add.__doc__, add.signatures) == ("Adds a step.", module.add.signatures)


def test_round_trip_in_one_process_gives_the_same_objects():
    module = load_inline()
    assert pickle.loads(pickle.dumps([module, module.add])) == [module, module.add]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_the_originals_even_once_the_file_is_gone(module, tmp_path, duplicate):
    loaded = tfk.load_module(shutil.copy(module.__file__, tmp_path / "gone.so"))
    os.unlink(loaded.__file__)
    assert duplicate(loaded) is loaded
    assert duplicate(loaded.add) is loaded.add


def test_cloudpickle_sends_a_module_that_a_closure_holds(module, worker):
    closure = worker.receive(cloudpickle.dumps(lambda: module.seven()), compiler=False)
    assert closure() == 7


def test_functions_of_one_module_share_one_copy(module):
    assert len(pickle.dumps([module.add, module.seven])) < len(pickle.dumps(module)) + 100


def test_a_library_is_loaded_once_however_often_it_arrives(module):
    blob = pickle.dumps(module)
    _pickling._modules.clear()
    first = pickle.loads(blob)
    assert first is not module
    assert pickle.loads(blob) is first


def test_equal_modules_give_equal_pickles(module):
    assert pickle.dumps(load_inline().add) == pickle.dumps(module.add)


def test_a_fresh_process_needs_no_compiler_cache_or_temporary_folder(module, run_python, tmp_path):
    (tmp_path / "sent").write_bytes(pickle.dumps(module.add))
    script = """
        import pickle, sys, numpy
        print(pickle.load(open("sent", "rb"))(numpy.ones(2, "f")))
        print("tvm_ffi_kernels._build.library" in sys.modules)
    """
    bare = {"PATH": "", "CXX": "", "TFK_CACHE_DIR": "/dev/null/x", "TMPDIR": "/dev/null/x"}
    assert run_python(script, env=bare) == "[3. 3.]\nFalse\n"


def test_a_module_from_a_wheel_pickles_by_reference(module, monkeypatch):
    imported = tfk.load_module(module.__file__)
    imported.__tfk__ = imported.__tfk__._replace(import_name="some_wheel")
    monkeypatch.setitem(sys.modules, "some_wheel", imported)
    blob = pickle.dumps(imported.seven)
    assert len(blob) < 200
    monkeypatch.setitem(sys.modules, "some_wheel", module)
    assert pickle.loads(blob) is module.seven


def test_a_lesser_cpu_rebuilds(module, worker):
    rebuilt = worker.rebuild(pickle.dumps(module))
    assert "worker cache" in rebuilt.__file__
    assert rebuilt.add(np.zeros(1, "f")).tolist() == [2]
    assert pickle.dumps(rebuilt) == pickle.dumps(module)


def test_a_worker_that_can_do_neither_says_why_at_first_use(module, worker):
    add = worker.rebuild(pickle.dumps(module.add), compiler=False)
    why = f"add.*sent cannot run on .* lacks {worker.lacking}. It cannot be rebuilt: .*no-such-comp"
    with pytest.raises(tfk.ToolchainError, match=why):
        add(np.zeros(1, "f"))
    with pytest.raises(tfk.ToolchainError, match=why):
        _ = add.signatures


def test_a_scheduler_that_cannot_run_a_function_still_passes_it_on(module, worker):
    passed_on = pickle.dumps(worker.rebuild(pickle.dumps(module.seven), compiler=False))
    assert worker.receive(passed_on, compiler=False)() == 7


def test_tfk_no_jit_allows_the_binary_and_forbids_the_rebuild(module, worker, monkeypatch):
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert worker.receive(pickle.dumps(module)).seven() == 7
    with pytest.raises(tfk.BuildError, match="TFK_NO_JIT"):
        worker.rebuild(pickle.dumps(module)).seven()


@pytest.mark.parametrize("change", ["edited", "removed"])
def test_a_rebuild_gives_the_code_that_was_loaded(worker, tmp_path, change):
    project = tmp_path / "my projé"
    headers = [
        write(project / "src/beside.h", "#define A 1\n"),
        write(project / "above.h", "#define B 20\n"),
        write(project / "listed/listed.h", "#define C 300\n"),
        write(project / "flagged/flagged.h", "#define D 4000\n"),
        write(project / "forced.h", "#define E 50000\n"),
    ]
    includes = '#include "beside.h"\n#include "../above.h"\n#include <listed.h>\n'
    includes += "#include <flagged.h>\nint linked(void);"
    source = write(project / "src/m.c", exporting("A + B + C + D + E + linked()", includes))
    member = compile_c("int linked(void) { return 600000; }", project / "linked.o", "-c")
    run("ar", "rc", project / "libl.a", member)
    loaded = tfk.load(
        "m",
        source,
        extra_include_paths=project / "listed",
        extra_cflags=[f"-I{project}/flagged", "-include", project / "forced.h"],
        extra_ldflags=[f"-L{project}", "-ll"],
    )
    if change == "removed":
        shutil.rmtree(project)
    else:
        for path in [*headers, source, project / "libl.a"]:
            path.write_text("#error this is not what was loaded\n")
    rebuilt = worker.rebuild(pickle.dumps(loaded))
    assert not is_the_sent_binary(rebuilt)
    assert rebuilt.value() == loaded.value() == 654321


def test_a_rebuild_needs_no_folder_that_the_build_did_not_use(worker, tmp_path):
    options = {"extra_include_paths": tmp_path, "extra_ldflags": f"-L{tmp_path}"}
    sent = tfk.load_inline("m", "int one() { return 1; }", functions="one", **options)
    assert worker.rebuild(pickle.dumps(sent.one))() == 1


def test_workers_that_share_a_cache_rebuild_once(worker, tmp_path):
    blob = pickle.dumps(tfk.load("m", write(tmp_path / "m.c", exporting("1"))))
    assert worker.rebuild(blob).__file__ == worker.rebuild(blob).__file__


def test_a_header_that_only_the_worker_reads_is_carried(worker, tmp_path, monkeypatch):
    choice = '#ifdef ON_WORKER\n#include "other.h"\n#else\n#define VALUE 1\n#endif'
    write(tmp_path / "other.h", '#include "deeper.h"\n')
    write(tmp_path / "deeper.h", "#define VALUE 2\n")
    source = write(tmp_path / "m.c", exporting("VALUE", choice))
    time.sleep(0.05)  # a tick of the clock that dates files
    unedited, edited = tfk.load("m", source), tfk.load("m", source)
    unedited = pickle.dumps(unedited)
    write(tmp_path / "deeper.h", "#define VALUE 3\n")
    edited = pickle.dumps(edited)
    monkeypatch.setenv("CXX", "c++ -DON_WORKER")
    assert worker.rebuild(unedited).value() == 2
    with pytest.raises(tfk.BuildError, match=r"deeper\.h"):
        worker.rebuild(edited).value()


def test_a_header_found_through_cpath_is_carried(worker, tmp_path, monkeypatch):
    write(tmp_path / "far/far.h", "#define VALUE 4\n")
    source = write(tmp_path / "src/m.c", exporting("VALUE", "#include <far.h>"))
    with monkeypatch.context() as patch:
        patch.setenv("CPATH", str(tmp_path / "far"))
        blob = pickle.dumps(tfk.load("m", source))
    assert worker.rebuild(blob).value() == 4


def test_a_header_named_by_its_absolute_path_must_be_the_same(worker, tmp_path):
    header = write(tmp_path / "fixed/value.h", "#define VALUE 1\n")
    source = write(tmp_path / "src/m.c", exporting("VALUE", f'#include "{header}"'))
    blob = pickle.dumps(tfk.load("m", source))
    assert worker.rebuild(blob).value() == 1
    header.write_text("#define VALUE 2\n")
    with pytest.raises(tfk.BuildError, match=r"value\.h is included by its absolute path"):
        worker.rebuild(blob).value()


def test_a_large_header_that_was_edited_leaves_only_the_binary(worker, tmp_path):
    header = write(tmp_path / "big.h", "#define VALUE 1\n" + "\n" * 2**20)
    source = write(tmp_path / "m.c", exporting("VALUE", '#include "big.h"'))
    unedited, edited = pickle.dumps(tfk.load("m", source)), tfk.load("m", source)
    header.write_text("#define VALUE 2\n")
    assert worker.rebuild(unedited).value() == 1
    assert worker.receive(pickle.dumps(edited)).value() == 1
    with pytest.raises(tfk.BuildError, match=r"big\.h has changed since the build read it"):
        worker.rebuild(pickle.dumps(edited)).value()


def test_a_module_whose_cache_was_cleared_travels_as_its_recipe(worker, tmp_path):
    source = write(tmp_path / "m.c", exporting("5"))
    loaded = tfk.load("m", source, build_directory=tmp_path / "cache")
    shutil.rmtree(tmp_path / "cache")
    assert worker.receive(pickle.dumps(loaded)).value() == 5


def test_a_binary_that_will_not_load_is_rebuilt(module, worker):
    opened = parcel.Sealed(*module.__reduce__()[1]).open()
    binary = opened.binary.replace(b"libc.so.6\0", b"libc.so.9\0")
    blob = pickle_of(*opened._replace(binary=binary).seal())
    with pytest.raises(tfk.ToolchainError, match=r"of no use: libc\.so\.9: cannot open"):
        worker.receive(blob, compiler=False).seven()
    assert worker.receive(blob).seven() == 7


def test_a_module_from_load_module_travels_as_its_binary(module, worker):
    blob = pickle.dumps(tfk.load_module(module.__file__))
    assert worker.receive(blob).seven() == 7
    with pytest.raises(tfk.BuildError, match=r"lacks .* came from load_module"):
        worker.rebuild(blob).seven()


def test_a_replaced_file_is_not_pickled_in_place_of_the_loaded_one(module, tmp_path):
    loaded = tfk.load_module(shutil.copy(module.__file__, tmp_path / "m.so"))
    tfk.build("m", write(tmp_path / "m.c", exporting("1")), output=loaded.__file__)
    with pytest.raises(pickle.PicklingError, match="has been replaced or removed"):
        pickle.dumps(loaded.seven)


@x86_only
def test_flags_that_choose_the_cpu_decide_where_it_runs(worker, tmp_path):
    source = write(tmp_path / "m.c", exporting("1"))
    blob = pickle.dumps(tfk.load("m", source, extra_cflags="-march=x86-64-v2"))
    assert is_the_sent_binary(worker.receive(blob, lacks=["avx", "avx2"]))
    with pytest.raises(tfk.BuildError, match="its own flags ask for sse4_2"):
        worker.receive(blob, lacks=["sse4_2"]).value()


@pytest.mark.nvcc
def test_a_gpu_decides_between_the_binary_and_a_rebuild(worker):
    source = "__global__ void kernel() {}\nint seven() { return 7; }"
    sent = tfk.load_inline("gpu", None, source, "seven", extra_cuda_cflags="-arch=sm_90")
    blob = pickle.dumps(sent)
    for gpus in [(), ("9.0",), ("10.0",), ("8.0", "9.0")]:
        assert is_the_sent_binary(worker.receive(blob, gpus=gpus, compiler=False))
    with pytest.raises(tfk.ToolchainError, match=r"code for CUDA 9\.0\+PTX, and a GPU here is 8.0"):
        worker.receive(blob, gpus=("8.0",), compiler=False).seven()
    rebuilt = worker.receive(blob, gpus=("8.0",))
    assert rebuilt.seven() == 7
    assert rebuilt.seven.signatures[0].cuda_archs == ("8.0",)


@pytest.mark.nvcc
def test_a_rebuild_leaves_out_a_gpu_that_nvcc_lacks(worker, monkeypatch):
    source = "int seven() { return 7; }"
    sent = tfk.load_inline("gpu", None, source, "seven", extra_cuda_cflags="-arch=sm_90")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")
    rebuilt = worker.receive(pickle.dumps(sent), gpus=("3.5", "8.0"))
    assert rebuilt.seven.signatures[0].cuda_archs == ("8.0",)


def test_the_cuda_runtime_is_found_where_the_worker_has_it(run_python, tmp_path):
    runtime = tmp_path / "sender/libcudart.so.99"
    compile_c("int version(void) { return 99; }", runtime, "-shared", f"-Wl,-soname,{runtime.name}")
    source = write(tmp_path / "m.c", exporting("version()", "int version(void);"))
    (tmp_path / "sent").write_bytes(pickle.dumps(tfk.load("m", source, extra_ldflags=runtime)))
    os.renames(runtime, tmp_path / "nvidia/cu99/lib" / runtime.name)
    script = 'import pickle; print(pickle.load(open("sent", "rb")).value())'
    assert run_python(script, env={"CXX": "no-such-compiler"}) == "99\n"


# From here on, version 1 is written out by hand. Released pickles look like this, so these
# definitions must never change.


def pickle_of(version, digest, content):
    arguments = pickle.dumps((version, digest, content), 2)[2:-1]
    return b"\x80\x02ctvm_ffi_kernels._pickling\nrestore_module\n" + arguments + b"R."


def version_1(manifest, members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"manifest.json": manifest, **members}.items():
            archive.writestr(name, content)
    return 1, hashlib.sha256(buffer.getvalue()).hexdigest(), buffer.getvalue()


MANIFEST_1 = r"""{
  "name": "pinned",
  "functions": ["total"],
  "target": {"machine": "MACHINE", "cpu_features": [], "fixed_cpu_features": [], "cuda_archs": []},
  "recipe": {
    "sources": [
      {"language": "c++", "path": "",
       "pieces": [["pinned.cpp", "#include <a.h>\nint total() { return ONE + TWENTY + c(); }"]]},
      {"language": "c", "path": "\u0000/home/sender/c.c", "pieces": []}
    ],
    "exports": [["total", "The sum."]],
    "cflags": ["-I\u0000/home/sender/c"],
    "cuda_cflags": [],
    "ldflags": ["-lm"],
    "include_paths": ["\u0000/home/sender/a"],
    "defines": ["TWENTY=20"],
    "openmp": false,
    "debug": false,
    "files": ["/home/sender/a/a.h", "/home/sender/c.c", "/home/sender/c/c.h"]
  }
}"""
FILES_1 = {
    "files/0": '#define ONE 1\nextern "C" int c();\n',
    "files/1": "#include <c.h>\nint c(void) { return C; }\n",
    "files/2": "#define C 300\n",
}


def test_version_1_rebuilds_from_its_recipe(worker):
    sealed = version_1(MANIFEST_1.replace("MACHINE", "vax"), {"library.so": b"", **FILES_1})
    total = worker.receive(pickle_of(*sealed)).total
    assert (total(), total.__doc__) == (321, "The sum.")


def test_version_1_runs_its_binary(module, worker):
    manifest = MANIFEST_1.replace("MACHINE", os.uname().machine)
    sealed = version_1(manifest, {"library.so": Path(module.__file__).read_bytes(), **FILES_1})
    assert worker.receive(pickle_of(*sealed), compiler=False).seven() == 7


def test_what_is_written_as_version_1_has_its_fields(module):
    def fields(manifest):
        parts = [manifest, manifest["target"], manifest["recipe"], manifest["recipe"]["sources"][0]]
        return [{key: type(value) for key, value in part.items()} for part in parts]

    version, _, content = module.__reduce__()[1]
    written = json.loads(zipfile.ZipFile(io.BytesIO(content)).read("manifest.json"))
    assert (version, fields(written)) == (1, fields(json.loads(MANIFEST_1)))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(pickle.UnpicklingError, match=r"format 2, .* format 1; upgrade"):
        pickle.loads(pickle_of(2, "any", b"anything"))


def test_a_damaged_pickle_is_refused():
    version, digest, content = version_1(MANIFEST_1, FILES_1)
    with pytest.raises(pickle.UnpicklingError, match="is damaged"):
        pickle.loads(pickle_of(version, digest, content.replace(b"300", b"301")))
