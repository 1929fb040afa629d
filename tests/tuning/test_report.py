import pytest

from tvm_ffi_kernels._tuning.report import Report, Row

ROWS = Row({"BM": 64, "T": "<b>"}, 1e-3), Row({"BM": 8}, 2.5e-3), Row({"BM": 3}, None, "it is odd")
REPORT = Report("matmul", "float32, n<=512", "checked; CPU", ROWS)


def test_the_table():
    assert str(REPORT).split("\n") == [
        "matmul for float32, n<=512 (checked; CPU)",
        "BM    T  Time per call  Over the best  Dropped, as",
        "64  <b>        1.00 ms          1.00x",
        " 8             2.50 ms          2.50x",
        " 3                                     it is odd",
    ]
    assert "&lt;b&gt;" in REPORT._repr_html_()


def test_the_plot_has_a_bar_for_each_time(tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    figure = REPORT.plot()
    figure.savefig(tmp_path / "plot.png", dpi=30)
    pyplot.close(figure)
    assert [bar.get_width() for bar in figure.axes[0].patches] == [1e-3, 2.5e-3]
