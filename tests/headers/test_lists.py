"""std::vector and Array of typed parameters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvm_ffi_kernels as tfk
from tests.extension.conftest import STRICT
from tests.helpers.dlpack_producer import Producer

from .test_headers import compile_only
from .test_typed import f32, outcome

SOURCE = r"""
#include <vector>
using namespace tfk::cpu;
using std::vector;
using tvm::ffi::Array;

template <class T>
void step(vector<InOut<T, "...">> p, const Array<In<T, "...">>& g, float rate) {
  for (size_t k = 0; k < p.size(); ++k) {
    for (int64_t i = 0; i < p[k].size(0); ++i) p[k](i) -= rate * g[k](i);
  }
}

void twice(Array<In<float, "n">> xs, Array<Out<float, "n", tfk::inplace>> ys) {
  for (size_t k = 0; k < xs.size(); ++k) {
    for (int64_t i = 0; i < xs[k].size(0); ++i) ys[k](i) = 2 * xs[k](i);
  }
}

void total(vector<In<float, "n">> xs, Out<float, "n"> y) {
  for (int64_t i = 0; i < y.size(0); ++i) {
    y(i) = 0;
    for (auto x : xs) y(i) += x(i);
  }
}

int64_t biased(vector<In<float, "m d">> xs, Optional<vector<In<float, "m">>> bias,
               In<float, "d"> w, vector<Out<float, "m*d">> ys) {
  return bias ? bias->size() : -1;
}

void apart(vector<In<float, "a">> xs, vector<Out<float, "b">> ys) {}
void repeat(vector<In<float, "n">> xs, int n) {}
void touch(vector<In<int16_t, "_ _ _", tfk::strided>> xs,
           vector<InOut<int16_t, "_ _ _", tfk::strided>> ys, Array<tvm::ffi::TensorView> rest) {}
