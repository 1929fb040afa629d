"""Templates as torch operators. An instance takes time to build, so tests share a few."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import gradcheck

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._operators.torch.schema import Schema
from tvm_ffi_kernels.torch import op

from .test_results import Calls

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def times(templates):
    return op(templates.times, backward=templates.times_backward)


def traced(function, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


def factors(function, *shape, dtype=torch.float32, **keywords):
    """What the forward and the backward multiply by."""
    x = torch.ones(shape, dtype=dtype, requires_grad=True)
    y = function(x, **keywords)
    y.sum().backward()
    return y.unique().item(), x.grad.unique().item()


def test_keywords_are_in_its_signature_but_not_in_its_schema(times):
    parameters = inspect.signature(times).parameters
    assert [name for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY] == ["x"]
    assert {"O", "NEGATE", "K"} <= parameters.keys()
    assert times._schema == '(Tensor x, str tfk_note="") -> Tensor'
    with pytest.raises(TypeError, match="unexpected keyword argument 'NEGATED'"):
        times(torch.ones(2), NEGATED=True)


def test_sizes_dtypes_and_keywords_pick_the_instance(times):
    x = torch.ones(2)
    assert times(x).tolist() == [2, 2]
    assert times(x=x, NEGATE=True, K=3).tolist() == [-6, -6]
    assert times(torch.ones(3, 2).T).tolist() == [[3] * 3] * 2
    assert times(x, O=torch.float64).dtype == torch.float64
    assert times(x.to("meta"), O="float64").dtype == torch.float64


def test_a_passed_out_gives_its_type(templates):
    y = torch.zeros(2, dtype=torch.float64)
    traced(op(templates.times, writes="y"))(torch.ones(2), y)
    assert y.tolist() == [2, 2]


def test_a_template_backward_gets_the_forwards_arguments(times):
    assert factors(times, 2) == (2, 2)
    assert factors(times, 2, NEGATE=True, K=3) == (-6, -6)
    assert gradcheck(times, torch.randn(3, 2, dtype=torch.float64, requires_grad=True))


def test_an_operator_as_a_backward_gets_them_too(templates):
    times = op(templates.times, backward=op(templates.times_backward))
    assert factors(times, 2, NEGATE=True, K=3) == (-6, -6)


def test_a_python_backward_may_name_them(templates):
    seen = []

    def backward(grad_y, T, D, *, NEGATE, K):
        seen.append((T, D, NEGATE, K))
        return grad_y

    factors(op(templates.times, backward=backward), 2)
    assert seen == [(torch.float32, 2, False, 1)]


def test_a_specialized_function_is_an_operator_of_its_own(templates, times):
    fixed = op(templates.times.specialize(NEGATE=True), backward=templates.times_backward)
    assert fixed is op(templates.times.specialize(NEGATE=True), backward=templates.times_backward)
    assert fixed._name != times._name
    assert factors(traced(fixed), 2, K=3) == (-6, -6)
    assert pickle.loads(pickle.dumps(fixed)) is fixed


@pytest.mark.parametrize("prepare", [lambda f: f, lambda f: traced(f, dynamic=True)])
def test_sizes_and_keywords_pick_among_listed_instances(templates, prepare):
    listed = prepare(op(templates.listed, backward=templates.listed_backward))
    assert factors(listed, 4, 2) == (2, 2)
    assert factors(listed, 4, 3) == (3, 3)
    assert factors(listed, 4, 3, K=5) == (15, 15)
    with pytest.raises(Exception, match=r"listed\(\): .*5"):
        listed(torch.ones(4, 5))


def test_a_backward_that_is_listed_with_another_value_keeps_it(templates):
    with pytest.warns(
        RuntimeWarning, match="blocked has BLOCK=4, but blocked_backward has BLOCK=8"
    ):
        blocked = op(templates.blocked, backward=templates.blocked_backward)
    assert factors(blocked, 2) == (1, 1)


def test_an_out_that_a_keyword_sizes_is_made_unless_the_set_is_closed(templates):
    assert traced(op(templates.spread))(torch.ones(1)).tolist() == [[11, 11]]
    assert op(templates.listed_spread)._schema.startswith("(Tensor x, Tensor(a1!) y,")


def test_a_scalar_of_the_templates_type_keeps_its_value(templates):
    spread, large = traced(op(templates.spread)), 2**60 + 1
    assert spread(torch.ones(1), 0.5).tolist() == [[1.5, 1.5]]
    assert spread(torch.zeros(1, dtype=torch.int64), large, K=1).tolist() == [[large]]


def test_an_input_is_copied_to_the_alignment_of_its_instance(templates):
    assert op(templates.wide)(torch.arange(3.0)[1:]).tolist() == [1, 2]


def test_a_result_of_the_templates_type_is_checked_on_the_instance(templates):
    head, x = op(templates.head), torch.tensor([2.0, 3, 4])
    assert head(x).tolist() == traced(head)(x).tolist() == [2, 3]
    with pytest.raises(TypeError, match="head returns int"):
        head(x, COUNT=True)


def test_inductor_builds_on_first_use_and_specialises_only_the_deciding_size(times):
    counter = CompileCounterWithBackend("inductor")
    compiled = torch.compile(lambda x: times(x, K=2), fullgraph=True, dynamic=True, backend=counter)
    assert factors(compiled, 5, 4) == factors(compiled, 7, 4) == (8, 8)
    assert counter.frame_count == 1
    assert factors(compiled, 7, 6) == (12, 12)


def test_a_graph_follows_its_keywords(times):
    both = traced(lambda x, k, negate: times(x) + times(x, NEGATE=negate, K=k), dynamic=True)
    assert factors(both, 2, k=3, negate=True) == (-4, -4)
    assert factors(both, 2, k=1, negate=False) == (4, 4)
    sized = traced(lambda x: times(x, NEGATE=x.shape[0] > 2, K=x.shape[0]), dynamic=True)
    assert factors(sized, 3, 2) == (-6, -6)
    assert factors(sized, 2, 2) == (4, 4)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_holds_its_keywords(times, strict, tmp_path):
    model = Calls(lambda x: times(x, NEGATE=True, K=3))
    shapes = [{0: torch.export.Dim("rows")}]
    program = torch.export.export(model, (torch.ones(4, 2),), dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "times.pt2")
    assert factors(torch.export.load(tmp_path / "times.pt2").module(), 5, 2) == (-6, -6)


def test_another_process_runs_a_pickle_and_a_program(times, run_python, tmp_path):
    program = torch.export.export(Calls(lambda x: times(x, K=7)), (torch.ones(2),))
    torch.export.save(program, tmp_path / "times.pt2")
    (tmp_path / "times.pickle").write_bytes(pickle.dumps(times))
    script = """
        import pathlib, pickle, torch
        times = pickle.loads(pathlib.Path("times.pickle").read_bytes())
        x = torch.ones(2)
        print(torch.export.load("times.pt2").module()(x).tolist(), times(x, K=8).tolist())
    """
    assert run_python(script).strip() == "[14.0, 14.0] [16.0, 16.0]"


def test_any_spelling_survives_the_note(templates):
    keywords = {"O": "Pair<a::b, 1 == 2>", "NEGATE": True, "K": -1}
    schema = Schema(op(templates.times)._kernel.with_keywords(keywords), 0)
    assert repr(schema.decode(schema.encode([None])).keywords) == repr(keywords)


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_of_grad_keeps_the_keywords(templates, batched):
    times = op(templates.times, backward=templates.times_backward, batched=batched)
    gradient = torch.func.grad(lambda x: times(x, NEGATE=True, K=3).sum())
    assert torch.vmap(gradient)(torch.ones(3, 2)).tolist() == [[-6, -6]] * 3


def test_autocast_comes_before_the_choice(templates):
    times = op(templates.times, backward=templates.times_backward, autocast=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        assert times(torch.ones(2).half(), NEGATE=True, K=3).dtype == torch.float32
        assert factors(times, 2, dtype=torch.float16, NEGATE=True, K=3) == (-6, -6)


def test_threads_share_a_first_use(times):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: factors(times, 2, K=k), [9, 1, 9, 9]))
    assert found == [(18, 18), (2, 2), (18, 18), (18, 18)]


def test_a_failed_instance_leaves_the_operator_usable(times):
    with pytest.raises(tfk.BuildError, match="K must be positive"):
        times(torch.ones(2), K=0)
    assert factors(times, 2) == (2, 2)
