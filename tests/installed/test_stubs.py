import ast
import inspect
import sys

from tests.helpers.files import write_all
from tests.helpers.wheels import run_outside

USE = """\
import numpy as np
import my_kernels as k

x = np.ones(3, np.float32)
k.scale(x, factor=2, negate=True).sum()
k.scale(x, x)
k.by_hand(1, "a")
k.unnamed(x, "cpu", pointer=None).upper()
count: int = k.fill(n=3)[0]
items: tuple[int, ...] = k.tuple([1, 2], None)
k.str(lambda_=1.0).upper()

# --strict reports an ignore that is not needed, so each of these must be an error.
k.scale([1.0])  # type: ignore[arg-type]
k.scale(x, factor="2")  # type: ignore[arg-type]
k.scale(x, facter=2)  # type: ignore[call-arg]
k.tuple(["a"], None)  # type: ignore[list-item]
k.has_avx2().upper()  # type: ignore[attr-defined]
k.missing()  # type: ignore[attr-defined]
"""


def test_mypy_accepts_the_stubs_and_checks_calls_by_them(site, tmp_path):
    write_all(tmp_path, {"use.py": USE})
    mypy = [sys.executable, "-m", "mypy", "--strict"]
    assert "Success" in run_outside(*mypy, "use.py", cwd=tmp_path, env={"PYTHONPATH": site})
    # Errors inside an installed package are not shown, so the stubs are checked on their own too.
    assert "Success" in run_outside(*mypy, site / "my_kernels/__init__.pyi", cwd=tmp_path)


def test_stubs_have_each_functions_names_defaults_and_docstring(site, kernels):
    tree = ast.parse((site / "my_kernels/__init__.pyi").read_bytes())
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert set(functions) == set(kernels.__all__) - {"pass"}
    for name, node in functions.items():
        assert ast.get_docstring(node) == kernels[name].__doc__
        if name != "by_hand":
            names = [each.arg for each in node.args.posonlyargs + node.args.args]
            assert names == list(inspect.signature(kernels[name]).parameters)
    assert '"""quoted"""' in kernels.scale.__doc__

    def defaults(name):
        return list(map(ast.unparse, functions[name].args.defaults))

    assert defaults("scale") == ["None", "2.5", "False"]
    assert defaults("fill") == ["None", "_REQUIRED"]
    assert defaults("str") == ['"it\'s"', "..."]
    assert 'In[float32 | float64, "n"]' in ast.unparse(functions["scale"])
