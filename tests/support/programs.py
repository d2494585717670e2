"""Run the programs of the manual as a reader does, each in a new interpreter."""

import os
import re
import shlex
import subprocess
import sys

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# Collecting garbage during the imports and at the exit would take a third of the time.
_START = """
import atexit, gc, os, runpy, sys
gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
_, runner, *sys.argv = sys.argv
sys.path[0] = os.path.dirname(sys.argv[0]) or os.getcwd()
getattr(runpy, runner)(sys.argv[0], run_name="__main__")
"""


def code_of(page):
    """A page's Python blocks as one program, and the commands of its blocks that run nsopt."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    python = "".join(code for language, code in blocks if language == "python")
    shell = "".join(code for language, code in blocks if language == "sh" and code[:5] == "nsopt")
    lines = [shlex.split(line, comments=True) for line in shell.replace("\\\n", " ").splitlines()]
    return python, [words for words in lines if words]


def run_page(page, folder):
    """Run a page's program, and then its commands."""
    python, commands = code_of(page)
    if python:
        (folder / "page.py").write_text(python, encoding="utf-8")
        run_script(folder / "page.py", folder)
    for words in commands:
        assert words[0] == "nsopt", words
        _run("run_module", words, folder)


def run_script(path, folder):
    _run("run_path", [str(path)], folder)


def _run(runner, argv, folder):
    done = subprocess.run(
        [sys.executable, "-c", _START, runner, *argv],
        cwd=folder,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},  # Else each would parse all of nsopt.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert done.returncode == 0, f"{shlex.join(argv)}\n{done.stdout.decode(errors='replace')}"
