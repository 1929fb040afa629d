"""Kernels as torch operators."""
