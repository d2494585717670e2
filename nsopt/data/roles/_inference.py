"""The roles that neither an option nor the format has given."""

import re

import numpy as np

from nsopt.data._cells import encode, fold, is_number, is_whole
from nsopt.data._errors import DataError, listing, quote
from nsopt.data._table import FOLDER, Column
from nsopt.data.roles import _patterns as patterns
from nsopt.data.roles._patterns import subdivides
from nsopt.data.roles._roles import NAMING, Roles

# The evidence, in bits, that rows of equal value share their label by more than chance. A name such
# as "id" is evidence itself, and a column that is declared nominal is likelier a feature.
_BITS_IF_CALLED_ID, _BITS_IF_NUMBERS, _BITS_IF_NOMINAL = 2, 6, 10
_LEADING, _LEADING_NAMELESS = 4, 2  # Ids and bags stand in the first so many columns.
_LEAST_BAGS = 4  # Text with fewer values could as well be the label.
_LEAST_PATIENTS = 5  # A "donor" or "subject" with fewer values could as well be a category.
_PROBED, _MOST_QUANTITIES = 20, 0.8  # Text is numbers with units if that share of a sample is.
_SAYS_ID = re.compile(r"(^|[\W_])(?i:ids?|uuid|identifier)([\W_]|$)|[a-z](ID|Id)$")
_SPLIT = re.compile(r"train(ing)?|test(ing)?|val(id|idation)?|dev|eval|hold.?out|fold.?\d+")
_DRESS = re.compile(r"^[$€£¥(]\s*|\s*[-%$€£¥)]$|\s+[^\d\s]{1,4}$")  # As in "$5" or "1.5 kg".


def infer(roles: Roles) -> Roles:
    """Give every column a role, or record a doubt about it."""
    by_plain_names(roles)
    patients = _set_patients_aside(roles)
    if roles.wants("label"):
        find_label(roles)
    if roles.labels:
        _set_other_labels_aside(roles, roles.labels[0])
    if roles.labels and roles.wants("bag"):
        _find_usual_bag(roles)
    leads = True
    for column in roles.free():
        is_mixed_id = column.words is not None and _SAYS_ID.search(column.name)
        if column.fault:
            roles.ask(column, column.fault, "drop")
        elif column.role == "index":
            _take_as_id(roles, column)
        elif column.is_text or (column.levels and column.kind != "cell") or is_mixed_id:
            _judge_text(roles, column)
        elif column.words is not None or (column.is_sparse and column.position >= _LEADING):
            roles.give(column, "feature")
        else:
            _judge_numbers(roles, column, leads and column.position < _LEADING)
        leads &= roles.of[column] != "feature"
    if (group := roles.group) and group in patients:
        count, size = len(np.unique(roles.samples[group.codes >= 0])), len(group.keys[1])
        roles.group = group if size < count else None
        if roles.group:
            roles.report.note(
                f"{group.title} puts the {count} samples in {size} groups, which no fold will "
                "split; `group=False` turns this off"
            )
    for column in set(patients[:1]).intersection(roles.table.columns):
        roles.give(column, "id" if roles.wants("id") and not roles.column("bag") else "group")
    return roles


def by_plain_names(roles: Roles) -> None:
    """Give the roles that need no knowledge of the labels."""

    def preferring_bags(columns: list[Column]) -> list[Column]:
        return [column for column in columns if "bag" in fold(column.name)] or columns

    for column in preferring_bags(roles.called("bag"))[: roles.wants("bag")]:
        if "bag" in fold(column.name) or column.count < roles.table.n_rows:
            roles.give(column, "bag")
    if roles.group:
        roles.of.setdefault(roles.group, "group")
    if roles.wants("label") and (named := roles.called("label", among=roles.table.joined or None)):
        _choose_label(roles, preferring_bags(named))
    for column in roles.free():
        if not column.is_sparse and np.isnan(column.stored[0]) and not column.count:
            roles.leave_out(column, "it is empty")


def _choose_label(roles: Roles, candidates: list[Column]) -> None:
    """Take the first candidate. If it has rivals, the reading goes on only to find more doubts."""
    question = "no column looks like the label; name it with `label=`, or say `label=False`"
    if candidates:
        roles.give(candidates[0], "label")
        names = listing(column.name for column in candidates)
        question = f"each of the columns {names} could be the label; name it with `label=`"
    if len(candidates) != 1 and roles.options.like is None:
        roles.report.doubt("; ".join(filter(None, [question, roles.table.caveat])))


