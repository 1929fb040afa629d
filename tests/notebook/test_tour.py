from .support import run_tour


def test_the_tour_runs_in_jupyter_with_no_nvcc(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "/no/nvcc/here")
    cells = run_tour(tmp_path)
    errors = {name: cell.error.evalue for name, cell in cells.items() if cell.error}
    assert list(errors) == ["compile-error"], errors
    assert errors["compile-error"].startswith("cell.cpp:5:")
    assert "tensor([[0.8485, 1.1314]," in cells["call"].value
    assert '"cols" is 2' in cells["refusal"].stdout
    assert "Registers" in cells["cuda"].data["text/html"]
    assert "simulated on the CPU" in cells["simulated"].data["text/html"]
    assert "tensor([1., 2., 3., 4.])\nrotate(): a race on x[1]" in cells["race"].stdout
    assert "cell.cu:13\n" in cells["race"].stdout
    assert "Speed-up" in cells["benchmark"].data["text/html"]
    assert "image/png" in cells["plot"].data
    assert "Over the best" in cells["tune"].data["text/html"]
    assert "Reference GFLOP/s" in cells["tuned"].data["text/html"]
    assert cells["compile"].value == "True"
    assert "my_kernels: ABI version 1" in cells["wheel"].stdout
    assert "rms_norm(x: In[float32" in cells["wheel"].stdout
    assert len(list(tmp_path.glob("dist/my_kernels-0.1.0-py3-none-manylinux*.whl"))) == 1
