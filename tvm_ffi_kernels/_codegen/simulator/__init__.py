"""Turns a preprocessed CUDA unit into C++ for the simulator."""
