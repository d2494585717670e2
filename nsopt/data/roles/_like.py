"""Find the features of an earlier file in a later one."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy.sparse

from nsopt._typing import Ints, Matrix
from nsopt.data._cells import fold
from nsopt.data._dataset import Layout
from nsopt.data._errors import DataError, Report, listing
from nsopt.data._table import FOLDER, Column, Table
from nsopt.data.roles._inference import by_plain_names, find_label, infer
from nsopt.data.roles._roles import USED, Roles
from nsopt.data.roles.patterns import MAX_CLASSES

_OPTIONAL = ("label", "group", "weight")  # Only training needs these.
_MOST_LABELS = 5 * MAX_CLASSES  # This is generous, as the training file had its label there.
_ENOUGH_ROWS = 20  # So many sparse rows of the same data reach the upper half of its features.
_LEAST_KNOWN = 0.75  # With a smaller share of its values in known features, a file is other data.

Features = dict[Column, list[str] | None]
"""The columns of the features in their order, each with its levels if it is categorical."""


def match(roles: Roles, like: Layout) -> tuple[Roles, Features]:
    """The roles, and the columns of the earlier features."""
    table, name = roles.table, like.columns[-1] if "file" in like.roles else ""
    if name and table.format == FOLDER and roles.options.bag is None:
        if table.lookup(name, table.side + table.joined):
            roles = Roles(table, replace(roles.options, bag=name), roles.report)
        elif roles.column("bag") is table.side[0]:
            roles.report.warn(
                f"the model's bags were all the files of a {name}, but here each file is one; "
                "name them in `labels=`, or say `bag='folder'` if each has a subfolder"
            )
    if like.names and not like.columns and table.matrix is None:
        like = _with_categories(like, table)
    used = [name for name, role in zip(like.columns, like.roles, strict=True) if role in USED]
    if table.matrix is not None:
        by_plain_names(roles)
        columns = []
    elif table.named and (like.names is not None or all(map(table.lookup, like.feature_names()))):
        columns = _match_by_name(roles, like, (like.names and used) or like.feature_names())
    else:
        roles = _match_by_position(roles, like, count := len(used) or like.n_features)
        if len(columns := roles.features()) != count:
            raise DataError(
                f"{len(columns)} columns are features, but the model has {count}; "
                "name the others with `label=`, `bag=` and `drop=`"
            )
        if table.named or like.names is not None:
            roles.report.note("matched the features by position, as names are lacking")
    if table.joined and roles.wants("label"):
        find_label(roles)
    levels = [like.categories.get(name) for name in used] or [None] * len(columns)
    return roles, dict(zip(columns, levels, strict=False))


def _with_categories(like: Layout, table: Table) -> Layout:
    """A layout of features alone, in which "c=a" is the value a of the table's column c."""
    levels: dict[str, list[str]] = {}
    for name in like.feature_names():
        column, _, level = name.partition("=")
        is_level = level and table.lookup(column) and not table.lookup(name)
        levels.setdefault(column if is_level else name, []).extend([level] if is_level else [])
    if not (categories := {name: each for name, each in levels.items() if each}):
        return like
    return replace(like, columns=[*levels], roles=["feature"] * len(levels), categories=categories)


def _match_by_name(roles: Roles, like: Layout, names: list[str]) -> list[Column]:
    table = roles.table
    if absent := [name for name in names if not table.lookup(name)]:
        raise _lacking("the header", absent)
    columns = [table.find(name, "like")[0] for name in names]
    if twice := [column for column, count in Counter(columns).items() if count > 1]:
        raise DataError(f"{twice[0].title} could be each of several features of the model")
    for column in columns:
        if roles.of.get(column) in (None, column.role):
            roles.give(column, "feature")
        elif roles.of[column] not in USED:
            raise DataError(f"{column.title} is a feature of the model")
    pairs = zip(like.columns, like.roles, strict=True)
    earlier = [(name, role) for name, role in pairs if role not in (*USED, "file")]
    has_labels = all(table.lookup(name) for name, role in earlier if role == "label")
    sought = set(filter(roles.wants, ["bag", "id", "label"]))
    sought -= set() if has_labels and not table.joined else {"label"}
    for name, role in earlier:
        for column in roles.free(table.lookup(name)):
            roles.give(column, role if role in sought else "ignored")
    by_plain_names(roles)
    for column in roles.free():
        may_name = column.is_text or roles.meaning[column] == "patient_id"
        is_unique = may_name and column.count == table.n_rows
        is_named = roles.meaning[column] in ("index", "row", "id")
        if roles.wants("id") and (is_unique or is_named or column.role == "index"):
            roles.give(column, "id")
    if spare := roles.free():
        roles.report.note(f"the model does not use {listing(column.name for column in spare)}")
    return columns


