"""Kernels as torch operators, and loaders for programs written for torch.utils.cpp_extension."""

from collections.abc import Callable as _Callable
from typing import Any as _Any
from typing import Unpack as _Unpack

from torch import dtype as _dtype

from . import _core, _loader
from ._loader import torch_extension as _extension
from ._operators import backward as _backward
from ._operators import kernel as _kernel
from ._operators.torch import autocast as _autocast
from ._operators.torch import operator as _torch_operator
from ._runtime.module import Module as _Module

__all__ = ["load", "load_inline", "op"]


def op(
    fn: _core.Function,
    *,
    backward: _Callable[..., _Any] | None = None,
    writes: _kernel.Writes = (),
    batched: bool = False,
    autocast: _dtype | None = None,
) -> _Callable[..., _Any]:
    """Makes a kernel an operator that autograd, torch.compile, torch.export and torch.func see.

    The operator takes the kernel's parameters without its `Out`s, and returns those. It changes
    an `InOut` in place.

    Args:
        fn: A kernel that returns void, or tensors from `tfk::empty` or `tfk::zeros`, which come
            before the `Out`s.
        backward: A kernel or a callable, whose parameters are matched by name: the forward's
            inputs, outputs and scalars, and `grad_<output>`. A kernel writes `grad_<input>`; a
            callable returns the gradients in input order. Only what it names is saved.
        writes: The plain tensor parameters that `fn` writes, by name or position.
        batched: The rows of `...` are independent, so `vmap` may make one call for all examples.
        autocast: Under autocast, the float16, bfloat16 and float32 inputs that are only read are
            cast to this dtype.
    """
    kernel = _kernel.Kernel(fn, writes)
    rule = None if backward is None else _backward.Backward(kernel, backward)
    return _torch_operator.operator_for(kernel, rule, bool(batched), _autocast.checked(autocast))


def load_inline(
    name: str,
    cpp_sources: _loader.Texts,
    cuda_sources: _loader.Texts = None,
    sycl_sources: _loader.Texts = None,
    functions: _loader.Functions = None,
    extra_cflags: _loader.Paths = None,
    extra_cuda_cflags: _loader.Paths = None,
    extra_sycl_cflags: _loader.Texts = None,
    extra_ldflags: _loader.Paths = None,
    extra_include_paths: _loader.Paths = None,
    build_directory: _loader.Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
    **options: _Unpack[_extension.OwnOptions],
) -> _Module:
    """Builds what `torch.utils.cpp_extension.load_inline` would, without torch's headers.

    The arguments are torch's. `with_pytorch_error_handling`, `keep_intermediates` and `use_pch`
    change nothing. `options` are a few of `tvm_ffi_kernels.load_inline`'s, such as `cuda_archs`.

    Raises:
        BuildError: The sources do not compile, or use something that needs libtorch.
    """
    _extension.refuse_unsupported(is_python_module, False, sycl_sources, with_sycl)
    flags = (extra_cflags, extra_cuda_cflags, extra_ldflags)
    ours = _extension.options_for(
        name, *flags, extra_include_paths, build_directory, verbose, options
    )
    spec = _loader.inline_spec_for(name, cpp_sources, cuda_sources, functions, **ours)
    spec = _extension.with_implicit_text(spec, not no_implicit_headers)
    return _extension.load(spec, with_cuda, ours)


def load(
    name: str,
    sources: _loader.Paths,
    extra_cflags: _loader.Paths = None,
    extra_cuda_cflags: _loader.Paths = None,
    extra_sycl_cflags: _loader.Texts = None,
    extra_ldflags: _loader.Paths = None,
    extra_include_paths: _loader.Paths = None,
    build_directory: _loader.Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
    **options: _Unpack[_extension.OwnOptions],
) -> _Module:
    """Like `load_inline`, for files. One of them has the PYBIND11_MODULE."""
    _extension.refuse_unsupported(is_python_module, is_standalone, with_sycl)
    flags = (extra_cflags, extra_cuda_cflags, extra_ldflags)
    ours = _extension.options_for(
        name, *flags, extra_include_paths, build_directory, verbose, options
    )
    return _extension.load(_loader.spec_for(name, sources, **ours), with_cuda, ours)
