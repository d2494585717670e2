"""Data sets and file readers."""

from nsopt.data._dataset import Dataset
from nsopt.data._musk import musk1

__all__ = ["Dataset", "musk1"]
