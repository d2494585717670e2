import os
import signal
from pathlib import Path

import pytest

TESTS = Path(__file__).parent

# Tests run in several processes, so BLAS threads would only compete with each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
# The processes that tests start import this checkout, whatever is installed.
_paths = [TESTS.parent, TESTS / "support", os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in _paths if path)

_WITHOUT_KERNELS = ("tests/data/", "tests/test_layering.py", "tests/release/test_names.py")


def pytest_collection_modifyitems(items):
    """Put the tests that compile nothing in the middle, where the second worker starts.

    It runs them while the first compiles, instead of compiling the same kernels.
    """
    light = [item for item in items if item.nodeid.startswith(_WITHOUT_KERNELS)]
    rest = [item for item in items if not item.nodeid.startswith(_WITHOUT_KERNELS)]
    middle = len(items) // 2
    items[:] = rest[:middle] + light + rest[middle:]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that NSOPT_DATA names."""
    if not os.environ.get("NSOPT_DATA"):
        pytest.skip("set NSOPT_DATA to the data folder")
    return Path(os.environ["NSOPT_DATA"])


def pytest_sessionstart():
    """A shell's background job ignores Ctrl-C, and the tests that send it would wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
