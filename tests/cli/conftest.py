import json
from typing import NamedTuple

import pytest

from tvm_ffi_kernels._cli import main

SOURCE = """\
using namespace tfk::cpu;

/// Multiplies.
void scale(In<float, "n"> x, Out<float, "n"> y, float by = BY, double top = __builtin_inf()) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * by < top ? x(i) * by : top;
}
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def cause(self):
        """The one line of a failure."""
        assert self.status != 0 and self.err.count("\n") == 1, self
        return self.err.strip()


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `tfk` in a folder that holds ops.cc."""
    folder = tmp_path / "my project é"
    folder.mkdir()
    (folder / "ops.cc").write_text(SOURCE)
    monkeypatch.chdir(folder)

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run
