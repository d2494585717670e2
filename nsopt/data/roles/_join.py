"""Labels that are kept apart, in a table with ids or in a plain list, joined to the data's rows."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from nsopt._typing import Ints
from nsopt.data._cells import as_text, encode, first_rows, fold, plain_code, tidy
from nsopt.data._errors import DataError, Report, listing, quote
from nsopt.data._read import Options
from nsopt.data._table import FOLDER, Column, Table
from nsopt.data.roles._roles import NAMING, meaning

# A table may name a sample by the path of its features, its slide, its image or its recording.
_WRAPPING = re.compile(
    r"^.*[/\\]|(\.(np[yz]|h5|hdf5|[ct]sv|txt|parquet|pt|gz|svs|ndpi|mrxs|scn|czi|tiff?|png|jpe?g"
    r"|dcm|nii|wav|flac|mp[34]|ogg|edf|fcs))+$"
)
_INDEX = ("", "unnamed: 0", "index")  # pandas heads its row numbers so.
_ROW_NUMBERS = (*_INDEX, "#", "no", "no.", "nr", "nr.", "row")
_MOST_NAMES = 0.75  # With this share of the names, a column called like ids counts as having all.
_AS_TEXT = "ids are text, so leading zeros count"  # A spreadsheet drops them.
_MOST_NAMED = 20  # So many names are enough to mend a table by.

Reread = Callable[[bool | None], Table]
"""Reads the labels with the option `header`, as their first row may turn out to be data."""


def join(table: Table, read: Reread, options: Options, report: Report) -> Options:
    """Fill `table.joined` from a table of labels, and return the options that remain."""
    labels = read(None)
    ours, is_folder = _our_key(table, labels, options), table.format == FOLDER
    is_list = len(labels.columns) == 1 and not (is_folder and options.like)
    if is_folder and is_list:
        raise DataError("it needs a column with the files' names, beside the labels")
    has_ids = any(c.count == labels.n_rows or meaning(c.name) in NAMING for c in labels.columns)
    if is_list or ours is None or not (has_ids or ours.is_text or options.id):
        table.joined, table.of_instances = in_order(read, table.n_rows, ours, report), True
        return options
    key, found = _their_key(table, ours, labels, options)
    if labels.named and _match(ours.texts, [key.name]).max() >= 0:
        key, found = _their_key(table, ours, labels := read(False), options)
    _report_gaps(ours, key, found, options, report)
    firsts, is_used = first_rows(key.codes), np.isin(key.codes, found[found >= 0])
    for column in labels.columns:
        column.where = lambda row: f"{labels.where(row)} ({quote(key.text(row))})"
        values = encode(as_text([*map(fold, column.texts), ""]))[0][column.codes]
        if (differs := is_used & (values != values[firsts[key.codes]])).any():
            row = int(differs.argmax())
            both = f"{labels.where(firsts[key.codes[row]])} and on {labels.where(row)}"
            column.fault = f"{quote(key.text(row))} is on {both}, which disagree"
    key.role, names_key = "ignored", labels.lookup(str(options.bag)) == [key]
    if len(set(found[found >= 0])) < np.sum(found >= 0):  # One patient has several files.
        if options.bag is None and labels.lookup(str(options.group)) != [key]:
            report.note(f"each {key.name}'s files form one bag; `group={key.key}` keeps them apart")
            ours.role, key.role = "ignored", "bag"
    elif names_key and not table.own(options.bag):
        options = replace(options, bag=None)
    if ours.role is None and meaning(ours.name) != "bag":
        uses = {column.role or meaning(column.name) for column in table.all_columns}
        is_patient = meaning(ours.name) in ("patient", "patient_id")
        if ours.count == table.n_rows:
            ours.role = "ignored" if any(c.role == "id" for c in table.side) else "id"
        elif options.bag is not None or "bag" in uses or (is_patient and "slide" in uses):
            ours.role = None if is_patient else "ignored"
        else:
            ours.role = "bag"
    rows = np.append(np.append(firsts, -1)[found], -1)[ours.codes]
    table.joined = [column.take(rows) for column in labels.columns]
    report.note(f"matched the samples by {key.title}")
    return options if table.own(options.id) or options.id is False else replace(options, id=None)


def in_order(read: Reread, n_rows: int, bag: Column | None, report: Report) -> list[Column]:
    """The columns of a list with an entry for each row, or for each bag in the order of its id."""
    codes, names = (np.arange(n_rows), np.arange(n_rows)) if bag is None else bag.keys
    columns, fitting = read(None).columns, (n_rows, len(names))
    if (count := len(columns[0].stored)) == 1 and count not in fitting and not columns[0].named:
        columns, count = [Column.stacked(columns)], len(columns)  # The list is on one line.
    has_header = not columns[0].is_text or meaning(columns[0].name) in ("label", "outcome")
    if count not in fitting and count + 1 in fitting and not has_header:
        report.note(f"took {quote(columns[0].name)} for an entry, and not for a header")
        columns, count = read(False).columns, count + 1
    if count not in fitting:
        bags = f" in {len(names)} bags" if len(names) < n_rows else ""
        raise DataError(f"it has {count} labels, for {n_rows} rows{bags}")
    order = np.argsort(np.argsort(names))
    if count != n_rows and names.dtype.kind in "UO" and np.any(np.diff(order) < 0):
        raise DataError("the order of its labels is unclear; add a column of the bags' names")
    if len(columns) > 1:
        report.note("matched the rows by their order, as ids are lacking")
    return columns if count == n_rows else [column.take(order[codes]) for column in columns]


def _our_key(table: Table, labels: Table, options: Options) -> Column | None:
    """The data's column that names its samples. One that the labels have too comes first."""
    if table.format == FOLDER:
        return table.side[0]
    own = [column for column in table.all_columns if not column.fault]
    is_ours = options.bag is not None and not labels.lookup(str(options.bag))
    keys = table.chosen(options, "bag") if is_ours else table.own(options.bag)
    keys += [c for c in own if "bag" in (c.role, meaning(c.name))] + table.own(options.id)
    shared = [
        column
        for theirs in labels.columns
        if labels.named and fold(theirs.name) not in _ROW_NUMBERS and theirs.count == labels.n_rows
        for column in table.own(theirs.name)
        if column.role != "label" and meaning(column.name) not in ("label", "outcome")
    ]
    naming = [c for c in own if c.role in ("id", "index") or meaning(c.name) in NAMING or c.is_text]
    ids = (column for column in naming if column.count == table.n_rows)
    return next(chain((key for key in keys if key in shared), shared, keys, ids), None)


