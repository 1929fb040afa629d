"""Correct kernels give the right values and no alarm."""

from .idioms import IdiomChecks


class TestSimulated(IdiomChecks):
    pass
