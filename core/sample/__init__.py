"""A synthetic furnished capture with its ground truth, for the demo and the tests."""

from .building import Doorway
from .generate import Sample, make_sample

__all__ = ["Doorway", "Sample", "make_sample"]
