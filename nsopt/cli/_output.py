"""Results go to standard output or to a file, and all else to standard error."""

import argparse
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO, TypeVar

from nsopt._files import replacing

T = TypeVar("T")

_QUIET_SECONDS = 5.0  # between lines of progress in a log, so that a quick run has none
_NO_DATA = ("", ".nsopt", ".json", ".png", ".svg", ".pdf")  # which no reader takes from a folder


def tell(message: str) -> None:
    """Print a remark on standard error, with the reader's options spelt as flags."""
    _print(re.sub(r"`(\w+)=([^`]*)`", _as_flag, message), sys.stderr)


def warn(message: str) -> None:
    """Print a warning, with the remedies that an estimator names spelt as flags."""
    message = re.sub(r'\b(class_weight|kernel|solver)="(\w+)"', r"--param \1=\2", message)
    scaling = "standardise the features"
    tell("nsopt: warning: " + message.replace(scaling, f"{scaling} with --scale if they are not"))


def one_line(message: object) -> str:
    """The text of an error or a warning, without its line breaks."""
    return re.sub(r"\s*\n\s*", " ", str(message).strip())


def show(text: str = "") -> None:
    """Print a result on standard output."""
    _print(text, sys.stdout)


def show_json(result: object) -> None:
    """Print a result, which may hold NumPy values, as JSON."""
    print(json_text(result))


def json_text(result: object) -> str:
    """Strict JSON, in which infinity and NaN are text."""
    plain = json.loads(json.dumps(result, default=_plain), parse_constant=str)
    return json.dumps(plain, indent=2)


def show_figures(rows: Iterable[Sequence[object]], least: int = 6) -> None:
    """Print rows of a title and figures, with the figures aligned on the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(least, *map(len, column)) for column in zip(*cells, strict=True)]
    show_table([title, *map(str.rjust, figures, widths[1:])] for title, *figures in cells)


def show_table(rows: Iterable[Sequence[object]]) -> None:
    """Print rows with their columns aligned."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(map(str.ljust, row, widths)).rstrip())


def progress(steps: Iterable[T], total: int, unit: str) -> Iterator[T]:
    """Iterate, with a progress bar on a terminal, and elsewhere a line now and then."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        yield from _logged(steps, total, unit)
        return
    # Left to itself, tqdm draws nothing on a terminal that reports a size of 0.
    width, height = shutil.get_terminal_size()
    size = {"ncols": min(width - 1, 80), "nrows": height}
    yield from tqdm(steps, total=total, unit=unit, leave=False, disable=None, **size)


def _logged(steps: Iterable[T], total: int, unit: str) -> Iterator[T]:
    start = last = time.monotonic()
    for done, step in enumerate(steps, start=1):
        if (now := time.monotonic()) - last >= _QUIET_SECONDS:
            tell(f"  {unit} {done}/{total} done, after {now - start:.0f} s")
            last = now
        yield step


def check_outputs(args: argparse.Namespace, *paths: Path | None) -> None:
    """`check_writable` for each output of a command, which must also differ from the others."""
    own_model = (args.model or "").rpartition(":")[0]
    inputs = filter(None, [args.data, args.labels, own_model, vars(args).get("model_file")])
    sources, outputs = list(inputs), [path for path in paths if path]
    for at, path in enumerate(outputs):
        check_writable(path, *sources)
        if path.resolve() in [earlier.resolve() for earlier in outputs[:at]]:
            raise ValueError(f"{path}: two outputs have this name")


def write_all(contents: Mapping[Path, str | bytes]) -> None:
    """Write the files. None takes the place of an old one until all are complete."""
    with ExitStack() as stack:
        for path, content in contents.items():
            draft = stack.enter_context(replacing(path))
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8", newline="")
            else:
                draft.write_bytes(content)
    for path in contents:
        tell(f"wrote {path}")


def check_writable(path: Path, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; name a file")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path}: no permission to write")
    if path.is_file() and any(_is_part_of(path, Path(source)) for source in inputs):
        raise ValueError(f"{path}: the output would overwrite an input")


def _is_part_of(path: Path, source: Path) -> bool:
    """Whether a file is the input, lies in its folder of bags, or is one of its three files."""
    from nsopt.data.folders import find_three_files

    parts: list[Path | None] = [source]
    if path.suffix.lower() not in _NO_DATA:
        parts += [*source.glob("*"), *source.glob("*/*")]
    parts += find_three_files(source).values()
    return any(part and part.exists() and path.samefile(part) for part in parts)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    if name == "allow_missing":
        return "--impute"
    if (name, value) == ("header", "False"):
        return "--no-header"
    value = {"True": "", "False": "none"}.get(value, value)
    if re.fullmatch(r"'[\w.,]+'", value):
        value = value[1:-1]
    return f"--{name.replace('_', '-')} {value}".strip()


def _print(text: str, stream: TextIO) -> None:
    """Print text from a user's file safely: no terminal codes, and in any locale."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
