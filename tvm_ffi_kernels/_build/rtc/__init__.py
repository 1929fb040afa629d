"""Builds a source of bare kernels with no nvcc.

views      the source, preprocessed for each architecture, and whether NVRTC may have it
macros     whether its conditions go as they would under nvcc
launcher   the host side, cached by its own text
images     NVRTC's output, as the launcher links it
pipeline   the steps, among those of the other units
"""
