"""C4.5 and C5.0: a .data or .test file, whose columns a .names file beside it declares."""

import re
from dataclasses import dataclass, replace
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
class _Attribute:
    name: str
    kind: str  # Its type, "formula", or nothing if it lists its values.
    levels: list[str] | None = None
    role: str | None = None


def read_c45(text: bytes, path: Path, options: Options, report: Report) -> Table | None:
    """The table, if a .names file declares all its columns. Many are prose, and declare nothing."""
    name, is_data = re.subn(r"(?i)\.(data|test)(\.gz)?$", ".names", path.name)
    listed = _parse_names(text_beside(path.with_name(name), options.encoding) if is_data else "")
    declared = [each for each in listed if each.kind != "formula"]
    if not declared or _contradicts(options.like, declared):
        return None
    if b"," in text and re.search(rb"(?m)[\\|]|\.\s*$", text):
        text = join_rows(_values(_bare(line).removesuffix(".")) for line in lines_of(text))
    table = read_delimited(text, options, own := Report())
    if table.named:
        return None
    if len(declared) != len(table.columns):
        report.warn(f"ignored the .names file, as it declares {len(declared)} columns")
        return None
    report.add(own)
    if formulas := [each.name for each in listed if each.kind == "formula"]:
        report.note(f"left out {listing(formulas)}: formulas are not computed")
    for column, each in zip(table.columns, declared, strict=True):
        column.name, column.role = each.name, each.role
        if each.kind in _SECONDS and column.role is None:
            table.columns[column.position] = _as_numbers(column, each.kind)
        elif column.role != "label" or set(column.texts) <= set(each.levels or ()):
            table.columns[column.position] = replace(column, levels=each.levels)
    return replace(table, format="C4.5", named=True, caveat="")


def _as_numbers(column: Column, kind: str) -> Column:
    """Dates since 1970, or times since midnight."""
    day = "1970-01-01 " if kind == "time" else ""
    with refusing(f"attribute {quote(column.name)} has a value that is no {kind}"):
        moments = np.array([day + text.replace("/", "-") for text in column.texts], "M8[s]")
    counts = moments.astype(np.int64) / _SECONDS[kind]
    return Column(column.name, np.append(counts, np.nan)[column.codes])


def _contradicts(like: Layout | None, declared: list[_Attribute]) -> bool:
    """Whether the training file, read without its names, had a feature that they leave out."""
    if like is None or like.names is not None or len(like.roles) != len(declared):
        return False
    pairs = zip(like.roles, declared, strict=True)
    return any(role == "feature" and each.role for role, each in pairs)


def _bare(line: str) -> str:
    return _COMMENT.sub(r"\1", line).strip()


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", " ".join(name.split()))


def _values(text: str) -> list[str]:
    return [_unescaped(value) for value in re.findall(r"((?:\\.|[^\\,])*),", text + ",")]


def _parse_names(text: str) -> list[_Attribute]:
    bare = "\n".join(filter(None, map(_bare, text.splitlines())))
    first, *entries = [*filter(None, map(str.strip, _ENTRY_END.split(bare)))] or [""]
    declared: list[_Attribute] = []
    for entry in entries:
        if not (parts := _ENTRY.fullmatch(entry)):
            return []
        name, kind = _unescaped(parts[1]), parts[3].strip().removeprefix("[ordered]")
        if selection := re.fullmatch(r"attributes (in|ex)cluded", name.lower()):
            listed, excludes = _values(kind), selection[1] == "ex"
            for each in declared:
                if (each.name in listed) == excludes and each.role != "id":
                    each.role = "ignored"
        elif parts[2]:
            declared.append(_Attribute(name, "formula"))
        elif typed := _TYPE.fullmatch(kind):
            declared.append(_Attribute(name, kind := typed[1].lower(), role=_ROLES.get(kind)))
        else:
            declared.append(_Attribute(name, "", _values(kind)))
    name, colon, _ = first.partition(":")
    if not (target := {each.name: each for each in declared}.get(_unescaped(name))):
        # The first entry lists the classes, which come last.
        return declared and [*declared, _Attribute("class", "", _values(first), "label")]
    if target.kind == "formula" or colon:
        raise DataError(f"the .names file computes the class from {quote(target.name)}; store it")
    target.role = "label"
    return declared
