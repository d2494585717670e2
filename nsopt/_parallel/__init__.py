"""Parallel work through joblib, which neither hangs nor runs on after its caller has left."""

from nsopt._parallel._backends import for_dask, shares_memory, sound_backend, why_unsendable
from nsopt._parallel._held import Held, current_client, leave_the_pool, released_on_error
from nsopt._parallel._local import forks_allowed, is_a_local_pool, on_threads, results_of
from nsopt._parallel._stopping import Group, Interruptible, on_stop

__all__ = [
    "Group",
    "Held",
    "Interruptible",
    "current_client",
    "for_dask",
    "forks_allowed",
    "is_a_local_pool",
    "leave_the_pool",
    "on_stop",
    "on_threads",
    "released_on_error",
    "results_of",
    "shares_memory",
    "sound_backend",
    "why_unsendable",
]
