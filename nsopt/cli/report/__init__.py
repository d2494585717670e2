"""The report of a cross-validation: its figures, their text, their curves and the predictions."""

from nsopt.cli.report._curves import check_plot, draw
from nsopt.cli.report._outcomes import Outcomes, defined_mean
from nsopt.cli.report._summary import choice_of_positive, out_of_fold, summarise
from nsopt.cli.report._text import positive_reason, show_report, verdict

__all__ = [
    "Outcomes",
    "check_plot",
    "choice_of_positive",
    "defined_mean",
    "draw",
    "out_of_fold",
    "positive_reason",
    "show_report",
    "summarise",
    "verdict",
]
