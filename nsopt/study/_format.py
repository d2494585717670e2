"""Studies on disk: strict JSON with a version. NaN is null, and infinity is "inf" or "-inf"."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from nsopt._checks import check_count
from nsopt.study._run import Run

EXPORT = "nsopt study"
CHECKPOINT = "nsopt study checkpoint"
_VERSION = 1
_NUMBERS = ("fun", "time", "bound", "violation")
_OTHERS = ("status", "message", "nit", "nfev")


def stamp(kind: str) -> dict[str, Any]:
    return {"format": kind, "version": _VERSION}


def encode(document: Mapping[str, Any]) -> bytes:
    """One line of JSON."""
    return json.dumps(plain(document), separators=(",", ":"), allow_nan=False).encode() + b"\n"


def plain(value: Any) -> Any:
    """A value as JSON holds it."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {name: plain(entry) for name, entry in value.items()}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value


def decode(text: bytes, kind: str, path: object) -> dict[str, Any]:
    """A stamped document of this kind."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != kind:
        raise ValueError(f"{path}: this is not an {kind}, or it is damaged")
    if document.get("version") != _VERSION:
        raise ValueError(
            f"{path}: its format has version {document.get('version')!r}, but this nsopt reads "
            f"version {_VERSION}"
        )
    return document


@contextmanager
def damage_reported(where: str) -> Iterator[None]:
    """Turn whatever a malformed record provokes into one error."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"{where} is damaged ({type(error).__name__}: {error})") from None


def run_record(run: Run) -> dict[str, Any]:
    fields = ("x", *_NUMBERS, *_OTHERS, "history")
    result = None if run.result is None else {name: getattr(run.result, name) for name in fields}
    return vars(run) | {"result": result}


def read_run(record: Mapping[str, Any]) -> Run:
    from nsopt.solvers import History, Result

    key = str(record["problem"]), str(record["method"]), check_count("start", record["start"], 0)
    if (stored := record["result"]) is None:
        return Run(*key, None, str(record["error"]))
    series = {name: np.array(values, dtype=float) for name, values in stored["history"].items()}
    if any(len(series[name]) != len(series["fun"]) for name in ("nfev", "time", *series)):
        raise ValueError("the series of a history differ in length")
    fields: dict[str, Any] = {name: stored[name] for name in _OTHERS}
    fields |= {name: np.array(stored[name], dtype=float).item() for name in _NUMBERS}
    history = History(series | {"nfev": series["nfev"].astype(np.int64)})
    return Run(*key, Result(x=np.array(stored["x"], dtype=float), history=history, **fields))
