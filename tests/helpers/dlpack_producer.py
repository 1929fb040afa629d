"""A DLPack producer that exports whatever descriptor it is told to."""

import ctypes as c

import numpy as np


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Legacy(c.Structure):
    _fields_ = (("tensor", DLTensor), ("context", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", DLTensor),
    )


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


def _integers(values):
    return None if values is None else (c.c_int64 * len(values))(*values)


class Producer:
    """Over the float32 values 0 to 23; `fields` replace those of the descriptor."""

    def __init__(self, shape=(24,), strides=None, *, major=1, flags=0, **fields):
        self.memory = np.arange(24, dtype=np.float32)
        self.exports = self.deletions = 0
        self._deleter = Deleter(self._delete)
        defaults = {"data": self.memory.ctypes.data, "device_type": 1, "ndim": len(shape or ())}
        self._tensor = DLTensor(
            shape=_integers(shape),
            strides=_integers(strides),
            **{**defaults, "code": 2, "bits": 32, "lanes": 1, **fields},
        )
        self._managed = Versioned(major, 9, None, self._deleter, flags, self._tensor)

    def _delete(self, _):
        self.deletions += 1

    def __dlpack_device__(self):
        return self._tensor.device_type, self._tensor.device_id

    def __dlpack__(self, *, stream=None, max_version=None):
        self.exports += 1
        return new_capsule(c.addressof(self._managed), b"dltensor_versioned", None)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        self.exports += 1
        self._managed = Legacy(self._tensor, None, self._deleter)
        return new_capsule(c.addressof(self._managed), b"dltensor", None)