def find_label(roles: Roles) -> None:
    """By the format's custom, by a likely name, or as the one column with the fewest classes."""
    table = roles.table
    free = [column for column in roles.free(table.joined or None) if column.role != "index"]
    named = list(filter(patterns.count_classes, roles.called("outcome", among=free)))
    if table.joined:
        free = [column for column in free if roles.meaning[column] not in (*NAMING, "split")]
    elif table.format in (FOLDER, "three files") and all(c.name in "yY" for c in named):
        raise DataError("name the table of the labels with `labels=`, or say `label=False`")
    elif table.matrix is not None:
        raise DataError(
            f"none of the variables {listing(column.name for column in table.side)} looks like the "
            "labels; name it with `label=`, give a file of `labels=`, or say `label=False`"
        )
    usual = [c for c in free if c is table.usual_label or (table.joined and len(free) == 1)]
    _choose_label(roles, usual or named or _fewest_classes(free))


def _fewest_classes(free: list[Column]) -> list[Column]:
    """The column with the fewest classes, if it stands where labels do, and any rivals."""
    seen = [column for column in free if not column.is_sparse or column in (free[0], free[-1])]
    counts = {column: count for column in seen if (count := patterns.count_classes(column))}
    texts, least = [column for column in counts if column.is_text], min(counts.values(), default=0)
    if not counts or (texts == free[-1:] and not texts[0].named):
        return texts
    fewest = [column for column, count in counts.items() if count == least]
    if len(fewest) == 1:  # Text that subdivides its classes names bags.
        finer = [column for column in texts if subdivides(column.codes, fewest[0].codes)]
        texts = [column for column in texts if column not in finer or counts[column] < _LEAST_BAGS]
    rivals = sorted({*fewest, *texts, free[-1]} & counts.keys(), key=lambda c: c.position)
    return rivals if len(rivals) > 1 or rivals[0] in (free[0], free[-1], *texts) else list(counts)


def _set_patients_aside(roles: Roles) -> list[Column]:
    """The columns that name patients are no features, and the coarsest of them is the group."""
    patients, columns = [], set(roles.table.columns)
    for column in roles.called("patient", "patient_id", among=roles.table.all_columns):
        is_name = _SAYS_ID.search(column.name) or patterns.holds_names(column)
        if column.fault or column.count < 2 or not is_name:
            continue
        is_sure = roles.meaning[column] == "patient_id" or column not in columns
        if is_sure or column.count >= _LEAST_PATIENTS:
            patients.append(column)
            roles.give(column, "ignored")
        elif 2 < column.count < roles.table.n_rows and roles.options.group is None:
            question = f"{column.title} may name patients or the like, but has few values"
            roles.ask(column, question, "group", "categorical", "drop")
    patients.sort(key=lambda column: column.count)
    if patients and roles.options.group is None:
        roles.group = group = patients[0]
        for other in patients[1:]:
            if other.codes.min() >= 0 and not patterns.decides(other.codes, group.codes):
                roles.report.doubt(
                    f"{group.title} and {other.title} group the samples in different ways; "
                    f"choose `group={group.key}` or `group={other.key}`"
                )
    return patients


def _set_other_labels_aside(roles: Roles, label: Column) -> None:
    """Leave out what surely holds labels too, and ask about what may."""
    of_bags = "bag" in (name := fold(label.name)) or label in roles.table.joined
    of_rows = [c for c in roles.called("label") if of_bags and fold(c.name) in f"labels {name}"]
    outputs = [column for column in roles.free() if column.role == "output"]
    for column in dict.fromkeys([*outputs, *roles.called("part_label"), *of_rows]):
        roles.give(column, "ignored")
        roles.report.warn(
            f"left out {column.title}: it holds labels; "
            f"`keep={column.key}` makes it a feature, and `label=` the target"
        )
    doubted = []
    if stem := re.match(r"label|class|target|tag|y(?=_?\d)", name):  # As "label2" beside "label".
        sibling = re.compile(rf"(?i){stem[0]}[\W\d_]").match
        doubted = [c for c in roles.free() if sibling(c.name) and patterns.count_classes(c)]
    if (len(roles.labels) > 1 or label.levels) and roles.meaning[label] != "label" and not of_bags:
        doubted += patterns.side_by_side(roles.labels, roles.free())
    for column in dict.fromkeys(doubted):
        if not np.array_equal(column.codes, label.codes):  # A copy goes without a question.
            kept = "categorical" if column.is_text else "keep"
            roles.ask(column, f"{column.title} may be a further label", "drop", kept)


def _find_usual_bag(roles: Roles) -> None:
    """KEEL's first attribute may name the bags, and so do the slides of named patients."""
    usual, slides = roles.table.usual_bag, roles.called("slide")
    if usual and usual not in roles.of:
        bits = 0 if _SAYS_ID.search(usual.name) else _BITS_IF_NOMINAL
        if subdivides(usual.codes, roles.classes, bits):
            roles.give(usual, "bag")
    elif roles.group and len(slides) == 1:
        coarser = roles.group.codes, roles.classes
        if all(subdivides(slides[0].codes, codes) for codes in coarser):
            roles.give(slides[0], "bag")


def _take_as_id(roles: Roles, column: Column) -> None:
    if roles.wants("id"):
        roles.give(column, "id")
    else:
        roles.leave_out(column, "it is an id")


