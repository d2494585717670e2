"""The one place that configures numba: caching, and what compiling does to people and clocks."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# These let sums vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_IMPORT = re.compile(r"^from (nsopt[\w.]*\._\w+) import", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk.

    Kernels allocate nothing: callers pass work arrays in. That lets numba drop reference
    counting, which otherwise dominates both the compile time and the cost of small calls.
    Kernels return scalars only, because numba turns a Ctrl-C that arrives while it builds an
    array for Python into a SystemError.
    """
    return _compile(function, cache=True)


def inner(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return _helper(function)


def inlined(function: F) -> F:
    """Like `inner`, for a hot function. A call would copy every array header of its arguments."""
    return _helper(function, forceinline=True)


def vectorised(function: F) -> F:
    """Like `inlined`, for a short loop whose sum may be reordered."""
    return _helper(function, forceinline=True, fastmath=_REORDER)


def _helper(function: F, **options: Any) -> F:
    """Compile once for all integers: numba would do so for each width, and for each constant."""
    helper: Any = _compile(function, cache=False, no_cpython_wrapper=True, **options)
    template = getattr(helper, "get_call_template", None)

    def widened(arguments: Any, keywords: Any) -> Any:
        assert template is not None
        whole = numba.types.Integer
        return template([numba.int64 if isinstance(a, whole) else a for a in arguments], keywords)

    helper.get_call_template = widened
    return cast(F, helper)


def _compile(function: F, *, cache: bool, **options: Any) -> F:
    options = {"fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    jit = functools.partial(numba.njit, _nrt=False, nogil=True, **options)
    if cache:
        try:
            # numba names cache files after the function, and watches only its own file. With a
            # digest in the name, a change to a callee or a NamedTuple elsewhere is seen too.
            function.__qualname__ += "_" + _digest(function.__module__)
            return cast(F, jit(cache=True)(function))
        except (OSError, RuntimeError):  # no source, or no writable cache folder
            pass
    return cast(F, jit(cache=False)(function))


@functools.cache
def _digest(module: str) -> str:
    """Hash a module's source together with the private nsopt modules that it imports."""
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    imported = [_digest(name) for name in _IMPORT.findall(source) if name in sys.modules]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:12]


def is_cached(function: Any) -> bool:
    """Whether a kernel has a cache folder."""
    return hasattr(function, "stats") and function.stats.cache_path is not None


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Acts once, when one of nsopt's kernels is not in the cache."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.pending = [action]

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if self.pending and module.startswith("nsopt."):
            self.pending.pop()()

    def on_end(self, compiling: Any) -> None:
        pass


def on_first_compile(action: Callable[[], None]) -> Any:
    """A context in which the first compiling calls `action`."""
    return event.install_listener("numba:compile", _FirstCompile(action))


def _explain_the_pause() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("nsopt: compiling the solvers for this machine (up to 30 s)", file=sys.stderr)


class _Pauses(event.Listener):  # type: ignore[misc]
    """Adds up the time spent compiling, or loading from the cache. Those calls nest."""

    seconds = began = 0.0
    depth = 0

    def on_start(self, _: Any) -> None:
        if not self.depth:
            self.began = perf_counter()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += perf_counter() - self.began


_pauses = _Pauses()
event.register("numba:compile", _FirstCompile(_explain_the_pause))
event.register("numba:compiler_lock", _pauses)


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles."""
    return (_pauses.began if _pauses.depth > 0 else perf_counter()) - _pauses.seconds
