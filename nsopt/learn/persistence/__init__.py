"""Model files: fitted estimators as JSON and arrays in a ZIP archive, without pickle."""

from nsopt.learn.persistence._store import load, save
from nsopt.learn.persistence._tables import imputes, inner_steps

__all__ = ["imputes", "inner_steps", "load", "save"]