void on_gpu(vector<tfk::cuda::In<float, "_">> xs) {}
float item(Array<In<float, "">> xs, int index) { return xs[index](); }
int layout(vector<In<float, "n">> xs) { return 1; }
int layout(vector<In<float, "n", tfk::strided>> xs) { return 2; }
"""
FUNCTIONS = "step<float> step<double> twice total biased apart repeat touch on_gpu item layout"


@pytest.fixture(scope="module")
def mod():
    return tfk.load_inline("lists", SOURCE, functions=FUNCTIONS.split(), extra_cflags=STRICT)


def values(tensors):
    return [each.tolist() for each in tensors]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_position_has_its_own_shape(mod, dtype):
    p = [f32(2).astype(dtype), f32(2, 2).astype(dtype), f32().astype(dtype)]
    assert mod.step(p, tuple(np.ones_like(each) for each in p), 0.5) is None
    assert values(p) == [[0.5, 1.5], [[0.5, 1.5], [2.5, 3.5]], 0.5]


def test_lists_may_be_empty(mod):
    assert (mod.step([], [], 1), mod.twice([])) == (None, ())


def test_list_that_is_left_out_is_allocated(mod, torch):
    for convert in (np.asarray, torch.asarray):
        ys = mod.twice([convert(f32(1)), convert(f32(3))])
        assert values(ys) == [[2], [2, 4, 6]]
        assert {type(each) for each in ys} == {type(convert(f32(1)))}


def test_list_that_is_passed_is_returned(mod):
    ys = [f32(2), f32(1)]
    assert list(map(id, mod.twice([f32(2), f32(1)], ys))) == list(map(id, ys))


def test_list_gives_the_size_of_one_output(mod):
    assert mod.total([f32(2), f32(2), f32(2)]).tolist() == [3, 6]


def test_optional_list_and_own_result(mod):
    xs = [f32(2, 3), f32(4, 3)]
    for bias, expected in [(None, -1), ([f32(2), f32(4)], 2)]:
        count, ys = mod.biased(xs, bias, f32(3))
        assert (count, [each.shape for each in ys]) == (expected, [(6,), (12,)])


def test_lists_with_no_name_in_common_may_differ_in_length(mod):
    assert len(mod.apart([f32(1)], [f32(2), f32(3)])) == 2


X = f32(4)


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        (
            "step",
            ([f32(1), f32(2)], [f32(1), f32(3)], 1),
            'g[1] has shape (3,), but "..." is (2,) (from p[1])',
        ),
        (
            "step",
            ([f32(1), f32(2)], [f32(1)], 1),
            "g has length 1, but p has length 2; their shapes are matched item by item",
        ),
        (
            "step",
            ([f32(1), f32(2)], [f32(1), X[::2]], 1),
            "g[1] is not contiguous (strides (2,)); pass g[1].contiguous(), or declare it "
            "tfk::strided",
        ),
        (
            "step",
            ([f32(1), np.broadcast_to(X, (4,))], [f32(1), f32(4)], 1),
            "p[1] is written, but is read-only; pass a writable array",
        ),
        (
            "step",
            ([X, f32(1), X], [f32(4), f32(1), f32(4)], 1),
            "p[0] is written, but shares memory with p[2]; pass a separate tensor",
        ),
        (
            "twice",
            ([f32(4), X], [X, f32(4)]),
            "ys[0] is written, but shares memory with xs[1]; pass a separate tensor",
        ),
        (
            "total",
            ([f32(4), X], X),
            "y is written, but shares memory with xs[1]; pass a separate tensor, or declare it "
            "tfk::inplace",
        ),
        (
            "touch",
            ([], [X.view(np.int16)[None, None]], [f32(1), X]),
            "ys[0] is written, but shares memory with rest; pass a separate tensor",
        ),
        ("total", ([f32(2), f32(3)],), 'xs[1] has shape (3,), but "n" is 2 (from xs[0], axis 0)'),
        ("repeat", ([f32(2), f32(3)], 2), 'xs[1] has shape (3,), but "n" is 2 (from n)'),
        ("twice", ([f32(1), f32(1, 1)],), 'xs[1] has shape (1, 1), but "n" needs 1 axis'),
        (
            "on_gpu",
            ([Producer((2,), device_type=2, device_id=index) for index in (0, 1)],),
            "xs[1] is on cuda:1, but xs[0] is on cuda:0; move them to one device",
        ),
    ],
)
def test_value_errors(mod, name, arguments, text):
    assert outcome(mod[name], *arguments) == f"{name}(): {text}"


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        (
            "step",
            ([f32(1), f32(1)], [f32(1), np.ones(1)], 1),
            "g[1] is float64 on cpu, but must be float32 on cpu, like g[0]",
        ),
        (
            "twice",
            ([f32(1)], [np.ones(1)]),
            "ys[0] is float64 on cpu, but xs[0] is float32 on cpu; with that, twice takes ys as "
            "float32 on cpu",
        ),
        ("twice", ([np.ones(1)],), "xs[0] is float64 on cpu; twice is built for float32 on cpu"),
        ("twice", (f32(1),), "xs must be a list of tensors, got Tensor"),
        ("twice", ([f32(1), None],), "xs[1] must be a tensor, got None"),
        ("step", ([1], [], 1), "p[0] must be a tensor, got int"),
        ("apart", ([f32(1)],), "ys must be passed, as no other list gives its length"),
        ("total", ([],), 'y must be passed, as no other argument gives the size of "n"'),
    ],
)
def test_type_errors(mod, name, arguments, text):
    with pytest.raises(TypeError) as raised:
        mod[name](*arguments)
    assert str(raised.value) == f"{name}(): {text}"


def test_inplace_allows_the_input_at_the_same_position(mod):
    xs = [f32(1), f32(2)]
    assert values(mod.twice(xs, xs)) == values(xs) == [[2], [2, 4]]


def test_each_written_item_has_its_version_bumped(mod, torch):
    p, g = [torch.ones(2) for _ in range(3)], [torch.ones(2) for _ in range(3)]
    mod.step(p, g, 1)
    assert [each._version for each in p + g] == [1, 1, 1, 0, 0, 0]


def test_every_item_counts_in_the_choice_of_a_layout(mod):
    assert [mod.layout([X, each]) for each in (X, X[::2])] == [1, 2]


def test_array_checks_its_index(mod):
    assert mod.item([f32(), np.array(5, "f")], 1) == 5
    with pytest.raises(IndexError, match="index 1 is out of range for size 1"):
        mod.item([f32()], 1)


def test_signature_shows_the_items(mod):
    xs, ys = mod.twice.__signature__.parameters.values()
    assert (xs.annotation, ys.default) == ('list[In[float32, "n"]]', None)
    assert mod.apart.__signature__.parameters["ys"].default is xs.empty


def test_typed_items_come_only_from_a_checked_argument():
    ways = [
        "any.cast<Checked>()",
        "Checked(plain)",
        "Checked(plain.begin(), plain.end())",
        "tvm::ffi::GetRef<Checked>(plain.get())",
        "Checked(tfk::detail::Shared(plain.get()))",
    ]
    source = """#include <tfk/tfk.h>
    using Checked = tvm::ffi::Array<tfk::cpu::In<float, "n">>;
    #line 1
    """ + "".join(
        f"void f{i}(tvm::ffi::Any any, tvm::ffi::Array<tvm::ffi::Tensor> plain) {{ {way}; }}\n"
        for i, way in enumerate(f"(void){way}" for way in ways)
    )
    stderr = compile_only(source, "-std=c++20", "-DTFK_PREBUILT_SUPPORT").stderr
    assert all(f"<stdin>:{line}:" in stderr for line in range(1, len(ways) + 1))


CUBE = np.zeros((4, 6, 24), np.int16)


@st.composite
def blocks(draw):
    """Disjoint blocks of one buffer, whose addresses interleave, and then one anywhere."""
    steps = draw(st.tuples(*[st.sampled_from(each) for each in [(2, 4), (2, 3, 6), (1, 2, 3)]]))
    starts = np.ndindex(*(size // step for size, step in zip(CUBE.shape, steps, strict=True)))
    views = [
        CUBE[tuple(slice(i * step, (i + 1) * step) for i, step in zip(at, steps, strict=True))]
        for at in starts
    ]
    views = [each[:: draw(st.sampled_from([1, -1]))] for each in views[draw(st.integers(0, 3)) :]]
    hole = views.pop(draw(st.integers(0, len(views) - 1)))
    shape = CUBE.reshape(draw(st.sampled_from([CUBE.shape, (2, 9, 32), (8, 8, 9)])))
    other = shape[tuple(draw(st.slices(size)) for size in shape.shape)]
    return views, draw(st.sampled_from([hole, other, other[:1, :1, :1], other[:2, :1, :1]]))


@given(blocks(), st.booleans())
@settings(max_examples=100)
def test_overlap_among_many_matches_a_model(mod, drawn, is_written):
    views, other = drawn
    shares = any(np.shares_memory(other, each) for each in views)
    xs, ys = ([], [*views, other]) if is_written else ([other], views)
    assert ("shares memory" in (outcome(mod.touch, xs, ys, []) or "")) == shares


@pytest.mark.parametrize("cut", ["rows", "columns", "tiles"])
def test_very_many_slices_of_one_buffer(mod, cut):
    """Pair by pair, these would take many minutes."""
    buffer = np.zeros((2, 4, 50_000), np.int16)
    if cut == "rows":
        views = list(buffer.reshape(-1, 1, 2, 4))
    elif cut == "columns":
        views = list(np.moveaxis(buffer[..., None], 2, 0))
    else:
        views = [buffer[:, i : i + 2, j : j + 1] for i in (0, 2) for j in range(25_000)]
    read = [np.zeros((1, 1, 3), np.int16)] * len(views)
    assert outcome(mod.touch, read, views, []) is None
    assert outcome(mod.touch, [views[777][:1, :1]], views, []) == (
        "touch(): ys[777] is written, but shares memory with xs[0]; pass a separate tensor"
    )
