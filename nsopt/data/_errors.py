"""How the readers complain.

Messages write an option as `label='class'`, in backticks, which the command line turns into a flag.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

_LONGEST_QUOTE = 40  # Two quotes of this length fit on a line.
_MOST_DOUBTS = 50  # A file with more doubts has one cause for all of them.


class DataError(ValueError):
    """A file is damaged or ambiguous. The message names the file, the place and the cause."""


class DataWarning(UserWarning):
    """Something in the data may make a result wrong, or too good."""


class EmptyError(DataError):
    """A file has no rows. In a folder of bags, it may be skipped."""


@dataclass
class Report:
    """The decisions made about a file, the warnings among them, and the open questions."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def warn(self, text: str) -> None:
        self.notes.append(text)
        self.warnings.append(text)

    def doubt(self, text: str) -> None:
        """Record a question that only an option can settle. The reading goes on to find more."""
        self.doubts.append(text)

    @contextmanager
    def bag(self, title: str, skip_empty: bool) -> Iterator[None]:
        """Name a bag in any error. If it is empty, record that and go on."""
        try:
            with within(title):
                yield
        except EmptyError as error:
            if skip_empty:
                self.warn(f"skipped {error}")
            else:
                self.doubt(f"{error}; `skip_empty=True` skips it")

    def add(self, other: "Report", prefix: str = "") -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours += [prefix + text for text in theirs]


@contextmanager
def asking() -> Iterator[Report]:
    """A report whose doubts all end in one error, with any fault that stopped the reading."""
    report = Report()
    try:
        with np.errstate(all="ignore"):  # The data may hold infinities, which are named later.
            yield report
    except DataError as error:
        if not report.doubts:
            raise
        report.doubt(str(error))
    if len(doubts := list(dict.fromkeys(report.doubts))) > 1:
        listed = (f"({at}) {text}." for at, text in enumerate(doubts[:_MOST_DOUBTS], 1))
        raise DataError(f"{len(doubts)} things need settling: {' '.join(listed)}")
    if doubts:
        raise DataError(doubts[0])


def quote(text: object) -> str:
    """A value from a file, short and on one line."""
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def listing(values: Iterable[object], most: int = 6) -> str:
    """The first few values, quoted."""
    shown = [quote(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


@contextmanager
def within(file: object) -> Iterator[None]:
    """Put a file's name before the message of any DataError."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{file}: {error}") from error.__cause__
