import tvm_ffi_kernels as tfk
from tests.helpers.files import write

FILL = """
using namespace tfk::cuda;
template <int BLOCK>
[[tfk::launch(1, BLOCK)]] __global__ void fill(Out<float, "n"> y) { y(threadIdx.x) = 1; }
"""


def load(source=FILL):
    return tfk.load_inline("k", None, source, "fill", cuda_archs="8.0", cuda_compiler="nvrtc").fill


def objects(cache, kind):
    return len(list(cache.glob(f"*/objects/{kind}-*/*.o")))


def test_edit_to_a_body_compiles_no_launcher(cache):
    for value in "12":
        load(FILL.replace("= 1", f"= {value}")).specialize(BLOCK=32)
    assert objects(cache, "launcher") == 2  # the module's, and the instance's


def test_instances_share_precompiled_headers_until_one_is_edited(cache, tmp_path, monkeypatch):
    # Our headers include <stdio.h>, so this one is among those that are precompiled.
    write(tmp_path / "first" / "stdio.h", "#include_next <stdio.h>\n")
    monkeypatch.setenv("CPATH", str(tmp_path / "first"))
    for block in (32, 64):
        load().specialize(BLOCK=block)
    assert (objects(cache, "prelude"), objects(cache, "launcher")) == (1, 3)
    write(tmp_path / "first" / "stdio.h", "#include_next <stdio.h>\n#define EDITED\n")
    load().specialize(BLOCK=64)
    assert (objects(cache, "prelude"), objects(cache, "launcher")) == (2, 5)