def _their_key(table: Table, ours: Column, labels: Table, options: Options) -> tuple[Column, Ints]:
    """The column that holds the most of our names, and its code for each of those, or -1."""
    is_asked = labels.lookup(str(options.id)) or not table.own(options.id)
    columns = (labels.chosen(options, "id") if is_asked else []) or labels.columns
    found = {column: _match(ours.texts, column.texts) for column in columns}
    if table.format == FOLDER and max(np.mean(codes >= 0) for codes in found.values()) < 1 / 2:
        # It may be a table of patients.
        homes = (table.lookup("folder", table.side) or [ours])[0].take(first_rows(ours.codes))
        paths = [(name, homes.text(at)) for at, name in enumerate(ours.texts)]
        for column in columns:
            is_key = column.is_text or meaning(column.name) in NAMING or len(columns) == 1
            if is_key and column.count == labels.n_rows and fold(column.name) not in _ROW_NUMBERS:
                found[column] = _match_starts(paths, column.texts)

    named = [c for c in columns if meaning(c.name) in NAMING and fold(c.name) not in _ROW_NUMBERS]

    def merit(column: Column) -> tuple[float, bool, bool]:
        name, share = fold(column.name), float(np.mean(found[column] >= 0))
        share = 1.0 if column in named and share >= _MOST_NAMES else share
        return share, name not in (_ROW_NUMBERS if named else _INDEX), name.endswith("id")

    key = max(columns, key=merit)
    if not merit(key)[0]:
        raise DataError(
            f"no column holds the samples' names, such as {listing(ours.texts, 3)}; "
            f"{labels.where(0)} has {listing(c.text(0) for c in columns)}; {_AS_TEXT}"
        )
    tied = [column for column in columns if merit(column) == merit(key)]
    if len({np.append(first_rows(c.codes), -1)[found[c]].tobytes() for c in tied}) > 1:
        names = listing(column.name for column in tied)
        raise DataError(f"each of the columns {names} could hold the ids; name it with `id=`")
    return key, found[key]


def _report_gaps(ours: Column, key: Column, found: Ints, options: Options, report: Report) -> None:
    bare = [ours.texts[at] for at in np.flatnonzero(found < 0)]
    spare = [key.texts[at] for at in np.setdiff1d(np.arange(key.count), found)]
    faults = [
        f"no {what} for {len(names)} {noun}{'s' * (len(names) > 1)}: {listing(names, _MOST_NAMED)}"
        for what, noun, names in [("label", "sample", bare), ("data", "id", spare)]
        if names
    ]
    if bare and options.needs_labels:
        remedy = "if those samples are meant to have no label, say `unlabeled='?'`"
        raise DataError("; ".join([*faults, remedy, _AS_TEXT] if spare else [*faults, remedy]))
    for fault in faults:
        report.warn(fault)


def _match(names: list[str], cells: list[str]) -> Ints:
    """The cell that means each name, or -1. A loose match counts only where no exact one does."""
    found = np.full(len(names), -1)
    for form in (tidy, _loosely):
        ours = _unique({at: form(names[at]) for at in np.flatnonzero(found < 0).tolist()})
        spare = np.setdiff1d(np.arange(len(cells)), found).tolist() if ours else []
        for text, at in _unique({at: form(cells[at]) for at in spare}).items():
            if text in ours:
                found[ours[text]] = at
    stems = _stems(names, marks="._-"), _stems(cells, marks=".")
    return found if found.max(initial=-1) >= 0 or stems == (names, cells) else _match(*stems)


def _match_starts(paths: list[tuple[str, str]], cells: list[str]) -> Ints:
    """The cell that is a file's folder, or its name's longest start: "P7" of "P7_a", not "P70"."""
    position, found = _unique(dict(enumerate(map(_loosely, cells)))), []
    for name, folder in (map(_loosely, path) for path in paths):
        starts = [name[: mark.start()] for mark in re.finditer(r"[\W_]|$", name)]
        found.append(next((position[s] for s in [folder, *starts[::-1]] if s in position), -1))
    return np.array(found)


def _unique(keys: dict[int, str]) -> dict[str, int]:
    counts = Counter(keys.values())
    return {key: at for at, key in keys.items() if counts[key] == 1}


def _stems(words: list[str], marks: str) -> list[str]:
    """The words without an ending that they all have, such as ".ome.tiff" or "_features"."""
    for ending in re.findall(f"(?=([{marks}][A-Za-z].*))", words[0] if len(words) > 1 else ""):
        if all(word.endswith(ending) for word in words):
            return [word.removesuffix(ending) for word in words]
    return words


def _loosely(name: str) -> str:
    """A name without its letter case, folder and ending, or a whole number without its ".0"."""
    return plain_code(_WRAPPING.sub("", fold(name)))
