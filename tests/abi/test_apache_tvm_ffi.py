"""One library in both runtimes at once. tests/under_apache has it in apache-tvm-ffi alone."""

import pytest

BOTH_RUNTIMES = """
    import importlib, shutil, sys, threading

    sys.modules["torch"] = None  # it would be imported for nothing
    path, order = sys.argv[1], sys.argv[2:]

    def hear(module, text):
        for call, kind, said in [
            (lambda: module.fail("ValueError", text), ValueError, text),
            (lambda: module.mix(text, 1, True), TypeError, text),
            (lambda: module.fail_by_hand(), KeyError, "from C"),
        ]:
            try:
                call()
            except kind as error:
                assert said in str(error), error
            else:
                raise AssertionError("nothing was raised")
            assert module.or_seven(None) == 7

    # The first runtime uses the library before the second is even imported.
    modules = []
    for name in order:
        runtime = importlib.import_module(name)
        modules += map(runtime.load_module, [path, shutil.copy(path, f"./{name}.so")])
        for index, module in enumerate(modules):
            hear(module, f"{name} {index}")

    def keep_hearing(index):
        for turn in range(100):
            hear(modules[index], f"thread {index} turn {turn}")
        finished.append(index)

    finished = []
    threads = [threading.Thread(target=keep_hearing, args=[index]) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(sorted(finished))

    # An error of ours must not be left where the other runtime keeps its own.
    import ctypes
    ours, raised = modules[2 * order.index("tvm_ffi_kernels")], ctypes.c_void_p()
    hear(ours, "ours")
    ctypes.CDLL(None).TVMFFIErrorMoveFromRaised(ctypes.byref(raised))
    print(raised.value)

    import tvm_ffi, tvm_ffi_kernels
    theirs = modules[2 * order.index("tvm_ffi")]
    with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda:0"), 64), tvm_ffi_kernels.use_stream(128):
        print(theirs.stream_of(0), ours.stream_of(0))
"""


@pytest.mark.parametrize("order", ["tvm_ffi tvm_ffi_kernels", "tvm_ffi_kernels tvm_ffi"])
def test_two_runtimes_in_one_process_each_hear_their_own_errors(library, run_python, order):
    assert run_python(BOTH_RUNTIMES, library, *order.split()) == "[0, 1, 2, 3]\nNone\n64 128\n"
