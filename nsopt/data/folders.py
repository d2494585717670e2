"""Data sets in several files: a file for each bag, or three files for the rows, bags and labels."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nsopt.data._cells import as_text, tidy
from nsopt.data._errors import DataError, Report, listing, within
from nsopt.data._read import Options
from nsopt.data._table import FOLDER, Column, Table, columns_of_matrix, position_of
from nsopt.data.formats import PYTORCH, Stack, check_room, parse, parse_bag
from nsopt.data.roles import in_order

_ENDING = re.compile(r"\.(npy|npz|h5|hdf5|hdf|he5|csv|tsv|txt|parquet)(\.gz)?$", re.IGNORECASE)
_TEXT = re.compile(r"\.(csv|tsv|txt)(\.gz)?$", re.IGNORECASE)
_LABEL_TABLE = re.compile(r"labels?\.(csv|tsv|txt|xlsx?|ods|parquet)", re.IGNORECASE)
_THREE = re.compile(rf"(data|bag[-_]?ids|labels){_TEXT.pattern}", re.IGNORECASE)
_LITTER = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__MACOSX|readme(\..*)?", re.IGNORECASE)
_DOMINANT = 3  # Subfolders with so many times the files that lie beside them hold the bags.


class BagFiles:
    """The bags' files with their `names`, "2" before "10", and any table called `labels`."""

    def __init__(self, folder: Path, labels: Path | None, report: Report) -> None:
        self.folder, top = folder, _entries(folder)
        inner = {path for each in top if each.is_dir() for path in _entries(each)}
        named = {path for path in top | inner if labels and path.resolve() == labels.resolve()}
        tables = named | {path for path in top | inner if _LABEL_TABLE.fullmatch(path.name)}
        self.labels, others = min(tables & top, default=None), top - tables
        files, below = _bag_files(top - tables), _bag_files(inner - tables)
        if sum(path.suffix.lower() in (".pt", ".pth") for path in top | inner) > len(files | below):
            raise DataError(f"the folder has .pt files: {PYTORCH}")
        if 0 < len(files) < len(below) <= _DOMINANT * len(files):
            both = f"{self._list(files)} and {self._list(below)}"
            raise DataError(f"the folder and its subfolders both have bags, {both}; move one kind")
        say = report.warn if files and below else report.note
        if len(below) > len(files):  # Each class or each patient has a folder.
            files, others = below, {path for path in others if not path.is_dir()} | inner - tables
        if not files:
            found = f"it has {self._list(others)}" if others else "it is empty"
            raise DataError(f"the folder has no .npy, .npz, .csv or HDF5 file of a bag; {found}")
        if others - files:
            say(f"skipped what is no bag's file: {self._list(others - files)}")
        names = {path: bag_name(path) for path in files}
        if len(set(names.values())) < len(names) and files is below:
            names = {path: f"{tidy(path.parent.name)}/{name}" for path, name in names.items()}
        commonest = Counter(names.values()).most_common(1)[0][0]
        if len(same := {path for path in files if names[path] == commonest}) > 1:
            raise DataError(f"{self._list(same)} name the same bag")
        self.names = dict(sorted(names.items(), key=lambda pair: _natural(pair[1])))
        check_room(sum(path.stat().st_size for path in files))

    def outline(self) -> Table:
        """A table with a row for each file, to try the labels on before the files are read."""
        return self._table(list(self.names), 1, matrix=np.zeros((len(self.names), 1)))

    def read(self, options: Options, report: Report) -> Table:
        """All the instances as one table. Arrays and nameless numbers are in memory only once."""
        stack, tables, paths, own = Stack(), list[Table](), list[Path](), Report()
        for path in options.progress(list(self.names)) if options.progress else self.names:
            with own.bag(self._shown(path), options.skip_empty):
                part = parse_bag(path, options, own)
                if tables or (not paths and isinstance(part, Table) and not _is_bare(part)):
                    tables.append(_like_first(part, tables[0] if tables else part))
                else:
                    stack.add(path.name, *([_numbers(part)] if isinstance(part, Table) else part))
                paths.append(path)
        if not paths:
            raise DataError("every file of the folder is empty")
        sizes = stack.sizes or [table.n_rows for table in tables]
        starts, is_text = np.cumsum(sizes) - sizes, all(_TEXT.search(p.name) for p in paths)
        if is_text and options.header is None and len(stack.sizes) > 1 and min(sizes) > 1:
            firsts = stack.matrix[starts, int(np.isnan(stack.matrix[0, 0])) :]
            if np.all(firsts == np.arange(firsts.shape[1])):  # pandas heads columns 0, 1, 2.
                return self.read(replace(options, header=True), report)
        report.add(own)

        def where(row: int) -> str:
            at = int(np.searchsorted(starts, row, side="right")) - 1
            part, row = parse_bag(paths[at], options, Report()), row - starts[at]
            place = part.where(row) if isinstance(part, Table) else f"row {row + 1}"
            return f"{paths[at].name}, {place}"

        table = self._table(paths, sizes, where=where, **_content(stack, tables, options))
        axes = () if tables else stack.coords.T
        table.side += [Column("coords", axis, role="coords") for axis in axes]
        files = np.repeat(np.array(list(map(self._shown, paths)), dtype=object), sizes)
        rows = np.arange(len(files)) - np.repeat(starts, sizes)
        table.origins = {"files": files, "file_rows": rows}
        return table

    def _table(self, paths: list[Path], sizes: Any, **content: Any) -> Table:
        """A table whose first side column is each row's file, and whose second is any subfolder."""
        names = {"file": [self.names[path] for path in paths]}
        if paths[0].parent != self.folder:
            names["folder"] = [path.parent.name for path in paths]
        rows = np.repeat(np.arange(len(paths)), sizes)
        side = [Column.of_array(name, as_text(texts)).take(rows) for name, texts in names.items()]
        side[0].role, side[0].levels = "bag", names["file"]
        return Table(format=FOLDER, side=side, **content)

    def _shown(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix() + "/" * path.is_dir()

    def _list(self, paths: set[Path]) -> str:
        return listing(sorted(map(self._shown, paths)))


def find_three_files(path: Path) -> dict[str, Path]:
    """The files "data", "bagids" and perhaps "labels", if a path is the first or their folder."""
    if not path.is_dir() and not (path.is_file() and _THREE.fullmatch(path.name)):
        return {}
    files = sorted((path if path.is_dir() else path.parent).iterdir(), key=lambda p: (p == path, p))
    matches = ((_THREE.fullmatch(file.name), file) for file in files)
    found = {re.sub("[-_]", "", match[1].lower()): file for match, file in matches if match}
    is_meant = path.is_dir() or path == found.get("data")
    return found if is_meant and found.keys() >= {"data", "bagids"} else {}


def read_three_files(data: Path, bagids: Path, options: Options, report: Report) -> Table:
    """The instances with their bags. An instance is a row, or a column if only that fits."""

    def read(header: bool | None) -> Table:
        return parse(bagids, Options(header=header, encoding=options.encoding), Report())

    with within(data.name):
        if (table := parse(data, options, report)).matrix is not None:
            raise DataError("it is no table")
    with within(bagids.name):
        X, ids = _numbers(table) if _is_bare(table) else None, read(None)
        if X is not None and table.n_rows != ids.n_rows * len(ids.columns) == X.shape[1]:
            report.note(f"each column of {data.name} is an instance")
            table = Table(format="", matrix=X.T)
        elif X is not None and not (options.like and options.like.columns):
            table = replace(table, columns=[], matrix=X)
        bags, *others = in_order(read, table.n_rows, None, report)
        if others:
            raise DataError("it must have one bag's name on each line")
    side = [replace(bags, name=bagids.name, named=True, role="bag")]
    return replace(table, format="three files", side=side)


def _is_bare(table: Table) -> bool:
    return not table.named and all(column.words is None for column in table.columns)


def _numbers(table: Table) -> Any:
    for column in table.columns:
        if column.words is not None or column.fault:
            raise DataError(column.fault or column.first_word())
    return np.array([column.numbers for column in table.columns]).T


def _content(stack: Stack, tables: list[Table], options: Options) -> dict[str, Any]:
    """A Table's columns. Nameless numbers are all features, unless some are to have other roles."""
    if tables:
        columns = map(Column.stacked, zip(*(table.columns for table in tables), strict=True))
        return {"columns": list(columns), "named": tables[0].named}
    keys = [key for option in ("label", "group", "weight") for key in options.keys(option)]
    has_roles = set(options.like.roles if options.like else ()) - {"file"} or options.categorical
    if has_roles or any(position_of(key, stack.matrix.shape[1]) is not None for key in keys):
        return {"columns": columns_of_matrix(stack.matrix), "named": False}
    return {"matrix": stack.matrix}


def _like_first(part: Any, first: Any) -> Table:
    """A file's table with the columns of the first, and without the text that it came from."""
    if not isinstance(part, Table):
        part = Table(format="", columns=columns_of_matrix(np.atleast_2d(part[0])), named=False)
    columns, names = part.columns, [column.name for column in first.columns]
    if len(columns) != len(names):
        raise DataError(f"it has {len(columns)} columns, but the first bag has {len(names)}")
    if part.named and first.named and [column.name for column in columns] != names:
        if absent := [name for name in names if len(part.lookup(name)) != 1]:
            raise DataError(f"it lacks columns that other bags have: {listing(absent)}")
        columns = [part.lookup(name)[0] for name in names]
    return Table(format="", columns=columns, named=part.named)


def _entries(folder: Path) -> set[Path]:
    return {path for path in folder.iterdir() if not _LITTER.fullmatch(path.name)}


def _bag_files(entries: set[Path]) -> set[Path]:
    """The files of bags. A text with a rare ending may as well be a log or a list of slides."""
    files = {path for path in entries if _ENDING.search(path.name) and not path.is_dir()}
    counts = Counter(path.suffix.lower() for path in files)
    rare = (path for path in files if counts[path.suffix.lower()] < max(counts.values()))
    return files - {path for path in rare if _TEXT.search(path.name) and _holds_words(path)}


def _holds_words(path: Path) -> bool:
    try:
        return any(column.is_text for column in parse(path, Options(), Report()).columns)
    except DataError:
        return path.suffix.lower() == ".txt"  # Any other is a damaged bag, and is refused later.


def bag_name(path: Path) -> str:
    """The name of a file without its ending. Other dots are a part of it."""
    return tidy(_ENDING.sub("", path.name))


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(p) if at % 2 else p for at, p in enumerate(re.split(r"([0-9]+)", name))], name
