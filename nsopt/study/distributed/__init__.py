"""Work in other processes and on Dask: a study's runs, and functions whose data stay there.

Dask is imported only when a cluster is used.
"""

from nsopt.study.distributed._cluster import cluster
from nsopt.study.distributed._execute import execute, is_in_turn
from nsopt.study.distributed._shards import ShardedFunction

__all__ = ["ShardedFunction", "cluster", "execute", "is_in_turn"]
