"""The self-checks behind the shortcuts through torch's private structs and functions.

Each offset is found by making tensors whose values are known through the public interface and
looking for those values. Memory is read through /proc/self/mem, where a wrong guess is an error
and no crash. If anything is missing or ambiguous there is no layout, and no shortcut.
"""

import os
import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch

# Enough to hold every field sought, in 8-byte words.
_OBJECT_WORDS, _IMPL_WORDS, _STORAGE_WORDS = 5, 26, 8

Reader = Callable[[int, int], tuple[int, ...]]


class Offsets(NamedTuple):
    """Byte offsets, in the order of Layout in csrc/python/torch.cc."""

    impl: int
    storage: int
    autograd: int
    extra: int
    counter: int
    sizes: int
    offset: int
    element: int
    keys: int
    data: int
    deleter: int
    bytes: int
    guarded: int
    version: int


def find_layout() -> Offsets | None:
    try:
        # The first call may come under any mode, and the probes must be ordinary tensors.
        with (
            open("/proc/self/mem", "rb", buffering=0) as memory,
            torch._C.DisableTorchFunction(),
            torch._C._DisableTorchDispatch(),
            torch._C._DisableFuncTorch(),
            torch.inference_mode(False),
        ):

            def read(address: int, words: int) -> tuple[int, ...]:
                return struct.unpack(f"{words}Q", os.pread(memory.fileno(), 8 * words, address))

            return _probe(read)
    except Exception:  # Any surprise in this torch means that the public route is used.
        return None


def find_cpu_allocator(dtype: torch.dtype) -> Callable[..., torch.Tensor] | None:
    """What inductor allocates with, given sizes, strides and a dtype, if it does as expected."""
    try:
        allocate: Callable[..., torch.Tensor] = vars(torch._C._dynamo.guards)["_empty_strided_cpu"]
        made = allocate((2, 3), (3, 1), dtype)
        _require(type(made) is torch.Tensor and made.is_cpu and made.dtype == dtype)
        _require(
            (made.shape, made.stride()) == ((2, 3), (3, 1)) and made.untyped_storage().resizable()
        )
    except Exception:  # As above.
        return None
    return allocate


def _probe(read: Reader) -> Offsets:
    def impl_of(tensor: torch.Tensor) -> tuple[int, ...]:
        return read(tensor._cdata, _IMPL_WORDS)

    def storage_of(tensor: torch.Tensor) -> tuple[int, ...]:
        return read(tensor.untyped_storage()._cdata, _STORAGE_WORDS)

    base = torch.empty(1009, dtype=torch.float32)
    view = base.as_strided((3, 5, 7), (211, 31, 2), 13)
    words, store = impl_of(view), storage_of(view)

    impl = _only(_places(read(id(view), _OBJECT_WORDS), view._cdata))
    storage = _only(_places(words, base.untyped_storage()._cdata))
    sizes = _only(i for i in range(len(words)) if words[i : i + 4] == (3, 3, 5, 7))
    _require(words[sizes + 6 : sizes + 9] == view.stride())
    offset, element = sizes + 11, sizes + 13
    _require(words[offset : offset + 2] == (13, view.numel()))

    # Past five axes, the sizes and strides move to the heap.
    tall = base.as_strided((2, 1, 3, 1, 2, 2), (97, 5, 19, 7, 3, 1))
    _require(impl_of(tall)[sizes] == 6)
    _require(read(impl_of(tall)[sizes + 1], 12) == (*tall.shape, *tall.stride()))

    # The word holds two bytes of dtype, then the device's type, its index, and "has a device".
    dtypes = (torch.float32, torch.float64, torch.int32, torch.bfloat16, torch.bool)
    elements = [impl_of(torch.empty(1, dtype=dtype))[element] for dtype in dtypes]
    _require(len({word & 0xFFFF for word in elements}) == len(dtypes))
    _require(all(word >> 16 & 0xFFFFFF == 0x01FF00 for word in elements))
    _require(impl_of(torch.empty(1, device="meta"))[element] >> 16 & 0xFF != 0)

    number = torch.empty(1, dtype=torch.complex64)
    variants = (base, number.conj(), number.conj().imag)
    key_sets = [torch._C._dispatch_keys(tensor).raw_repr() for tensor in variants]
    keys = _only(_places(impl_of(base), key_sets[0]))
    _require([impl_of(tensor)[keys] for tensor in variants] == key_sets)
    _require(len(set(key_sets)) == len(variants))

    leaf = torch.empty(1, dtype=torch.float32)
    before = impl_of(leaf)
    after = impl_of(leaf.requires_grad_())
    autograd = _only(i for i in range(storage, sizes) if not before[i] and after[i])
    extra, counter = autograd + 1, autograd + 2
    _require(after[extra] == 0)

    for _ in range(11):
        torch.autograd.graph.increment_version(base)
    version = _only(_places([word & 0xFFFFFFFF for word in read(words[counter], 3)], 11))
    torch.autograd.graph.increment_version(view)
    _require(read(words[counter], 3)[version] & 0xFFFFFFFF == base._version == 12)

    # The data pointer is followed by its deleter, which identifies copy-on-write memory.
    data = min(_places(store, base.data_ptr()))
    size = _only(_places(store, 1009 * 4))
    _require(storage_of(number)[data + 1] == store[data + 1] != 0)
    _require(storage_of(torch._lazy_clone(number))[data + 1] != store[data + 1])

    # One flag covers every reason why torch would not give the data pointer as it is, such as
    # that a CUDA graph has taken the memory back. It is the one byte that two reasons both set.
    def flags_set_by(change: Callable[[torch.Tensor], object]) -> set[int]:
        tensor = torch.empty(1)
        address = tensor.untyped_storage()._cdata + 8 * (size + 1)
        before = struct.pack("Q", *read(address, 1))
        change(tensor)
        after = struct.pack("Q", *read(address, 1))
        return set(_places(before, 0)) & set(_places(after, 1))

    reasons = (torch._lazy_clone, torch._C._set_throw_on_mutable_data_ptr)
    guarded = 8 * (size + 1) + _only(set.intersection(*map(flags_set_by, reasons)))

    found = (impl, storage, autograd, extra, counter, sizes, offset, element, keys, data, data + 1)
    return Offsets._make([*(8 * word for word in (*found, size)), guarded, 8 * version])


def _places(words: Iterable[int], value: int) -> list[int]:
    return [i for i, word in enumerate(words) if word == value]


def _only(places: Iterable[int]) -> int:
    (place,) = places
    return place


def _require(condition: bool) -> None:
    if not condition:
        raise LookupError
