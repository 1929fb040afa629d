#!/usr/bin/env bash
# Runs the tests of the call path with the extension and the headers under ASan and UBSan.
# Usage: tests/sanitize.sh PYTHON
set -euo pipefail
python=$(realpath --no-symlinks "$1")
cd "$(dirname "$0")/.."

flags="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
# The tests are copied too, because pytest imports the package that lies beside them.
cp -rL tvm_ffi_kernels tests pyproject.toml "$site"
rm -f "$site"/tvm_ffi_kernels/*.so

include=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
# shellcheck disable=SC2086
g++ -std=c++17 $flags -fno-exceptions -fPIC -shared -fvisibility=hidden -Icsrc/include \
  -isystem "$include" csrc/python/*.cc -o "$site/tvm_ffi_kernels/_core.so"

# libstdc++ comes early too, or ASan cannot find the __cxa_throw that it wraps. Python itself
# leaks at exit, so leaks are left to test_no_reference_or_memory_leaks.
preload="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
# The compiler would inherit ASan, and be many times slower.
printf '#!/bin/sh\nunset LD_PRELOAD\nexec g++ "$@"\n' >"$site/g++"
chmod +x "$site/g++"
export CXX=$site/g++ TEST_KERNEL_FLAGS=$flags PYTHONPATH=$site
cd "$site"
LD_PRELOAD=$preload "$python" -c 'import os, tvm_ffi_kernels._core as core
assert core.__file__.startswith(os.getcwd()), "the sanitized extension is not the one imported"'
# clang's sanitizer runtime is not g++'s, and a second import of torch under ASan is slow.
# nvcc crashes with ASan preloaded. ASan does not hand out freed memory again.
# Python ends a daemon thread with pthread_exit, after which ASan trips over its own stack marks.
LD_PRELOAD=$preload "$python" -m pytest --quiet --capture=sys -p no:cacheprovider \
  tests/extension tests/headers/test_{containers,headers,lists,owned,sizes,spans,typed}.py \
  tests/templates/test_listed.py tests/tuning/test_keys.py \
  tests/tuning/test_tuner.py::test_a_kernel_that_throws_is_run_again_only_if_it_updates_nothing \
  tests/operators/torch/test_direct.py \
  tests/from_torch/test_meanings.py \
  tests/runtime/test_{producers,signatures}.py \
  -m "not (nvcc or network or gpu or torch_builder)" \
  -k "not (clang or stands_alone or torch_of_another_kind or with_daemon_threads or temporaries_are_freed)"