def _lacking(what: str, names: list[str]) -> DataError:
    return DataError(f"{what} lacks {len(names)} of the model's features: {listing(names)}")


def _match_by_position(roles: Roles, like: Layout, count: int) -> Roles:
    """Roles as in the earlier file, unless the table itself shows others."""
    free = [column for column in roles.free() if column.role != "index"]
    if len(free) + len(roles.features()) == count:
        for column in free:
            roles.give(column, "feature")
        return roles
    copied = _copy_roles(roles, like)
    own = infer(Roles(roles.table, replace(roles.options, like=None), Report()))
    if copied is not None:
        label = own.column("label")
        if own.report.doubts or label is copied.column("label") or len(own.features()) != count:
            return copied
        if label is not None and own.features() != copied.features():
            raise DataError(
                f"{label.title} may be the label, unlike in the training file; "
                f"choose `label={label.key}` or `label=False`"
            )
    roles.report.add(own.report)
    own.options, own.report = roles.options, roles.report
    return own


def _copy_roles(roles: Roles, like: Layout) -> Roles | None:
    """The earlier file's roles, less any optional ones, if nothing speaks against them."""
    columns = roles.table.columns
    forms = {
        tuple(role for role in like.roles if role not in (*absent, "file"))
        for count in range(len(_OPTIONAL) + 1)
        for absent in combinations(_OPTIONAL, count)
    }
    fitting = [
        form
        for form in forms
        if len(form) == len(columns)
        if all(roles.of.get(c, form[c.position]) == form[c.position] for c in columns)
    ]
    if len({tuple(role in USED for role in form) for form in fitting}) != 1:
        return None
    earlier = min(fitting, key=lambda form: (form.count("label"), form))
    unwanted = {"weight", *(role for role in ("label", "bag", "id") if not roles.wants(role))}
    copied = Roles(roles.table, roles.options, roles.report)
    for column in copied.free():
        role = earlier[column.position]
        if column.is_text if role == "feature" else role == "label" and column.count > _MOST_LABELS:
            return None
        copied.give(column, "ignored" if role in unwanted else role)
    return copied


def match_matrix(table: Table, own: Layout, like: Layout, report: Report) -> tuple[Matrix, Ints]:
    """A file's matrix, and those of its columns that are the earlier features."""
    X, width = table.matrix, like.n_features + len(like.skipped)
    if own.names is not None and like.names is not None:
        position = {form(name): at for form in (fold, str) for at, name in enumerate(own.names)}
        if absent := [name for name in like.names if not {name, fold(name)} & position.keys()]:
            raise _lacking("it", absent)
        return X, np.array([position.get(name, position.get(fold(name))) for name in like.names])
    if own.open_ended:
        X = _on_training_indices(table, own.first, like, report)
    elif own.n_features == like.n_features:
        return X, np.arange(like.n_features)
    elif own.n_features != width:
        raise DataError(f"it has {own.n_features} features, but the model has {like.n_features}")
    return X, np.delete(np.arange(width), np.array(like.skipped, dtype=np.int64) - like.first)


def _on_training_indices(table: Table, own_first: int, like: Layout, report: Report) -> Matrix:
    """A LIBSVM file's matrix on the earlier file's range of indices."""
    X, width = scipy.sparse.coo_array(table.matrix), like.n_features + len(like.skipped)
    if X.shape[0] >= _ENOUGH_ROWS and X.shape[1] < width / 2:
        raise DataError(f"it has {X.shape[1]} features, but the model has {width}")
    first = like.first if like.open_ended else own_first
    columns = X.col + own_first - first
    known = (columns >= 0) & (columns < width)
    if not known.all():
        at = int(known.argmin())
        where = f"{table.where(int(X.row[at]))}, feature {X.col[at] + own_first}"
        if not like.open_ended or known.mean() < _LEAST_KNOWN or columns.min() < 0:
            raise DataError(f"{where}: the model has only features {first} to {first + width - 1}")
        report.warn(
            f"ignored {np.count_nonzero(~known)} values of features that the training file never "
            f"had, the first at {where}"
        )
    entries = X.data[known], (X.row[known], columns[known])
    return scipy.sparse.csr_array(entries, shape=(X.shape[0], width))
