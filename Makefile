# Each target makes the virtual environment that it needs, from $(PYTHON). The GPU targets use
# $(PYTHON) as it is instead, and download nothing.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest
PARALLEL := --numprocesses auto --maxprocesses 8 --dist loadfile

NATIVE := setup.py $(shell find csrc -type f)
CPP_FILES = $(shell git ls-files '*.h' '*.cuh' '*.c' '*.cc' '*.cu')

.PHONY: demo test test-quick lint test-sanitize test-stress test-ecosystem test-network \
	test-torch-builder bench wheel \
	gpu-deps test-gpu bench-gpu test-cuda-torch clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

test: .venv/built
	$(PYTEST) $(PARALLEL)
	$(PYTEST) tests/over_stand_in
	$(PYTEST) tests/under_apache

# What is slow for how much it covers: most of it waits for pip, Jupyter, inductor or a new Python.
SLOW := abi bare code docs examples from_torch harness notebook pickling simulator templates tuning \
	wheel build/late build/rtc cli/test_new.py codegen/test_std_headers.py \
	extension/test_handles.py installed/test_stubs.py loader/test_object_output.py \
	$(patsubst %,build/test_%.py,builder debugging dependencies flags stress) \
	$(patsubst %,headers/test_%.py,containers headers left_out sizes) \
	$(patsubst %,runtime/test_%.py,cuda_libraries process producers) \
	$(patsubst %,operators/jax/test_%.py,operator templates) \
	$(patsubst %,operators/torch/test_%.py,results templates tracing written_views) \
	$(patsubst %,operators/test_%.py,bare_kernels defaults differential naming overloads rms_norm shapes)

test-quick: .venv/built
	$(PYTEST) $(PARALLEL) -m "not (nvcc or needs or gpu or network or torch_builder)" -k "not torch_of_another_kind" \
		$(SLOW:%=--ignore=tests/%)

lint: .venv/built
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

test-sanitize: .venv/built
	tests/sanitize.sh $(BIN)/python

test-stress: .venv/built
	$(BIN)/python -m tests.build.stress --seconds 120

test-ecosystem: .venv/built
	$(PYTEST) -m network tests/headers/test_ecosystem.py

test-network: .venv/built
	$(PYTEST) -m network

# Builds one program with torch's own builder, which takes a minute the first time.
test-torch-builder: .venv/built
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PYTEST) -m torch_builder tests/from_torch

# BENCH=--torch-extension adds torch's own load_inline; BENCH=calls runs one section.
bench: .venv/built
	$(BIN)/python benchmarks/run.py --chart docs/benchmark.png $(BENCH)

wheel: .venv-wheel/installed
	rm -rf build/wheel
	.venv-wheel/bin/python -m build --outdir build/wheel
	PATH="$(CURDIR)/.venv-wheel/bin:$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist/

# For a GPU machine with no network: run this elsewhere, and copy .gpu-deps along with the rest.
GPU_PYTHON_VERSION ?= 3.12
gpu-deps: .venv-wheel/installed
	rm -rf .gpu-deps
	.venv-wheel/bin/pip install --quiet --group gpu --target .gpu-deps --no-compile \
		--only-binary :all: --python-version $(GPU_PYTHON_VERSION)

test-gpu:
	$(PYTHON) tests/gpu/run.py tests

bench-gpu:
	$(PYTHON) tests/gpu/run.py benchmark

test-cuda-torch: .venv-cuda/installed
	.venv-cuda/bin/python -m tests.stand_in \
		.venv-cuda/bin/python tests/gpu/run.py tests --report .venv-cuda/report.md

clean:
	rm -rf .venv .venv-cuda .venv-demo .venv-wheel .gpu-deps build dist *.egg-info tvm_ffi_kernels/*.so \
		tvm_ffi_kernels/*.a

%/bin/python:
	$(PYTHON) -m venv $*
	$@ -m pip install --quiet "pip>=25.1"

.PRECIOUS: %/bin/python

.venv/installed: pyproject.toml | .venv/bin/python
	$(BIN)/pip install --quiet --no-compile --group test
	touch $@

.venv/built: .venv/installed $(NATIVE)
	CPPFLAGS="-Wall -Wextra -Werror" $(BIN)/pip install --quiet --editable ".[wheel,notebook]"
	touch $@

.venv-cuda/installed: pyproject.toml $(NATIVE) | .venv-cuda/bin/python
	.venv-cuda/bin/pip install --quiet --no-compile --group cuda-torch --editable .
	touch $@

# With a GPU and no CUDA toolkit, pip brings the compiler.
DEMO_EXTRAS = $(if $(shell command -v nvidia-smi),$(if $(shell command -v nvcc),,[cuda]))
.venv-demo/installed: pyproject.toml $(NATIVE) | .venv-demo/bin/python
	.venv-demo/bin/pip install --quiet numpy --editable ".$(DEMO_EXTRAS)"
	touch $@

.venv-wheel/installed: | .venv-wheel/bin/python
	.venv-wheel/bin/pip install --quiet build auditwheel patchelf
	touch $@
