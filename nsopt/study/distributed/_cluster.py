"""Sending joblib's work to a Dask cluster."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from nsopt._checks import check_positive
from nsopt.study._extras import require
from nsopt.study.identity import own_code


@contextmanager
def cluster(address: Any, *, timeout: float = 10.0) -> Iterator[Any]:
    """Within this block, run restarts, folds and studies on a Dask cluster.

    Parameters
    ----------
    address : str, or a Dask cluster or client
        A scheduler's address, such as ``"tcp://127.0.0.1:8786"``. A client stays open afterwards.
    timeout : float
        Seconds to wait for the scheduler, and then for its first worker.

    Yields
    ------
    distributed.Client

    Raises
    ------
    ConnectionError
        If the scheduler does not answer, or has no worker.
    ImportError
        If Dask is missing here, or a worker lacks this very code of nsopt.
    """
    from joblib import parallel_config

    from nsopt._parallel import for_dask

    distributed = require("distributed")
    timeout = check_positive("timeout", timeout)
    borrowed = isinstance(address, distributed.Client)
    with nullcontext(address) if borrowed else _connect(address, timeout) as client:
        _check_workers(client, timeout)
        with parallel_config(backend=for_dask(client), n_jobs=-1):
            yield client


def _connect(address: Any, timeout: float) -> Any:
    # Given nothing, Dask would start a cluster of its own.
    if not (address.strip() if isinstance(address, str) else hasattr(address, "scheduler_address")):
        raise ValueError(f"expected a scheduler's address, as in tcp://HOST:PORT, not {address!r}")
    try:
        return require("distributed").Client(address, timeout=timeout)
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answered at {address} within {timeout:g} s"
        ) from error
    except ValueError as error:
        raise ValueError(
            f"expected a scheduler's address, as in tcp://HOST:PORT, not {address!r}: {error}"
        ) from None


def _check_workers(client: Any, timeout: float) -> None:
    def version() -> str | None:  # a local function travels by value, so it needs no nsopt
        try:
            return str(importlib.import_module("nsopt.study.identity").own_code())
        except ImportError:
            return None

    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError:
        raise ConnectionError(
            f"the Dask scheduler at {client.scheduler.address} has no worker after {timeout:g} s"
        ) from None
    for worker, found in client.run(version).items():
        if found != own_code():
            has = "no nsopt, or an old one" if found is None else f"nsopt {found}"
            raise ImportError(f"the worker {worker} has {has}; install nsopt {own_code()} there")
