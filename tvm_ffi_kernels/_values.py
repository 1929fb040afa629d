"""Dtypes, devices and pointers, as kernels return them. Pickles name the classes in this file."""


class DType(str):
    """A dtype, which is also its name: "float32", "bfloat16", "float8_e4m3fn"."""

    __slots__ = ()


class Device(str):
    """A device, which is also its name: "cpu", "cuda:0"."""

    __slots__ = ()

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def id(self) -> int:
        return int(self.partition(":")[2] or 0)


def pointer(address: int) -> object:
    import ctypes

    return ctypes.c_void_p(address)
