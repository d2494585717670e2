"""The file that gets each run of a study as it ends, and the checks before a study resumes."""

from nsopt.study.checkpoint._file import SEEDS, Checkpoint, Digests, own_changes_noted
from nsopt.study.checkpoint._resume import Resumed

__all__ = ["SEEDS", "Checkpoint", "Digests", "Resumed", "own_changes_noted"]
