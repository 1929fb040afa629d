import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.jax import op

from ..support import load_times

X = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
W = np.float32([1, 2, 3])


def scale_gradients(x, w, grad_y, by):
    return grad_y * w * by, (grad_y * x * by).reshape(-1, w.size).sum(0)


@pytest.fixture(params=["kernel", "callable"])
def backward(mod, request):
    return mod.scale_backward if request.param == "kernel" else scale_gradients


def test_it_runs_with_and_without_jit(mod):
    scale = op(mod.scale)
    assert_array_equal(scale(X, W), 2 * X * W)
    assert_array_equal(jax.jit(lambda x: scale(x.T, w=x[:, 0, 0], by=3))(X), 3 * X.T * X[:, 0, 0])
    assert scale(X[:0], W).shape == (0, 2, 3)
    assert_array_equal(op(mod.square_and_cube)(W), (W**2, W**3))
    assert_array_equal(op(mod.iota)(3), W - 1)


def test_the_program_holds_a_name_and_no_callback(mod):
    text = jax.jit(op(mod.scale)).lower(X, W).as_text()
    assert "custom_call @tvm_ffi_kernels_v1" in text
    assert 'kernel = "scale_' in text
    assert "callback" not in text


def test_every_kind_of_scalar_arrives(mod):
    echo = op(mod.echo)
    seen = echo(W, True, -7, 0.5, "aBé\0", [4, 5], jnp.float16)
    assert seen.tolist() == [1, -7, 0.5, 5, ord("B"), 5, 16, -1]
    seen = echo(W, np.False_, np.int8(3), np.float32(2), "ab", (1,), "int8", maybe=6)
    assert seen.tolist() == [0, 3, 2, 2, ord("b"), 1, 8, 6]


def test_scalars_that_are_equal_to_python_can_differ_to_a_kernel(mod):
    scale = op(mod.scale)
    assert [bool(np.signbit(scale(W, W, by)[0])) for by in (0.0, -0.0)] == [False, True]


def test_a_written_array_is_an_aliased_result(mod):
    axpy, y = op(mod.axpy), jnp.ones(3)
    assert axpy(2, W, y).tolist() == [3, 5, 7]
    assert jax.jit(lambda y: axpy(2, y, y))(y).tolist() == [3, 3, 3]
    assert y.tolist() == [1, 1, 1]
    y = y + 1  # jax does not donate an array that numpy has a view of.
    address = y.unsafe_buffer_pointer()
    assert jax.jit(lambda y: axpy(2, W, y), donate_argnums=0)(y).unsafe_buffer_pointer() == address


def test_a_plain_function_never_sees_its_input_as_its_output(mod):
    add_each = op(mod.add_each, writes="totals")
    totals = jax.jit(lambda a: add_each([a + 1, a + 1], [a + 1, a + 1]))(jnp.zeros(1))
    assert [total.tolist() for total in totals] == [[2], [2]]


def test_results_are_in_the_kernels_order(mod):
    calls, y = op(mod.counted_copy)(W, jnp.zeros(()))
    assert (calls, y.tolist()) == (1, [1, 2, 3])
    assert op(mod.plain_double, writes="y")(W, jnp.zeros(3)).tolist() == [2, 4, 6]
    assert op(mod.square_and_cube, writes="cube")(W)[1] is None


def test_any_alignment_is_met(mod):
    on_pages = op(mod.on_pages)
    assert jax.jit(lambda x: on_pages(on_pages(x[1:])))(W).tolist() == [4, 5]


def test_a_kernels_error_arrives_with_its_message(mod):
    gather = jax.jit(op(mod.gather))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"IndexError: .*no entry 7.*kernels\.cc"):
        gather(np.int32([7]), W, None).block_until_ready()
    assert gather(np.int32([2]), W, np.float32(1)).tolist() == [4]


@pytest.mark.parametrize("wrap", [lambda operator: operator, jax.jit], ids=["eager", "jit"])
def test_after_a_good_call_an_error_is_of_either_documented_type(mod, wrap):
    """jax.jit's fast path, which a call that succeeds turns on, makes every error a ValueError."""
    gather = wrap(op(mod.gather))
    for _ in range(3):
        assert gather(np.int32([2]), W, None).tolist() == [3]
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"IndexError: .* 7"):
            gather(np.int32([7]), W, None).block_until_ready()


