"""The tokens and declarations of an ARFF file, with those that KEEL adds.

As in Weka, commas and white space both part values, a quoted value may have escapes, and only an
unquoted "?" is missing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nsopt.data._errors import DataError, quote
from nsopt.data._source import lines_of

Lines = Iterator[tuple[int, str]]
"""Numbered lines, without comments and blank lines."""

ABSENT = ("?", "<null>")
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}}'"]|[^\s,{{}}]++""")
_PHRASE = re.compile(rf"""{_QUOTED}|[^\s,](?:[^,\t]*[^\s,])?""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=\S)[\s,]*+\{\s*+([\d.eE+-]++)\s*+\}$")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]++)*+(?=%)""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_DECLARATIONS = ("@relation", "@input", "@output")


@dataclass
class Attribute:
    """`phrases` are the levels if only commas part them, as some other programs write them."""

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    inner: list[Attribute] = field(default_factory=list)

    @property
    def default(self) -> str:
        """The token for a value that a sparse row leaves out."""
        if self.levels:
            return "'{}'".format(re.sub(r"(['\\])", r"\\\1", self.levels[0]))
        return "0" if self.kind == "numeric" else "?"


def content(text: bytes) -> Lines:
    for number, line in enumerate(lines_of(text), 1):
        if "%" in line and (before := _BEFORE_COMMENT.match(line)):
            line = before[0]
        if line := line.strip():
            yield number, line


def read_header(lines: Lines) -> tuple[list[Attribute], dict[str, str]]:
    """The attributes, and the text of the other declarations. It stops below the line @data."""
    declarations: dict[str, str] = {}
    outer: list[Attribute] = []
    current, number = outer, 0
    for number, line in lines:
        keyword = line.split()[0].lower()
        if keyword == "@data" and outer and current is outer:
            return outer, declarations
        if keyword == "@end" and current and current is not outer:
            current = outer
        elif keyword.removesuffix("s") in _DECLARATIONS:
            declarations[keyword.removesuffix("s")] = line[len(keyword) :].strip()
        else:
            current.append(attribute := _read_attribute(number, line))
            if attribute.kind == "relational":
                if sum(other.kind == "relational" for other in outer) > 1 or current is not outer:
                    raise DataError(f"line {number}: only one attribute can be relational")
                current = attribute.inner
    raise DataError(f"line {number}: the file ends before @data; it is truncated")


def _read_attribute(number: int, line: str) -> Attribute:
    if match := _ATTRIBUTE.fullmatch(line):
        name, kind = unquote(match[1]), match[2]
        if kind.startswith("{") and kind.endswith("}"):
            levels = [unquote(each) for each in _tokens(number, kind[1:-1]) if each not in ABSENT]
            return Attribute(name, "nominal", levels, phrases(kind[1:-1]))
        kind = re.split(r"[\s\[]", kind)[0].lower()  # KEEL adds a range, as in "real[0, 1]".
        if kind in ("numeric", "real", "integer"):
            return Attribute(name, "numeric")
        if kind in ("string", "date", "relational"):
            return Attribute(name, kind)
    raise DataError(f"line {number}: expected '@attribute NAME TYPE', not {quote(line)}")


def unquote(token: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if len(code := escape[1]) == 1:
            return _ESCAPES.get(code, code)
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))

    if token[0] not in "'\"":
        return token
    text = _ESCAPE.sub(character, token[1:-1])  # Java's escapes may be halves of a character.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def phrases(text: str) -> list[str]:
    """The values between commas."""
    return [unquote(each) for each in _PHRASE.findall(text) if each not in ABSENT]


def _tokens(number: int, text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return text.replace(",", " ").split()
    if "'" in (tokens := _TOKEN.findall(text)) or '"' in tokens:
        raise DataError(f"line {number}: a quote is never closed, or the file is truncated")
    return tokens


def split_weight(line: str) -> tuple[str, str]:
    """A row, and the weight that stands after it in braces, or else "1"."""
    start = len(line[: line.rfind("{")].rstrip(", \t")) if line.endswith("}") else 0
    weight = start and _WEIGHT.match(line, start)
    return (line[:start], weight[1]) if weight else (line, "1")


def row_tokens(number: int, text: str, attributes: list[Attribute]) -> list[str]:
    """The token of every attribute in one row."""
    if text.startswith("{"):
        given = dict(zip(*sparse_entries(number, text, len(attributes)), strict=True))
        return [given.get(at) or each.default for at, each in enumerate(attributes)]
    tokens = _tokens(number, text)
    if len(tokens) != len(attributes) != len(tokens := _PHRASE.findall(text)):
        raise DataError(
            f"line {number}: {len(_tokens(number, text))} values for {len(attributes)} attributes; "
            "the row is ragged or the file is truncated"
        )
    return tokens


def sparse_entries(number: int, text: str, width: int) -> tuple[list[int], list[str]]:
    """The indices of the attributes that a sparse row lists, and their tokens."""
    if not (text.startswith("{") and text.endswith("}")):
        raise DataError(f"line {number}: a sparse row must stand in braces; is the file truncated?")
    tokens = _tokens(number, text[1:-1])
    if len(tokens) % 2 or not "0".join(["", *tokens[::2], ""]).isdecimal():
        raise DataError(f"line {number}: expected 'INDEX VALUE' for each entry of a sparse row")
    found = list(map(int, tokens[::2]))
    if len(set(found)) < len(found) or max(found, default=0) >= width:
        index = next(at for at, count in Counter(found).items() if count > 1 or at >= width)
        raise DataError(f"line {number}: index {index} is repeated or has no attribute")
    return found, tokens[1::2]
