"""C4.5 and C5.0: a .data or .test file, whose columns a .names file beside it declares."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nsopt.data._dataset import Layout
from nsopt.data._errors import DataError, Report, listing, quote
from nsopt.data._read import Options
from nsopt.data._source import lines_of, refusing, text_beside
from nsopt.data._table import Column, Table
from nsopt.data.formats._delimited import join_rows, read_delimited

_COMMENT = re.compile(r"((?:\\.|[^\\|\n])*)(?:\|.*)?")
# An entry ends at a full stop, or at the end of a line that does not ask for more.
_ENTRY_END = re.compile(r"(?<!\\)\.(?:\s|$)|(?<![,:=])\n(?![,:])")
_ENTRY = re.compile(r"((?:\\.|[^\\:])+):(=?)(.*)", re.DOTALL)
_TYPE = re.compile(r"(continuous|discrete|ignore|label|date|timestamp|time)\b[^,]*", re.IGNORECASE)
_SECONDS = {"date": 86_400, "time": 1, "timestamp": 60}  # C5.0 counts days, seconds and minutes.
_ROLES = {"ignore": "ignored", "label": "id", "discrete": "category"}


@dataclass
class _Names:
    """The stored attributes, the roles and the values of some, and those that are formulas."""

    names: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    times: dict[str, str] = field(default_factory=dict)
    formulas: list[str] = field(default_factory=list)


def read_c45(text: bytes, path: Path, options: Options, report: Report) -> Table | None:
    """The table, if a .names file declares all its columns. Many are prose, and declare nothing."""
    name, is_data = re.subn(r"(?i)\.(data|test)(\.gz)?$", ".names", path.name)
    declared = _parse_names(text_beside(path.with_name(name), options.encoding) if is_data else "")
    if declared is None or _contradicts(options.like, declared):
        return None
    if b"," in text and re.search(rb"(?m)[\\|]|\.\s*$", text):
        text = join_rows(_values(_bare(line).removesuffix(".")) for line in lines_of(text))
    table = read_delimited(text, options, own := Report())
    if table.named:
        return None
    if len(declared.names) != len(table.columns):
        report.warn(f"ignored the .names file, as it declares {len(declared.names)} columns")
        return None
    report.add(own)
    if declared.formulas:
        report.note(f"left out {listing(declared.formulas)}: formulas are not computed")
    for column, name in zip(table.columns, declared.names, strict=True):
        column.name, column.role = name, declared.roles.get(name)
        levels = declared.levels.get(name)
        if name in declared.times and column.role is None:
            table.columns[column.position] = _as_numbers(column, declared.times[name])
        elif column.role != "label" or set(column.texts) <= set(levels or ()):
            table.columns[column.position] = replace(column, levels=levels)
    return replace(table, format="C4.5", named=True, caveat="")


def _as_numbers(column: Column, kind: str) -> Column:
    """Dates since 1970, or times since midnight."""
    day = "1970-01-01 " if kind == "time" else ""
    with refusing(f"attribute {quote(column.name)} has a value that is no {kind}"):
        moments = np.array([day + text.replace("/", "-") for text in column.texts], "M8[s]")
    counts = moments.astype(np.int64) / _SECONDS[kind]
    return Column(column.name, np.append(counts, np.nan)[column.codes])


def _contradicts(like: Layout | None, declared: _Names) -> bool:
    """Whether the training file, read without its names, had a feature that they leave out."""
    if like is None or like.names is not None or len(like.roles) != len(declared.names):
        return False
    pairs = zip(like.roles, declared.names, strict=True)
    return any(role == "feature" and name in declared.roles for role, name in pairs)


def _bare(line: str) -> str:
    return _COMMENT.sub(r"\1", line).strip()


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", " ".join(name.split()))


def _values(text: str) -> list[str]:
    return [_unescaped(value) for value in re.findall(r"((?:\\.|[^\\,])*),", text + ",")]


def _parse_names(text: str) -> _Names | None:
    bare = "\n".join(filter(None, map(_bare, text.splitlines())))
    first, *entries = [*filter(None, map(str.strip, _ENTRY_END.split(bare)))] or [""]
    declared = _Names()
    for entry in entries:
        if not (parts := _ENTRY.fullmatch(entry)):
            return None
        name, kind = _unescaped(parts[1]), parts[3].strip().removeprefix("[ordered]")
        if selection := re.fullmatch(r"attributes (in|ex)cluded", name.lower()):
            listed, excludes = _values(kind), selection[1] == "ex"
            for each in declared.names:
                if (each in listed) == excludes and declared.roles.get(each) != "id":
                    declared.roles[each] = "ignored"
        elif parts[2]:
            declared.formulas.append(name)
        else:
            declared.names.append(name)
            if not (typed := _TYPE.fullmatch(kind)):
                declared.levels[name] = _values(kind)
            elif (kind := typed[1].lower()) in _ROLES:
                declared.roles[name] = _ROLES[kind]
            elif kind in _SECONDS:
                declared.times[name] = kind
    if not declared.names:
        return None
    target, colon, _ = first.partition(":")
    if (target := _unescaped(target)) in declared.formulas or (colon and target in declared.names):
        raise DataError(f"the .names file computes the class from {quote(target)}; store it")
    if target not in declared.names:  # The first entry lists the classes, which come last.
        declared.names.append(target := "class")
        declared.levels[target] = _values(first)
    declared.roles[target] = "label"
    return declared
