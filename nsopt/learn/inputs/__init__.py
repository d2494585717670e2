"""What users pass to an estimator, checked once: rows, bags, labels, targets and weights."""

from nsopt.learn.inputs._instances import InstanceTransformer
from nsopt.learn.inputs._labels import (
    accuracy,
    check_classes,
    class_weights,
    encode,
    find_missing,
    find_unlabeled,
    read_groups,
    read_labels,
    read_sample_weight,
)
from nsopt.learn.inputs._rows import check_bags, first_instances, holds_bags, read_bags, read_rows
from nsopt.learn.inputs._targets import read_targets

__all__ = [
    "InstanceTransformer",
    "accuracy",
    "check_bags",
    "check_classes",
    "class_weights",
    "encode",
    "find_missing",
    "find_unlabeled",
    "first_instances",
    "holds_bags",
    "read_bags",
    "read_groups",
    "read_labels",
    "read_rows",
    "read_sample_weight",
    "read_targets",
]
