"""Data sets, and the reading of files. This package imports no other layer of nsopt.

A reader in ``formats`` or ``folders`` makes a table of typed columns. ``roles`` says which of them
are labels, bags and features, which gives a `Dataset`. The audit then warns, and changes nothing.
"""

from nsopt.data._dataset import Dataset, Layout
from nsopt.data._errors import DataError, DataWarning
from nsopt.data._musk import musk1
from nsopt.data._read import make_bags, read

__all__ = ["DataError", "DataWarning", "Dataset", "Layout", "make_bags", "musk1", "read"]
