import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def dense():
    return lambda X: X.toarray() if scipy.sparse.issparse(X) else X


@pytest.fixture(scope="session")
def npz():
    def npz(**arrays):
        np.savez_compressed(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    return npz


@pytest.fixture(scope="session")
def mat():
    def mat(compress=False, **variables):
        scipy.io.savemat(buffer := io.BytesIO(), variables, do_compression=compress)
        return buffer.getvalue()

    return mat
