"""Tensors that claim to be on a CUDA device. Their addresses lead nowhere, so a read crashes."""

import ctypes as c
import itertools

from . import made_up_address

CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13
DTYPES = {"float32": (2, 32), "float16": (2, 16), "bfloat16": (4, 16), "int32": (0, 32)}
DTYPES |= {"uint8": (1, 8), "int64": (0, 64), "float64": (2, 64), "complex64": (5, 64)}
_offsets = itertools.cycle(range(0, 1 << 41, 1 << 36))


class Managed(c.Structure):
    """DLManagedTensorVersioned, flattened."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("data", c.c_uint64),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 2),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


_new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
_VERSIONED, _TABLE = b"dltensor_versioned", b"dlpack_exchange_api"


class Vector:
    def __init__(self, size=1000, device=0, *, kind=CUDA, dtype="float32", stride=1, address=None):
        self.address = address or made_up_address(device, next(_offsets))
        self.managed = Managed(
            version=(1, 3),
            data=self.address,
            device=(kind, device),
            ndim=1,
            dtype=DTYPES[dtype],
            lanes=1,
            shape=c.pointer(c.c_int64(size)),
            strides=c.pointer(c.c_int64(stride)),
        )

    def capsule(self):
        """Valid while this object lives."""
        return _new_capsule(c.addressof(self.managed), _VERSIONED, None)


class Streamless(Vector):
    """Like a jax array: it has `__dlpack__`, and no way to learn its stream."""

    told = ()

    def __dlpack_device__(self):
        return tuple(self.managed.device)

    def __dlpack__(self, *, stream=None, max_version=None):
        self.told += (stream,)
        return self.capsule()


_Export = c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
_Import = c.PYFUNCTYPE(c.c_int, c.POINTER(Managed), c.POINTER(c.c_void_p))
_Stream = c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
_Allocate = c.PYFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p)
_Deleter = c.PYFUNCTYPE(None, c.POINTER(Managed))


class _Table(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("previous", c.c_void_p),
        ("allocate", _Allocate),
        ("export", _Export),
        ("adopt", _Import),
        ("view", c.c_void_p),
        ("stream", _Stream),
    )


_kept = []  # A table must last as long as the process, and allocations do too.


def framework(stream, on_allocate=None):
    """A tensor type with an exchange table. Its current stream on device d is `stream + d`.

    It has an allocator only if there is an `on_allocate`, which gets the device.
    """

    class Tensor(Vector):
        adopted = None

        def __del__(self):
            if self.adopted:
                _Deleter(self.adopted[0].deleter)(self.adopted)

    def export(tensor, out):
        out[0] = c.addressof(tensor.managed)
        return 0

    def adopt(managed, out):
        given = managed[0]
        tensor = Tensor(given.shape[0], given.device[1], address=given.data)
        tensor.adopted = c.pointer(given)
        c.pythonapi.Py_IncRef(c.py_object(tensor))
        out[0] = id(tensor)
        return 0

    def current_stream(kind, device, out):
        if Tensor.stream is None or kind != CUDA:
            return -1
        out[0] = Tensor.stream + device
        return 0

    def allocate(prototype, out, context, set_error):
        wanted = Managed.from_address(prototype - Managed.data.offset)
        on_allocate(wanted.device[1])
        _kept.append(made := Vector(wanted.shape[0], wanted.device[1]))
        out[0] = c.addressof(made.managed)
        return 0

    table = _Table(
        version=(1, 3), export=_Export(export), adopt=_Import(adopt), stream=_Stream(current_stream)
    )
    if on_allocate:
        table.allocate = _Allocate(allocate)
    _kept.append(table)
    Tensor.stream = stream
    Tensor.__dlpack_c_exchange_api__ = _new_capsule(c.addressof(table), _TABLE, None)
    return Tensor
