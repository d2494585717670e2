"""A long library call in a process of its own, since only a process can be stopped from outside."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

_T = TypeVar("_T")

_POLL = 0.05  # So many seconds pass between two looks at the limits and at Ctrl-C.

# The answer goes through a file, so nothing that the child prints can be mistaken for it. The
# child's standard input closes when its parent dies, and it then clears up and ends as well.
_PROGRAM = """
import os, pathlib, pickle, shutil, sys, threading
file, sys.path[:] = pathlib.Path(sys.argv[1]), sys.argv[2:]

def end_with_the_parent():
    os.read(0, 1)
    shutil.rmtree(file.parent, ignore_errors=True)
    os._exit(1)

threading.Thread(target=end_with_the_parent, daemon=True).start()
try:
    outcome = pickle.loads(file.read_bytes())(), None
except Exception as error:
    outcome = None, error
file.write_bytes(pickle.dumps(outcome))
"""


def in_a_child(call: Callable[[], _T], check: Callable[[], None]) -> _T:
    """What a picklable call returns or raises. The child is killed as soon as `check` raises."""
    with TemporaryDirectory(prefix="nsopt") as folder:
        file, log = Path(folder, "call"), Path(folder, "log")
        file.write_bytes(pickle.dumps(call))
        command = [sys.executable, "-c", _PROGRAM, str(file), *map(str, sys.path)]
        with (
            log.open("wb") as out,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out) as child,
        ):
            try:
                while child.returncode is None:
                    check()
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL)
            finally:
                child.kill()
                child.wait()
        if child.returncode:
            said = log.read_text(errors="replace")[-500:]
            raise ChildProcessError(
                f"the process of a large subproblem ended with the code {child.returncode}, "
                f"perhaps for lack of memory. {said}"
            )
        answer: _T
        answer, error = pickle.loads(file.read_bytes())
    if error is not None:
        raise error
    return answer