def _names_rows(roles: Roles, column: Column) -> bool:
    """Whether nearly every row has a value of its own, or one called like an id has in its bag."""
    n, in_bags = roles.table.n_rows, roles.meaning[column] in NAMING and roles.column("bag")
    if column.count >= patterns.NEARLY_ALL * n or not in_bags:
        return column.count >= patterns.NEARLY_ALL * n
    return len(encode(roles.samples * (column.count + 1) + column.codes)[1]) == n


def _names_bags(roles: Roles, column: Column) -> bool:
    return bool(roles.column("bag")) and np.array_equal(column.codes, roles.samples)


def _judge_text(roles: Roles, column: Column) -> None:
    n, is_nominal, meaning = roles.table.n_rows, column.levels is not None, roles.meaning[column]
    bits = _BITS_IF_NOMINAL if is_nominal else 0
    nested = column.count < n and subdivides(column.codes, roles.classes, bits)
    may_be_bag = nested and roles.wants("bag") and (not is_nominal or column.position == 0)
    some = [] if is_nominal or column.words is None else column.coded[1][:_PROBED].to_pylist()
    quantities = sum(is_number(_DRESS.sub("", text)) for text in some)
    if column.count == 1 and column.codes.min() == 0:
        roles.leave_out(column, "it is one text throughout")
    elif meaning not in NAMING and quantities > _MOST_QUANTITIES * len(some):
        roles.give(column, "feature")  # Its first cell will be refused, with its place.
    elif column.count == n and (column.words is not None or is_whole(column.numbers)):
        _take_as_id(roles, column)
    elif np.array_equal(column.codes, roles.classes):
        roles.leave_out(column, "it repeats the label")
    elif may_be_bag and not column.named and column.position < _LEADING_NAMELESS:
        roles.give(column, "bag")
    elif may_be_bag:
        _ask_if_bag(roles, column, "categorical")
    elif (nested and roles.options.bag is False) or _names_bags(roles, column):
        roles.leave_out(column, "it names the bags")
    elif meaning == "split" and all(_SPLIT.fullmatch(fold(text)) for text in column.texts):
        roles.leave_out(column, "it names a split of the data")
    elif is_nominal:
        roles.give(column, "category")
    elif column.words is None:
        roles.ask(column, f"{column.title} has numbers as text", "keep", "categorical", "drop")
    elif meaning == "index" or _names_rows(roles, column):
        _take_as_id(roles, column)
    else:
        question = f"{column.title} holds text, such as {quote(column.text(column.words.argmax()))}"
        roles.ask(column, question, "categorical", "drop", "bag")


def _judge_numbers(roles: Roles, column: Column, leads: bool) -> None:
    """`leads` says that the column stands where ids do, before any feature."""
    meaning, values = roles.meaning[column], column.numbers
    is_naming, counts = meaning in NAMING, patterns.counts_rows(values)
    is_suspect = meaning != "feature" and (leads or is_naming or counts)
    if not is_suspect or not patterns.holds_names(column):
        return roles.give(column, "feature")
    says_id, names_rows = bool(_SAYS_ID.search(column.name)), _names_rows(roles, column)
    bits = _BITS_IF_CALLED_ID if says_id else _BITS_IF_NUMBERS
    like_bags = not names_rows and subdivides(column.codes, roles.classes, bits)
    like_bags = like_bags and (says_id or patterns.resembles_bag_numbers(values, roles.classes))
    like_ids = (leads or is_naming) and patterns.resembles_ids(values)
    is_called_so = is_naming and (says_id or leads or like_ids or roles.column("bag"))
    if like_bags and roles.wants("bag") and column.named:
        return _ask_if_bag(roles, column, "keep")
    if like_bags and roles.wants("bag"):
        return _guess(roles, column, "bag", "the bag, as rows that share a value share a label")
    if meaning == "index" or (is_called_so and names_rows):
        return _take_as_id(roles, column)
    if is_naming and _names_bags(roles, column):
        return roles.leave_out(column, "it names the bags")
    if counts or (like_ids and column.position == 0 and not column.named):
        return _guess(roles, column, "id" if roles.wants("id") else "ignored", "an id")
    if like_ids:
        question = f"{column.title} may be an id, as its integers nearly all differ"
        return roles.ask(column, question, "id", "drop", "keep")
    if like_bags and roles.options.bag is False:
        roles.report.warn(
            f"{column.title} may be the bags' id, which would leak their labels; "
            f"it is a feature unless you say `drop={column.key}`"
        )
    return roles.give(column, "feature")


def _guess(roles: Roles, column: Column, role: str, what: str) -> None:
    roles.give(column, role)
    roles.report.warn(f"took {column.title} for {what}; `keep={column.key}` makes it a feature")


def _ask_if_bag(roles: Roles, column: Column, otherwise: str) -> None:
    question = f"{column.title} may name bags, as rows that share a value share a label"
    roles.ask(column, f"{question} (or patients: `group={column.key}`)", "bag", "drop", otherwise)
