"""Imports of the optional libraries, which name the extra to install when they fail."""

import importlib
from typing import Any

_EXTRAS = {
    "matplotlib": ("plotting needs matplotlib", "plot"),
    "distributed": ("running on a cluster needs Dask", "cluster"),
}


def require(module: str) -> Any:
    """Import a module of matplotlib or of Dask's distributed."""
    need, extra = _EXTRAS[module.partition(".")[0]]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{need}: pip install 'nsopt[{extra}]'") from error
