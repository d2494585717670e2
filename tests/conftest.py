import os
from pathlib import Path

import pytest

# Tests run in several processes, so BLAS threads would only compete with each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that NSOPT_DATA names."""
    if not os.environ.get("NSOPT_DATA"):
        pytest.skip("set NSOPT_DATA to the data folder")
    return Path(os.environ["NSOPT_DATA"])
