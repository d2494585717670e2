"""The record of each column's role, which starts from the options and the format."""

import re
from functools import cached_property, lru_cache

import numpy as np

from nsopt._typing import Ints
from nsopt.data._cells import encode
from nsopt.data._errors import DataError, Report
from nsopt.data._read import Options
from nsopt.data._table import Column, Table

SOUGHT = ("label", "bag", "id", "weight")  # Each has an option. Only "label" takes several columns.
USED = ("feature", "category")  # The remaining roles are "group", "coords" and "ignored".
NAMING = ("bag", "index", "row", "id", "patient", "patient_id", "person", "slide", "tile")

_ID = r" ?(ids?|uu?id|identifier|hash|barcode)"
_NAME = " ?(name|no|nr|nbr|number|nummer|key|code|ref)"
_NUMBER = rf"({_ID}|{_NAME}| ?(num|idx|index))"
_PATIENT = "patient(en)?|subject|subj|participant|donor|proband(en)?|speaker|mouse|rat"
_CLIENT = "user|customer|client|child|student"
_PERSON = f"{_PATIENT}|{_CLIENT}|volunteer|case|person|individual|animal|sub|pat|pt"
_PART, _TRUTH = "instance|inst|patch|tile|segment|frame", "label|class|target|truth|gt"
_SITE = "site|hospital|clinic|center|centre|batch|session|family|litter|cage"
_MEANINGS = {
    "label": r"labels?|class|classes|target|bag ?(label|class)|class ?label",
    "outcome": r"y|outcome|output|diagnosis|response|result|species",
    # These are often predicted, but also often features, so that they only rival a label.
    "event": r"((is|has|was) )?(survived|survival|survivor|alive|died|dead|death|deceased|mortality"
    r"|churn(ed)?|exited|attrition|default(ed)?|fraud|spam|sick|disease|malignant|relapsed?"
    r"|recurrence|recovered|readmitted|admitted|approved|passed|failed|failure|success|won"
    r"|purchased|bought|clicked|converted)",
    "part_label": rf"({_PART}|bag|slide|true) ({_TRUTH})s?|({_TRUTH}) ({_PART})|y true",
    "bag": rf"(bags?|molecule){_NUMBER}?",
    # These three are names of patients, from the plainest to those that may mean something else.
    "patient_id": rf"(.* )?({_PERSON})( study| submitter)?{_ID}( [xy\d])?|id ({_PERSON})"
    rf"|({_PATIENT})({_NAME}| ?num)|mrn|usubjid",
    "patient": rf"({_PATIENT}){_NUMBER}?|({_PERSON}){_NAME}",
    "person": rf"({_PATIENT})s|volunteer|person|individual|pid|(record|study) ?id"
    rf"|({_PERSON}){_NUMBER}|(?=.*\b({_PERSON})\b).*\b{_ID}\b.*",
    "slide": rf"(slide|wsi|image|scan|recording|clip|specimen|sample){_NUMBER}?",
    "tile": rf"({_PART}){_NUMBER}?",
    "site": rf"({_SITE}){_NUMBER}?|case|animal",
    "split": r"split|fold|set|subset|partition",
    "index": r"|unnamed 0( \d+)?|ids?|uu?id|identifier",
    "row": rf"index|idx|no|nr|row ?names|row|(row|record|serial){_NUMBER}|s[lr]? ?no|level 0",
    "id": rf".* {_ID}|id .*",
    "feature": r"[a-z]\d*|(feat|feature|var|attr?|atr) ?\d+",
}
_MEANING = re.compile("|".join(f"(?P<{key}>{pattern})" for key, pattern in _MEANINGS.items()))
_WORD = re.compile(r"[^\W_](?:(?<![a-z])[A-Z]|[^\WA-Z_])*")  # It parts "bagId" as "bag_id".


@lru_cache(maxsize=1024)
def meaning(name: str) -> str | None:
    """The first of the meanings above that fits a name, if any does."""
    found = _MEANING.fullmatch(" ".join(_WORD.findall(name)).casefold())
    return found.lastgroup if found else None


