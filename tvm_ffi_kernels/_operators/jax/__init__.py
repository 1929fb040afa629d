"""Kernels as jax functions."""
