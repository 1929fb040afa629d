"""Kernels as framework operators. Only `torch/` and `jax/` import a framework."""
