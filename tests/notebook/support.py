"""A real Jupyter kernel, driven a cell at a time."""

import os
import sys
from contextlib import contextmanager

import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from tests.helpers import EXAMPLES

TOUR = EXAMPLES / "tour.ipynb"


class Outputs:
    def __init__(self, cell):
        self.all = cell.outputs
        streams = [each for each in self.all if each.output_type == "stream"]
        self.stdout = "".join(each.text for each in streams if each.name == "stdout")
        self.stderr = "".join(each.text for each in streams if each.name == "stderr")
        self.error = next((each for each in self.all if each.output_type == "error"), None)
        results = (each.data for each in self.all if each.output_type == "execute_result")
        self.data = next(results, {})
        self.value = self.data.get("text/plain")


def _client(notebook, folder):
    """For this Python, whichever kernels are registered, with no user's profile and no port."""
    manager = AsyncKernelManager(transport="ipc", ip=str(folder / "k"))
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command, language="python")
    client = NotebookClient(notebook, km=manager, timeout=900, startup_timeout=120)
    client.allow_errors = True
    environment = {**os.environ, "IPYTHONDIR": str(folder / "ipython")}
    for name in ("PYTHONUNBUFFERED", "MPLBACKEND"):  # the first also unbuffers C's stdout
        environment.pop(name, None)
    return client, {"cwd": str(folder), "env": environment, "cleanup_kc": True}


@contextmanager
def session(folder):
    """Gives a function that runs a cell."""
    notebook = nbformat.v4.new_notebook()
    client, settings = _client(notebook, folder)
    with client.setup_kernel(**settings):

        def run(source):
            notebook.cells.append(nbformat.v4.new_code_cell(source))
            return Outputs(client.execute_cell(notebook.cells[-1], len(notebook.cells) - 1))

        assert run("%load_ext tvm_ffi_kernels").all == []
        yield run


def run_tour(folder):
    """The outputs of each code cell, by its id."""
    client, settings = _client(nbformat.read(TOUR, as_version=4), folder)
    cells = client.execute(**settings).cells
    return {cell.id: Outputs(cell) for cell in cells if cell.cell_type == "code"}
