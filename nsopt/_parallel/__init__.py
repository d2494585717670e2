"""Parallel work through joblib, which neither hangs nor runs on after its caller has left."""

from nsopt._parallel._backends import for_dask, shares_memory, sound_backend, why_unsendable
from nsopt._parallel._stopping import Group, Interruptible, on_stop

__all__ = [
    "Group",
    "Interruptible",
    "for_dask",
    "on_stop",
    "shares_memory",
    "sound_backend",
    "why_unsendable",
]