def test_a_kernel_may_not_keep_xlas_memory(mod):
    with pytest.raises(jax.errors.JaxRuntimeError, match="kept an argument after the call"):
        op(mod.keep, writes=1)(W, W).block_until_ready()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f: f(X, W[:2]), ValueError, r'w has shape \(2,\), but "n" is 3 \(from x, axis 2\)'),
        (lambda f: f(X, W.astype("i")), TypeError, "w is int32, but .* float32 on cpu"),
        (lambda f: f(X, [1, 2, 3]), TypeError, "w must be an array, got list"),
        (lambda f: f(X, W, "2"), TypeError, "by must be float, got str"),
        (lambda f: jax.jit(f)(X, W, 2.0), TypeError, "by is being traced.*static_argnames"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(mod, call, error, message):
    with pytest.raises(error, match=message):
        call(op(mod.scale))


def test_a_64_bit_output_is_never_narrowed(mod):
    with pytest.raises(TypeError, match="y is float64, which jax would narrow"):
        op(mod.widen)(W)
    with jax.enable_x64(True):
        assert op(mod.widen)(W).dtype == np.float64


def test_a_type_narrower_than_a_byte_is_refused(mod):
    with pytest.raises(jax.errors.JaxRuntimeError, match="narrower than a byte"):
        op(mod.plain_double, writes="y")(jnp.zeros(4, jnp.int4), W).block_until_ready()


def test_grad(mod, backward):
    scale = op(mod.scale, backward=backward)
    grad_x, grad_w = jax.jit(jax.grad(lambda x, w: scale(x, w, by=3).sum(), (0, 1)))(X, W)
    assert_array_equal(grad_x, np.broadcast_to(3 * W, X.shape))
    assert_array_equal(grad_w, 3 * X.sum((0, 1)))


def test_grad_through_scan_and_checkpoint(mod, backward):
    layer = jax.checkpoint(op(mod.scale, backward=backward))

    def loss(w):
        return jax.lax.scan(lambda x, _: (layer(x, w), None), jnp.ones(3), length=3)[0].sum()

    assert_allclose(jax.grad(loss)(W), 24 * W**2)


def test_only_what_the_backward_names_is_saved(mod):
    scale = op(mod.scale, backward=lambda w, grad_y: (grad_y * w, None))
    _, pull_back = jax.vjp(scale, jnp.asarray(X), jnp.asarray(W))
    assert [each.shape for each in jax.tree.leaves(pull_back)] == [W.shape]


def test_a_backward_kernel_gets_shapes_and_zeros_from_the_forward(mod):
    total = op(mod.total, backward=mod.total_backward)
    assert_array_equal(jax.grad(total)(X), np.ones_like(X))
    scale = op(mod.scale, backward=mod.scale_accumulating)
    assert_array_equal(jax.grad(lambda w: scale(X, w).sum())(W), 2 * X.sum((0, 1)))


def test_a_gradient_flows_through_a_written_array(mod):
    axpy = op(mod.axpy, backward=mod.axpy_backward)
    double = op(mod.plain_double, writes="y", backward=mod.plain_double_backward)
    gradients = jax.grad(lambda x, y: double(axpy(3, x, 5 * y), jnp.zeros(3)).sum(), (0, 1))(W, W)
    assert_array_equal(gradients, [[6] * 3, [10] * 3])


def test_integer_and_absent_inputs_have_no_gradient(mod):
    def backward(at, table, grad_y):
        return jnp.zeros_like(table).at[at].add(grad_y), None

    gather = op(mod.gather, backward=backward)
    assert jax.grad(lambda t: gather(np.int32([2, 2]), t, None).sum())(W).tolist() == [0, 0, 2]


def test_a_gradient_never_goes_missing_in_silence(mod):
    with pytest.raises(TypeError, match=r"scale\(\) has no backward.*pass backward="):
        jax.grad(lambda x: op(mod.scale)(x, W).sum())(X)
    with pytest.raises(TypeError, match="x needs a gradient, but backward gives no grad_x"):
        jax.grad(lambda x: op(mod.scale, backward=mod.scale_accumulating)(x, W).sum())(X)
    powers = op(mod.square_and_cube, backward=lambda x, grad_square: 2 * x * grad_square)
    assert_array_equal(jax.jit(jax.grad(lambda x: powers(x)[0].sum()))(W), 2 * W)
    with pytest.raises(TypeError, match="reached cube, but backward takes no grad_cube"):
        jax.grad(lambda x: powers(x)[1].sum())(W)


def test_a_second_derivative_needs_a_differentiable_backward(mod):
    def second(scale):
        return jax.grad(lambda x: jax.grad(lambda x: scale(x, x).sum())(x).sum())(W)

    assert second(op(mod.scale, backward=scale_gradients)).tolist() == [4] * 3
    with pytest.raises(TypeError, match=r"scale_backward\(\) has no backward"):
        second(op(mod.scale, backward=mod.scale_backward))


@pytest.mark.parametrize(("batched", "rows"), [(False, 1), (True, 8)])
def test_vmap_folds_examples_only_when_told_to(mod, batched, rows):
    count = jax.vmap(jax.vmap(op(mod.count_rows, batched=batched), (0, None)), (1, None))
    assert_array_equal(count(X, W), np.broadcast_to(rows + W, (2, 4, 3)))


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_never_mixes_examples(mod, backward, batched):
    assert_array_equal(jax.vmap(op(mod.total, batched=batched))(X), X.sum((1, 2)))
    assert_array_equal(
        jax.vmap(op(mod.axpy, batched=batched), (None, 0, None))(1, X, X[0]), X + X[0]
    )
    scale = op(mod.scale, backward=backward, batched=batched)
    assert_array_equal(jax.vmap(scale)(X, X[:, 0]), 2 * X * X[:, :1])
    per_example = jax.grad(lambda x, w: scale(x, w).sum(), 1)
    assert_array_equal(jax.vmap(per_example, (0, None))(X, W), 2 * X.sum(1))
    summed = jax.grad(lambda w: jax.vmap(scale, (0, None))(X, w).sum())
    assert_array_equal(summed(W), 2 * X.sum((0, 1)))


def test_it_exports_with_symbolic_shapes(mod):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 3"), np.float32)
    allowed = [jax.export.DisabledSafetyCheck.custom_call("tvm_ffi_kernels_v1")]
    exported = jax.export.export(jax.jit(op(mod.scale)), disabled_checks=allowed)(shape, W)
    assert_array_equal(exported.call(X[0], W), 2 * X[0] * W)


def test_it_pickles_and_copies(mod, backward):
    scale = op(mod.scale, backward=backward)
    assert copy.deepcopy(scale) is scale
    restored = pickle.loads(pickle.dumps(scale))
    assert_array_equal(jax.grad(lambda x: restored(x, W).sum())(W), 2 * W)


def test_an_edited_kernel_runs_beside_the_old_one():
    old, new = op(load_times(2)), op(load_times(3))
    assert_array_equal(jax.jit(lambda x: (old(x), new(x)))(W), (2 * W, 3 * W))


def test_the_persistent_cache_serves_another_process_and_never_stale_code(run_python, tmp_path):
    script = """
        import sys
        import jax, numpy as np
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.jax import op

        jax.config.update("jax_compilation_cache_dir", "compiled")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        events = []
        jax.monitoring.register_event_listener(events.append)
        for path in sys.argv[1:]:
            events.clear()
            y = op(tfk.load_module(path).times)(jax.device_put(np.ones(1, "f")))
            print(y.item(), "/jax/compilation_cache/cache_hits" in events)
    """
    double, triple = (load_times(factor)._module.__file__ for factor in (2, 3))
    assert run_python(script, double).split() == ["2.0", "False"]
    assert run_python(script, triple, double).split() == ["3.0", "False", "2.0", "True"]


def test_results_and_gradients_fit_explicitly_sharded_arrays(mod, run_python):
    script = """
        import sys
        import jax, numpy as np
        from numpy.testing import assert_allclose
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.jax import op

        mod = tfk.load_module(sys.argv[1])
        operators = [op(mod[f], backward=mod[f + "_backward"]) for f in ("scale", "axpy")]
        plain = lambda x, w: 2 * x * w, lambda a, x, y: y + a * x

        def loss(x, w, scale, axpy):
            carried, _ = jax.lax.scan(lambda y, _: (axpy(2, x, y), None), x, length=2)
            return (scale(carried, w) * x).sum() + jax.vmap(scale, (0, None))(x, w).sum()

        gradient = jax.grad(loss, (0, 1))
        explicit = (jax.sharding.AxisType.Explicit,) * 2
        with jax.set_mesh(jax.make_mesh((2, 2), ("rows", "columns"), axis_types=explicit)):
            x = jax.device_put(np.arange(8, dtype="f").reshape(2, 4), jax.P("rows", "columns"))
            w = jax.device_put(np.arange(4, dtype="f"), jax.P("columns"))
            for run in (gradient, jax.jit(gradient, static_argnums=(2, 3))):
                for got, wanted in zip(run(x, w, *operators), run(x, w, *plain), strict=True):
                    assert_allclose(got, wanted)
                    print(jax.typeof(got))
    """
    printed = run_python(script, mod.__file__, env={"JAX_NUM_CPU_DEVICES": "4"})
    assert printed.split() == ["float32[2@rows,4@columns]", "float32[4@columns]"] * 2


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_keeps_its_axis_explicitly_sharded(mod, run_python, batched):
    script = """
        import sys
        import jax, numpy as np
        from numpy.testing import assert_allclose
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.jax import op

        mod, batched = tfk.load_module(sys.argv[1]), sys.argv[2] == "True"
        scale, axpy = (
            op(mod[f], backward=mod[f + "_backward"], batched=batched) for f in ("scale", "axpy")
        )

        def ours(x, w):
            return (axpy(2, x, scale(x, w)) ** 2).sum()

        def plain(x, w):
            return ((2 * x * w + 2 * x) ** 2).sum()

        def rows(f, axis=0):
            return jax.vmap(f, (axis, None))

        def gradient(f):
            return jax.grad(lambda x, w: f(x, w).sum(), (0, 1))

        cases = [
            ((4, 2), jax.P("a"), lambda f: gradient(rows(f))),
            ((4, 2), jax.P("a"), lambda f: jax.jit(gradient(rows(f)))),
            ((4, 2), jax.P("a"), lambda f: rows(gradient(f))),
            ((2, 4), jax.P(None, ("a", "b")), lambda f: gradient(rows(f, 1))),
            ((4, 2, 2), jax.P("a", "b"), lambda f: gradient(rows(rows(f)))),
        ]
        explicit = (jax.sharding.AxisType.Explicit,) * 2
        with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"), axis_types=explicit)):
            w = jax.device_put(np.arange(2, dtype="f"), jax.P())
            for shape, spec, transform in cases:
                x = jax.device_put(np.arange(np.prod(shape), dtype="f").reshape(shape), spec)
                for got, wanted in zip(transform(ours)(x, w), transform(plain)(x, w), strict=True):
                    assert_allclose(got, wanted)
                    assert jax.typeof(got) == jax.typeof(wanted)
    """
    run_python(script, mod.__file__, str(batched), env={"JAX_NUM_CPU_DEVICES": "4"})


def test_shard_map_runs_it_on_each_shard(mod, run_python):
    script = """
        import sys
        import jax, numpy as np
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.jax import op

        mod = tfk.load_module(sys.argv[1])
        scale = op(mod.scale, backward=mod.scale_backward)
        total = op(mod.total, backward=mod.total_backward)
        x, w = np.arange(12, dtype="f").reshape(4, 3), np.ones(3, "f")

        def loss(x, w):
            return jax.lax.psum(total(scale(x, w)), "data")

        mesh = jax.sharding.Mesh(jax.devices(), "data")
        loss = jax.shard_map(loss, mesh=mesh, in_specs=(jax.P("data"), jax.P()), out_specs=jax.P())
        value, grad_w = jax.jit(jax.value_and_grad(loss, 1))(x, w)
        print(value, grad_w.tolist())
    """
    printed = run_python(script, mod.__file__, env={"JAX_NUM_CPU_DEVICES": "2"})
    assert printed.strip() == "132.0 [36.0, 44.0, 52.0]"


def test_a_written_list_comes_back_with_its_new_values(mod):
    def values(arrays):
        return [each.tolist() for each in arrays]

    step = jax.jit(lambda params, grads: op(mod.step, batched=True)(params, grads, 0.5))
    params = [jnp.ones((1, 2)), jnp.ones(1)]
    assert values(step(params, params)) == [[[0.5, 0.5]], [0.5]]
    assert values(jax.vmap(step)(params, params)) == [[[0.5, 0.5]], [0.5]]
    assert values(step([jnp.zeros(1, int)], [jnp.ones(1, int)])) == [[1]]
    with pytest.raises(TypeError, match=r"grads\[1\] is int32"):
        step(params, [params[0], jnp.ones(1, int)])
    ys, count = op(mod.negate_each)([jnp.ones(2)], [jnp.zeros(2)])
    assert (values(ys), count.item()) == ([[-1, -1]], 1)


def test_a_list_with_a_default_may_be_left_out(mod):
    count, xs = op(mod.count_more), [jnp.ones(1), jnp.ones(2)]
    assert [count(xs), count(xs, scale=3), jax.jit(count)(xs), count(xs, xs)] == [2, 6, 2, 4]


def test_a_bad_item_of_a_list_is_named(mod):
    with pytest.raises(TypeError, match=r"^count_more\(\): xs\[1\] must be an array, got NoneType"):
        op(mod.count_more)([W, None])


def test_an_out_of_a_dtype_that_jax_lacks_is_named():
    source = 'void pack(tfk::cpu::In<float, "n">, tfk::cpu::Out<tfk::f4_e2m1fn_x2, "n"> y) {}'
    with pytest.raises(TypeError, match=r"^pack\(\): y is float4_e2m1fnx2, which jax does not"):
        op(tfk.load_inline("pack", source, functions="pack").pack)(W)
