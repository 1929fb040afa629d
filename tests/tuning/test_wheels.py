import json

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import names_in, unpack
from tests.helpers.wheels import call_hook, run_with, write_project

SOURCE = """
#include <unistd.h>
using namespace tfk::cpu;
template <int PACE> int f(In<float, "n"> x) { return usleep(1000 * PACE), PACE; }"""
SPACE = {"PACE": [2, 0, 1]}
OPTIONS = {"reference": lambda x: 0, "atol": 9}
USES_IT = """
    import numpy as np, tvm_ffi_kernels as tfk
    from {module} import f

    def reference(x):
        print("a trial")
        return 0

    tuned = tfk.autotune(f, {space}, reference=reference, atol=9)
    print(tuned(np.ones(4, "f")), len(f._module.__tfk__.held))
    print(tuned(np.ones(5, "f")))
"""
ONLY_THE_WINNER = "0 1\na trial\n0\n"


def installed(wheel, module, folder):
    env = {"TFK_CACHE_DIR": str(folder / "empty"), "CXX": "/no/compiler"}
    return run_with(unpack(wheel, folder / "site"), USES_IT.format(module=module, space=SPACE), env)


def test_a_modules_wheel_ships_the_results_of_its_file_and_the_winners_instance(tmp_path):
    def tuned():
        module = tfk.load_inline("paced", SOURCE, functions="f")
        return module, tfk.autotune(module.f, SPACE, results=tmp_path / "tuned.json", **OPTIONS)

    tuned()[1].tune(np.ones(4, np.float32))
    module, _ = tuned()  # This one has built nothing.
    wheel = tfk.build_wheel(module, "paced", "1", tmp_path)
    assert installed(wheel, "paced", tmp_path) == ONLY_THE_WINNER
    assert (tmp_path / "site/paced/tuned.json").read_text() == (tmp_path / "tuned.json").read_text()


def test_a_projects_wheel_ships_the_file_that_it_names_unless_that_is_stale(tmp_path):
    table = 'sources = ["f.cc"]\nfunctions = ["f"]\ntuned = "tuned.json"'
    project = write_project(tmp_path / "project", table, {"f.cc": SOURCE})
    with pytest.raises(FileNotFoundError, match="no file of tuning results"):
        call_hook("build_wheel", project, tmp_path)
    module = tfk.load("any_name", project / "f.cc", "f")
    tfk.autotune(module.f, SPACE, results=project / "tuned.json", **OPTIONS)(np.ones(4, "f"))
    wheel = call_hook("build_wheel", project, tmp_path)
    assert installed(wheel, "my_kernels.ops", tmp_path) == ONLY_THE_WINNER
    assert "my_kernels/ops/tuned.json" in names_in(wheel)

    content = json.loads((project / "tuned.json").read_text())
    content["results"][0]["code"] = "of other sources"
    (project / "tuned.json").write_text(json.dumps(content))
    with pytest.raises(
        ValueError, match="has no result for ops as its sources and options are now"
    ):
        call_hook("build_wheel", project, tmp_path)
