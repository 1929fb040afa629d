"""Bare `__global__` functions: their launchers, and a source as NVRTC and the host each see it."""
