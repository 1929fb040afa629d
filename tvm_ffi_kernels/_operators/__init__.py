"""Kernels as framework operators. Only the `torch_*` and `jax_*` modules import a framework."""