def is_role_name(name: str) -> bool:
    """Whether a word belongs in a header, and hardly in a row of data."""
    return name.strip().lower() == "id" or meaning(name) in ("label", "bag")


def mentions_label(name: str) -> bool:
    """Whether a name is one such as "class", "label2" or "train_target"."""
    return bool(re.search(r"(?i)(^|[\W_]|train)(labels?|target|class)([\W_\d]|$)", name))


class Roles:
    """The role of each column, as it is being decided. The group may have another role besides."""

    def __init__(self, table: Table, options: Options, report: Report) -> None:
        self.table, self.options, self.report = table, options, report
        self.of: dict[Column, str] = {}
        self._holders: dict[str, list[Column]] = {role: [] for role in SOUGHT}
        self.labels = self._holders["label"]
        self.meaning = {c: meaning(c.name) if c.named else None for c in table.all_columns}
        listed = {"drop": "ignored", "keep": "feature", "categorical": "category"}
        for option in (*SOUGHT, *(listed if table.matrix is None else ())):
            for column in table.chosen(options, option):
                if column not in self.of:
                    self.give(column, listed.get(option, option))
                elif self.of[column] != listed.get(option, option):
                    raise DataError(f"two options name {column.title}")
        self.group = next(iter(table.chosen(options, "group")), None)
        for column in self.free(table.all_columns):
            if (role := column.role) in SOUGHT:
                is_open = getattr(options, role) is None and not (role == "label" and table.joined)
                self.give(column, role if is_open else "ignored")
            elif role in ("ignored", "coords", "category"):
                self.give(column, role)
                if role == "coords" and column.parent:
                    report.note(f"{column.parent!r} places the instances, and is no feature")

    def column(self, role: str) -> Column | None:
        """The column that is the label, the bag, the id or the weight."""
        return next(iter(self._holders[role]), None)

    def wants(self, role: str) -> bool:
        return not self._holders[role] and getattr(self.options, role) is None

    def free(self, among: list[Column] | None = None) -> list[Column]:
        """The columns that have no role yet, by default of those that may be features."""
        return [c for c in (self.table.columns if among is None else among) if c not in self.of]

    def called(self, *meanings: str, among: list[Column] | None = None) -> list[Column]:
        return [column for column in self.free(among) if self.meaning[column] in meanings]

    def features(self) -> list[Column]:
        return [column for column in self.table.columns if self.of.get(column) in USED]

    def give(self, column: Column, role: str) -> None:
        self.of[column] = role
        self._holders.get(role, []).append(column)

    def leave_out(self, column: Column, reason: str) -> None:
        self.give(column, "ignored")
        self.report.note(f"left out {column.title}: {reason}")

    def guess(self, column: Column, role: str, what: str) -> None:
        self.give(column, role)
        self.report.warn(f"took {column.title} for {what}; `keep={column.key}` makes it a feature")

    def ask(self, column: Column, question: str, *options: str) -> None:
        """Set a column aside with a doubt, and with the options that would settle it."""
        self.give(column, "ignored")
        choices = ", ".join(f"`{option}={column.key}`" for option in options)
        self.report.doubt(f"{question}; choose {' or `'.join(choices.rsplit(', `', 1))}")

    @property
    def samples(self) -> Ints:
        """Each row's sample: its bag, or else the row itself."""
        return bag.keys[0] if (bag := self.column("bag")) else np.arange(self.table.n_rows)

    @cached_property
    def classes(self) -> Ints:
        """Each row's class. Of several labels, each combination is one."""
        codes = self.labels[0].codes if self.labels else np.zeros(self.table.n_rows, np.int64)
        for column in self.labels[1:]:
            codes = encode(codes * (column.count + 1) + column.codes)[0]
        return codes

    def account(self) -> str:
        """Which columns have a role of their own."""
        chosen = self._holders | {"group": [self.group] if self.group else []}
        pairs = ((role, c) for role in chosen for c in chosen[role] if c.name or c.role != "bag")
        return "; ".join(f"{role}: {column.title}" for role, column in pairs)
