import os
import shutil

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._operators.kernel import Kernel
from tvm_ffi_kernels._operators.naming import Names, code_fingerprint

from .support import load_times


def test_a_name_follows_the_build_and_not_the_order_of_asking():
    double, triple = Kernel(load_times(2)), Kernel(load_times(3))
    first, second = Names(), Names()
    names = first.claim(double, None, "a"), first.claim(triple, None, "b")
    assert names[::-1] == (second.claim(triple, None, "c"), second.claim(double, None, "d"))
    assert names[0] != names[1]


def test_a_name_has_one_meaning_even_when_the_files_are_gone(tmp_path):
    kernels = []
    for factor in (2, 3):
        path = shutil.copy(load_times(factor)._module.__file__, tmp_path / f"cell.{factor}.so")
        kernels.append(Kernel(tfk.load_module(path).times))
        os.remove(path)
    names = Names()
    claimed = [names.claim(kernel, None, kernel.function) for kernel in kernels * 2]
    assert claimed[0] != claimed[1]
    assert claimed[:2] == claimed[2:]


def test_a_functions_fingerprint_follows_its_code_and_not_its_place():
    def of(source):
        return repr(code_fingerprint(eval(source)))

    assert of("lambda g: [2 * each for each in g]") == of("\n\nlambda g: [2 * each for each in g]")
    assert of("lambda g: [2 * each for each in g]") != of("lambda g: [3 * each for each in g]")
