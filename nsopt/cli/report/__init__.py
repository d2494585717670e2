"""The report of a cross-validation: its figures, their text, their curves and the predictions."""

from nsopt.cli.report._curves import check_plot, draw
from nsopt.cli.report._summary import Fold, choice_of_positive, out_of_fold, summarise
from nsopt.cli.report._text import positive_reason, show_report, verdict

__all__ = [
    "Fold",
    "check_plot",
    "choice_of_positive",
    "draw",
    "out_of_fold",
    "positive_reason",
    "show_report",
    "summarise",
    "verdict",
]
