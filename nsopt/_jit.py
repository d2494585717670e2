"""The one place that configures numba: caching, and what compiling does to people and clocks."""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.ccallback import CFunc
from numba.extending import is_jitted

from nsopt._kernel_cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# These let sums vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk.

    Kernels allocate nothing: callers pass work arrays in. That lets numba drop reference
    counting, which otherwise dominates both the compile time and the cost of small calls.
    Kernels return scalars only, because numba turns a Ctrl-C that arrives while it builds an
    array for Python into a SystemError.
    """
    return cast(F, _cached(_jit(no_cfunc_wrapper=True), function))


@functools.cache
def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its ``address``, so that they need not know it."""
    types = signature.args, signature.return_type
    compiled = _cached(lambda named: CFunc(named, types, {}, dict(_OPTIONS)), function)
    compiled.compile()
    return compiled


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
    helper: Any = _jit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
    template = getattr(helper, "get_call_template", None)

    def widened(arguments: Any, keywords: Any) -> Any:
        assert template is not None
        whole = numba.types.Integer
        return template([numba.int64 if isinstance(a, whole) else a for a in arguments], keywords)

    helper.get_call_template = widened
    return cast(F, helper)


def _jit(**options: Any) -> Any:
    return numba.njit(nogil=True, **_OPTIONS | options)


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """numba names cache files after the function, and watches only its own file. With a digest
    in the name, it also sees a change to anything else that the compiled code holds."""
    cache = None
    with suppress(OSError, RuntimeError):  # There may be no source, or no folder for a cache.
        digest = _digest(function.__module__) + ("_checked" if numba.config.BOUNDSCHECK else "")
        function.__qualname__ += "_" + digest
        cache = KernelCache(function)
    compiled = compiler(function)
    if cache is not None:
        compiled._cache = cache
    return compiled


@functools.cache
def _digest(name: str) -> str:
    """Hash what a module's kernels can depend on: its name, its source and its globals.

    The globals are taken as objects, so it does not matter through which package they came.
    """
    module = sys.modules[name]
    sources = getattr(module, "__file__", ""), __file__  # this one has the compiler's options
    parts = [name, *(Path(source).read_text(encoding="utf-8") for source in sources)]
    for key, value in list(vars(module).items()):
        own = getattr(value, "__module__", None) == name or key.startswith("__")
        if not own and (held := _held(value)):
            parts.append(f"{key}={held}")
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


def _held(value: Any) -> str:
    """What compiled code would hold of a global: a callee, a tuple's type or a constant."""
    if is_jitted(value):
        return _digest(value.__module__)
    if isinstance(value, ModuleType):
        return _digest(value.__name__) if value.__name__.startswith("nsopt.") else ""
    if isinstance(value, EnumType):
        return repr(value.__members__)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__name__}{getattr(value, '_fields', '')}"
    if isinstance(value, tuple):
        return ",".join(map(_held, value))
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.tolist()}"
    return repr(value) if isinstance(value, int | float | str | np.generic | np.dtype) else ""


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when one of nsopt's kernels is not in the cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("nsopt."):
            self.given = True
            if sys.stderr is not None and sys.stderr.isatty():
                print("nsopt: compiling a solver for this machine, once", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


class _Clock:
    """The clock of one thread. It stands still while that thread compiles, loads from the cache,
    or waits for the compiler. Those calls nest."""

    slowest = 0.0
    """The most that any thread's clock is behind. A new clock starts there, so that a helper
    thread does not find a time limit spent which the thread that started it has just set."""

    def __init__(self) -> None:
        self.behind, self.stopped_at, self.depth = _Clock.slowest, 0.0, 0

    def read(self) -> float:
        return (self.stopped_at if self.depth > 0 else perf_counter()) - self.behind

    def stop(self) -> None:
        if not self.depth:
            self.stopped_at = perf_counter()
        self.depth += 1

    def resume(self) -> None:
        if self.depth == 1:
            self.behind += perf_counter() - self.stopped_at
            _Clock.slowest = max(_Clock.slowest, self.behind)
        self.depth = max(self.depth - 1, 0)  # A thread may be compiling as nsopt is imported.


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.clock = _Clock()
        self.behind_at_first = self.clock.behind


class _Pauses(event.Listener):  # type: ignore[misc]
    """numba calls a listener in the thread that takes or releases the compiler's lock."""

    def on_start(self, _: Any) -> None:
        _this_thread.clock.stop()

    def on_end(self, _: Any) -> None:
        _this_thread.clock.resume()


_this_thread = _ThisThread()
event.register("numba:compile", _Notice())
event.register("numba:compiler_lock", _Pauses())


def thread_clock() -> Callable[[], float]:
    """A clock that stands still while numba compiles for the calling thread."""
    return _this_thread.clock.read


def compile_time() -> float:
    """The seconds that the calling thread has spent compiling."""
    return _this_thread.clock.behind - _this_thread.behind_at_first
